"""Distances between pairs of trees, and the splits in which they differ."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property

import numpy as np

from heterotree.api.inputs import FilePath, TreeSource
from heterotree.api.result import Result
from heterotree.api.run import Run, show
from heterotree.api.tree_sample import (
    Entry,
    load_entries,
    on_shared_taxa,
    require_rooted,
    with_same_taxa,
)
from heterotree.api.tree_scores import MinSupport, NamedSplits, SplitSource
from heterotree.data.arrays import Floats, Ints
from heterotree.data.memory import require_memory
from heterotree.data.names import listing
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.tables import format_columns, format_rows, join_taxa
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.tree_comparison import Distances, SplitTable, unique_splits

MAX_PAIRS = 2_000_000
# Longer lists are left to the tables.
_JSON_PAIRS = 10_000
_JSON_NAMES = 1_000_000
_PRINTED = 20
_PAIR_BYTES = 300
_ROWS_AT_ONCE = 20_000
_MEASURES = tuple(measure.name for measure in fields(Distances))

Groups = list[tuple[str, ...]]


# Not frozen, which would triple the time that millions of them take to make.
@dataclass(slots=True, unsafe_hash=True)
class Comparison:
    """Two trees, compared on `taxa` taxa. `branch_score` is None if a length is missing.

    The first is the reference of the false negatives and positives. A rate is None if no split
    could be false.
    """

    first: Entry = field(repr=False)
    second: Entry = field(repr=False)
    rooted: bool
    taxa: int
    rf: int
    normalized_rf: float
    branch_score: float | None
    false_negatives: int
    fn_rate: float | None
    false_positives: int
    fp_rate: float | None

    def unique_splits(self) -> tuple[Groups, Groups]:
        """The groups only in the first tree, and those only in the second."""
        if self.rf == 0:
            return [], []
        a, b = on_shared_taxa([self.first.tree, self.second.tree])
        return unique_splits(a, b, self.rooted), unique_splits(b, a, self.rooted)

    def place(self) -> Record:
        return {
            "first_input": self.first.source,
            "first_tree": self.first.number,
            "second_input": self.second.source,
            "second_tree": self.second.number,
        }

    def record(self) -> Record:
        return self.place() | {name: getattr(self, name) for name in ("taxa", *_MEASURES)}


@dataclass(frozen=True, eq=False)
class _Pairs:
    """All comparisons, as columns. `first` and `second` are places in `entries`."""

    entries: Sequence[Entry]
    rooted: bool
    first: Ints
    second: Ints
    taxa: Ints
    found: Distances

    def __len__(self) -> int:
        return len(self.first)

    def comparisons(self, most: int | None = None) -> Iterator[Comparison]:
        columns = [
            np.where(np.isnan(column[:most]), np.array(None), column[:most]).tolist()
            for column in (self.first, self.second, self.taxa, *vars(self.found).values())
        ]
        for first, second, *measures in zip(*columns, strict=True):
            yield Comparison(self.entries[first], self.entries[second], self.rooted, *measures)

    def lines(self) -> Iterator[str]:
        """Those of pairs.tsv."""
        yield from format_rows([next(self.comparisons(1)).record()], "\t")
        spelt = format_rows(([entry.source, entry.number] for entry in self.entries), "\t")
        places = np.array([line.removesuffix("\n") for line in spelt], object)
        columns = places[self.first], places[self.second], self.taxa, *vars(self.found).values()
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield format_columns((each[start : start + _ROWS_AT_ONCE] for each in columns), "\t")


@dataclass(frozen=True, eq=False)
class CompareResult(Result):
    """One `Comparison` per pair. For two trees, their distances are also at hand directly."""

    _pairs: _Pairs = field(repr=False)

    @cached_property
    def pairs(self) -> tuple[Comparison, ...]:
        return tuple(self._pairs.comparisons())

    @property
    def rf(self) -> int:
        return self._only_pair().rf

    @property
    def normalized_rf(self) -> float:
        return self._only_pair().normalized_rf

    @property
    def branch_score(self) -> float | None:
        return self._only_pair().branch_score

    @property
    def false_negatives(self) -> int:
        return self._only_pair().false_negatives

    @property
    def fn_rate(self) -> float | None:
        return self._only_pair().fn_rate

    @property
    def false_positives(self) -> int:
        return self._only_pair().false_positives

    @property
    def fp_rate(self) -> float | None:
        return self._only_pair().fp_rate

    @property
    def named_splits(self) -> dict[str, Record]:
        """By name: its `taxa`, the `trees` that could hold it, and those it is `missing` from."""
        return {split["name"]: split for split in self.record.get("named_splits", ())}

    def unique_splits(self) -> tuple[Groups, Groups]:
        return self._only_pair().unique_splits()

    def _only_pair(self) -> Comparison:
        if len(self._pairs) != 1:
            raise AttributeError(f"{len(self._pairs):,} pairs were compared: look in `pairs`.")
        return self.pairs[0]

    def findings(self) -> list[str]:
        named = [
            f"{name} is missing from {split['missing']:,} of {split['trees']:,} "
            + ("tree" if split["trees"] == 1 else "trees")
            for name, split in self.named_splits.items()
        ]
        return [*(self._about_pairs() if self._pairs else []), *named]

    def _about_pairs(self) -> list[str]:
        printed, count = list(self._pairs.comparisons(_PRINTED)), len(self._pairs)
        lines = [
            f"{pair.first.title} against {pair.second.title}, {pair.taxa:,} taxa: "
            f"Robinson-Foulds {pair.rf} (normalised {pair.normalized_rf:.4g}), "
            + (
                "no branch score (lengths are missing)"
                if pair.branch_score is None
                else f"branch score {pair.branch_score:.6g}"
            )
            + ("" if pair.fn_rate is None else f", false-negative rate {pair.fn_rate:.4g}")
            for pair in printed
        ]
        lines += _more(count, "pairs")
        if count > 1:
            lines.append(
                f"Mean Robinson-Foulds over {count:,} pairs: {self.record['mean_rf']:.6g}"
                f" (normalised {self.record['mean_normalized_rf']:.4g})"
            )
            if (rate := self.record.get("mean_fn_rate")) is not None:
                lines.append(f"Mean false-negative rate: {rate:.4g}")
        if self.record.get("mean_fn_rate"):
            lines.append("False negatives are splits of a pair's first tree that its second lacks.")
        for key, entry in (("first", printed[0].first), ("second", printed[0].second)):
            if groups := self.record.get(f"only_{key}"):
                lines.append(f"Only in {entry.title}:")
                lines += [f"  {listing(group)}" for group in groups[:_PRINTED]]
                lines += _more(len(groups), "splits")
        return lines


def compare(
    *trees: TreeSource,
    rooted: bool = False,
    shared_taxa: bool = False,
    paired: bool = False,
    splits: bool = False,
    min_support: float | str | None = None,
    split: SplitSource | None = None,
    clades: FilePath | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> CompareResult:
    """Robinson-Foulds and branch-score distances between trees, and the splits that they miss.

    Each input is a path, Newick text, a `Tree` or a list of them. With two inputs, every tree of
    the first meets every tree of the second; otherwise all pairs are compared. Roots are ignored
    unless `rooted`. `shared_taxa` prunes each pair to its common taxa, where differing taxa are
    otherwise refused. `splits` writes splits.tsv even if there is more than one pair.

    The first of two inputs is the reference. With `paired`, each of its trees meets only the tree
    in the same place in the second. With `min_support`, only its splits with that support can be
    false negatives. `split` ("A,B,C", "NAME=A,B,C", a list of those, or taxa by name) and `clades`
    (a table) name groups to look for, in the second of two inputs and otherwise in every tree.
    """
    if splits and out is None:
        raise InputError("--splits writes a table, so it needs an output folder. Give one with -o.")
    groups, inputs = load_entries(trees)
    entries = [entry for group in groups for entry in group]
    if len(groups) != 2 and (paired or min_support is not None):
        raise InputError(
            f"{'--paired' if paired else '--min-support'} needs two inputs: the reference trees, "
            "and then the trees to score against them."
        )
    support = None if min_support is None else MinSupport.of(min_support, groups[0])
    named = NamedSplits(split, clades, groups[1] if len(groups) == 2 else entries)
    alone = len(entries) == 1 and bool(named.groups)
    partners = [] if alone else _partners([len(group) for group in groups], paired)
    if splits and alone:
        raise InputError("--splits lists how two trees differ. Give a second one, or leave it out.")
    if rooted:
        require_rooted(entries)
    options: Record = {"rooted": rooted, "shared_taxa": shared_taxa, "splits": splits}
    # None and not False, so that a run from before these options is still the same run.
    options |= {"paired": paired or None, "min_support": support and str(support)}
    options["split"] = named.option
    inputs |= named.inputs
    run = Run("tree compare", inputs, options, out=out, seed=0, force=force, quiet=quiet)
    judge = _Judge(rooted, shared_taxa, paired, support)
    pairs = judge.compare_all(entries, partners, run.monitor)
    if run.finished:
        return CompareResult(run.finished, run.path, pairs)
    if not rooted and all(entry.tree.rooted for entry in entries):
        run.monitor.note("Roots are ignored. Add --rooted to compare clades.")
    record = {"rooted": rooted, **_summary(pairs)}
    tables = {"pairs.tsv": pairs.lines()} if pairs else {}
    if named.groups:
        record["named_splits"] = named.score(rooted, run.monitor)
        tables["named_splits.tsv"] = format_rows(named.rows(), "\t")
    if splits or len(pairs) == 1:
        tables["splits.tsv"] = format_rows(_split_rows(pairs), "\t")
    if len(pairs) == 1:
        show(run.monitor, "trees", on_shared_taxa([entry.tree for entry in entries]))
    with run.working(list(tables)):
        for name, lines in tables.items():
            run.write(name, lines)
        return CompareResult(run.finish(record), run.path, pairs)


def _partners(sizes: Sequence[int], paired: bool) -> list[range]:
    """For each tree in turn, the trees to compare it with."""
    total = sum(sizes)
    if paired and sizes[0] != sizes[1]:
        raise InputError(
            f"--paired needs as many trees in both inputs, but they hold {sizes[0]:,} and "
            f"{sizes[1]:,}. Correct them, or leave it out to compare each tree with each."
        )
    if paired:
        partners = [range(other, other + 1) for other in range(sizes[0], total)]
    elif len(sizes) == 2:
        partners = [range(sizes[0], total)] * sizes[0]
    else:
        partners = [range(row + 1, total) for row in range(total - 1)]
    if not partners:
        raise InputError("There is only one tree. Give a second one to compare it with.")
    if (count := sum(map(len, partners))) > MAX_PAIRS:
        raise InputError(
            f"These trees make {count:,} pairs, and at most {MAX_PAIRS:,} can be compared. "
            "Use fewer trees, or compare one tree, such as their consensus, with the rest."
        )
    require_memory(count * _PAIR_BYTES / 1e6, f"Comparing {count:,} pairs", "Use fewer trees")
    return partners


@dataclass(frozen=True)
class _Judge:
    rooted: bool
    shared_taxa: bool
    paired: bool
    support: MinSupport | None

    def compare_all(
        self, entries: Sequence[Entry], partners: Sequence[range], monitor: Monitor
    ) -> _Pairs:
        names = set(entries[0].tree.names)
        differ = self.shared_taxa and any(set(entry.tree.names) != names for entry in entries)
        trees = [] if differ or self.paired else with_same_taxa(entries)
        table = SplitTable(trees, self.rooted) if trees else None
        sizes = np.array(list(map(len, partners)), np.int64)
        first = np.arange(len(partners)).repeat(sizes)
        second = np.concatenate([first[:0], *(np.arange(r.start, r.stop) for r in partners)])
        taxa: list[int] = []
        sums: list[Floats] = []
        for row, others in enumerate(partners):
            if table:
                taxa += [len(names)] * len(others)
                sums += table.sums(row, others, self._trusted(trees[row]))
            else:
                for pair in (self._matched(entries[row], entries[other]) for other in others):
                    taxa.append(pair[0].num_tips)
                    two = SplitTable(pair, self.rooted)
                    sums += two.sums(0, range(1, 2), self._trusted(pair[0]))
            monitor.progress("Comparing trees", row + 1, len(partners))
        return _Pairs(entries, self.rooted, first, second, np.array(taxa), Distances.of(sums))

    def _matched(self, first: Entry, second: Entry) -> list[Tree]:
        if self.shared_taxa:
            return _pruned_pair(first, second, self.rooted)
        return with_same_taxa([first, second])

    def _trusted(self, tree: Tree) -> set[int] | None:
        return self.support.splits(tree, self.rooted) if self.support else None


def _pruned_pair(first: Entry, second: Entry, rooted: bool) -> list[Tree]:
    pair = on_shared_taxa([first.tree, second.tree])
    # On fewer taxa all trees are alike, and a distance of zero would pass for agreement.
    needed = 3 if rooted else 4
    if (shared := pair[0].num_tips if pair else 0) < needed:
        raise InputError(
            f"Only {shared} taxa are in both {first.title} and {second.title}, and a comparison "
            f"needs {needed}. Check the names, or leave one of these trees out."
        )
    return pair


def _summary(pairs: _Pairs) -> Record:
    summary: Record = {"num_pairs": len(pairs)}
    for name in ("rf", "normalized_rf", "fn_rate", "fp_rate"):
        values = getattr(pairs.found, name)
        known = values[~np.isnan(values)]
        summary[f"mean_{name}"] = float(known.mean()) if len(known) else None
    if len(pairs) <= _JSON_PAIRS:
        summary["pairs"] = [pair.record() for pair in pairs.comparisons()]
    if len(pairs) == 1:
        (pair,) = pairs.comparisons()
        summary |= pair.record()
        if pair.rf * pair.taxa <= _JSON_NAMES:
            summary["only_first"], summary["only_second"] = pair.unique_splits()
    return summary


def _split_rows(pairs: _Pairs) -> Iterator[Iterable[object]]:
    yield [*next(pairs.comparisons(1)).place(), "only_in", "taxa"]
    # Two unlike ladders repeat each name thousands of times.
    spell = cache(lambda name: join_taxa([name]))
    for pair in pairs.comparisons():
        for side, groups in zip(("first", "second"), pair.unique_splits(), strict=True):
            for taxa in groups:
                yield [*pair.place().values(), side, ",".join(map(spell, taxa))]


def _more(count: int, things: str) -> list[str]:
    return [f"  ... and {count - _PRINTED:,} more {things}"] if count > _PRINTED else []
