"""The most parsimonious trees of an alignment, or the length of given ones."""

from dataclasses import replace
from typing import Literal, TypedDict, Unpack, overload

from heterotree.api import likelihood
from heterotree.api import parsimony_result as output
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.inputs import FilePath, Names, TreeSource, check_threads, load_trees
from heterotree.api.outcome import TREE_FILE, place_root
from heterotree.api.parsimony_request import CostRequest, SearchRequest, choose
from heterotree.api.parsimony_result import ParsimonyResult
from heterotree.api.run import Run
from heterotree.api.source import AlignmentSource, Source
from heterotree.api.support import Methods, SupportRequest
from heterotree.data.alphabet import Kind
from heterotree.data.memory import processes_that_fit
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import match_taxa, unroot
from heterotree.formats.newick import format_newick
from heterotree.methods.parsimony import plan
from heterotree.methods.parsimony.characters import Characters
from heterotree.methods.parsimony.reconstruction import pattern_lengths
from heterotree.runs.cluster import Address
from heterotree.runs.executor import WORTH_WORKERS, available_cpus, refuse_scheduler
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.assessment import assess_replicates


class _Options(TypedDict, total=False):
    tree: TreeSource | None
    costs: FilePath | None
    ordered: str | None
    gaps: str | None
    start: TreeSource | None
    swap: str | None
    ratchet: int | None
    runs: int | None
    max_trees: int | None
    exact: bool
    budget: int | None
    ancestral: bool
    reconstruction: str
    support: Methods | None
    replicates: int | None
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
def parsimony(
    alignment: AlignmentSource, *, dry_run: Literal[True], **options: Unpack[_Options]
) -> DryRun: ...
@overload
def parsimony(
    alignment: AlignmentSource, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> ParsimonyResult: ...
def parsimony(
    alignment: AlignmentSource,
    *,
    tree: TreeSource | None = None,
    costs: FilePath | None = None,
    ordered: str | None = None,
    gaps: str | None = None,
    start: TreeSource | None = None,
    swap: str | None = None,
    ratchet: int | None = None,
    runs: int | None = None,
    max_trees: int | None = None,
    exact: bool = False,
    budget: int | None = None,
    ancestral: bool = False,
    reconstruction: str = "acctran",
    support: Methods | None = None,
    replicates: int | None = None,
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
) -> ParsimonyResult | DryRun:
    """Search for the trees that need the fewest changes or, with `tree`, measure those given.

    Parsimony has no model of multiple changes at a site, so it can draw long branches together.

    Every change costs 1, unless `costs` is a file with a symmetric matrix, "transversion" (the
    only changes counted) or "transversion:2" (against 1 for a transition). `ordered` is "all" or
    sites such as "1-10,15", where a change from 0 to 2 costs 2. `gaps` is "missing" or "state".
    A NEXUS file's weights apply, as do its types and gap mode unless those two are given;
    `ordered` may then be "none".

    Each of the `runs` (3) begins from `start`: "stepwise", "star" or trees. It moves subtrees by
    `swap` ("tbr", "spr", "nni" or "none") and turns the ratchet until `ratchet` rounds in a row
    gain nothing; 0 turns it off. `exact` then proves the result by branch and bound, within a
    `budget` of partial trees. Up to `max_trees` (100) equally short trees are kept.

    Branch lengths are the steps of one `reconstruction`, "acctran" or "deltran", and `ancestral`
    also gives its states. `support` lists any of bootstrap, tbe and jackknife; their replicates
    are what `threads` or a Dask `scheduler` share.

    >>> parsimony("genes.fa", seed=1).length  # doctest: +SKIP
    """
    check_threads(threads)
    chosen = choose("--reconstruction", reconstruction, ("acctran", "deltran"))
    asked = SupportRequest(support, replicates)
    asked.only_resampling("parsimony")
    if not asked.methods:
        refuse_scheduler(scheduler, "`parsimony` sends it the replicates of --support.")
    request = SearchRequest(start, swap, ratchet, runs, max_trees, exact, budget)
    request.check(tree is not None, bool(asked.methods))
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites, recode)
    weighting = CostRequest(costs, ordered, gaps, source.take_assumptions())
    trees, more = request.load_starts()
    if tree is not None:
        trees, more["tree"] = load_trees(tree)
    group = source.taxa(outgroup, "--outgroup")
    options = {**weighting.options, **request.options, **asked.options, **source.options}
    options |= {"ancestral": ancestral, "reconstruction": chosen, "outgroup": group}
    inputs = {"alignment": source.input, **weighting.inputs, **more}
    how: Record = {"out": out, "seed": seed, "force": force, "quiet": quiet}
    run = Run("parsimony", inputs, options, scheduler=scheduler, **how)
    monitor = run.monitor

    kept = source.filtered(run.seed)
    data = source.report(kept, monitor, modelled=False)
    if run.finished and run.path and not dry_run:
        supported = asked.result(run.finished, run.path)
        return ParsimonyResult(run.finished, run.path, *output.finished_parts(run), supported)
    characters = weighting.characters(kept, source, monitor)
    likelihood.check_outgroup(group, kept.names, run)
    for given in more.values():
        trees = likelihood.match_trees(trees, given.path, source, kept, monitor)
    trees = [unroot(match_taxa(each, characters.names)) for each in trees]
    searches = tree is None or bool(asked.methods)
    settings = request.settings(characters, len(trees)) if searches else plan.Settings()
    files = [TREE_FILE, output.TREES_FILE]
    files += output.CONSENSUS_FILES.values() if tree is None else [output.LENGTHS_FILE]
    files += [output.SITES_FILE, output.BRANCHES_FILE, *output.ANCESTRAL_FILES * ancestral]
    files += asked.files
    cost = _plan(characters, settings, len(trees), tree is None, asked, threads)
    if dry_run:
        return describe_plan(run, files, {**cost, "data": data})

    with run.working(files, plan=cost):
        if not characters.informative.any():
            monitor.warn("No site is informative, so all trees are equally short.")
        if tree is None:
            trees, record = _search(run, characters, settings, trees)
            record |= output.write_consensus(run, trees, group)
        else:
            record = _measure(run, characters, trees)
        best = trees[record.get("best", 1) - 1]
        lengths = pattern_lengths(characters, best)
        changes = output.Changes(characters, best, group, chosen != "deltran", ancestral)
        best = place_root(changes.tree, group, "the shortest tree", monitor)
        record |= {"tree": format_newick(best), "rooted": best.rooted, "data": data}
        if asked.methods:
            record |= _assess(run, characters, settings, asked, best, threads)
        trees = [place_root(each, group, "", Monitor()) for each in trees]
        run.write(TREE_FILE, record["tree"] + "\n")
        run.write(output.TREES_FILE, (format_newick(each) + "\n" for each in trees))
        output.write_sites(run, characters, lengths)
        changes.write_branches(run)
        states = changes.write_ancestors(run, kept.alphabet) if ancestral else None
        summary = output.indices(characters, lengths) | output.limits(characters)
        record = run.finish({**summary, "costs": weighting.describe(), **record})
        by_site = lengths[characters.of_site] / characters.scale
        return ParsimonyResult(
            record, run.path, trees, by_site, states, asked.result(record, run.path)
        )


def _search(
    run: Run, characters: Characters, settings: plan.Settings, starts: list[Tree]
) -> tuple[list[Tree], Record]:
    from heterotree.kernels.compiler import announcing  # loads Numba
    from heterotree.methods.parsimony.search import search

    run.monitor.note(f"Searching, with seed {run.seed}.")
    with announcing(run.monitor.note):
        found = search(characters, settings, starts, run.seed, run.monitor)
    if found.cut_short:
        run.monitor.warn(
            f"The list of equally short trees stops at {len(found.trees):,}, so their consensus "
            "may be too well resolved. Raise --max-trees, or judge the branches by --support."
        )
    summary: Record = {"trees": len(found.trees), "more_trees": found.cut_short}
    summary |= {"exact": settings.exact}
    summary |= {"swap": settings.swap, "ratchet": settings.patience, "rounds": found.rounds}
    summary |= {"run_lengths": [characters.as_steps(cost) for cost in found.run_lengths]}
    summary |= {"partial_trees": found.partial_trees} if settings.exact else {}
    return found.trees, {"search": summary}


def _measure(run: Run, characters: Characters, trees: list[Tree]) -> Record:
    rows: list[Record] = []
    for number, tree in enumerate(trees, 1):
        rows.append(
            {"number": number} | output.indices(characters, pattern_lengths(characters, tree))
        )
        run.monitor.progress("Trees", number, len(trees))
    output.write_lengths(run, rows)
    return {"trees": rows, "best": min(rows, key=lambda row: row["length"])["number"]}


def _assess(
    run: Run,
    characters: Characters,
    settings: plan.Settings,
    asked: SupportRequest,
    tree: Tree,
    threads: int | None,
) -> Record:
    from heterotree.methods.parsimony.search import search_replicates  # loads Numba

    threads = _workers(characters, threads)
    trees: dict[str, list[Tree]] = {
        scheme: search_replicates(
            characters, settings, scheme, count, run.seed, threads, run.monitor
        )
        for scheme, count in asked.schemes.items()
    }
    return asked.publish(run, tree, assess_replicates(tree, trees, asked.methods))


def _plan(
    characters: Characters,
    settings: plan.Settings,
    given: int,
    searching: bool,
    asked: SupportRequest,
    threads: int | None,
) -> Record:
    cells, workers = characters.codes.size, 1
    seconds, steps = 0.5 + 1e-8 * cells * len(characters.states), []
    if searching:
        first = "star decomposition" if settings.star else "stepwise addition"
        runs = settings.runs * max(given, 1)
        steps.append(f"Make {runs:,} runs from {'the given trees' if given else first}")
        if settings.swap != "none":
            steps.append(
                f"Rearrange by {settings.swap.upper()}"
                + " and the ratchet" * (settings.patience > 0)
            )
        if settings.exact:
            steps.append(f"Branch and bound, with up to {settings.budget:,} partial trees")
        steps.append(f"Keep up to {settings.max_trees:,} equally short trees, and their consensus")
        seconds += plan.seconds(characters, replace(settings, runs=runs))
    else:
        steps.append(f"Count the steps of each given tree ({given:,})")
        seconds += given * (5e-9 * cells + 2e-5 * len(characters.names))
    if count := sum(asked.schemes.values()):
        steps.append(f"Search {count:,} replicates, for --support {','.join(asked.methods)}")
        work = count * plan.seconds(characters, plan.for_replicates(settings), persistence=0)
        workers = _workers(characters, threads) if work > WORTH_WORKERS else 1
        seconds += work / workers
    megabytes = workers * _megabytes(characters, searching or count > 0)
    cost = {"steps": steps, "seconds": seconds, "megabytes": megabytes}
    return cost | {"threads": workers, "processes": workers}


def _megabytes(characters: Characters, searches: bool) -> float:
    """For each process."""
    return 150 + 8e-6 * characters.codes.size + (plan.megabytes(characters) if searches else 0)


def _workers(characters: Characters, threads: int | None) -> int:
    return threads or processes_that_fit(available_cpus(), _megabytes(characters, True))
