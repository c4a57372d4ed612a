"""Distances between sequences, aligned or not, and the tree that they give."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack, overload

import numpy as np

from heterotree.api.distance_aligned import AlignedRequest
from heterotree.api.distance_input import DistanceSource, Request, kept_names, make_request
from heterotree.api.distance_result import MATRIX_FILE, DistanceResult, with_distances
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.free_distance import FreeOptions
from heterotree.api.inputs import FilePath, Names, check_threads, load_names
from heterotree.api.likelihood import check_outgroup
from heterotree.api.outcome import TREE_FILE, place_root
from heterotree.api.run import Run
from heterotree.api.support import Methods, SupportRequest
from heterotree.data.alphabet import Kind
from heterotree.data.distances import LARGEST, MAX_TAXA, DistanceMatrix
from heterotree.data.names import list_names
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.matrices import format_matrix
from heterotree.formats.newick import format_newick
from heterotree.methods.distance import analysis
from heterotree.methods.distance.builders import TITLES, Builder, build_from_distances, name_order
from heterotree.methods.distance.undefined import find_undefined, list_pairs, settle
from heterotree.runs.cluster import Address
from heterotree.runs.executor import refuse_scheduler
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.statistics.assessment import assess_replicates

_MOST_PAIRS_IN_RECORD = 1000
_BUILDERS: dict[str, Builder | None] = {
    "nj": "nj",
    "bionj": "bionj",
    "upgma": "upgma",
    "none": None,
}


class _Options(FreeOptions, total=False):
    method: str | None
    model: str | None
    gamma: float | None
    code: int | str | None
    undefined: float | str
    builder: str
    nonnegative: bool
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
def distance(
    sequences: DistanceSource, *, dry_run: Literal[True], **options: Unpack[_Options]
) -> DryRun: ...
@overload
def distance(
    sequences: DistanceSource, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> DistanceResult: ...
def distance(
    sequences: DistanceSource,
    *,
    method: str | None = None,
    model: str | None = None,
    gamma: float | None = None,
    code: int | str | None = None,
    undefined: float | str = "estimate",
    builder: str = "nj",
    nonnegative: bool = False,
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
    **alignment_free: Unpack[FreeOptions],
) -> DistanceResult | DryRun:
    """Measure the distance between every two taxa, and build a tree from the distances.

    `sequences` is a path, an `Alignment` or a mapping from names to sequences. It may also be a
    matrix that is ready, as a path or a `DistanceMatrix`. The `method` is by default tn93 for
    aligned DNA, ml under LG for aligned protein, and an alignment-free one for unaligned input.
    ml takes any homogeneous `model`, whose free values are estimated once, on a quick tree.
    `gamma` is the shape of rate variation over sites, and `code` the genetic code for dn and ds.
    `k` and the other options of the alignment-free methods are named as on the command line.

    Each pair is compared at the sites where both have a definite state. Pairs that are saturated
    or share no site are named in a warning and given an estimate; `undefined` may instead be a
    number to give them, or "refuse".

    `builder` is nj, bionj, upgma or none. The first two make an unrooted tree, unless there is an
    `outgroup`, and may give branches negative lengths, which `nonnegative` sets to 0. upgma
    assumes a molecular clock, and roots the tree by it. `support` lists any of bootstrap, tbe and
    jackknife, with 100 `replicates` by default.

    Time and memory grow with the square of the number of taxa. Files are written only if `out`
    names a folder.

    >>> distance("genes.fa", method="logdet", support="bootstrap", seed=1).newick  # doctest: +SKIP
    """
    for key in alignment_free.keys() - FreeOptions.__annotations__.keys():
        raise TypeError(f"distance() got an unexpected keyword argument '{key}'")
    check_threads(threads)
    filler, asked = _read_undefined(undefined), SupportRequest(support, replicates)
    joiner = _read_builder(builder, support, outgroup, nonnegative)
    asked.only_resampling("distance")
    if not asked.methods:
        refuse_scheduler(scheduler, "Only the replicates of --support are sent.")
    given: dict[str, Any] = {"model": model, "gamma": gamma, "code": code, "support": support}
    given |= {"recode": recode, "alphabet": alphabet, "keep_sites": keep_sites}
    given |= {"keep_taxa": keep_taxa, "drop_taxa": drop_taxa, **alignment_free}
    request = make_request(sequences, method, given, threads)
    group = None
    if outgroup is not None:
        group = sorted(load_names(outgroup, request.all_names, "--outgroup", request.name))
    options = {**request.options, "undefined": filler, "builder": joiner or "none"}
    options |= {"nonnegative": nonnegative, "outgroup": group, **asked.options}
    settings: dict[str, Any] = {"out": out, "seed": seed, "force": force, "quiet": quiet}
    run = Run("distance", request.inputs, options, scheduler=scheduler, **settings)
    if run.finished and not dry_run:
        return DistanceResult(run.finished, run.path, None, asked.result(run.finished, run.path))

    monitor, names = run.monitor, kept_names(request)
    _check_taxa(request, names, group, run)
    request.prepare(run.seed, monitor)
    if isinstance(request, AlignedRequest):
        asked.check(None, request.kept)
    files = [MATRIX_FILE, *[TREE_FILE] * bool(joiner), *asked.files]
    cost = _add_cost(request.plan(threads), request, len(names), joiner, asked, run)
    if dry_run:
        return describe_plan(run, files, cost)

    with run.working(files, plan=cost), analysis.compiling(monitor):
        matrix, record = request.matrix(run.seed, threads, monitor)
        record = record | _settle(matrix, filler, isinstance(request, AlignedRequest), monitor)
        run.write(MATRIX_FILE, format_matrix(matrix))
        if joiner:
            tree = _build(matrix, joiner, nonnegative, monitor)
            tree = place_root(tree, group, "the tree", monitor)
            record |= {"builder": joiner, "tree": format_newick(tree), "rooted": tree.rooted}
            record["tree_length"] = math.fsum(tree.lengths[:-1])
            if isinstance(request, AlignedRequest) and asked.methods:
                how: dict[str, Any] = {"seed": run.seed, "threads": threads, "monitor": monitor}
                how["undefined"] = None if isinstance(filler, str) else filler
                trees: dict[str, list[Tree]] = {
                    scheme: analysis.replicate_trees(request.measure, joiner, scheme, count, **how)
                    for scheme, count in asked.schemes.items()
                }
                record |= asked.publish(run, tree, assess_replicates(tree, trees, asked.methods))
            run.write(TREE_FILE, record["tree"] + "\n")
        record["names"] = matrix.names
        record = run.finish(with_distances(record, matrix.values) if run.path else record)
        return DistanceResult(record, run.path, matrix.values, asked.result(record, run.path))


def _read_undefined(given: float | str) -> float | str:
    if (word := str(given).strip().lower()) in ("estimate", "refuse"):
        return word
    try:
        if 0 <= (value := float(given)) <= LARGEST:
            return value
    except ValueError:
        pass
    raise InputError(f"--undefined is '{given}', but must be estimate, refuse or a distance.")


def _read_builder(
    given: str, support: Methods | None, outgroup: Names | None, nonnegative: bool
) -> Builder | None:
    if (name := str(given).strip().lower()) not in _BUILDERS:
        raise InputError(f"--builder is '{given}', but must be nj, bionj, upgma or none.")
    if name == "upgma" and outgroup is not None:
        raise InputError(
            "UPGMA roots its tree by the clock, so it takes no --outgroup. Leave it out, or use "
            "--builder nj or bionj."
        )
    if name == "none" and (support is not None or outgroup is not None or nonnegative):
        raise InputError(
            "--support, --outgroup and --nonnegative need a tree. Choose a --builder, or leave "
            "them out."
        )
    return _BUILDERS[name]


def _check_taxa(request: Request, names: Sequence[str], group: list[str] | None, run: Run) -> None:
    if not 2 <= len(names) <= MAX_TAXA:
        raise InputError(
            f"Distances need from 2 to {MAX_TAXA:,} taxa, but {request.name} gives {len(names):,}. "
            "Change the input, or the options that choose taxa."
        )
    check_outgroup(group, names, run)


def _settle(matrix: DistanceMatrix, filler: float | str, aligned: bool, monitor: Monitor) -> Record:
    """Fill in the undefined pairs, and describe the distances."""
    names, values = matrix.names, matrix.values
    unknown = "share no site, or too few" if aligned else "have no distance"
    if filler == "refuse" and (pairs := find_undefined(values, name_order(names))):
        kinds = {"are saturated": pairs.saturated, unknown: pairs.unknown}
        found = [
            f"Pairs that {k}: {list_pairs(names, each)}." for k, each in kinds.items() if len(each)
        ]
        raise InputError(f"{' '.join(found)} Drop some taxa, or leave out --undefined refuse.")
    pairs = settle(names, values, monitor, None if isinstance(filler, str) else filler, unknown)
    record: Record = {}
    for key, rows in (("saturated", pairs.saturated), ("unknown", pairs.unknown)):
        listed = [[names[a], names[b]] for a, b in rows[:_MOST_PAIRS_IN_RECORD].tolist()]
        record[key] = {"count": len(rows), "pairs": listed}
    # Rounded, so that the order of the rows does not show.
    mean = float(f"{values.sum() / (len(names) * (len(names) - 1)):.10g}")
    return record | {"mean_distance": mean, "largest_distance": float(values.max())}


def _build(matrix: DistanceMatrix, builder: Builder, nonnegative: bool, monitor: Monitor) -> Tree:
    tree = build_from_distances(matrix.names, matrix.values, builder)
    if negative := np.flatnonzero(tree.lengths < 0).tolist():
        tips = [tree.names[node] for node in negative if node < tree.num_tips]
        monitor.note(
            f"Branches of negative length: {len(negative):,}"
            + (f" (leading to {list_names(tips, 5)})" if tips else "")
            + (". They are set to 0." if nonnegative else ". --nonnegative sets them to 0.")
        )
    return replace(tree, lengths=np.maximum(tree.lengths, 0.0)) if nonnegative else tree


def _add_cost(
    cost: Record,
    request: Request,
    taxa: int,
    builder: Builder | None,
    asked: SupportRequest,
    run: Run,
) -> Record:
    steps, seconds = list(cost["steps"]), cost["seconds"] + 0.5 + 2e-8 * taxa**2 * bool(run.path)
    size = taxa**2 * {None: 8, "bionj": 14}.get(builder, 12) / 1e6
    if builder:
        steps.append(f"Build the tree of {taxa:,} taxa by {TITLES[builder]}")
        seconds += analysis.builder_seconds(taxa, builder)
    if builder and isinstance(request, AlignedRequest) and asked.methods:
        steps = asked.add_cost({"steps": steps, "seconds": 0.0})["steps"]
        each = analysis.replicate_seconds(request.kept, request.method, builder)
        seconds += sum(asked.schemes.values()) * each / cost["threads"]
        workers = min(cost["threads"], sum(asked.schemes.values()))
        size += workers * (size + min(256 * (taxa**2 + request.kept.num_sites) / 1e6, 256))
    return cost | {"steps": steps, "seconds": seconds, "megabytes": cost["megabytes"] + size + 150}
