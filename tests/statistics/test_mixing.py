import math

import numpy as np
import pytest
from arviz_stats.base import array_stats
from chain_examples import autoregressive
from hypothesis import given, settings
from hypothesis import strategies as st

from heterotree.statistics import mixing
from heterotree.statistics.mixing import effective_size

seeds = st.integers(0, 2**32)


def awkward_chain(rng, count):
    """Slow, antithetic, heavy-tailed, whole-numbered and drifting columns."""
    values = autoregressive(rng, count, [0.9, -0.6, 0.5, 0.7, 0.2])
    values[:, 2] = np.exp(4 * values[:, 2])
    values[:, 3] = np.round(2 * values[:, 3])
    values[:, 4] += np.linspace(0, 3, count)
    return values


@settings(max_examples=30)
@given(seeds, st.integers(20, 400))
def test_effective_size_is_that_of_arviz(seed, count):
    chain = awkward_chain(np.random.default_rng(seed), count)
    expected = [array_stats.ess(column[None], method="bulk") for column in chain.T]
    np.testing.assert_allclose(effective_size(chain), expected, rtol=1e-9)


@settings(max_examples=30)
@given(seeds, st.integers(20, 200), st.integers(2, 4))
def test_rhat_is_that_of_arviz(seed, count, chains):
    rng = np.random.default_rng(seed)
    values = np.array([awkward_chain(rng, count) * (1 + chain) for chain in range(chains)])
    expected = [array_stats.rhat(values[..., column], method="rank") for column in range(5)]
    np.testing.assert_allclose(mixing.split_rhat(values), expected, rtol=1e-9)


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_effective_size_follows_theory(correlation):
    # Enough columns that they are worked on in more than one group.
    sizes = effective_size(autoregressive(np.random.default_rng(1), 10_000, [correlation] * 120))
    assert sizes.mean() == pytest.approx(10_000 * (1 - correlation) / (1 + correlation), rel=0.05)


def test_flags_need_no_ranking():
    flags = autoregressive(np.random.default_rng(2), 501, [0.8, 0.3]) > 0.5
    np.testing.assert_allclose(effective_size(flags), effective_size(flags * 3.0))


def test_a_single_series_a_constant_and_a_short_chain():
    chain = autoregressive(np.random.default_rng(3), 100, [0.8, 0])
    chain[:, 1] = 0.1
    assert effective_size(chain).tolist() == [float(effective_size(chain[:, 0].tolist())), 100]
    assert effective_size(chain[:3]).tolist() == [3, 3]
    assert effective_size(chain[:, :0]).shape == (0,)


@given(seeds, st.integers(4, 40))
def test_the_windowed_size_against_its_definition(seed, count):
    chain = autoregressive(np.random.default_rng(seed), count, [0.7])
    x = chain[:, 0] - chain.mean()
    time = 1 + sum(
        (1 + math.cos(2 * math.pi * lag / count)) * (x[lag:] @ x[:-lag]) / (x @ x)
        for lag in range(1, count // 2)
    )
    assert mixing.windowed_size(chain)[0] == pytest.approx(count / max(1, time))


def test_rel_diff_of_three_chains():
    chains = np.array([[0, 1, 2], [1, 3, 5], [-1, 2, 5]], dtype=float)[..., None]
    assert mixing.relative_difference(chains)[0] == pytest.approx((3 - 1) / np.mean([1, 2, 3]))


def test_chains_that_stand_still():
    chains = np.full((2, 10, 2), 0.1)
    chains[1, :, 1] = 0.3
    assert mixing.relative_difference(chains).tolist() == [0, math.inf]
    assert mixing.split_rhat(chains).tolist() == [1, math.inf]
