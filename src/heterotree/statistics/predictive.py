"""Data against replicates of them, whether from one fitted model or from a posterior sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np

from heterotree.data.alignment import Alignment
from heterotree.data.arrays import Codes, Floats

ADEQUATE, ACCEPTABLE = 2, 3  # the sizes of z at which these bands end
_BANDS = (
    (ADEQUATE, "adequate"),
    (ACCEPTABLE, "acceptable"),
    (5, "acceptable to fairly poor"),
    (10, "poor"),
    (np.inf, "very poor"),
)
_ROUNDING = 1e-12


class Comparison(TypedDict):
    """Positive `z` means heterogeneity that the model misses. It is None if nothing varies."""

    observed: float
    expected: float
    sd: float
    z: float | None
    p: float


def with_gaps_of(data: Alignment, codes: Codes) -> Alignment:
    """The replicate `codes`, missing or ambiguous wherever `data` are."""
    return replace(data, codes=np.where(data.codes < data.alphabet.size, codes, data.codes))


def compare(
    observed: float, replicates: Sequence[float] | Floats, *, low: bool = False
) -> Comparison:
    """A one-sided test for a high value, or a `low` one. The data count as a replicate in p."""
    values = np.asarray(replicates)
    sign, mean, sd = -1 if low else 1, float(values.mean()), float(values.std())
    as_extreme = np.count_nonzero(sign * (values - observed) >= -_ROUNDING)
    return {
        "observed": float(observed),
        "expected": mean,
        "sd": sd,
        "z": float(sign * (observed - mean) / sd) if sd > _ROUNDING else None,
        "p": float((1 + as_extreme) / (1 + len(values))),
    }


def compare_all(
    observed: Mapping[str, float], replicates: Sequence[Mapping[str, float]]
) -> dict[str, Comparison]:
    """A comparison for each of `composition_statistics`. Constrained sites have a low `div`."""
    return {
        name: compare(value, [replicate[name] for replicate in replicates], low=name == "div")
        for name, value in observed.items()
    }


def familywise(observed: Floats, replicates: Floats) -> tuple[Floats, Floats]:
    """The z of each of many statistics, and its p against the highest z of each replicate.

    This is the max-T correction of Westfall and Young, which allows for correlation.
    """
    count, variance = len(replicates), replicates.var(axis=0)
    mean = replicates.mean(axis=0)
    z = (observed - mean) / np.maximum(np.sqrt(variance), _ROUNDING)
    # A replicate is scored against the others only, as the data are.
    apart = (replicates - mean) * count / (count - 1)
    others = variance * count / (count - 1) - np.square(apart) / count
    highest = (apart / np.sqrt(np.maximum(others, _ROUNDING**2))).max(axis=1)
    as_high = count - np.searchsorted(np.sort(highest), z)
    return z, np.where(observed > mean + _ROUNDING, (1 + as_high) / (1 + count), 1.0)


def band(z: float | None) -> str | None:
    """How well a model fits, in the words of Giacomelli et al. (2022) for the size of z."""
    return None if z is None else next(words for limit, words in _BANDS if abs(z) < limit)
