import json

import numpy as np
import pytest
from chain_examples import AB, AC, autoregressive, samples_of
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from heterotree.statistics.convergence import assess

COLUMNS = ("loglik", "alpha")


def traces(count=2000, correlation=0.0, shift=0.0):
    """Two chains of variance 1, whose means of alpha differ by exactly `shift`."""
    rng = np.random.default_rng(1)
    chains = [autoregressive(rng, count, [0, correlation]) for _ in range(2)]
    first, second = ((c - c.mean(axis=0)) / c.std(axis=0, ddof=1) for c in chains)
    return [first, second + np.array([0, shift])]


def trees(first, second, count=2000):
    """Two chains that hold AB in exactly these shares of their trees."""
    rng = np.random.default_rng(2)
    chains = ([AB if n < round(p * count) else AC for n in range(count)] for p in (first, second))
    return samples_of(*(rng.permutation(chain).tolist() for chain in chains))


def said(found):
    return " ".join(found.verdict())


@pytest.mark.parametrize(
    ("settings", "shares", "level", "reason"),
    [
        ({"shift": 0.09}, (0.3, 0.21), "good", None),
        ({}, (0.3, 0.2), "acceptable", "maxdiff is 0.1, and must be below 0.1"),
        ({}, (0.7, 0.4), "not converged", "maxdiff is 0.3, and must be below 0.3"),
        ({"shift": 0.11}, (0.5, 0.5), "acceptable", "below 0.1, and is not for alpha (0.11)"),
        ({"shift": 0.31}, (0.5, 0.5), "not converged", "below 0.3, and is not for alpha (0.31)"),
        ({"correlation": 0.88}, (0.5, 0.5), "acceptable", "above 300, and is not for alpha"),
        ({"correlation": 0.99}, (0.5, 0.5), "not converged", "above 50, and is not for alpha"),
    ],
)
def test_each_criterion_decides_the_level(settings, shares, level, reason):
    found = assess(COLUMNS, traces(**settings), trees(*shares), 0)
    assert found.level == found.record()["level"] == level
    assert found.record()["converged"] == found.reaches("acceptable") == (level != "not converged")
    missed = found.reasons("acceptable" if level == "not converged" else "good")
    assert [reason in text for text in missed] == ([True] if reason else [])
    assert all(text in said(found) for text in missed)


def test_effective_sizes_are_per_chain():
    found = assess(COLUMNS, traces(correlation=0.5), None, 0)
    assert found.record()["ess"] == pytest.approx({"loglik": 2000, "alpha": 2000 / 3}, rel=0.2)
    assert found.brief() == f"rel_diff 0.00, ESS {found.columns[1].ess:.0f}"


def test_the_default_burn_in_is_a_fifth_of_the_shortest_chain():
    first, second = traces(1000)
    first[:100] = second[:100] = first[500:] = 1e6
    found = assess(COLUMNS, [first, second[:500]], None)
    assert (found.burnin, found.samples) == (100, 400)
    assert found.columns[0].mean == pytest.approx(np.mean([first[100:500, 0], second[100:500, 0]]))


def test_a_constant_column_does_not_spoil_the_verdict():
    chains = traces()
    for chain in chains:
        chain[:, 1] = 0.1
    chains[0][7, 1] = np.nextafter(0.1, 1)
    record = assess(COLUMNS, chains, None, 0).record()
    assert record["level"] == "good"
    figures = [record[key]["alpha"] for key in ("means", "sds", "ess", "rel_diff", "rhat")]
    assert figures == [0.1, 0, 2000, 0, 1]


def test_chains_that_stand_still_have_not_converged():
    assert "not moving" in said(assess(COLUMNS, [np.ones((500, 2))] * 2, None))
    apart = assess(COLUMNS, [np.ones((500, 2)), np.zeros((500, 2))], None)
    assert (apart.level, apart.record()["rel_diff"]["alpha"]) == ("not converged", None)


def test_values_that_are_not_finite_matter_only_after_the_burn_in():
    chains = traces()
    chains[1][0, 0] = -np.inf
    assert assess(COLUMNS, chains, None, 1).level == "good"
    found = assess(COLUMNS, chains, None, 0)
    assert found.reasons("acceptable") == ["there are values of loglik that are not finite numbers"]


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 3), st.integers(0, 12), st.just(2)),
        elements=st.floats() | st.sampled_from([0, 1]),
    )
)
def test_any_short_trace_gives_json_and_no_convergence(chains):
    found = assess(COLUMNS, list(chains), None)
    assert json.loads(json.dumps(found.record(), allow_nan=False))["converged"] is False
    assert "nan" not in found.brief() + said(found)


def test_a_stuck_chain_is_explained():
    found = assess(COLUMNS, traces(), trees(0, 1), 0)
    assert found.record()["worst_split"] == {"taxa": ["A", "C"], "frequencies": [1, 0]}
    assert "'A', 'C' is in every tree of chain 1 and in none of chain 2" in said(found)
    assert "stuck" in said(found)


def test_maxdiff_zero_is_explained():
    found = assess(COLUMNS, traces(), trees(1, 1), 0)
    assert found.level == "good"
    assert "maxdiff is 0" in said(found)


def test_one_chain_is_never_good():
    chain = np.concatenate(traces())
    found = assess(COLUMNS, [chain], None, 0)
    assert found.reasons("good") == ["it takes two or more independent chains"]
    assert (found.level, "weaker" in said(found)) == ("acceptable", True)
    drifting = assess(COLUMNS, [np.concatenate(traces(shift=0.5))], None, 0)
    assert drifting.record()["rel_diff"]["alpha"] == pytest.approx(0.5)


def test_copies_of_one_chain_are_never_good():
    found = assess(COLUMNS, [traces()[0]] * 2, None, 0)
    assert (found.level, "same samples" in said(found)) == ("acceptable", True)


def test_trees_alone_must_be_many_and_mix():
    assert assess((), [], trees(0.5, 0.5), 0).level == "good"
    assert assess((), [], trees(1, 1, count=50), 0).level == "not converged"
    sticky = samples_of([AB] * 500 + [AC] * 500, [AC] * 500 + [AB] * 500)
    for found in assess((), [], sticky, 0), assess(COLUMNS, traces(1000), sticky, 0):
        assert (found.level, "is not for the group of" in said(found)) == ("not converged", True)


def test_chains_that_differ_in_spread_alone_get_a_remark():
    first, second = traces()
    assert "R-hat is high for alpha" in said(assess(COLUMNS, [first, second * [1, 5]], None, 0))
