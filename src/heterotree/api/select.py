"""Rank substitution models, for a whole alignment or for each of its parts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack, overload

import numpy as np

from heterotree.api import auto, likelihood, select_result
from heterotree.api import partitions as partition_files
from heterotree.api.dry_run import DryRun, describe_plan
from heterotree.api.inputs import FilePath, Names, TreeSource, check_threads, load_trees
from heterotree.api.model_files import model_inputs, model_paths
from heterotree.api.run import Run
from heterotree.api.select_result import SelectResult
from heterotree.api.source import AlignmentSource, Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.data.partitions import Part
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.models.families import is_automatic
from heterotree.models.partitioned import part_counts, with_model
from heterotree.runs.cluster import Address
from heterotree.runs.folder import Record
from heterotree.statistics.information import TITLES, Name
from heterotree.workflows.select_candidates import Candidates, has_ascertainment, make_candidates
from heterotree.workflows.select_variable import with_ascertainment

if TYPE_CHECKING:
    from heterotree.workflows.select import Settings

Texts = str | Sequence[str]
_MAX_LISTED = 2000


class _Options(TypedDict, total=False):
    tree: TreeSource | None
    models: Texts
    matrices: Texts | None
    rates: Texts | None
    criterion: Name
    homogeneous: bool
    exhaustive: bool
    partitions: FilePath | None
    merge: bool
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
def select(
    alignment: AlignmentSource, *, dry_run: Literal[True], **options: Unpack[_Options]
) -> DryRun: ...
@overload
def select(
    alignment: AlignmentSource, *, dry_run: Literal[False] = False, **options: Unpack[_Options]
) -> SelectResult: ...
def select(
    alignment: AlignmentSource,
    *,
    tree: TreeSource | None = None,
    models: Texts = "auto",
    matrices: Texts | None = None,
    rates: Texts | None = None,
    criterion: Name = "bic",
    homogeneous: bool = False,
    exhaustive: bool = False,
    partitions: FilePath | None = None,
    merge: bool = False,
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
) -> SelectResult | DryRun:
    """Rank models by AIC, AICc or BIC on one tree: the given one, or else a quick estimate.

    Every model in `models` is fitted. `auto` among them stands for the usual candidates, of which
    the hopeless ones are skipped unless `exhaustive`. `matrices` and `rates` narrow those down,
    and `homogeneous` leaves out non-homogeneous models and profile mixtures.

    With `partitions`, each part gets its best homogeneous model, and `merge` joins the parts
    that do not need their own. Criteria never compare across recodings or choices of sites.
    A Dask `scheduler` gets the fits of the candidates, or those of the parts.

    >>> select("genes.fa", models="HKY+G4,GTR+G4,GG98+G4").model  # doctest: +SKIP
    """
    check_threads(threads)
    source = Source(alignment, alphabet, keep_taxa, drop_taxa, keep_sites, recode)
    request: Record = {
        "models": _read_list(models, "--models"),
        "matrices": _read_list(matrices, "--matrices"),
        "rates": _read_list(rates, "--rates"),
        "criterion": str(criterion).lower(),
        "homogeneous": homogeneous,
        "exhaustive": exhaustive,
        "merge": merge,
    }
    _check_options(request, partitions is not None)
    if scheduler is not None and partitions is not None:
        _refuse_files(request["models"] + request["matrices"])
    rates = request["rates"]
    if len(request["models"]) == 1 and not (rates and all("I" in each.upper() for each in rates)):
        source.keep_snps_variable(request["models"][0], threads)
    inputs, options = {"alignment": source.input}, request | source.options
    for number, text in enumerate(request["models"] + request["matrices"]):
        files = model_inputs(text)
        inputs |= {f"{role} {number + 1}": file for role, file in files.items()}
    if partitions is not None:
        inputs |= partition_files.inputs(partitions)
        options |= partition_files.options(partitions)
    trees: list[Tree] = []
    start = None
    if tree is not None:
        trees, inputs["tree"] = load_trees(tree)
    run = Run(
        "select", inputs, options, out=out, seed=seed, force=force, quiet=quiet, scheduler=scheduler
    )
    monitor = run.monitor

    kept = source.filtered(run.seed)
    data = source.report(kept, monitor)
    if run.finished and not dry_run:
        return SelectResult(run.finished, run.path)
    if len(trees) > 1:
        monitor.warn(f"The models are compared on the first of the {len(trees):,} trees.")
    if trees:
        start = likelihood.match_trees(trees[:1], inputs["tree"].path, source, kept, monitor)[0]
    parts: list[Part] = []
    if partitions is None:
        asked = [(kept, _candidates(request, kept, source, not homogeneous))]
    else:
        likelihood.prepare_model("auto", kept, source)
        parts = partition_files.load_parts(partitions, "auto", kept, source, monitor)
        asked = [_part_candidates(request, part, kept) for part in parts]
        if any(not is_automatic(part.text or "auto") for part in parts):
            monitor.note("The partition file's models give way to those that are chosen here.")
    names = select_result.files(partitions is not None)
    cost = auto.selection_cost(kept, threads, asked[0][1], len(parts))
    cost["steps"] += ["Merge similar parts while the criterion improves"] * merge
    cost["seconds"] *= 1 + 4 * merge + 30 * exhaustive
    if dry_run:
        return describe_plan(run, names, {**cost, "data": data})

    with run.working(names, plan=cost):
        from heterotree.workflows.select import Settings, rank_models  # loads Numba

        asked = with_ascertainment(asked, kept, threads, monitor, source.whole)
        settings = Settings(start, run.seed, threads, request["criterion"], exhaustive=exhaustive)
        if parts:
            record = _select_parts(run, kept, source, parts, asked, merge, settings)
        else:
            record = rank_models(kept, asked[0][1], settings, monitor)
        if request["criterion"] == "aicc" and any(r["aicc"] is None for r in record["models"]):
            monitor.warn("AICc is undefined with no more sites than parameters. Use BIC.")
        select_result.write(run, record)
        return SelectResult(run.finish({**record, "data": data}), run.path)


def _read_list(given: Texts | None, option: str) -> list[str]:
    """Commas separate the items, except within a model's braces."""
    if given is None:
        return []
    items = re.findall(r"(?:\{[^{}]*\}|[^,])+", given) if isinstance(given, str) else given
    texts = list(dict.fromkeys(filter(None, map(str.strip, items))))
    if not 1 <= len(texts) <= _MAX_LISTED:
        raise InputError(f"{option} lists {len(texts):,}. Give 1 to {_MAX_LISTED:,}, as in A,B.")
    return texts


def _check_options(request: Record, partitioned: bool) -> None:
    if request["criterion"] not in TITLES:
        raise InputError(f"--criterion is '{request['criterion']}'. Use bic, aic or aicc.")
    if request["merge"] and not partitioned:
        raise InputError("--merge joins the parts of a partition file. Give one with -p.")
    automatic = sum(map(is_automatic, request["models"]))
    if automatic > 1:
        raise InputError("--models has auto more than once. Keep one, and use --rates for a list.")
    for option in ("matrices", "rates", "homogeneous"):
        if request[option] and not automatic:
            raise InputError(
                f"--{option} narrows the usual candidates, which --models replaces. "
                "Leave one out, or add auto to --models."
            )
    if len(set(map(has_ascertainment, request["models"]))) > 1:
        raise InputError(
            "--models has some with +ASC and some without, whose likelihoods are not comparable. "
            "Add +ASC to all if invariant sites were left out, and otherwise to none."
        )


def _refuse_files(texts: list[str]) -> None:
    if paths := [path for text in texts for path in model_paths(text).values()]:
        raise InputError(
            f"With -p the workers build the candidates, and they cannot read {paths[0]}. "
            "Leave out that model, or --scheduler."
        )


def _texts(candidates: Candidates) -> list[str]:
    """Enough of the candidates to show any fault in them."""
    grid, texts = candidates.grid, list(candidates.listed)
    if grid:
        texts += [grid.text(matrix, grid.rates[0]) for matrix in grid.matrices]
        texts += [grid.text(grid.matrices[0], rates, grid.imposed) for rates in grid.rates]
    return texts


def _candidates(request: Record, kept: Alignment, source: Source, extended: bool) -> Candidates:
    models, narrowed = request["models"], {key: request[key] for key in ("matrices", "rates")}
    for text in models:
        model = likelihood.prepare_model(text, kept, source)
        if model.pmsf and not is_automatic(text):
            raise InputError(
                f"{text} fits each site's frequencies to that site, so no criterion can rank it. "
                "Compare the mixture itself, without +PMSF."
            )
    candidates = make_candidates(models, kept.alphabet, extended=extended, **narrowed)
    imposed = candidates.grid and candidates.grid.imposed
    if imposed and (candidates.listed or request["homogeneous"]):
        other = "other models" if candidates.listed else "--homogeneous"
        raise InputError(
            f"auto{imposed} adds that term to the best homogeneous model, without comparing it, "
            f"so it does not go with {other}. Use plain auto, or name the matrix."
        )
    if candidates.grid and any(narrowed.values()):
        for text in _texts(replace(candidates, listed=())):
            likelihood.prepare_model(text, kept, source)
    return candidates


def _part_candidates(request: Record, part: Part, kept: Alignment) -> tuple[Alignment, Candidates]:
    """Of the file's model only +ASC is kept, since it describes the data."""
    own, models = part.take(kept), request["models"]
    if has_ascertainment(part.text or "auto"):
        models = [text + "+ASC" * (not has_ascertainment(text)) for text in models]
    narrowed = {key: request[key] for key in ("matrices", "rates")}
    candidates, counts = make_candidates(models, own.alphabet, **narrowed), part_counts(own)
    for text in _texts(candidates) if any(narrowed.values()) else models:
        with_model(replace(part, text=text), own, counts)
    return own, candidates


def _select_parts(
    run: Run,
    kept: Alignment,
    source: Source,
    parts: list[Part],
    asked: list[tuple[Alignment, Candidates]],
    merge: bool,
    settings: "Settings",
) -> Record:
    from heterotree.workflows.merging import best_scheme

    record, members = best_scheme(kept, parts, asked, merge, settings, run.monitor)
    chosen = [
        replace(
            parts[own[0]],
            name=entry["name"],
            sites=np.sort(np.concatenate([parts[member].sites for member in own])),
            text=entry["model"],
            rate=None,
        )
        for entry, own in zip(record["parts"], members, strict=True)
    ]
    run.write(select_result.SCHEME_FILE, partition_files.format_parts(chosen, source))
    return record
