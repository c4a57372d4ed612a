"""A maximum-likelihood tree for each of many genes."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Literal, Unpack, overload

from heterotree.api import batch_result, lineages
from heterotree.api.batch_genes import Gene, GeneSource, read_batch
from heterotree.api.batch_journal import Journal
from heterotree.api.batch_result import BatchResult
from heterotree.api.batch_task import OUT_OF_MEMORY, Recipe, failure
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.infer import SearchOptions
from heterotree.api.inputs import FilePath, Names, TreeSource, check_count, load_names, load_trees
from heterotree.api.likelihood import ModelRequest
from heterotree.api.run import Run
from heterotree.api.scheduling import named_files
from heterotree.api.support import Methods, SupportRequest
from heterotree.data.alphabet import Kind
from heterotree.data.memory import processes_that_fit
from heterotree.data.taxon_match import find_names
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import match_taxa, unroot
from heterotree.errors import InputError
from heterotree.models.families import is_automatic
from heterotree.runs.cluster import Address
from heterotree.runs.executor import Executor, available_cpus, is_remote
from heterotree.runs.folder import Record

_PLANNED = 20  # genes from which a dry run judges the rest
_LEAST_SECONDS, _LEAST_CHOOSING = 0.05, 0.2  # of a gene, however small


@overload
def infer_each(
    alignments: GeneSource, *, dry_run: Literal[True], **options: Unpack[SearchOptions]
) -> DryRun: ...
@overload
def infer_each(
    alignments: GeneSource, *, dry_run: Literal[False] = False, **options: Unpack[SearchOptions]
) -> BatchResult: ...
def infer_each(
    alignments: GeneSource,
    *,
    model: str = "auto",
    fast: bool = False,
    runs: int = 1,
    align: bool = False,
    support: Methods | None = None,
    replicates: int | None = None,
    tree: TreeSource | None = None,
    constraint: TreeSource | None = None,
    partitions: FilePath | None = None,
    site_profiles: FilePath | None = None,
    root_composition: lineages.RootComposition | None = None,
    all_roots: bool = False,
    outgroup: Names | None = None,
    keep_taxa: Names | None = None,
    drop_taxa: Names | None = None,
    keep_sites: str | None = None,
    alphabet: Kind | None = None,
    recode: str | None = None,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Address | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
    dry_run: bool = False,
) -> BatchResult | DryRun:
    """Run `infer` on each gene, with the same options and seed, on processes or a `scheduler`.

    `alignments` is a folder, several paths, a .txt file that lists paths, or a mapping from gene
    names to alignments. Named taxa and given trees are cut down to the taxa that each gene has.
    A gene that cannot be read or analysed is recorded in `failures`, and the rest go on.

    Files are written only if `out` names a folder. The same call then resumes gene by gene, and
    after genes were added or mended it analyses only those.

    >>> infer_each("genes", model="GTR+G4", seed=1).trees["cox1"]  # doctest: +SKIP
    """
    check_count("--runs", runs)
    check_count("--threads", threads)
    if site_profiles is not None or (partitions is not None and os.path.exists(partitions)):
        raise InputError(
            f"{'--partitions' if site_profiles is None else '--site-profiles'} names the sites of "
            "one alignment, so it does not go with --each. Leave it out; -p codons suits any gene."
        )
    asked = SupportRequest(support, replicates)
    request = ModelRequest(model, partitions, None, root_composition, all_roots)
    genes, whole, notes = read_batch(alignments, alphabet, ragged=align)
    known = {name for gene in genes if gene.alignment for name in gene.alignment.names}
    if not known:
        raise _none_works(genes[0].name, genes[0].error)
    named = {"outgroup": outgroup, "keep_taxa": keep_taxa, "drop_taxa": drop_taxa}
    taxa = {key: _taxa(names, known, key) for key, names in named.items()}
    inputs, trees = {"alignment": whole, **request.inputs}, dict[str, list[Tree]]()
    for role, given in (("tree", tree), ("constraint", constraint)):
        if given is not None:
            trees[role], inputs[role] = load_trees(given)
    plain: Record = {"fast": fast, "runs": runs, "align": align, "alphabet": alphabet}
    plain |= {"keep_sites": keep_sites, "recode": recode}
    options = {"each": True, **request.options, **plain, **taxa, **asked.options}
    shared: Record = {"out": out, "seed": seed, "force": force, "quiet": quiet}
    run = Run("infer", inputs, options, adjustable=["alignment"], scheduler=scheduler, **shared)
    monitor = run.monitor

    for note in notes:
        monitor.warn(note)
    monitor.note(f"Read {len(genes):,} genes, with {len(known):,} taxa in all. Seed {run.seed}.")
    if run.finished and not dry_run:
        earlier = BatchResult(run.finished, run.path)
        if not any(error.startswith(OUT_OF_MEMORY) for error in earlier.failures.values()):
            return earlier
        monitor.note("Trying again the genes that ran out of memory.")
    plain |= asdict(request) | {"support": asked.methods or None, "replicates": replicates}
    held = _check_constraint(trees.get("constraint", []), known)
    recipe = Recipe(plain | {"seed": run.seed}, taxa, trees.get("tree", []), held)
    plans = _plans(recipe.with_threads(1), genes, _PLANNED if dry_run else 1)
    cost = _cost(plans, genes, model, threads)
    if dry_run:
        return describe_plan(run, batch_result.FILES, cost)

    journal = Journal(run, genes)
    with run.working(batch_result.FILES, inspect=partial(journal.look, force), plan=cost):
        journal.rewrite()
        if run.folder:  # They are of other genes, and must not pass for the result of these.
            run.folder.remove(batch_result.TREES_FILE)
            run.folder.remove(batch_result.TABLE_FILE)
        _analyse(recipe, genes, journal, threads, cost["processes"])
        entries = [journal.entries[gene.name] for gene in genes]
        failed = [entry for entry in entries if entry["error"]]
        if len(failed) == len(entries):
            raise _none_works(failed[0]["name"], failed[0]["error"])
        if failed:
            monitor.warn(
                f"No tree for {len(failed):,} of the {len(genes):,} genes; each one's error is "
                f"listed with the results. {failed[0]['name']}: {failed[0]['error']}"
            )
        journal.rewrite()
        run.write(batch_result.TABLE_FILE, batch_result.format_genes(entries))
        run.write(batch_result.TREES_FILE, (e["tree"] + "\n" for e in entries if not e["error"]))
        return BatchResult(run.finish({"genes": entries, "failed": len(failed)}), run.path)


def _none_works(name: str, error: str | None) -> InputError:
    return InputError(f"No gene can be analysed. For '{name}': {error}")


def _taxa(names: Names | None, known: set[str], key: str) -> list[str] | None:
    option = "--" + key.replace("_", "-")
    return None if names is None else sorted(load_names(names, known, option, "any gene"))


def _check_constraint(trees: list[Tree], known: set[str]) -> list[Tree]:
    """Cutting it down to each gene would hide these faults."""
    if len(trees) > 1 or any(unroot(tree).num_nodes == tree.num_tips + 1 for tree in trees):
        raise InputError(
            "--constraint takes one tree, with at least two taxa on each side of some branch, "
            "such as ((A,B),(C,D),E)."
        )
    taxa = sorted(known)
    return [match_taxa(t, find_names(t.names, taxa, "The constraint", "any gene")) for t in trees]


def _plans(recipe: Recipe, genes: Sequence[Gene], count: int) -> list[Record]:
    """Of up to `count` genes of all sizes. A request that suits no gene is refused here."""
    read = sorted((gene for gene in genes if gene.alignment), key=lambda gene: -gene.cells)
    step, plans, errors = max(len(read) // count, 1), [], []
    for gene in (gene for first in range(step) for gene in read[first::step]):
        try:
            plans.append(recipe.infer(gene, dry_run=True))
        except InputError as error:
            errors.append((gene.name, str(error)))
        if len(plans) == count:
            break
    if not plans:
        raise _none_works(*errors[0])
    return plans


def _cost(plans: list[Record], genes: Sequence[Gene], model: str, threads: int | None) -> Record:
    count = sum(gene.alignment is not None for gene in genes)
    largest, held = plans[0]["megabytes"], sum(gene.cells for gene in genes) / 1e6
    workers = min(threads or processes_that_fit(available_cpus(), largest + held), count)
    start = 0.5 + is_automatic(model)  # which each plan includes, but a worker pays once
    each = _LEAST_SECONDS + _LEAST_CHOOSING * is_automatic(model)
    each += sum(max(plan["seconds"] - start, 0) for plan in plans) / len(plans)
    return {
        "steps": [f"Take each of {count:,} genes through the steps below", *plans[0]["steps"]],
        "seconds": 2 + each * count / workers,
        "megabytes": workers * largest + held,
        "processes": workers,
        "threads": workers,
    }


def _analyse(
    recipe: Recipe, genes: list[Gene], journal: Journal, threads: int | None, processes: int
) -> None:
    for gene in genes:
        if gene.error:
            journal.add(gene, failure(gene, gene.error))
    # The largest go first, so that none is left for the end; but the smallest shows the pace.
    left = sorted((g for g in genes if g.name not in journal.entries), key=lambda g: -g.cells)
    left = left[-1:] + left[:-1]
    workers = max(min(processes, len(left)), 1)
    setup = partial(recipe.with_threads, max((threads or available_cpus()) // workers, 1))
    if is_remote():
        setup = partial(replace(recipe, files=named_files(recipe.options["model"])).with_threads, 1)
    with Executor(workers, setup, at_hand=recipe.with_threads(threads)) as executor:
        for index, found in executor.completed(Recipe.run, left):
            journal.add(left[index], found)
