"""Composition and saturation diagnostics."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, TypedDict, Unpack, overload

from heterotree.api import likelihood, outcome
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.inputs import (
    FilePath,
    Names,
    TreeSource,
    check_count,
    check_threads,
    load_trees,
)
from heterotree.api.model_files import model_inputs
from heterotree.api.outcome import TREE_FILE
from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.api.source import AlignmentSource, Source
from heterotree.data.alphabet import Kind
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.runs.cluster import Address
from heterotree.statistics.predictive import Comparison
from heterotree.workflows import check_summary
from heterotree.workflows.check import (
    MAX_REPLICATES,
    MIN_REPLICATES,
    diagnose,
    null_model,
    plan_check,
)

_FILES = ["composition.tsv", "checks.tsv", "pairs.tsv", "recodings.tsv", TREE_FILE]


@dataclass(frozen=True, eq=False)
class CheckResult(Result):
    """The diagnostics of one alignment."""

    @property
    def heterogeneous(self) -> bool:
        """The overall verdict, at the 5% level: whether composition differs among taxa."""
        return bool(self.record["verdict"]["heterogeneous"])

    @property
    def deviant_taxa(self) -> tuple[str, ...]:
        """The taxa that depart from the mean composition, the largest shift first."""
        return tuple(self.record["verdict"]["taxa"])

    @property
    def checks(self) -> dict[str, Comparison]:
        """Each statistic against its simulated null."""
        return dict(self.record["checks"])

    @property
    def taxa(self) -> dict[str, dict[str, Any]]:
        """Each taxon's composition, effect size and test."""
        return {taxon["name"]: taxon for taxon in self.record["taxa"]}

    @property
    def symmetry(self) -> dict[str, Any]:
        """How many pairs fail each matched-pairs test."""
        return dict(self.record["symmetry"])

    @property
    def saturation(self) -> float | None:
        """None if no two sequences differ."""
        return None if self.record["saturation"] is None else float(self.record["saturation"])

    @property
    def recodings(self) -> dict[str, dict[str, Any]]:
        """For each scheme, the share of steps `lost` and Foster's test after recoding."""
        return dict(self.record["recodings"])

    @property
    def tree(self) -> Tree:
        """The tree on which the replicates were simulated."""
        return outcome.recorded_tree(self.record)

    @property
    def conclusions(self) -> tuple[str, ...]:
        return tuple(self.record["conclusions"])

    def findings(self) -> list[str]:
        return [*check_summary.overview(self.record), *self.conclusions]


class _Options(TypedDict, total=False):
    tree: TreeSource | None
    model: str
    replicates: int
    alphabet: Kind | None
    keep_taxa: Names | None
    drop_taxa: Names | None
    keep_sites: str | None
    recode: str | None
    seed: int | None
    threads: int | None
    scheduler: Address | None
    out: FilePath | None
    force: bool
    quiet: bool


@overload
def check(
    alignment: AlignmentSource, *, dry_run: Literal[True], **options: Unpack[_Options]
) -> DryRun: ...
@overload
def check(
    alignment: AlignmentSource, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> CheckResult: ...
def check(
    alignment: AlignmentSource,
    *,
    tree: TreeSource | None = None,
    model: str = "auto",
    replicates: int = 100,
    alphabet: Kind | None = None,
    keep_taxa: Names | None = None,
    drop_taxa: Names | None = None,
    keep_sites: str | None = None,
    recode: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Address | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
    dry_run: bool = False,
) -> CheckResult | DryRun:
    """Test whether composition differs among taxa and among sites, and measure saturation.

    The `model` is fitted on `tree`, or else on a quick parsimony tree. The data are
    then compared with `replicates` simulated from that fit and given the same gaps (Foster 2004).
    Under a non-homogeneous model, the verdict is on the differences that it leaves unexplained.

    A Dask `scheduler` gets the replicates.

    Files are written only if `out` names a folder, and the same call then resumes an
    interrupted run or returns a finished one.

    >>> check("genes.fa", seed=1).deviant_taxa  # doctest: +SKIP
    """
    check_threads(threads)
    check_count("--replicates", replicates, MAX_REPLICATES, MIN_REPLICATES)
    replicates = int(replicates)
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites, recode)
    inputs = {"alignment": source.input, **model_inputs(model)}
    given: list[Tree] = []
    if tree is not None:
        given, inputs["tree"] = load_trees(tree)
    if len(given) > 1:
        raise InputError(
            f"check takes one tree, but {inputs['tree'].path or '--tree'} holds {len(given)}. "
            "Give one of them, or leave out -t."
        )
    source.keep_snps_variable(model, threads)
    options = {"model": model, "replicates": replicates, **source.options}
    run = Run(
        "check", inputs, options, out=out, seed=seed, force=force, quiet=quiet, scheduler=scheduler
    )
    monitor = run.monitor

    kept = source.filtered(run.seed)
    data = source.report(kept, monitor)
    if run.finished and not dry_run:
        return CheckResult(run.finished, run.path)
    if (kept.codes.min(axis=1) < kept.alphabet.size).sum() < 2:
        raise InputError(
            f"Fewer than two sequences of {source.name} hold anything but gaps and ambiguity "
            "codes, so there are no compositions to compare. Add sequences, or filter less out."
        )
    if given:
        given = likelihood.match_trees(given, inputs["tree"].path, source, kept, monitor)
    fitted = likelihood.prepare_model(null_model(model, kept, threads, source.whole), kept, source)
    if getattr(fitted, "pmsf", False):
        raise InputError(f"check draws new sites, which {model} has no profiles for. Drop +PMSF.")
    monitor.note(f"Model {fitted.name}, seed {run.seed}.")
    cost = plan_check(kept, fitted, bool(given), replicates, threads)
    if dry_run:
        return describe_plan(run, _FILES, {"model": fitted.name, **asdict(cost), "data": data})

    with run.working(_FILES, plan=asdict(cost)):
        found = diagnose(
            kept,
            fitted,
            given[0] if given else None,
            replicates=replicates,
            seed=run.seed,
            threads=cost.threads,
            monitor=monitor,
        )
        record = {
            **found.record,
            "model": fitted.name,
            "fixed_model": fitted.fixed_name(found.null.values),
            "log_likelihood": found.null.log_likelihood,
            "tree": format_newick(found.null.plain_tree).strip(),
            "rooted": found.null.tree.rooted,
            "data": data,
        }
        record["conclusions"] = check_summary.conclusions(record)
        monitor.log(" ".join(record["conclusions"]))
        for name, lines in check_summary.tables(found).items():
            run.write(name, lines)
        run.write(TREE_FILE, record["tree"] + "\n")
        return CheckResult(run.finish(record), run.path)
