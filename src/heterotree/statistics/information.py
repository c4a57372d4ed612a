"""Information criteria, their weights, and likelihood-ratio tests."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.models.model import Model

Name = Literal["aic", "aicc", "bic"]
TITLES: dict[Name, str] = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}


@dataclass(frozen=True)
class Criterion:
    """One of the criteria, for an alignment of `sites` sites. Lower is better."""

    name: Name
    sites: int

    def __call__(self, log_likelihood: float, parameters: int, surcharge: float = 0.0) -> float:
        each = math.log(self.sites) if self.name == "bic" else 2.0
        if self.name == "aicc":  # where it is undefined, it still ranks by being very large
            each += 2 * (parameters + 1) / max(self.sites - parameters - 1, 1)
        return float(each * parameters + surcharge - 2 * log_likelihood)


def criteria(
    log_likelihood: float, parameters: int, sites: int, surcharge: float = 0.0
) -> dict[str, float | None]:
    """All three by name. AICc is None where there are too few sites for it."""
    found: dict[str, float | None] = {
        name: Criterion(name, sites)(log_likelihood, parameters, surcharge) for name in TITLES
    }
    return found if sites > parameters + 1 else found | {"aicc": None}


def assignment_cost(model: Model, values: Floats, branches: int) -> float:
    """What each criterion adds for the choice of a level on each branch: 2 ln(assignments)."""
    levels = None if model.lineages is None else model.lineages.levels(values)
    return 0.0 if levels is None else 2 * branches * math.log(len(levels))


def weights(scores: list[float | None]) -> list[float | None]:
    """Akaike or Schwarz weights, among the scores that are defined."""
    known = np.array([np.inf if score is None else score for score in scores])
    if np.isinf(known).all():
        return scores
    shares = np.exp((known.min() - known) / 2)
    pairs = zip(scores, (shares / shares.sum()).tolist(), strict=True)
    return [None if score is None else share for score, share in pairs]


def ratio_p_value(statistic: float, df: int, boundary: bool) -> float:
    """The chance of so large a doubled gain in lnL, were the simpler model true.

    If that puts one parameter on its `boundary`, the null distribution is an even mixture of
    chi-squares with df - 1 and df degrees of freedom (Self and Liang 1987).
    """
    from scipy.special import chdtrc

    if statistic <= 0:
        return 1.0
    tails = [float(chdtrc(n, statistic)) if n else 0.0 for n in (df, df - boundary)]
    return sum(tails) / 2
