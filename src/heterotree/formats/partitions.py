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
from heterotree.formats.files import naming, split_lines
from heterotree.formats.site_sets import SiteSets, definition
from heterotree.formats.statements import QUOTED, is_nexus, nexus_commands, quote, unquote

# IQ-TREE's name for its fitted models. Its braces there hold no rates, but the lengths of trees
# from which each part's absent taxa are pruned.
_IQTREE_SCHEME = "mymodels"
_FILE = re.compile(rf"\s*+({QUOTED}|[^:]++):")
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
        self._lists, self._is_model = SiteSets(num_sites), is_model
        self._sets: dict[str, Part] = {}  # by their names in lower case
        self._files: set[str] = set()

    def read(self, text: str) -> PartitionFile:
        if is_nexus(text) or re.match(r"(?i)\s*(\[[^\]]*\]\s*)*charset\s[^=]*=[^=]*;", text):
            return self._nexus(text)
        return PartitionFile(self._raxml(text), "RAxML")

    def _raxml(self, text: str) -> list[Part]:
        parts = []
        for number, whole in enumerate(split_lines(text), 1):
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
                first, *rest = re.split(r"[\s;]+", name, maxsplit=1)
                if rest and not model and (_DATA_TYPE.match(f"{first},") or self._is_model(first)):
                    model, name = [first], rest[0]  # The comma was left out.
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
                    starred, name, vector, body = definition(command, statement.text)
                    if vector:
                        raise InputError(
                            f"{command.upper()} (VECTOR) is not supported. Give ranges of sites."
                        )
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
        self._lists.named[name.lower()] = part.sites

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
        return self._lists.read(text, (part.sites for part in earlier))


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
