from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from heterotree.statistics.site_scores import SiteSums, loo, waic


def summed(chains):
    """`chains[chain, sample, site]` are log-likelihoods."""
    return [reduce(SiteSums.plus, chain, SiteSums.empty(chain.shape[1])) for chain in chains]


@given(st.integers(0, 1000), st.integers(2, 4), st.integers(2, 40), st.sampled_from([0.1, 1, 500]))
def test_streamed_sums_give_the_scores_of_the_whole_matrix(seed, chains, samples, spread):
    logs = np.random.default_rng(seed).normal(-3000, spread, (chains, samples, 7))
    held_out = -logsumexp(-logs, axis=1, b=1 / samples)
    fits = logsumexp(logs, axis=1, b=1 / samples)
    for score, raw, bias, sign in [
        (loo, held_out, held_out.var(axis=0, ddof=1) / 2, -1),
        (waic, fits - logs.var(axis=1, ddof=1), -fits.var(axis=0, ddof=1) / 2, 1),
    ]:
        found, sites = score(summed(logs)), raw.mean(axis=0) - bias
        ess = 1 / np.square(softmax(sign * logs, axis=1)).sum(axis=1)
        assert found.sites == pytest.approx(sites, rel=1e-10)
        assert found.ess == pytest.approx(ess.mean(axis=0))
        assert found.summary == pytest.approx(
            {
                "score": sites.mean(),
                "se": sites.std(ddof=1) / np.sqrt(7),
                "bias": bias.mean(),
                "chain_se": raw.mean(axis=1).std(ddof=1) / np.sqrt(chains),
                "mean_ess": ess.mean(),
                "low_ess": (ess < 10).mean(),
            }
        )


def test_loo_is_the_exact_held_out_density_of_a_normal_mean():
    rng = np.random.default_rng(0)
    data = rng.normal(size=30)
    means = rng.normal(data.mean(), 30**-0.5, (2, 4000, 1))  # the posterior under a flat prior
    exact = norm.logpdf(data, (data.sum() - data) / 29, np.sqrt(1 + 1 / 29))
    chains = summed(norm.logpdf(data, means))
    assert loo(chains).sites == pytest.approx(exact, abs=0.025)  # four sigma at the worst site
    assert waic(chains).summary["score"] == pytest.approx(exact.mean(), abs=0.004)


def test_the_corrections_remove_the_bias_of_short_chains():
    # For normal ln L of variance 1/2, both scores tend to its mean less 1/4.
    chains = summed(np.random.default_rng(1).normal(0, 0.5**0.5, (2, 15, 100_000)))
    for score in (loo, waic):
        assert score(chains).summary["score"] == pytest.approx(-0.25, abs=0.003)
        assert abs(score(chains[:1]).summary["score"] + 0.25) > 0.015


def test_one_chain_of_one_site_has_no_errors():
    found = loo(summed(np.full((1, 10, 1), -2.0))).summary
    assert found == pytest.approx(
        {"score": -2, "se": None, "bias": None, "chain_se": None, "mean_ess": 10, "low_ess": 0}
    )
