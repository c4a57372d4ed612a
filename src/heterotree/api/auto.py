"""What `-m auto` does in `infer` and `fit`: compare models, and go on with the best."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import root_near_outgroup
from heterotree.methods.likelihood.cost import plan
from heterotree.models.families import is_automatic
from heterotree.models.model import make_model
from heterotree.runs.folder import Record
from heterotree.runs.monitor import Monitor
from heterotree.workflows.select_candidates import (
    Candidates,
    affordable_mixtures,
    make_candidates,
)
from heterotree.workflows.select_variable import with_ascertainment

_PLAIN_FITS = 15  # what the search of a grid costs, in fits from scratch


def choose_model(
    text: str,
    kept: Alignment,
    monitor: Monitor,
    *,
    tree: Tree | None,
    seed: int,
    threads: int | None,
    keep_lengths: bool = False,
    plain: bool = False,
    outgroup: Sequence[str] | None = None,
    unfiltered: Alignment | None = None,
) -> str:
    """The model string that `text` stands for: itself, unless it is `auto` or `MFP`.

    With `plain` or `keep_lengths`, no non-homogeneous model or mixture competes. A search under
    a non-homogeneous model holds the `outgroup` together, so none is chosen if the data split it.
    """
    if not is_automatic(text):
        return text
    from heterotree.workflows.select import Settings, rank_models  # loads Numba

    candidates = make_candidates([text], kept.alphabet, extended=not (plain or keep_lengths))
    candidates = with_ascertainment([(kept, candidates)], kept, threads, monitor, unfiltered)[0][1]
    settings = Settings(tree, seed, threads, keep_lengths=keep_lengths, complete=False)
    found = rank_models(kept, candidates, settings, monitor)
    keys = ("criterion", "models", "composition_screen")
    monitor.keep("selection", {key: found[key] for key in keys if key in found})
    skipped = sum(len(group["models"]) for group in found["skipped"])
    chosen = str(found["model"])
    if "+NH" in chosen and "+NH" not in text.upper() and _is_split(outgroup, kept, seed, threads):
        monitor.warn(
            f"{chosen} fits best, but would force the outgroup to be a clade, which it is not in a "
            "quick tree. To search under that model, give a single taxon to --outgroup."
        )
        chosen = next(row["model"] for row in found["models"] if "+NH" not in row["model"])
    monitor.note(
        f"Chose {chosen} by BIC, having fitted {len(found['models'])} models and ruled "
        f"out {skipped}. 'heterotree select' shows the ranking, and -m overrides it."
    )
    return chosen


def _is_split(
    outgroup: Sequence[str] | None, kept: Alignment, seed: int, threads: int | None
) -> bool:
    """Whether the outgroup is a clade of neither a parsimony tree nor a quick likelihood tree."""
    if outgroup is None or len(outgroup) == 1:
        return False
    from heterotree.methods.likelihood.analysis import quick_tree, search_tree  # loads Numba

    quick = quick_tree(kept, np.random.default_rng(seed), Monitor())
    if not root_near_outgroup(quick, outgroup)[1]:
        return False
    usual = make_model("auto", kept.alphabet, kept.code_counts().astype(float))
    found = search_tree(kept, usual, fast=True, seed=seed, threads=threads, monitor=Monitor())
    return bool(root_near_outgroup(found.tree, outgroup)[1])


def choose_for_parts(
    parts: Sequence[tuple[str, Alignment, str]],
    whole: Alignment,
    monitor: Monitor,
    *,
    tree: Tree | None,
    seed: int,
    threads: int | None,
    keep_lengths: bool = False,
    unfiltered: Alignment | None = None,
) -> list[str]:
    """The same for each part, which comes as its name, its (recoded) sites and its model string."""
    texts = [text for _, _, text in parts]
    open_ = [index for index, text in enumerate(texts) if is_automatic(text)]
    if not open_:
        return texts
    from heterotree.workflows.select import Settings  # loads Numba
    from heterotree.workflows.select_parts import choose_each

    asked = [(parts[k][1], make_candidates([texts[k]], parts[k][1].alphabet)) for k in open_]
    asked = with_ascertainment(asked, whole, threads, monitor, unfiltered)
    settings = Settings(tree, seed, threads, keep_lengths=keep_lengths)
    for index, text in zip(open_, choose_each(whole, asked, settings, monitor), strict=True):
        texts[index] = text
    monitor.note(f"Chose the model of {len(open_):,} part{'s' * (len(open_) > 1)} by BIC.")
    return texts


def selection_cost(
    kept: Alignment, threads: int | None, candidates: Candidates, parts: int = 0
) -> Record:
    """The plan of a search among `candidates`, for the whole or for each of so many `parts`."""
    model, grid = make_model("auto", kept.alphabet, None), candidates.grid
    cost = asdict(plan(kept, model, search=False, fast=False, threads=threads))
    each = f", for each of {parts:,} parts" * (parts > 1)
    steps = [f"Compare homogeneous models on one tree{each}"] * bool(grid)
    steps += [f"Fit the listed models on one tree{each}"] * bool(candidates.listed)
    fits = (_PLAIN_FITS if grid else 1) + len(candidates.listed)
    if grid and grid.extended:
        mixtures = [] if grid.ending else affordable_mixtures(kept)
        steps += [f"Try the profile mixture {name}" for name in mixtures]
        steps.append("Try non-homogeneous models, if compositions differ")
        fits += 5 + sum(int(name[1:]) for name in mixtures) // 2
    return cost | {"steps": steps, "seconds": 1 + (cost["seconds"] - 0.5) * fits + 0.3 * parts}


def add_selection(
    cost: Record, text: str, kept: Alignment, *, plain: bool = False, parts: int = 0
) -> Record:
    """The plan `cost`, after the comparison of models if `text` asks for one."""
    if not is_automatic(text):
        return cost
    candidates = make_candidates([text], kept.alphabet, extended=not (plain or parts))
    own = selection_cost(kept, cost["threads"], candidates, parts)
    change = "Go on with the best model; what follows is for the usual one"
    steps = [*own["steps"], change, *cost["steps"]]
    return cost | {"steps": steps, "seconds": cost["seconds"] + own["seconds"]}
