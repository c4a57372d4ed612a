"""The maximum-likelihood tree of an alignment."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Unpack, overload

from heterotree.api import likelihood, lineages, outcome
from heterotree.api.align_source import UnalignedGenes
from heterotree.api.constraint import load_constraint
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.inputs import FilePath, Names, TreeSource, check_count, load_trees
from heterotree.api.outcome import RATES_FILE, LikelihoodResult
from heterotree.api.run import Run
from heterotree.api.source import AlignmentSource, Source
from heterotree.api.support import Methods, Support, SupportRequest, findings
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree
from heterotree.methods.likelihood.cost import megabytes, plan
from heterotree.runs.cluster import Address
from heterotree.runs.executor import refuse_scheduler
from heterotree.runs.monitor import Monitor


@dataclass(frozen=True, eq=False)
class InferResult(LikelihoodResult):
    """The best tree found, and each site's posterior mean rate on it.

    `support` is None unless some was asked for.
    """

    site_rates: Floats = field(repr=False)
    support: Support | None = field(default=None, repr=False)

    @property
    def search(self) -> dict[str, Any]:
        """Statistics of the search."""
        return dict(self.record["search"])

    def findings(self) -> list[str]:
        return [*super().findings(), *findings(self.record)]


class SearchOptions(likelihood.SharedOptions, total=False):
    tree: TreeSource | None
    constraint: TreeSource | None
    fast: bool
    runs: int
    support: Methods | None
    replicates: int | None
    align: bool
    scheduler: Address | None


@overload
def infer(
    alignment: AlignmentSource, *, dry_run: Literal[True], **options: Unpack[SearchOptions]
) -> DryRun: ...
@overload
def infer(
    alignment: AlignmentSource, *, dry_run: Literal[False] = False, **options: Unpack[SearchOptions]
) -> InferResult: ...
def infer(
    alignment: AlignmentSource,
    *,
    model: str = "auto",
    partitions: FilePath | None = None,
    site_profiles: FilePath | None = None,
    tree: TreeSource | None = None,
    constraint: TreeSource | None = None,
    fast: bool = False,
    runs: int = 1,
    align: bool = False,
    support: Methods | None = None,
    replicates: int | None = None,
    outgroup: Names | None = None,
    root_composition: lineages.RootComposition | None = None,
    all_roots: bool = False,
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
) -> InferResult | DryRun:
    """Search for the tree, branch lengths and model parameters of highest likelihood.

    `alignment` is a path, an `Alignment`, or a mapping from names to sequences. `tree` gives
    trees to start from. `fast` ends after the first climb and one cycle of escapes (two on small
    data) instead of going on until gains stop, and `runs` keeps the best of that many independent
    searches. The search is a heuristic: on data with little signal, seeds may disagree. The tree
    is unrooted unless an `outgroup` is given. `align` first aligns the sequences with Kalign, each
    file by itself.

    `partitions` is a RAxML or NEXUS file that gives each part of the sites a model of its own.
    `site_profiles` gives each site its frequencies, from a file or a `bayes` run. The tree found
    has every split of `constraint`, which may leave out taxa.

    `support` lists any of alrt, ufboot, bootstrap, tbe, jackknife, gene-jackknife and scf. Their
    percentages label the branches, joined by slashes in that list's order. `replicates` is by
    default 1,000 for alrt, ufboot and scf, and 100 for the others, which search each replicate.

    A non-homogeneous model also searches for the root, unless `outgroup` is given: that is then
    held as one of the root's two clades. `root_composition` fixes the root's G+C content or
    frequencies, and `all_roots` fits the root on every branch of the best tree.

    A Dask `scheduler` gets the candidate models, the replicates that are searched and, under a
    homogeneous model, the `runs`.

    Files are written only if `out` names a folder, and the same call then resumes an
    interrupted run or returns a finished one.

    >>> infer("genes.fa", model="GTR+G4", seed=1).newick  # doctest: +SKIP
    """
    check_count("--runs", runs)
    check_count("--threads", threads)
    asked = SupportRequest(support, replicates)
    filters = alphabet, keep_taxa, drop_taxa, keep_sites, recode
    unaligned = UnalignedGenes(alignment, *filters) if align else None
    source = unaligned or Source(alignment, *filters)
    request = likelihood.ModelRequest(model, partitions, site_profiles, root_composition, all_roots)
    inputs = {"alignment": source.input, **request.inputs}
    if not align:
        request.keep_snps_variable(source, threads)
    starts: list[Tree] = []
    if tree is not None:
        starts, inputs["tree"] = load_trees(tree)
    if constraint is not None:
        given, inputs["constraint"] = load_trees(constraint)
    group = source.taxa(outgroup, "--outgroup")
    options = {**request.options, "fast": fast, "runs": runs, "outgroup": group, **source.options}
    options |= asked.options
    run = Run(
        "infer", inputs, options, out=out, seed=seed, force=force, quiet=quiet, scheduler=scheduler
    )
    monitor = run.monitor

    if unaligned:
        padded = unaligned.padded(run.seed, partitions, site_profiles)
        request.check(padded, source)
        if group:
            likelihood.check_outgroup(group, padded.names, run)
        if starts:
            likelihood.match_trees(starts, inputs["tree"].path, source, padded, Monitor())
        unaligned.align(run, threads, dry_run)
    kept = source.filtered(run.seed)
    data = source.report(kept, monitor)
    if run.finished and run.path and not dry_run:
        rates = outcome.read_sites(run.path / RATES_FILE)[0]
        return InferResult(run.finished, run.path, rates, asked.result(run.finished, run.path))
    likelihood.check_outgroup(group, kept.names, run)
    if starts:
        starts = likelihood.match_trees(starts, inputs["tree"].path, source, kept, monitor)
    held = None
    if constraint is not None:
        held = load_constraint(given, inputs["constraint"], source, kept, monitor, outgroup=group)
    fitted, finds_root = request.check(kept, source), all_roots or group is None
    likelihood.check_some_data(kept, source)
    asked.check(fitted, kept)
    files = [*outcome.model_files(fitted, finds_root), *asked.files]
    files += [unaligned.file] if unaligned else []
    searches = {"bootstrap", "tbe", "jackknife", "gene-jackknife"}.intersection(asked.methods)
    if not (searches or request.compares_models(fitted) or (runs > 1 and not fitted.lineages)):
        refuse_scheduler(
            scheduler,
            "It takes the work of -m auto, of --support bootstrap, tbe and the jackknives, of "
            "--runs under a homogeneous model, and of --each.",
        )
    if dry_run:
        name = "to be chosen" if request.compares_models(fitted) else fitted.name
        monitor.note(f"Model {name}, seed {run.seed}.")
        cost = asdict(
            plan(kept, fitted, search=True, fast=fast, threads=threads, all_roots=all_roots)
        )
        more = (runs - 1) * cost["seconds"]
        cost = request.add_selection(asked.add_cost(cost), fitted, kept)
        cost["seconds"] += more
        cost = unaligned.add_cost(cost) if unaligned else cost
        return describe_plan(run, files, {"model": fitted.name, **cost, "data": data})

    with run.working(files, plan={"megabytes": megabytes(kept, fitted, True, threads)}):
        from heterotree.methods.likelihood.analysis import search_tree  # loads Numba

        if unaligned:
            unaligned.write(run)
        first = starts[0] if starts else None
        fitted = request.prepare(
            fitted,
            kept,
            source,
            monitor,
            tree=first,
            seed=run.seed,
            threads=threads,
            outgroup=group,
        )
        run.declare(outcome.model_files(fitted, finds_root))
        monitor.note(f"Model {fitted.name}, seed {run.seed}.")
        best = search_tree(
            kept,
            fitted,
            start=starts,
            outgroup=group,
            constraint=held,
            all_roots=all_roots,
            fast=fast,
            runs=runs,
            seed=run.seed,
            threads=threads,
            monitor=monitor,
        )
        outcome.warn_of_saturation(best.tree, "the best tree", monitor)
        record = outcome.fit_record(best, fitted, group, "the best tree", monitor)
        record |= asked.assess(
            run, kept, fitted, best, record, threads=threads, constraint=held, outgroup=group
        )
        outcome.write_fit(run, record, best.site_rates, kept.alphabet.states, best.site_profiles)
        record = run.finish({**record, "search": best.search, "data": data})
        return InferResult(record, run.path, best.site_rates, asked.result(record, run.path))
