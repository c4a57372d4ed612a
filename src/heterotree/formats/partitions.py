"""Partition files: RAxML's lines, and NEXUS sets as PAUP*, MrBayes and IQ-TREE write them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.arrays import Ints
from heterotree.data.names import list_names, listing
from heterotree.data.partitions import Part
from heterotree.errors import InputError
from heterotree.formats.files import naming
from heterotree.formats.statements import QUOTED, is_nexus, nexus_commands, quote, unquote

MAX_SETS_PER_SITE = 100  # on average, over all the sets that a file defines

# IQ-TREE's name for its fitted models. Its braces there hold no rates, but the lengths of trees
# from which each part's absent taxa are pruned.
_IQTREE_SCHEME = "mymodels"
_RANGE = r"(\d{1,12})(?:\s*[-\u2010-\u2015\u2212]\s*(\d{1,12}|\.|end)(?:\s*[\\/]\s*(\d{1,12}))?)?"
_MEMBER = re.compile(rf"{_RANGE}(?![^\s,])|{QUOTED}|[^\s,]+", re.IGNORECASE)
_HEAD = re.compile(rf"(\*?)\s*({QUOTED}|[^=(]+?)\s*(?:\(([^)]*)\)\s*)?=")
_FILE = re.compile(rf"\s*({QUOTED}|[^:]+):")
_DATA_TYPE = re.compile(r"\s*(DNA|NT|AA|PROT|BIN|MORPH|CODON\d*|NT2AA\d*)\s*,", re.IGNORECASE)
_RATE = re.compile(r"\{([^{}]*)\}\s*\Z")
_PIECE = re.compile(rf"(?<![^\s,:])(?:{QUOTED})|\{{[^{{}}]*\}}|.", re.DOTALL)
_NEEDS_QUOTES = re.compile(r"[^\w.]|\A\d+\Z")


@dataclass(frozen=True)
class PartitionFile:
    """The parts, with each model as the file spells it. No two parts share a site."""

    parts: list[Part]
    format: str
    notes: tuple[str, ...] = ()


def parse_partitions(text: str, num_sites: int, is_model: Callable[[str], bool]) -> PartitionFile:
    """`is_model` tells the models in a CHARPARTITION from mere labels."""
    file = _Reader(num_sites, is_model).read(text)
    if not any(len(part.sites) for part in file.parts):
        raise InputError(
            "it defines no part. Write lines such as 'DNA, gene1 = 1-300', "
            "or in NEXUS 'charset gene1 = 1-300;'."
        )
    uses = Counter(part.name.lower() for part in file.parts)  # NEXUS ignores case
    if twice := {part.name for part in file.parts if uses[part.name.lower()] > 1}:
        raise InputError(f"several parts are named {list_names(twice, 5)}. Give each its own name.")
    _check_disjoint(file, num_sites)
    return file


def parse_models(text: str, is_model: Callable[[str], bool]) -> list[str]:
    """The different models that the parts have, which takes no alignment to tell."""
    parts = _ModelReader(0, is_model).read(text).parts
    return list(dict.fromkeys(part.text for part in parts if part.text))


def _check_disjoint(file: PartitionFile, num_sites: int) -> None:
    owner = np.full(num_sites, -1)
    for index, part in enumerate(file.parts):
        if len(taken := part.sites[owner[part.sites] >= 0]):
            other = owner[taken[0]]
            shared = listing(format_ranges(taken[owner[taken] == other]), 3)
            choose = ", or choose among the sets with a CHARPARTITION" * (file.format == "NEXUS")
            raise InputError(
                f"the parts '{file.parts[other].name}' and '{part.name}' overlap, at sites "
                f"{shared}. Put each site in one part (every third site is 3-60\\3){choose}."
            )
        owner[part.sites] = index


class _Reader:
    def __init__(self, num_sites: int, is_model: Callable[[str], bool]) -> None:
        self._num_sites, self._is_model = num_sites, is_model
        self._room = MAX_SETS_PER_SITE * max(num_sites, 10_000)
        self._sets: dict[str, Part] = {}  # by their names in lower case
        self._files: set[str] = set()

    def read(self, text: str) -> PartitionFile:
        if is_nexus(text) or re.match(r"(?i)\s*(\[[^\]]*\]\s*)*charset\s[^=]*=[^=]*;", text):
            return self._nexus(text)
        return PartitionFile(self._raxml(text), "RAxML")

    def _raxml(self, text: str) -> list[Part]:
        parts = []
        for number, whole in enumerate(text.split("\n"), 1):
            line = re.sub(r"(?:\A|\s)#.*", "", whole).strip().rstrip(";")
            if not line:
                continue
            with naming(f"line {number}"):
                head, equals, members = line.rpartition("=")
                *model, name = _split(re.sub(r"(?i)\Acharset\s", "", head), ",")
                if not (equals and name) or len(model) > 1:
                    raise InputError(
                        f"{line[:60]!r} is not a part. Write it as 'DNA, gene1 = 1-300', "
                        "or start a NEXUS file with #NEXUS."
                    )
                named = model[0] if model else None
                parts.append(Part(unquote(name), self._sites(members), named or None))
        return parts

    def _nexus(self, text: str) -> PartitionFile:
        schemes: dict[str, tuple[str, str, int]] = {}
        chosen, notes = None, []
        for _, command, statement in nexus_commands(text):
            if command in ("lset", "prset"):
                notes.append("Its lset and prset commands are not read; -m gives the models.")
            elif command == "set":
                found = re.search(rf"(?i)\bpartition\s*=\s*({QUOTED}|\S+)", statement.text)
                chosen = unquote(found[1]).lower() if found else chosen
            elif command in ("charset", "charpartition", "partition"):
                with naming(f"line {statement.line}"):
                    starred, name, body = _definition(command, statement.text)
                    if command == "charset":
                        self._define(name, body)
                        continue
                schemes[name.lower()] = command, body, statement.line
                chosen = name.lower() if starred else chosen
        if len(self._files) > 1:
            raise InputError(
                f"its sets lie in several files ({list_names(self._files, 3)}). Give the folder of "
                "those files as the alignment and to -p, or join them with convert."
            )
        parts = list(self._sets.values())
        if schemes:
            chosen = _choose(list(schemes), chosen)
            command, body, line = schemes[chosen]
            with naming(f"line {line}"):
                parts = self._scheme(command, body)
        if chosen == _IQTREE_SCHEME:
            parts = [replace(part, rate=None) for part in parts]
        return PartitionFile(parts, "NEXUS", tuple(notes[:1]))

    def _define(self, name: str, body: str) -> None:
        if file := _FILE.match(body):  # IQ-TREE may name the alignment, and the kind of its data
            self._files.add(unquote(file[1].strip()))
            body = body[file.end() :]
        kind = _DATA_TYPE.match(body)
        part = Part(name, self._sites(body[kind.end() :] if kind else body), kind and kind[1])
        if not np.array_equal(self._sets.setdefault(name.lower(), part).sites, part.sites):
            raise InputError(f"'{name}' is defined again, with other sites. Rename one of the two.")

    def _scheme(self, command: str, body: str) -> list[Part]:
        if command == "partition":  # MrBayes starts with the number of parts, and has no labels
            body = re.sub(r"\A\s*\d+\s*:", "", body)
        entries = [_split(entry, ":") for entry in _split(body, ",") if entry]
        labels = [unquote(":".join(entry[:-1])) for entry in entries]
        has_models = any(map(self._is_model, filter(None, labels)))
        parts: list[Part] = []
        for label, (*_, members) in zip(labels, entries, strict=True):
            rate = _RATE.search(members)
            members = members[: rate.start()].strip() if rate else members
            part = self._sets.get(unquote(members).lower())
            if part is None:
                part = Part(f"part{len(parts) + 1}", self._sites(members, parts))
            if has_models:
                part = replace(part, text=label or part.text)
            elif label and not label.isdigit():
                part = replace(part, name=label)
            parts.append(replace(part, rate=rate and read_rate(rate[1])))
        return parts

    def _sites(self, text: str, earlier: Sequence[Part] = ()) -> Ints:
        pieces = [np.empty(0, np.int64)]
        for member in _MEMBER.finditer(text):
            word = unquote(member[0]).lower()
            if member[1]:
                pieces.append(self._range(member))
            elif word in self._sets:
                pieces.append(self._sets[word].sites)
            elif word in ("*", "all", "remainder"):
                taken = [part.sites for part in earlier if word == "remainder"]
                pieces.append(np.setdiff1d(range(self._num_sites), np.hstack([[-1], *taken])))
            else:
                raise InputError(
                    f"{member[0][:60]!r} is neither a range of sites, such as 1-300 or 3-300\\3, "
                    "nor a set defined above. Correct it, or add a missing ';' or ','."
                )
            self._room -= len(pieces[-1])
            if self._room < 0:
                raise InputError(
                    f"the sets name each site over {MAX_SETS_PER_SITE} times. Remove unused sets."
                )
        return np.unique(np.concatenate(pieces))

    def _range(self, found: re.Match[str]) -> Ints:
        first, end, stride = int(found[1]), found[2] or found[1], int(found[3] or 1)
        last = int(end) if end.isdigit() else self._num_sites
        if not 1 <= first <= last <= self._num_sites or stride == 0:
            raise InputError(
                f"{found[0]} does not fit the alignment, which has sites 1 to {self._num_sites}. "
                "Give a rising range within them, and check that the file is for this alignment."
            )
        return np.arange(first - 1, last, stride)


class _ModelReader(_Reader):
    def _sites(self, text: str, earlier: Sequence[Part] = ()) -> Ints:
        return np.empty(0, np.int64)


def read_rate(text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 1e-12 <= rate <= 1e12:
        raise InputError(f"the rate {{{text[:30]}}} is not a number above 0. Correct or remove it.")
    return rate


def _definition(command: str, text: str) -> tuple[bool, str, str]:
    """Whether it is starred, its name, and what follows the equals sign."""
    head = _HEAD.match(text)
    if not head:
        raise InputError(f"{command.upper()} lacks its name or '='. Write '{command} NAME = ...;'.")
    if re.search(r"(?i)\bvector\b", head[3] or ""):
        raise InputError(f"{command.upper()} (VECTOR) is not supported. List the sites as ranges.")
    return bool(head[1]), unquote(head[2]), text[head.end() :]


def _choose(names: list[str], chosen: str | None) -> str:
    numbered: Mapping[str, str] = {str(k): name for k, name in enumerate(names, 2)}  # as MrBayes
    if chosen is not None and (chosen in names or chosen in numbered):
        return chosen if chosen in names else numbered[chosen]
    if len(names) == 1 and chosen is None:
        return names[0]
    fault = "chooses none" if chosen is None else f"chooses '{chosen}'"
    raise InputError(
        f"it defines the partitions {list_names(names, 5)}, but {fault}. Mark one of them with a "
        "star, as in 'charpartition * NAME = ...', or add 'set partition = NAME;'."
    )


def _split(text: str, mark: str) -> list[str]:
    """Cut at each `mark` outside braces and quotes."""
    pieces: list[list[str]] = [[]]
    for piece in _PIECE.findall(text):
        if piece == mark:
            pieces.append([])
        else:
            pieces[-1].append(piece)
    return ["".join(each).strip() for each in pieces]


def format_ranges(sites: Ints) -> list[str]:
    """Sites (from 0) as ranges (from 1), with a stride of 3 where that is shorter."""
    plain = _runs(sites + 1, 1)
    strided = sorted(run for k in range(3) for run in _runs(sites[sites % 3 == k] + 1, 3))
    runs, stride = (strided, "\\3") if len(strided) < len(plain) else (plain, "")
    return [str(first) if first == last else f"{first}-{last}{stride}" for first, last in runs]


def _runs(numbers: Ints, step: int) -> list[tuple[int, int]]:
    breaks = np.flatnonzero(np.diff(numbers) != step)
    firsts, lasts = np.append(numbers[:1], numbers[breaks + 1]), numbers[breaks].tolist()
    return list(zip(firsts.tolist(), lasts + numbers[-1:].tolist(), strict=True))


def format_sets(ranges: Mapping[str, str], models: Sequence[tuple[str, float | None]] = ()) -> str:
    """A NEXUS file of named `ranges`, and if given each part's model and any rate."""
    names = [quote(name, _NEEDS_QUOTES) for name in ranges]
    lines = ["#nexus", "begin sets;"]
    lines += [f"  charset {n} = {sites};" for n, sites in zip(names, ranges.values(), strict=True)]
    if models:
        entries = (
            f"    {model}: {name}" + ("" if rate is None else f"{{{rate:.12g}}}")
            for name, (model, rate) in zip(names, models, strict=True)
        )
        lines += ["  charpartition models =", ",\n".join(entries) + ";"]
    return "\n".join([*lines, "end;", ""])
