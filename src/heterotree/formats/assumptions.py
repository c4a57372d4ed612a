"""The NEXUS commands that leave out taxa and sites, or order and weigh characters.

They act in the order written, as in PAUP*. A set is in force if it has a * or ASSUME names it.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.taxon_match import match_names
from heterotree.errors import InputError
from heterotree.formats.files import naming
from heterotree.formats.site_sets import SiteSets, definition
from heterotree.formats.statements import QUOTED, Statement, unquote

_SETS = {"exset": "exclude", "typeset": "ctype", "wtset": "weights"}  # and the command of each
_SYNONYMS = {"eliminate": "exclude", "restore": "undelete", "wts": "weights", "pset": "options"}
COMMANDS = {
    *_SETS,
    *_SETS.values(),
    *_SYNONYMS,
    *("charset", "taxset", "assume", "options", "include", "delete", "undelete", "ord", "unord"),
}
# Other programs' blocks use the same words otherwise, as in SplitsTree's "exclude no missing".
BLOCKS = {"", "data", "characters", "sets", "assumptions", "paup", "mrbayes"}

# PAUP*'s own sets. Most depend on the data, and would bias any analysis but the one in its block.
_PAUP_SETS = re.compile(
    r"(?<![^\s,:])(uninf\w*|constant|gapped|missambig|(?:non)?coding|pos[123])(?![^\s,/])"
)
_OPTIONS = re.compile(r"(?i)/\s*+(?=(?:only|prune|cleartrees|(?:no)?condense)\b)")
_SETTING = re.compile(rf"\b(\w++)\s*+=\s*+({QUOTED}|[^\s,]++)")


def _no_sites() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Assumptions:
    """What a file asks for. Sites count from 0, and those of weight 0 are among the `excluded`.

    The rest is for parsimony. `weights` is None if all are 1, and `other_types` names the types
    in use that are neither ordered nor unordered.
    """

    excluded: Ints = field(default_factory=_no_sites)
    deleted: tuple[str, ...] = ()
    ordered: Ints = field(default_factory=_no_sites)
    weights: Floats | None = None
    gap_state: bool = False
    other_types: tuple[str, ...] = ()

    @property
    def for_parsimony(self) -> bool:
        typed = len(self.ordered) or self.other_types
        return bool(typed or self.gap_state or self.weights is not None)


NO_ASSUMPTIONS = Assumptions()


def join_assumptions(each: Sequence[Assumptions], ends: Ints) -> Assumptions:
    """Those of alignments that lie side by side, between `ends`. Deleted taxa are left aside."""
    placed = list(zip(each, ends[:-1], np.diff(ends), strict=True))
    weights = None
    if any(own.weights is not None for own in each):
        weights = np.hstack([np.ones(n) if a.weights is None else a.weights for a, _, n in placed])
    return Assumptions(
        excluded=np.hstack([own.excluded + start for own, start, _ in placed]),
        ordered=np.hstack([own.ordered + start for own, start, _ in placed]),
        weights=weights,
        gap_state=any(own.gap_state for own in each),
        other_types=tuple(sorted({name for own in each for name in own.other_types})),
    )


def read_assumptions(
    commands: Sequence[tuple[str, Statement]], names: Sequence[str], num_sites: int
) -> tuple[Assumptions, tuple[str, ...]]:
    """From a file's `COMMANDS`, with notes on any that were passed over."""
    if all(command in ("charset", "taxset") for command, _ in commands):
        return NO_ASSUMPTIONS, ()
    reader = _Reader(names, num_sites)
    for command, statement in commands:
        with naming(f"line {statement.line}"):
            reader.obey(_SYNONYMS.get(command, command), statement.text)
    return reader.result(), tuple(reader.notes)


class _Reader:
    def __init__(self, names: Sequence[str], num_sites: int) -> None:
        self.notes: list[str] = []
        self._names, self._sites, self._taxa = names, SiteSets(num_sites), SiteSets(len(names))
        self._taxa.named = {name.lower(): np.array([row]) for row, name in enumerate(names)}
        self._defined: dict[tuple[str, str], tuple[bool, str]] = {}
        self._excluded, self._deleted = np.zeros(num_sites, bool), np.zeros(len(names), bool)
        self._types, self._weights = np.full(num_sites, "", object), np.ones(num_sites)
        self._settings = {"deftype": "unord", "gapmode": "missing"}

    def obey(self, command: str, text: str) -> None:
        if command in ("charset", "taxset"):
            with suppress(InputError):  # A faulty set matters only if it is used.
                _, name, vector, body = definition(command, text)
                sets = self._sites if command == "charset" else self._taxa
                read = self._sites.read if command == "charset" else self._read_taxa
                sets.named[name.lower()] = _ones(body, sets.num_sites) if vector else read(body)
        elif command in _SETS:
            starred, name, vector, body = definition(command, text)
            self._defined[command, name.lower()] = vector, body
            if starred:
                self._assume(command, vector, body)
        elif command == "assume":
            for kind, name in _settings(text).items():
                if (kind, name) in self._defined:
                    self._assume(kind, *self._defined[kind, name])
        elif command == "options":
            self._settings |= _settings(text)
        else:
            self._apply(command, text)

    def _assume(self, kind: str, vector: bool, body: str) -> None:
        if kind == "exset":
            self._excluded[:] = False
        elif kind == "typeset":
            self._types[:] = ""
        else:
            self._weights[:] = 1
        self._apply(_SETS[kind], body, vector)

    def _apply(self, command: str, text: str, vector: bool = False) -> None:
        own = [word for word in _PAUP_SETS.findall(text.lower()) if word not in self._sites.named]
        if command in ("delete", "undelete"):
            _mark(self._deleted, self._read_taxa(_members(text)), command == "delete", text)
        elif own:
            self.notes.append(
                f"The file's {command.upper()} {own[0]} is left to PAUP*, which defines that set. "
                "--keep-sites has informative, variable, max-gaps:0 and codon12."
            )
        elif command in ("exclude", "include"):
            count = self._sites.num_sites
            sites = _ones(text, count) if vector else self._sites.read(_members(text))
            _mark(self._excluded, sites, command == "exclude", text)
        elif command == "weights":
            for weight, sites in self._classes(text, vector):
                self._weights[sites] = _weight(weight)
        else:
            typed = text if command == "ctype" else f"{command}:{text}"
            for name, sites in self._classes(typed, vector):
                self._types[sites] = name

    def _classes(self, text: str, vector: bool) -> Iterator[tuple[str, Ints]]:
        """The sites of each type or weight, from "a: 1-2, b: 3" or, as a vector, from "a a b"."""
        if vector:
            for site, name in enumerate(_vector(text.lower(), self._sites.num_sites)):
                yield name, np.array([site])
            return
        name, taken = "", list[Ints]()
        for part in text.split(","):
            label, colon, members = part.rpartition(":")
            name = unquote(label.strip()).lower() if colon else name
            if members.strip():
                taken.append(self._sites.read(members, taken))
                yield name, taken[-1]

    def _read_taxa(self, text: str) -> Ints:
        words = {unquote(word) for word in re.findall(rf"{QUOTED}|[^\s,]+", text)}
        for word, name in match_names(words, self._names).items():
            self._taxa.named.setdefault(word.lower(), self._taxa.named[name.lower()])
        try:
            return self._taxa.read(text)
        except InputError:
            raise InputError(
                f"{text[:60]!r} is not a list of the file's taxa, by name or number. Correct it."
            ) from None

    def result(self) -> Assumptions:
        excluded = self._excluded | (self._weights == 0)
        types = np.where(self._types == "", self._settings["deftype"], self._types)
        types[excluded] = "unord"
        weights = np.where(excluded, 1.0, self._weights)
        return Assumptions(
            np.flatnonzero(excluded),
            tuple(self._names[row] for row in np.flatnonzero(self._deleted).tolist()),
            np.flatnonzero((types == "ord") | (types == "ordered")),
            weights if (weights != 1).any() else None,
            self._settings["gapmode"].startswith("new"),
            tuple(sorted(set(types) - {"ord", "ordered", "unord", "unordered"})),
        )


def _settings(text: str) -> dict[str, str]:
    return {key: unquote(value) for key, value in _SETTING.findall(text.lower())}


def _members(text: str) -> str:
    """A list without the options, such as /only, that PAUP* takes after it."""
    return _OPTIONS.split(text, maxsplit=1)[0]


def _mark(marks: Bools, members: Ints, value: bool, text: str) -> None:
    if re.search(r"(?i)\bonly\b", text[len(_members(text)) :]):
        marks[:] = not value
    marks[members] = value


def _vector(text: str, count: int) -> Sequence[str]:
    """A word for each site or, run together, a character for each."""
    words = text.split()
    for entries in (words, "".join(words)):
        if len(entries) == count:
            return entries
    raise InputError(f"a VECTOR needs {count:,} entries, but has {len(words):,}. Correct it.")


def _ones(text: str, count: int) -> Ints:
    return np.flatnonzero([entry == "1" for entry in _vector(text, count)])


def _weight(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d*+)?|\.\d++", text):
        raise InputError(f"{text[:30]!r} is not a weight. Write lists such as '2: 1-10, 3: 15'.")
    return float(text)
