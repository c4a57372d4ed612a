"""The study of Höhl and Ragan (2007)."""

import json
import os

import hohl
import numpy as np
import pytest
from hohl_tables import DATA, PAPER, TABLED, estimate, friedman
from scipy import stats

import heterotree


def test_the_tiny_study_runs_every_part(tmp_path):
    hohl.main(["--tiny", "--workers", "1", "--out", str(tmp_path)])
    folder = tmp_path / "tiny"
    errors = json.loads((folder / "words.json").read_text())["errors"]
    assert np.shape(errors["ml AA"]) == (3, 1, 2)
    # Letter frequencies alone say little, and long words are rarely shared.
    assert np.mean(errors["ml AA"]) < np.mean(errors["w-metric AA"])
    assert np.mean(errors["fractional AA 3"]) < np.mean(errors["fractional AA 9"])
    for data in DATA:
        ranking = (folder / f"friedman-{data}-1.md").read_text(encoding="utf-8")
        assert all(f"| {name} |" in ranking for name in TABLED)
    for name in ("word-lengths", "chains"):
        assert "B-bin CE" in (folder / f"{name}.md").read_text(encoding="utf-8")
    assert (folder / "swisstree.md").exists() == bool(os.environ.get("HETEROTREE_DATA"))

    # Each score is filed under its own kind of data and set.
    for line in (folder / "simulated.jsonl").read_text().splitlines():
        (names, *_, seed), found = json.loads(line)
        if names == hohl.ANALYSES["words"]:
            level, kind = divmod(seed, 10)
            assert [errors[name][kind][0][level] for name in names] == found["errors"]


def forward_age(species, random):
    """The age of the ancestor of two species, in a population that is grown in full."""
    living, now = [], 0.0
    while len(living) < species:
        living = living or [()]
        parent = living.pop(random.integers(len(living)))
        if random.random() < 2 / 3:
            living += [(*parent, (now, side)) for side in range(2)]
        now += random.exponential() / (15 * max(len(living), 1))
    first, second = (living[n] for n in random.choice(species, 2, replace=False))
    return now - next(a[0] for a, b in zip(first, second, strict=False) if a != b)


def test_trees_drawn_backwards_match_a_population_grown_forwards():
    random, backward = np.random.default_rng(1), []
    for _ in range(1000):
        tree = heterotree.parse_trees(hohl.sampled_tree(20, random))[0]
        paths = []
        for name in ("t0", "t1"):
            paths.append([tree.names.index(name)])
            while paths[-1][-1] != tree.root:
                paths[-1].append(tree.parent[paths[-1][-1]])
        backward.append(tree.lengths[list(set(paths[0]) - set(paths[1]))].sum())
    assert stats.ks_2samp(backward, [forward_age(20, random) for _ in range(1000)]).pvalue > 0.001


def test_the_post_hoc_gap_is_passed_by_chance_one_time_in_twenty():
    random = np.random.default_rng(1)
    gap = friedman(random.random((6, 100)))[2]
    sums = stats.rankdata(random.random((4000, 6, 100)), axis=1).sum(axis=2)
    assert np.mean(np.ptp(sums, axis=1) > gap) == pytest.approx(0.05, abs=0.012)


def test_an_interval_ignores_differences_between_sets():
    assert estimate(np.array([[0.1, 0.7], [0.3, 0.9]])) == "500 ± 304"  # t = 4.303, s = 0.1414


@pytest.mark.parametrize("data", DATA)
def test_the_published_rank_sums_add_up(data):
    assert sum(PAPER[data, name][0] for name in TABLED) == 700 * 22 * 23 / 2
