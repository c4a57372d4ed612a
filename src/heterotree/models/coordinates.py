"""The coordinates in which free values are fitted: logarithms and logits, within a box."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Floats

NOTHING: Floats = np.empty(0)


@dataclass(frozen=True, eq=False)
class Box:
    """Start, bounds and a rough -d2 lnL/dx2 per site, for each coordinate."""

    start: Floats
    lower: Floats
    upper: Floats
    curvature: Floats

    @property
    def size(self) -> int:
        return len(self.start)


FIXED = Box(NOTHING, NOTHING, NOTHING, NOTHING)


def make_box(start: Floats, lower: float, upper: float, curvature: Floats | float) -> Box:
    ones = np.ones(len(start))
    return Box(start.clip(lower, upper), lower * ones, upper * ones, curvature * ones)


def join_boxes(boxes: Sequence[Box]) -> Box:
    columns = zip(*((b.start, b.lower, b.upper, b.curvature) for b in boxes), strict=True)
    return Box(*map(np.concatenate, columns))


def softmax(logits: Floats) -> Floats:
    """Proportions from one logit each.

    Pinning one logit would save a coordinate, but couples all the others and slows the fit.
    """
    shares: Floats = np.exp(logits)
    shares /= shares.sum()
    return shares


def softmax_gradient(shares: Floats, by_shares: Floats) -> Floats:
    by_logits: Floats = shares * (by_shares - shares.dot(by_shares))
    return by_logits
