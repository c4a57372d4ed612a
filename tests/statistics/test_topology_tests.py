import numpy as np
import pytest
from scipy.stats import norm

from heterotree.statistics import site_table
from heterotree.statistics.rell import ResampledSums
from heterotree.statistics.site_table import SiteTable
from heterotree.statistics.topology_tests import TESTS, compare_trees


def table_of(logs):
    table = SiteTable(*logs.shape)
    for row, values in enumerate(logs):
        table[row] = values
    return table


def compared(logs, seed=1, **options):
    rows = compare_trees(table_of(logs), logs.sum(1), seed, **options)
    return {
        key: np.array([row[key] for row in rows], object) for key in rows[0] if key != "rejected_by"
    }


def plain_tests(logs, replicates):
    """Every site resampled, and each test as its definition reads."""
    rng, (trees, sites), real = np.random.default_rng(0), logs.shape, logs.sum(1)
    draws = rng.integers(sites, size=(replicates, sites))
    sums = np.column_stack([row[draws].sum(1) for row in logs])
    centred, found = sums - real, {name: [] for name in ("bp", "kh", "sh", "elw")}
    for tree in range(trees):
        rival = max(set(range(trees)) - {tree}, key=real.__getitem__)
        found["bp"].append(np.mean(sums.argmax(1) == tree))
        found["kh"].append(
            np.mean(centred[:, rival] - centred[:, tree] >= real[rival] - real[tree])
        )
        found["sh"].append(np.mean(centred.max(1) - centred[:, tree] >= real.max() - real[tree]))
        found["elw"].append(np.mean(1 / np.exp(sums - sums[:, [tree]]).sum(1)))
    return found


@pytest.mark.parametrize("sites", [200, 1500])
def test_they_equal_plain_resampling_when_a_few_sites_decide(sites):
    logs = np.random.default_rng(2).normal(0, 0.3 / sites**0.5, (4, sites))
    logs[0, :2] += 4
    logs[1, 2:4] += 2.2
    logs[2, 4] += 5
    found = compared(logs, replicates=40_000, with_au=False)
    for name, expected in plain_tests(logs, 10_000).items():
        assert found[name].tolist() == pytest.approx(expected, abs=0.018)


@pytest.mark.parametrize("z", [0.1, 1, 1.645, 2.3, 3, 4, 6, 40])
def test_for_two_trees_au_is_the_normal_tail_even_where_one_never_wins(z):
    noise = np.random.default_rng(3).normal(size=5000)
    lead = (noise - noise.mean()) / noise.std() + z / 5000**0.5
    found = compared(np.array([np.zeros(5000), lead]))
    assert norm.isf(max(found["au"][0], 1e-14)) == pytest.approx(min(z, 7.65), abs=0.1 + 0.1 * z)
    assert found["au"].sum() == pytest.approx(1, abs=1e-3)
    assert found["kh"][0] == pytest.approx(norm.sf(z), abs=0.015)


def test_au_rejects_a_tree_on_the_border_as_often_as_it_should():
    """Tree 0 ties with the best of the others, so a p-value should be about uniform."""
    rng, means = np.random.default_rng(4), np.array([0, 0, -2, -2, -2.5, -3])[:, None]
    found = [
        compared(rng.normal(means / 30**0.5, 1, (6, 30)), seed, replicates=1000)
        for seed in range(300)
    ]
    au, sh = (np.array([each[name][0] for each in found]) for name in ("au", "sh"))
    for level in (0.05, 0.2, 0.5):
        assert np.mean(au < level) == pytest.approx(
            level, abs=3.5 * (level * (1 - level) / 300) ** 0.5
        )
        assert np.mean(sh < level) <= np.mean(au < level)


def test_copies_of_a_tree_change_nothing_and_share_its_weight():
    rng = np.random.default_rng(5)
    logs = rng.normal(0, 0.2, (3, 250))
    alone = compared(logs)
    found = compared(np.vstack([logs, logs[1], logs[1] + rng.normal(0, 1e-5, 250)]))
    assert found["same_as"].tolist() == [None, None, None, 1, 1]
    for name in TESTS:
        expected = alone[name][[0, 1, 2, 1, 1]] / ([1, 3, 1, 3, 3] if name in ("bp", "elw") else 1)
        assert found[name].tolist() == pytest.approx(expected.tolist(), abs=1e-3)


def test_nothing_to_choose_and_nothing_to_resample():
    same = compared(np.ones((2, 10)))
    assert [same[name].tolist() for name in TESTS] == [[0.5] * 2, *[[1] * 2] * 3, [0.5] * 2]
    for sites in (1, 1000):
        found = compared(np.array([[-1.0], [-2.0]]).repeat(sites, 1))
        assert found["au"].tolist() == pytest.approx([1, 0])
        assert found["sh"].tolist() == [1, 0]


def test_sites_are_drawn_within_their_parts_and_the_disk_changes_nothing(monkeypatch):
    rng = np.random.default_rng(6)
    parts = [np.arange(first, 3000, 3) for first in range(3)]
    logs = rng.normal(size=(3, 3000)) + np.tile(rng.normal(0, 5, (3, 3)), 1000)
    within = sum(np.cov((logs - logs[0])[:, part], bias=True) * 1000 for part in parts)
    drawn = ResampledSums(table_of(logs), 0, 1, parts).deviations(20_000, 0.6)
    np.testing.assert_allclose(np.cov(drawn.T), 0.6 * within, rtol=0.06, atol=1e-6)
    assert np.abs(drawn.mean(0)).max() < 1.5

    in_memory = compared(logs, parts=parts, replicates=1000)
    monkeypatch.setattr(site_table, "_IN_MEMORY", 0)
    assert not table_of(logs).is_small
    np.testing.assert_array_equal(table_of(logs).array(), logs)
    np.testing.assert_equal(compared(logs, parts=parts, replicates=1000), in_memory)
    whole = ResampledSums(table_of(logs), 0, 1, parts).covariance
    monkeypatch.setattr(site_table, "_BLOCK", 1000)
    np.testing.assert_allclose(ResampledSums(table_of(logs), 0, 1, parts).covariance, whole)
