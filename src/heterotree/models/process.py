"""What a model hands the engine, and what the engine hands back."""

from dataclasses import dataclass

from heterotree.data.arrays import Floats


@dataclass(frozen=True, eq=False)
class Process:
    """A substitution process with C classes of sites and G groups of branches, on S states.

    A branch of length t in group g has, in class c, the transition matrix
    exp(generators[g, c] * rates[c] * t). Each generator is reversible with respect to its
    `stationary` frequencies. A homogeneous model has one group. A class axis of length 1
    means that all classes share the entry. Invariant sites are a class of rate 0.
    """

    generators: Floats  # (G, C or 1, S, S)
    stationary: Floats  # (G, C or 1, S)
    root: Floats  # (C or 1, S)
    rates: Floats  # (C,)
    weights: Floats  # (C,)


@dataclass(frozen=True, eq=False)
class ProcessGradient:
    """Partial derivatives of lnL, each entry of a `Process` taken as free of all others.

    `generators` and `root` have the shapes of their namesakes, and are None unless asked for.
    """

    generators: Floats | None
    root: Floats | None
    log_rates: Floats  # (C,), by the logarithm of each rate
    weights: Floats  # (C,)
