"""Rates of sites where no tree or model is given, for choosing the slow ones."""

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Floats
from heterotree.errors import InputError
from heterotree.models.model import make_model
from heterotree.runs.monitor import Monitor


def quick_site_rates(alignment: Alignment) -> Floats:
    """Posterior means under the default model with eight gamma classes, on a parsimony tree."""
    from heterotree.methods.likelihood.analysis import fit_tree, quick_tree  # loads Numba

    if alignment.num_taxa < 3:
        raise InputError("--keep-sites slowest needs at least 3 taxa to estimate rates from.")
    model = make_model("auto+G8", alignment.alphabet, alignment.code_counts().astype(float))
    tree = quick_tree(alignment, np.random.default_rng(0), Monitor())
    return fit_tree(alignment, model, tree, threads=None, monitor=Monitor()).site_rates
