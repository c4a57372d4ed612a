"""Date a tree: choose the smoothing, find the ages, and see how far the calibrations fix them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.errors import InputError
from heterotree.statistics.ages import Bounds, durations
from heterotree.statistics.penalized import Dating, PenalizedLikelihood

SMOOTHINGS = (1e6, 1e5, 1e4, 1e3, 100.0, 10.0, 1.0, 0.1)
LITTLE = 1.0

_FOLDS = 10
_LEEWAY = 100  # the smoothing may be this many times the one of highest marginal likelihood
_ROUGH, _EXACT = (0.1, 0.01, 1e-3), (1e-3, 1e-4, 1e-5, 1e-6)  # strengths of the barriers
_CEILING = 1e4  # on the root's age where nothing else limits it, in units of the oldest bound
_NEGLIGIBLE = 1e-3  # changes: a time in which fewer are expected is what a barrier left over


@dataclass(frozen=True, eq=False)
class Dated:
    """Ages by node, and rates in changes per unit of time.

    All ages can be stretched, about the youngest tip's, by any factor within `stretches` at no
    cost. `scores` has the cross-validation's deviance for each smoothing that it could choose.
    `signal` is what dated tips add to the penalised lnL, if only they limit the root's age.
    `shift` is how far `LITTLE` smoothing, in place of the value that cross-validation chose, would
    move the average inner node, as a share of the root's age.
    """

    ages: Floats
    rates: Floats
    stretches: tuple[float, float]
    smoothing: float
    scores: dict[float, float]
    log_likelihood: float
    roughness: float
    signal: float | None
    shift: float
    converged: bool


def date_tree(
    given: Bounds,
    counts: Floats,
    smoothing: float | None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Dated:
    """`given` has no clashes, and a least age for every tip. With nothing else, the root is at 1.

    Where the calibrations leave a range of time scales, the result is at its middle, or at its end
    if it has only one.
    """
    tree, tips = given.tree, given.tree.num_tips
    origin = given.low[:tips].min()
    bounds = Bounds(tree, np.maximum(given.low - origin, 0), given.high - origin)
    level, capped = not bounds.high[:tips].any(), bool((bounds.high[tips:] < np.inf).any())
    scaled = bounds.low.max() > 0 and capped
    if not level and not scaled and bounds.low.max() <= bounds.high.min():
        raise InputError(
            "the calibrations set no time scale, since all the tips may be of one age. Give tips "
            "of different ages, or a least and a greatest age for some ancestor."
        )
    relative = PenalizedLikelihood(_relative(bounds), counts)
    if level and not scaled:
        problem = relative
    else:
        ceiling = np.inf if capped else _CEILING * bounds.low.max()
        high = np.append(bounds.high[:-1], min(bounds.high[-1], ceiling))
        problem = PenalizedLikelihood(replace(bounds, high=high), counts)
    scores = {} if smoothing else _cross_validate(problem, progress)
    # The smoothest of those that rounding cannot tell from the best.
    chosen = smoothing or next(s for s in scores if scores[s] <= min(scores.values()) + 0.01)

    def fit(smoothing: float) -> Dating:
        if level:  # if relative ages can be stretched into the bounds, no ages fit better
            found = _fit(relative, smoothing)
            least, most = bounds.stretches(found.ages)
            if least <= most:
                return found.stretched(_middle(least, most))
        return _fit(problem, smoothing)

    best, signal, shift = fit(chosen), None, 0.0
    if scores and chosen > LITTLE and (level or capped):
        shift = float(np.abs(fit(LITTLE).ages - best.ages)[tips:].mean() / best.ages[-1])
    if not level and not capped:
        if best.ages[-1] > 0.1 * problem.bounds.high[-1]:
            raise InputError(
                "the tips' ages cannot fix the root's: older tips are no nearer to the root, so "
                "the older the tree the better it fits. Give a greatest age for some ancestor, "
                "or check the root and the dates."
            )
        signal = _height(problem, best, chosen) - _height(relative, _fit(relative, chosen), chosen)

    ages = _tidy(bounds, best, counts)
    return Dated(
        np.clip(ages + origin, given.low, given.high),
        np.exp(best.log_rates),
        bounds.stretches(ages),
        chosen,
        scores,
        _height(problem, best, 0),
        problem.roughness(best),
        signal,
        shift,
        best.converged,
    )


def _relative(bounds: Bounds) -> Bounds:
    """The root at 1 and the tips at 0, but for those with no greatest age."""
    low, high = np.zeros(len(bounds.low)), np.where(bounds.high < np.inf, 0, np.inf)
    high[bounds.tree.num_tips :] = np.inf
    low[-1] = high[-1] = 1
    return Bounds(bounds.tree, low, high)


def _middle(least: float, most: float) -> float:
    if most == np.inf:
        return least or 1.0
    return (least + most) / 2 if least else most


def _fit(problem: PenalizedLikelihood, smoothing: float) -> Dating:
    """The rates are let go step by step, since with little smoothing there may be lesser peaks."""
    at = problem.solve(problem.start(), max(smoothing, SMOOTHINGS[0]), _ROUGH)
    for stage in (stage for stage in SMOOTHINGS[1:] if stage > smoothing):
        at = problem.solve(at, stage, _ROUGH[-1:])
    return problem.solve(at, smoothing, _EXACT)


def _height(problem: PenalizedLikelihood, at: Dating, smoothing: float) -> float:
    """The penalised log-likelihood, less the logarithms of the counts' factorials."""
    means = problem.expected(at)
    return float(problem.counts @ np.log(means) - means.sum() - smoothing * problem.roughness(at))


def _cross_validate(
    problem: PenalizedLikelihood, progress: Callable[[int, int], None]
) -> dict[float, float]:
    """Hide the changes on some tips' branches, and predict them from the ages and rates above."""
    tree, counts = problem.bounds.tree, problem.counts
    tips = np.flatnonzero(problem.bounds.high[: tree.num_tips] < np.inf)
    # Inner nodes are numbered across the drawing, so sisters fall into different folds.
    tips = tips[np.argsort(tree.parent[tips], kind="stable")]
    folds = [tips[first::_FOLDS] for first in range(min(_FOLDS, len(tips)))]
    whole = problem.solve(problem.start(), SMOOTHINGS[0], _ROUGH)
    most = _LEEWAY * _likeliest_smoothing(problem, whole)
    scores = dict.fromkeys(SMOOTHINGS, 0.0)
    for done, hidden in enumerate(folds):
        progress(done, len(folds))
        at, seen = whole, np.ones(tree.root, bool)
        seen[hidden] = False
        for smoothing in SMOOTHINGS if counts[seen].any() else ():
            at = problem.solve(at, smoothing, _ROUGH if at is whole else _ROUGH[-1:], seen)
            # Half a change more on both sides keeps a branch of no time from deciding alone.
            found, means = counts[hidden] + 0.5, problem.expected(at)[hidden] + 0.5
            scores[smoothing] += 2 * float((found * np.log(found / means) - found + means).sum())
    return {smoothing: score for smoothing, score in scores.items() if smoothing <= most}


def _likeliest_smoothing(problem: PenalizedLikelihood, at: Dating) -> float:
    """With the penalty as a normal prior, and ages and rates integrated out by Laplace's method.

    Unlike cross-validation on the tips, it sees rates that drift along the inner branches. It
    takes any scatter of the rates for drift, though, and so serves only as a limit.
    """
    evidence = {}
    for smoothing in SMOOTHINGS:
        at = problem.solve(at, smoothing, _ROUGH[-1:])
        volume = problem.bounds.tree.root * np.log(smoothing) - at.log_curvature
        evidence[smoothing] = _height(problem, at, smoothing) + volume / 2
    return max(SMOOTHINGS, key=evidence.__getitem__)


def _tidy(bounds: Bounds, best: Dating, counts: Floats) -> Floats:
    """Close the gaps that only the barriers held open, at bounds and on branches with no change."""
    tree, ages = bounds.tree, best.ages.copy()
    times = durations(tree, ages)[:-1]
    small = _NEGLIGIBLE / np.exp(best.log_rates)
    # No node moves so far as to matter to a branch that has changes.
    for ends in (np.arange(tree.root), tree.parent[:-1]):
        np.minimum.at(small, ends[counts > 0], times[counts > 0] / 100)
    for bound in (bounds.low, bounds.high):
        ages = np.where(np.abs(ages - bound) < small, bound, ages)
    below, parent = np.zeros(tree.num_nodes), tree.parent.tolist()
    for node, above in enumerate(parent):
        if ages[node] < below[node] + small[node]:
            ages[node] = max(below[node], bounds.low[node])
        if above >= 0:
            below[above] = max(below[above], ages[node])
    return ages
