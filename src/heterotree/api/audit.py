"""Which clades depend on what a model assumes about composition."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypedDict, Unpack, overload

from heterotree.api import audit_request, likelihood, outcome
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.inputs import FilePath, Names, check_threads
from heterotree.api.model_files import model_inputs
from heterotree.api.outcome import TREE_FILE
from heterotree.api.result import Result
from heterotree.api.run import Run
from heterotree.api.source import AlignmentSource, Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import root_near_outgroup
from heterotree.errors import InputError
from heterotree.runs.cluster import Address
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.workflows.audit import summary
from heterotree.workflows.audit.plan import Analysis, Subject, choose_analyses, plan_audit
from heterotree.workflows.select_variable import (
    CONDITIONED,
    UNCONDITIONED,
    conditioned_name,
    needs_ascertainment,
)

_FILES = [TREE_FILE, "clades.tsv", "analyses.tsv"]
_CHECK_FILES = ["composition.tsv", "checks.tsv", "pairs.tsv", "recodings.tsv"]


@dataclass(frozen=True, eq=False)
class AuditResult(Result):
    """A verdict on each clade. Clades, hypotheses and analyses are entries of result.json."""

    @property
    def clades(self) -> list[dict[str, Any]]:
        """Every clade that an analysis found, the sensitive ones first."""
        return list(self.record["clades"])

    @property
    def sensitive(self) -> list[dict[str, Any]]:
        return [clade for clade in self.clades if clade["verdict"] == "sensitive"]

    @property
    def hypotheses(self) -> dict[str, dict[str, Any]]:
        """Those of `clades=`, and its groups, by name."""
        return {hypothesis["name"]: hypothesis for hypothesis in self.record["hypotheses"]}

    @property
    def analyses(self) -> dict[str, dict[str, Any]]:
        return {analysis["name"]: analysis for analysis in self.record["analyses"]}

    @property
    def tree(self) -> Tree:
        """That of the model that fits best, labelled with each verdict and the lowest support."""
        return outcome.recorded_tree(self.record)

    @property
    def conclusions(self) -> tuple[str, ...]:
        return tuple(self.record["conclusions"])

    def clade(self, *taxa: str) -> dict[str, Any] | None:
        """The entry of the split between these taxa and the rest, if any analysis found it."""
        given, everything = set(taxa), set(self.tree.names)
        if unknown := given - everything:
            raise InputError(f"'{min(unknown)}' is not a taxon of this audit. Check its spelling.")
        entries = self.record["clades"] + self.record["hypotheses"]
        return next((c for c in entries if set(c["taxa"]) in (given, everything - given)), None)

    def findings(self) -> list[str]:
        source = self.analyses[self.record["tree_from"]]["model"]
        labelled = f"The audit's tree is that of {source}, labelled with each clade's verdict."
        return [*summary.overview(self.record), *self.conclusions, labelled]


class _Options(TypedDict, total=False):
    outgroup: Names | None
    clades: FilePath | None
    thorough: bool
    model: str
    mixture: str | None
    alphabet: Kind | None
    keep_taxa: Names | None
    drop_taxa: Names | None
    keep_sites: str | None
    seed: int | None
    threads: int | None
    scheduler: Address | None
    out: FilePath | None
    force: bool
    quiet: bool


@overload
def audit(
    alignment: AlignmentSource, *, dry_run: Literal[True], **options: Unpack[_Options]
) -> DryRun: ...
@overload
def audit(
    alignment: AlignmentSource, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> AuditResult: ...
def audit(
    alignment: AlignmentSource,
    *,
    outgroup: Names | None = None,
    clades: FilePath | None = None,
    thorough: bool = False,
    model: str = "auto",
    mixture: str | None = None,
    alphabet: Kind | None = None,
    keep_taxa: Names | None = None,
    drop_taxa: Names | None = None,
    keep_sites: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Address | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
    dry_run: bool = False,
) -> AuditResult | DryRun:
    """Infer the tree under several assumptions about composition, and say which clades to trust.

    The analyses are the homogeneous `model`, recodings, LogDet and a non-homogeneous model, and on
    proteins PMSF, the profile `mixture` (C20 by default) and the joint model. Each model's fit is
    tested by simulation. Every clade found, and every hypothesis in the file `clades`, is called
    robust, sensitive or unresolved. `thorough` adds longer searches, Bayesian CAT and random
    recodings. If an analysis fails, the rest go on and the result says so.

    Files are written only if `out` names a folder, and the same call then resumes an
    interrupted run or returns a finished one.

    >>> [clade["label"] for clade in audit("genes.fa", seed=1).sensitive]  # doctest: +SKIP
    """
    check_threads(threads)
    threads = threads and int(threads)
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites)
    inputs = {"alignment": source.input, **model_inputs(model)}
    if "matrix" in inputs and scheduler is not None:
        raise InputError("Workers cannot read the matrix file of -m. Leave out -m or --scheduler.")
    asked = audit_request.load_clades(clades, source)
    if clades is not None:
        inputs["clades"] = audit_request.identify(clades, asked)
    group = source.taxa(outgroup, "--outgroup")
    profiles = audit_request.check_mixture(mixture, source)
    source.keep_snps_variable(model, threads)
    options = {"model": model, "mixture": profiles, "thorough": bool(thorough), "outgroup": group}
    run = Run(
        "audit",
        inputs,
        options | source.options,
        out=out,
        seed=seed,
        force=force,
        quiet=quiet,
        scheduler=scheduler,
    )
    monitor = run.monitor

    kept = source.filtered(run.seed)
    data = source.report(kept, monitor)
    if run.finished and not dry_run:
        return AuditResult(run.finished, run.path)
    audit_request.check_data(kept, source)
    likelihood.check_outgroup(group, kept.names, run)
    baseline = audit_request.check_model(model, kept, source)
    baseline = conditioned_name(baseline, kept, threads, source.whole)
    groups, hypotheses = audit_request.narrow_clades(asked, clades, kept, monitor)
    held = None if group is None else tuple(group)
    subject = Subject(kept.by_name(), run.seed, baseline, profiles or "C20", held, bool(thorough))
    analyses = choose_analyses(subject)
    files = _FILES + ["hypotheses.tsv"] * bool(hypotheses)
    possible = files + _CHECK_FILES + [f"{analysis.name}.nwk" for analysis in analyses]
    cost = plan_audit(subject, threads)
    if not dry_run:
        run.check_memory(cost)  # The plan would only warn.
    plan = describe_plan(run, possible, {**cost, "data": data})
    if dry_run:
        return plan

    with run.working(files):
        steps_and_time = plan.findings()[1 : len(plan.steps) + 2]
        monitor.note("\n".join([f"Plan, with seed {run.seed}:", *steps_and_time]))
        from heterotree.api.audit_cat import sample_cat
        from heterotree.workflows.audit.record import make_record
        from heterotree.workflows.audit.tasks import run_analyses  # loads Numba

        _tell_of_snps(subject, source.whole, analyses, threads, monitor)
        cat = partial(sample_cat, subject, run, threads, force, quiet)
        results = run_analyses(subject, analyses, threads, monitor, cat)
        for name, notes in results.notes.items():
            monitor.log("\n".join(f"{name}: {note}" for note in notes))
        for name, text in results.tracebacks.items():
            monitor.log(f"The failure of {name}:\n{text}")
        if not results.done.keys() - {"check"}:
            raise InputError(f"Every analysis failed. The first: {results.failed['homogeneous']}")
        record = {**make_record(subject, analyses, results, groups, hypotheses), "data": data}
        tables = results.done["check"].more["tables"] if record["check"] else {}
        if record["check"]:
            record["check"] |= {"data": data, "rooted": False}
        first = results.done.get("homogeneous")
        if group and first and root_near_outgroup(first.tree, group)[1]:
            monitor.warn(
                "The outgroup is not a clade of the homogeneous model's tree, so the other "
                "searches did not hold it together. Trees are rooted as near to it as they can be."
            )
        _write(run, record, tables)
        return AuditResult(run.finish(record), run.path)


def _tell_of_snps(
    subject: Subject,
    unfiltered: Alignment,
    analyses: list[Analysis],
    threads: int | None,
    monitor: Monitor,
) -> None:
    if subject.ascertainment:
        monitor.note(CONDITIONED)
        if any(analysis.kind in ("pmsf", "cat") for analysis in analyses):
            monitor.warn(
                "Profile mixtures cannot have +ASC, so their lengths and tests of fit are biased. "
                "Give the whole alignment if you have it."
            )
    elif needs_ascertainment(subject.alignment, threads, unfiltered):
        monitor.warn(UNCONDITIONED)


def _write(run: Run, record: Record, tables: dict[str, str]) -> None:
    run.monitor.log("\n".join(record["conclusions"]))
    trees = {f"{a['name']}.nwk": a["tree"] + "\n" for a in record["analyses"] if a["tree"]}
    texts = {TREE_FILE: record["tree"] + "\n", **summary.tables(record), **trees, **tables}
    run.declare(list(texts))
    for name, text in texts.items():
        run.write(name, text)
