"""Convergence diagnostics for a `bayes` run or for PhyloBayes's chains."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace

from heterotree.api.chain_files import ChainFiles, find_chains
from heterotree.api.chain_tables import figure_lines, split_table, stationarity_lines
from heterotree.api.diagnose_samples import Window, load_chain_traces, load_chain_trees
from heterotree.api.inputs import FilePath, check_count, parse_burnin
from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.data.names import listing
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.formats.tables import format_table
from heterotree.formats.trees import parse_trees
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor
from heterotree.statistics.convergence import PROVISIONAL, Convergence, Level, assess
from heterotree.statistics.stationarity import stationarity

MAX_CHAINS = 100


@dataclass(frozen=True, eq=False)
class DiagnoseResult(Result):
    """The dictionaries are keyed by trace column. A figure that is not finite is None."""

    @property
    def converged(self) -> bool:
        """Whether `level` is "acceptable" or "good"."""
        return bool(self.record["converged"])

    @property
    def level(self) -> Level:
        level: Level = self.record["level"]
        return level

    @property
    def maxdiff(self) -> float | None:
        """None without trees."""
        return None if self.record["maxdiff"] is None else float(self.record["maxdiff"])

    @property
    def meandiff(self) -> float | None:
        return None if self.record["meandiff"] is None else float(self.record["meandiff"])

    @property
    def means(self) -> dict[str, float | None]:
        return dict(self.record["means"])

    @property
    def ess(self) -> dict[str, float | None]:
        """Effective sizes per chain, averaged over the chains."""
        return dict(self.record["ess"])

    @property
    def rel_diff(self) -> dict[str, float | None]:
        return dict(self.record["rel_diff"])

    @property
    def rhat(self) -> dict[str, float | None]:
        return dict(self.record["rhat"])

    @property
    def rule_burnin(self) -> tuple[int | None, ...]:
        """For each chain, the samples before its lnL first exceeds its mean at the end."""
        return tuple(self.record.get("rule_burnin", ()))

    @property
    def delta_ratio(self) -> tuple[float | None, ...]:
        """For each chain: near 1 if its split frequencies do not drift, and lower if they do."""
        return tuple(self.record.get("delta_ratio", ()))

    @property
    def tree(self) -> Tree | None:
        """The majority-rule consensus, which is settled only if `converged`. None without trees."""
        return parse_trees(self.record["tree"])[0] if "tree" in self.record else None

    def findings(self) -> list[str]:
        record = self.record
        lines = [_describe_chain(n, chain) for n, chain in enumerate(record["chain_files"], 1)]
        if record["means"]:
            lines += ["", *_figure_lines(record)]
        if record["maxdiff"] is None:
            lines += ["", "No trees were compared, so the verdict is on the parameters alone."]
        else:
            line = f"maxdiff {record['maxdiff']:.6g}, meandiff {record['meandiff']:.6g}"
            if record["split_ess"] is not None:
                line += f", least effective size of an uncertain split {record['split_ess']:.0f}"
            lines += ["", line]
        if not record["means"]:
            lines.append("No traces were compared, so the verdict is on the trees alone.")
        return [*lines, *stationarity_lines(record), "", *record["verdict"]]


def diagnose(
    *chains: FilePath | Iterable[FilePath],
    burnin: float | str | None = None,
    every: int = 1,
    last: int | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> DiagnoseResult:
    """Judge whether Markov chains have converged, finished or not.

    Give folders of `bayes` runs, or PhyloBayes chains by their name or by any of their files.
    `burnin` is a number of samples, a proportion below 1 or a percentage such as "25%"; by default
    a fifth. Of the samples after it, each `every`-th is used, up to sample number `last`.

    Files are written only if `out` names a folder.

    >>> diagnose("run1", "run2", burnin=1000).level  # doctest: +SKIP
    """
    amount = parse_burnin(burnin)
    check_count("--every", every)
    check_count("--last", last)
    window = Window(burnin, int(every), None if last is None else int(last))
    found, passed = find_chains(path for chain in chains for path in _paths(chain))
    if len(found) > MAX_CHAINS:
        raise InputError(f"These are {len(found):,} chains. Compare at most {MAX_CHAINS} at once.")
    traces = [chain.trace for chain in found if chain.trace]
    treelists = [chain.treelist for chain in found if chain.treelist]
    inputs = {
        f"{kind}{number}": Input.of_file(path)
        for kind, paths in (("trace", traces), ("treelist", treelists))
        for number, path in enumerate(paths, 1)
    }
    options = {"burnin": float(amount), "every": window.every, "last": window.last}
    run = Run("diagnose", inputs, options, out=out, seed=0, force=force, quiet=quiet)
    if run.finished:
        return DiagnoseResult(run.finished, run.path)
    monitor = run.monitor
    if passed:
        monitor.note(f"Passed over, as neither traces nor tree lists: {listing(passed)}.")
    _check_kinds(found, monitor)

    has_traces, has_trees = len(traces) == len(found), len(treelists) == len(found)
    details: list[Record] = [{"name": c.name, "trace": None, "treelist": None} for c in found]
    with run.working(["convergence.tsv"] * has_traces + ["tree.nwk", "splits.tsv"] * has_trees):
        columns, values, whole = (
            load_chain_traces(traces, window, details, monitor) if has_traces else ([], [], [])
        )
        trees = load_chain_trees(treelists, window, details, monitor) if has_trees else None
        used = (chain[kind] for chain in details for kind in ("trace", "treelist") if chain[kind])
        dropped = min(part["burnin"] for part in used)
        convergence = replace(assess(columns, values, trees, burnin=0), burnin=dropped)
        record: Record = convergence.record() | {"chain_files": details}
        record |= stationarity(columns, whole, trees, burnin=0)
        monitor.log("\n".join(record["verdict"]))
        if has_traces:
            run.write("convergence.tsv", _convergence_table(convergence))
        if trees:
            record |= {"tree": format_newick(trees.consensus(0)), "rooted": False}
            run.write(
                "tree.nwk", ["" if record["converged"] else PROVISIONAL, record["tree"], "\n"]
            )
            run.write("splits.tsv", split_table(trees, 0))
        return DiagnoseResult(run.finish(record), run.path)


def _paths(chain: FilePath | Iterable[FilePath]) -> Iterable[FilePath]:
    return chain if isinstance(chain, Iterable) and not isinstance(chain, str) else [chain]


def _check_kinds(chains: Sequence[ChainFiles], monitor: Monitor) -> None:
    """Only a kind of file that every chain has can be compared."""
    no_trace = listing([chain.name for chain in chains if not chain.trace])
    no_trees = listing([chain.name for chain in chains if not chain.treelist])
    if no_trace and no_trees:
        raise InputError(
            f"There is no trace for {no_trace} and no tree list for {no_trees}, so nothing can "
            "be compared. Name each chain's files NAME.trace and NAME.treelist."
        )
    if no_trace and any(chain.trace for chain in chains):
        monitor.warn(f"There is no trace for {no_trace}, so only the trees are compared.")
    if no_trees and any(chain.treelist for chain in chains):
        monitor.warn(f"There is no tree list for {no_trees}, so only the traces are compared.")


def _convergence_table(convergence: Convergence) -> Iterator[str]:
    header = ("column", "mean", "sd", "ess", "effsize", "rel_diff", "rhat")
    return format_table(header, map(astuple, convergence.columns))


def _describe_chain(number: int, chain: Record) -> str:
    parts = [
        f"{part['used']:,} of {part['samples']:,} {things} (burn-in {part['burnin']:,})"
        for part, things in ((chain["trace"], "trace rows"), (chain["treelist"], "trees"))
        if part
    ]
    return f"Chain {number}, {chain['name']}: {', '.join(parts)}"


def _figure_lines(record: Record) -> list[str]:
    """The table that `bayes` prints, with tracecomp's effective size beside it."""
    sizes = [
        f"{size:.0f}" if record["sds"][name] else "" for name, size in record["effsize"].items()
    ]
    lines = zip(figure_lines(record), ["effsize", *sizes], strict=True)
    return [f"{line}{size:>10}".rstrip() for line, size in lines]
