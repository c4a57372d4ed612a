"""What `tree compare` scores trees against: well-supported splits, and splits named by the user."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from heterotree.api.inputs import FilePath, Names, load_names
from heterotree.api.tree_labels import read_min_support, support_values
from heterotree.api.tree_sample import Entry
from heterotree.data.names import list_names
from heterotree.data.splits import splits
from heterotree.data.taxon_match import match_names
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.clades import read_clades
from heterotree.formats.statements import quote
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor
from heterotree.statistics.tree_comparison import holds_groups

SplitSource = str | Iterable[Names] | Mapping[str, Names]

_NAMED = re.compile(r"""([^,'"=]+)=(.*)""", re.DOTALL)
_AWKWARD = re.compile(r"""[,'"=]|^[\s>]|\s$""")


@dataclass(frozen=True)
class MinSupport:
    """A least value for each of the numbers in a label such as 80.5/99."""

    least: tuple[float, ...]

    @classmethod
    def of(cls, given: float | str, references: Sequence[Entry]) -> "MinSupport":
        """Refuse a threshold that does not suit the labels of the `references`."""
        least, option = read_min_support(given), f"--min-support {given}"
        found = []
        for entry in references:
            labels = entry.tree.labels[entry.tree.num_tips : -1]
            values = [numbers for numbers in map(support_values, labels) if numbers]
            if labels and not values:
                raise InputError(
                    f"{option} needs support values in the reference, but {entry.title} has none. "
                    "Give the reference first, or leave the option out."
                )
            if odd := [numbers for numbers in values if len(numbers) != len(least)]:
                example = "/".join(f"{number:g}" for number in odd[0])
                raise InputError(
                    f"{option} does not match labels such as {example} in {entry.title}. Give a "
                    "threshold for each value, joined by /, and 0 for any that is not to count."
                )
            found += values
        for threshold, highest in zip(least, np.max(found, axis=0) if found else (), strict=False):
            if threshold > 1 >= highest > 0 or 0 < threshold <= 1 < highest:
                raise InputError(
                    f"{option} is not on the scale of the reference, whose support goes up to "
                    f"{highest:g}. Give {threshold / 100 if threshold > 1 else threshold * 100:g} "
                    f"for {threshold:g}."
                )
        return cls(tuple(least))

    def __str__(self) -> str:
        return "/".join(f"{value:.15g}" for value in self.least)

    def splits(self, tree: Tree, rooted: bool) -> set[int]:
        """Those of the branches that have the support. A branch with no label has not."""
        passed = [
            bool(values) and all(x >= y for x, y in zip(values, self.least, strict=False))
            for values in map(support_values, tree.labels)
        ]
        marked = splits(replace(tree, lengths=np.array(passed, float)), rooted)
        return {split for split, mark in marked.items() if mark}


class NamedSplits:
    """The groups of --split and --clades, as taxa of the `entries` that are to be scored."""

    def __init__(
        self, given: SplitSource | None, clades: FilePath | None, entries: Sequence[Entry]
    ) -> None:
        self._entries = entries
        known = {name for entry in entries for name in entry.tree.names}
        self.groups: dict[str, list[str]] = {}
        typed = []
        for name, members in _listed(given, known):
            taxa = sorted(load_names(members, known, "--split", "the trees that are scored"))
            text = ",".join(quote(taxon, _AWKWARD) for taxon in taxa)
            typed.append(f"{name}={text}" if name else text)
            self._add(name or text, taxa)
        self._typed = list(self.groups)
        self._absent: tuple[str, ...] = ()
        self.option = typed or None
        self.inputs: dict[str, Input] = {}
        if clades is not None:
            table = read_clades(clades, known)
            for name, group in (table.groups | table.hypotheses).items():
                self._add(name, sorted(group))
            piped = Input.of_text(repr(self.groups))  # A pipe cannot be read a second time.
            self.inputs["clades"] = Input.of_file(Path(clades)) if Path(clades).is_file() else piped
            self._absent = table.absent

    def _add(self, name: str, taxa: list[str]) -> None:
        if name in self.groups:
            raise InputError(f"Two splits are called '{name}'. Give each once, under its own name.")
        self.groups[name] = taxa

    def score(self, rooted: bool, monitor: Monitor) -> list[Record]:
        """For each group, how many trees could hold it and how many of those lack it."""
        self._held = [self._in_tree(entry.tree, rooted) for entry in self._entries]
        scores, idle = [], []
        for (name, taxa), held in zip(
            self.groups.items(), zip(*self._held, strict=True), strict=True
        ):
            if trees := len(held) - held.count(None):
                scores.append(
                    {"name": name, "taxa": taxa, "trees": trees, "missing": held.count(False)}
                )
            else:
                idle.append(name)
        needs = f"two taxa inside it and {'one' if rooted else 'two'} outside"
        if refused := [name for name in idle if name in self._typed or not scores]:
            raise InputError(
                f"No tree can lack {list_names(refused, 5)}: a split needs {needs}. "
                "Give its taxa together, as A,B,C."
            )
        if idle:
            monitor.note(f"Not scored, for want of {needs}: {list_names(idle, 5)}.")
        if self._absent:
            monitor.warn(f"--clades names taxa that no tree has: {list_names(self._absent, 5)}.")
        return scores

    def _in_tree(self, tree: Tree, rooted: bool) -> list[bool | None]:
        if not self.groups:
            return []
        own = match_names({taxon for taxa in self.groups.values() for taxon in taxa}, tree.names)
        groups = ({own[taxon] for taxon in taxa if taxon in own} for taxa in self.groups.values())
        return holds_groups(tree, groups, rooted)

    def rows(self) -> Iterator[Iterable[object]]:
        """After `score`: a row for each tree and each group that it could hold."""
        yield ["input", "tree", "split", "missing"]
        for entry, held in zip(self._entries, self._held, strict=True):
            for name, found in zip(self.groups, held, strict=True):
                if found is not None:
                    yield [entry.source, entry.number, name, int(not found)]


def _listed(given: SplitSource | None, known: set[str]) -> Iterator[tuple[str, Names]]:
    if isinstance(given, Mapping):
        yield from given.items()
        return
    for item in [given] if isinstance(given, str) else given or ():
        named = isinstance(item, str) and item.split(",")[0] not in known and _NAMED.fullmatch(item)
        yield (named[1].strip(), named[2]) if named else ("", item)
