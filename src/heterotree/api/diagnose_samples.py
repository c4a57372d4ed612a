"""The samples that `diagnose` judges, read from the chains' files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from heterotree.api.inputs import burnin_count
from heterotree.data.arrays import Floats
from heterotree.data.memory import require_memory
from heterotree.data.names import listing
from heterotree.data.splits import splits
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import match_taxa
from heterotree.errors import InputError
from heterotree.formats.chains import TreeList, read_trace, read_treelist
from heterotree.formats.files import naming
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.mixing import MIN_SAMPLES
from heterotree.statistics.tree_samples import TreeSamples


@dataclass(frozen=True)
class Window:
    """Which samples of a chain are used, as by `bpcomp -x BURNIN EVERY LAST`."""

    burnin: float | str | None
    every: int
    last: int | None

    def select(self, count: int, source: object) -> range:
        end = min(count, self.last or count)
        with naming(source):
            skipped = burnin_count(self.burnin, end)
            kept = range(skipped + self.every - 1, end, self.every)
            if len(kept) < MIN_SAMPLES:
                remedy = "Let the chain run on"
                if count >= MIN_SAMPLES:
                    remedy += ", or keep more with --burnin, --every or --last"
                raise InputError(
                    f"{len(kept)} of its {count:,} samples would be used, and a diagnosis needs "
                    f"at least {MIN_SAMPLES}. {remedy}."
                )
        return kept


def load_chain_traces(
    paths: Sequence[Path], window: Window, details: Sequence[Record], monitor: Monitor
) -> tuple[list[str], list[Floats], list[Floats]]:
    """The shared columns, and each trace's values in them: those used, and all up to the last.

    The values that are used are cut to the shortest trace.
    """
    traces = [read_trace(path) for path in paths]
    lengths = [len(trace.values) for trace in traces]
    kept = window.select(min(lengths), paths[lengths.index(min(lengths))])
    if min(max(lengths), window.last or max(lengths)) > 1.1 * min(lengths):
        monitor.note(f"Traces are cut to the {min(lengths):,} samples of the shortest.")
    every = list(dict.fromkeys(name for trace in traces for name in trace.columns))
    shared = [name for name in every if all(name in trace.columns for trace in traces)]
    if not shared:
        raise InputError(
            f"The traces {listing([str(path) for path in paths])} have no column in common. "
            "Compare chains of one model."
        )
    if odd := [name for name in every if name not in shared]:
        monitor.warn(
            f"Not every trace has {listing(odd)}, so the chains seem to be of different models, "
            "which need not agree. Only the shared columns are compared."
        )
    for chain, length in zip(details, lengths, strict=True):
        chain["trace"] = _usage(length, kept)
    whole = [each.values[: window.last, list(map(each.columns.index, shared))] for each in traces]
    return shared, [values[kept.start : kept.stop : kept.step] for values in whole], whole


def load_chain_trees(
    paths: Sequence[Path], window: Window, details: Sequence[Record], monitor: Monitor
) -> TreeSamples | None:
    samples = None
    for number, path in enumerate(paths):
        trees = read_treelist(path)
        kept = window.select(len(trees), path)
        details[number]["treelist"] = _usage(len(trees), kept)
        if samples is None:
            samples = TreeSamples(trees[kept[0]].names, len(paths))
            reference = f"tree {kept[0] + 1} of {path}"
            count = len(kept) * len(paths)
            megabytes = 16 * len(samples.names) * count / 1e6  # 8 bytes a branch
            require_memory(megabytes, f"Comparing {count:,} trees", "Thin them with --every")
        for done, tree in enumerate(_on_taxa(trees, kept, samples.names, reference), 1):
            samples.add(number, splits(tree))
            monitor.progress(f"Reading the trees of chain {number + 1}", done, len(kept))
    return samples


def _on_taxa(trees: TreeList, kept: range, names: Sequence[str], reference: str) -> Iterator[Tree]:
    expected = set(names)
    for index, tree in zip(kept, trees.select(kept), strict=True):
        if tree.weight != 1:
            raise InputError(
                f"The trees in {trees.source} have [&W] weights, so they are a summary and not a "
                "chain. Give the chain's own list of trees."
            )
        if set(tree.names) != expected:
            title = f"tree {index + 1} of {trees.source}"
            tree = match_taxa(tree, names, title, reference, "Compare chains on the same taxa.")
        yield tree


def _usage(count: int, kept: range) -> Record:
    return {"samples": count, "burnin": kept.start - kept.step + 1, "used": len(kept)}
