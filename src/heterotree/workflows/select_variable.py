"""Whether an alignment's invariant sites were left out, as they are among SNPs."""

from collections.abc import Sequence

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.summary import invariant_sites
from heterotree.data.tree import Tree
from heterotree.methods.parsimony.length import parsimony_length
from heterotree.models.model import make_model
from heterotree.runs.monitor import Monitor
from heterotree.statistics.resampling import subsample
from heterotree.workflows.select_candidates import (
    Candidates,
    admits_ascertainment,
    has_ascertainment,
)

CONDITIONED = "No site is invariant, as among SNPs, so the models have +ASC."
UNCONDITIONED = (
    "The invariant sites were left out, as among SNPs. Models for such data need +ASC, with "
    "--keep-sites variable if fewer taxa or states have made any site invariant."
)

_SAMPLE_SITES = 1000
_SURPRISE = 10.0  # -ln of a chance too small to believe in


def with_ascertainment(
    asked: Sequence[tuple[Alignment, Candidates]],
    whole: Alignment,
    threads: int | None,
    monitor: Monitor,
    unfiltered: Alignment | None = None,
) -> list[tuple[Alignment, Candidates]]:
    """Each part's candidates, with +ASC if `whole` needs it."""
    stated = any(has_ascertainment(candidates.first) for _, candidates in asked)
    if stated or not needs_ascertainment(whole, threads, unfiltered):
        return list(asked)
    # Recoding a part can make some of its sites invariant.
    found = [(own, c if invariant_sites(own).any() else c.conditioned()) for own, c in asked]
    if all(has_ascertainment(candidates.first) for _, candidates in found):
        monitor.note(CONDITIONED)
        if parsimony_length(whole, _quick_tree(whole)) == whole.num_sites:
            monitor.warn(
                "No site changed twice, so nothing tells how many were left out. Only the ratios "
                "of the branch lengths are known."
            )
    else:
        monitor.warn(UNCONDITIONED)
    return found


def conditioned_name(text: str, kept: Alignment, threads: int | None, unfiltered: Alignment) -> str:
    """The model string, with +ASC if it leaves that open and the data need it."""
    if not admits_ascertainment(text) or has_ascertainment(text) or invariant_sites(kept).any():
        return text
    return text + "+ASC" * needs_ascertainment(kept, threads, unfiltered)


def needs_ascertainment(
    alignment: Alignment, threads: int | None, unfiltered: Alignment | None = None
) -> bool:
    """Whether it lacks invariant sites that it ought to have, or did so when `unfiltered`.

    Conditioning on what is true of the data can bias nothing, while the plain likelihood of such
    data makes the branches many times too long, and can lose the short ones.
    """
    return alignment.num_taxa >= 3 and any(
        not invariant_sites(each).any() and _surprise(each, threads) >= _SURPRISE
        for each in dict.fromkeys([unfiltered or alignment, alignment])
    )


def _quick_tree(alignment: Alignment) -> Tree:
    from heterotree.methods.likelihood.analysis import quick_tree  # loads Numba

    return quick_tree(alignment, np.random.default_rng(0), Monitor())


def _surprise(alignment: Alignment, threads: int | None) -> float:
    """-ln of the chance that no site is constant, under the usual model on a quick tree."""
    from heterotree.methods.likelihood.analysis import fit_tree  # loads Numba

    sample, silent = subsample(alignment, _SAMPLE_SITES, np.random.default_rng(0)), Monitor()
    model = make_model("auto", sample.alphabet, sample.code_counts().astype(float))
    plain = fit_tree(sample, model, _quick_tree(sample), threads=threads, monitor=silent)
    model = make_model(model.fixed_name(plain.values) + "+ASC", sample.alphabet, None)
    given = fit_tree(sample, model, plain.tree, keep_lengths=True, threads=threads, monitor=silent)
    return (given.log_likelihood - plain.log_likelihood) * alignment.num_sites / sample.num_sites
