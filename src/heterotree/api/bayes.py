"""Samples from the posterior of trees and parameters, with a verdict on convergence."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, TypedDict, Unpack, overload

from heterotree.api import bayes_output, bayes_request, likelihood
from heterotree.api.bayes_result import BayesResult
from heterotree.api.bayes_words import WordSource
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
from heterotree.api.run import Run
from heterotree.api.sequence_source import UnalignedSource
from heterotree.api.source import Source
from heterotree.data.alphabet import Kind
from heterotree.data.sequences import Sequences
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.methods.bayes.batches import Job
from heterotree.methods.bayes.chains import Chains
from heterotree.methods.bayes.plan import plan_chains
from heterotree.methods.bayes.samples import read_history
from heterotree.methods.bayes.schedule import Goal, Stop
from heterotree.methods.bayes.storage import Chain, Posterior, read_to_resume
from heterotree.models.bayesian import (
    Coding,
    is_presence,
    make_bayes_model,
    make_presence_model,
    without_mixture,
)
from heterotree.runs.archive import UnreadableArchiveError
from heterotree.runs.cluster import Address
from heterotree.runs.monitor import Monitor

Precision = Literal["single", "double"]

# These say how far to go and what to report. They change no sample.
_ADJUSTABLE = ("cycles", "until", "max_cycles", "burnin", "outgroup")


class _Options(TypedDict, total=False):
    model: str
    k: int | None
    coding: Coding | None
    chains: int
    until: Goal | None
    cycles: int | None
    max_cycles: int | None
    burnin: float | str | None
    tree: TreeSource | None
    fixed_topology: bool
    branch_prior: str | None
    partial_ambiguity: bool
    precision: Precision
    outgroup: Names | None
    recode: str | None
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
def bayes(
    alignment: UnalignedSource, *, dry_run: Literal[True], **options: Unpack[_Options]
) -> DryRun: ...
@overload
def bayes(
    alignment: UnalignedSource, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> BayesResult: ...
def bayes(
    alignment: UnalignedSource,
    *,
    model: str = "auto",
    k: int | None = None,
    coding: Coding | None = None,
    chains: int = 2,
    until: Goal | None = None,
    cycles: int | None = None,
    max_cycles: int | None = None,
    burnin: float | str | None = None,
    tree: TreeSource | None = None,
    fixed_topology: bool = False,
    branch_prior: str | None = None,
    partial_ambiguity: bool = False,
    precision: Precision = "single",
    outgroup: Names | None = None,
    recode: str | None = None,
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
) -> BayesResult | DryRun:
    """Sample trees and parameters under PhyloBayes's models and priors, CAT-GTR+G4 by default.

    The `chains` run side by side from dispersed starts, or from `tree`, which `fixed_topology`
    holds. They stop when their convergence is `until`, "good" unless told otherwise, or at
    `max_cycles` (30,000); or they run exactly `cycles`. Look at the result's `converged` before
    its `tree`. `burnin` is a count, a proportion or a percentage, and by default a fifth.

    The model "B-bin" needs no alignment. Its characters are the presence of each word of length
    `k`, or the columns of a matrix of 0 and 1. It corrects for words that no taxon has, unless
    `coding` is "all". With a Dask `scheduler`, the chains run on its workers.

    Files are written only if `out` names a folder. The same call then resumes an interrupted run
    or returns a finished one, and a call that asks for more extends it.

    >>> bayes("genes.fa", model="CAT-F81+G4", until="acceptable", seed=1).newick  # doctest: +SKIP
    """
    check_threads(threads)
    check_count("--chains", chains, bayes_request.MAX_CHAINS)
    chains, threads = int(chains), threads and int(threads)
    stop = bayes_request.stopping_rule(until, cycles, max_cycles, chains, burnin)
    if precision not in ("single", "double"):
        raise InputError(f"--precision is '{precision}', but must be single or double.")
    if fixed_topology and tree is None:
        raise InputError("--fixed-topology needs the tree to hold. Give it with -t.")
    filters = alphabet, keep_taxa, drop_taxa, keep_sites, recode
    source: Source | WordSource
    presence = make_presence_model(model, coding, branch_prior) if is_presence(model) else None
    if presence:
        if partial_ambiguity:
            raise InputError("B-bin skips ambiguous residues. Leave out --partial-ambiguity.")
        source = WordSource(alignment, *filters, k=k, unseen=presence.coding != "all")
        source.options["coding"] = presence.coding
    elif k is not None or coding is not None:
        option = "--coding" if k is None else "-k"
        raise InputError(f"{option} is for the words of B-bin. Add -m B-bin, or leave it out.")
    elif isinstance(alignment, Sequences):
        raise InputError("These sequences are not aligned. Align them, or give -m B-bin.")
    else:
        source = Source(alignment, *filters)
    inputs = {"alignment": source.input, **model_inputs(without_mixture(model))}
    given: list[Tree] = []
    if tree is not None:
        given, inputs["tree"] = load_trees(tree)
    group = source.taxa(outgroup, "--outgroup")
    options = {
        "model": model,
        "chains": chains,
        "until": stop.goal,
        "cycles": None if stop.goal else stop.limit,
        "max_cycles": stop.limit if stop.goal else None,
        "burnin": None if burnin is None else str(burnin),
        "fixed_topology": bool(fixed_topology),
        "branch_prior": branch_prior,
        "partial_ambiguity": bool(partial_ambiguity),
        "precision": precision,
        "outgroup": group,
        **source.options,
    }
    run = Run(
        "bayes",
        inputs,
        options,
        out=out,
        seed=seed,
        force=force,
        quiet=quiet,
        adjustable=_ADJUSTABLE,
        scheduler=scheduler,
    )
    monitor = run.monitor

    kept = source.filtered(run.seed)
    data = source.report(kept, monitor) | ({"coding": presence.coding} if presence else {})
    bayes_request.check_size(kept, source.name)
    likelihood.check_outgroup(group, kept.names, run)
    start = None
    if given:
        path = inputs["tree"].path
        start = bayes_request.one_tree(given, path, source, kept, fixed_topology, monitor)
    counts = kept.code_counts().astype(float)
    chosen = presence or make_bayes_model(model, kept.alphabet, counts, branch_prior)
    job = Job(
        kept, chosen, run.seed, start, fixed_topology, partial_ambiguity, precision == "double"
    )
    earlier = _Earlier(run, Posterior(kept, chosen, partial_ambiguity, (Chain(),) * chains))
    look = partial(earlier.look, stop, force)
    files = bayes_output.files(job, chains)
    if run.finished and run.path and not dry_run:
        look()
        for warning in run.finished["warnings"]:  # Above all, that it has not converged.
            monitor.warn(warning)
        history = partial(read_history, run.path, earlier.posterior, Monitor())
        return BayesResult(run.finished, run.path, earlier.posterior, history)
    monitor.note(f"Model {chosen.name}, seed {run.seed}.")
    if dry_run:
        look()
    cost = plan_chains(job, earlier.posterior, stop, threads).record()
    if dry_run:
        return describe_plan(run, files, {"model": chosen.name, **cost, "data": data})

    with run.working(files, inspect=look, plan=cost):
        if run.folder:
            # They describe fewer cycles, and must not pass for the result of these.
            for name in bayes_output.summary_files(job):
                run.folder.remove(name)
        plan = plan_chains(job, earlier.posterior, stop, threads)
        monitor.note(plan.outline)
        burnin_of = partial(bayes_request.burnin_within, burnin)
        sampled = Chains(job, earlier.posterior, burnin_of, run.folder, monitor)
        sampled.run(stop, plan.team)
        record = run.finish(
            {**bayes_output.summarise(run, job, sampled, stop, group), "data": data}
        )
        return BayesResult(record, run.path, sampled.posterior, lambda: sampled.history)


@dataclass
class _Earlier:
    """Where the chains stand: `posterior` has no samples until `look` finds some."""

    run: Run
    posterior: Posterior

    def look(self, stop: Stop, force: bool) -> None:
        """Take up the folder's chains. Only `force` may throw away ones that cannot be used."""
        run = self.run
        if not (run.resumes and run.path):
            return
        try:
            found = read_to_resume(run.path, len(self.posterior.chains)) or self.posterior
            if stop.goal is None and found.cycles > stop.limit:
                cause = (
                    f"{run.path} already holds {found.cycles:,} cycles, more than {stop.limit:,}"
                )
                remedy = f"Give --cycles {found.cycles} or more"
            else:
                self.posterior = found
                return
        except UnreadableArchiveError as error:
            cause = f"{error}, so the chains cannot be taken up"
            remedy = "Restore the file from a copy"
        if not force:
            raise InputError(
                f"{cause}. {remedy}, choose another output folder with -o, or discard the chains "
                "and start again with --force."
            )
        run.resumes = False
        run.monitor.note(f"{cause}. With --force, they start again from the beginning.")
