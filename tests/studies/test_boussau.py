"""The study of Boussau and Gouy (2006)."""

import boussau
import boussau_lsu
import numpy as np
import pytest

import heterotree


def run_tiny(script, folder):
    script.main(["--tiny", "--workers", "1", "--out", str(folder)])
    return folder / "tiny"


def rows(path):
    return [line[2:-2].split(" | ") for line in path.read_text(encoding="utf-8").splitlines()[2:]]


@pytest.mark.parametrize("seed", range(4))
def test_a_perturbed_start_keeps_the_root_and_moves_a_split_at_most_for_each_nni(seed):
    true, rng = heterotree.random_tree(40, seed=seed), np.random.default_rng(seed)
    starts = [boussau.perturb(true, moves, rng) for moves in (0, 1, 20)]
    none, one, many = (heterotree.tree.compare(true, start).rf for start in starts)
    assert (none, one) == (0, 2)
    assert 10 < many <= 40
    assert boussau.root_clade(heterotree.parse_trees(starts[2])[0]) == boussau.root_clade(true)


def test_the_searches_improve_on_their_starts_and_find_the_root_gc(tmp_path):
    folder = run_tiny(boussau, tmp_path)
    table = rows(folder / "accuracy.md")
    distance = {row[0]: float(row[2]) for row in table if row[1] == "perturbed"}
    assert all(distance[method] < distance["none"] for method in boussau.MODELS)
    assert max(float(row[4]) for row in rows(folder / "root.md")) < 0.1**2
    gain = float(rows(folder / "levels.md")[-1][1])
    assert gain == distance["homogeneous"] - distance["levels: 3"]


@pytest.mark.usefixtures("data_folder")
def test_on_lsu_the_au_test_keeps_contents_near_the_estimate(tmp_path):
    table = rows(run_tiny(boussau_lsu, tmp_path) / "lsu-roots.md")
    assert [row[0] for row in table] == list(boussau_lsu.GENERA)
    for *_, gc, kept, _ in table:
        low, high = map(float, kept.split(" to "))
        assert low - 0.05 < float(gc) < high + 0.05 < 0.75


@pytest.mark.parametrize(("length", "pair"), [(0.0005, "bc"), (0.002, "cd")])
def test_a_clinging_search_keeps_its_start_only_against_a_very_short_branch(length, pair):
    found, start = heterotree.parse_trees(f"((a:1,e:1):1,b:1,(c:1,d:1):{length}); (a,d,(e,(b,c)));")
    assert boussau.clinging(found, start, 0.001) == {frozenset("bcd"), frozenset(pair)}
