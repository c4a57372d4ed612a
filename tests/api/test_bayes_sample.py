"""Named splits, samples and path lengths, from Python."""

import itertools

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import chisquare
from tree_examples import bipartitions, path_lengths, random_tree

import heterotree

NAMES = ["e", "c", "a", "d", "b"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """On rows out of order, with a weak signal and two very different kinds of site."""
    tree = "((a:0.1,b:0.5):0.01,c:0.2,(d:0.3,e:0.05):0.1);"
    halves = [
        heterotree.simulate(tree, f"F81+F{{{shares}}}+G4{{1}}", sites=60, seed=1).alignment
        for shares in ("0.47,0.47,0.03,0.03", "0.1,0.1,0.1,0.7")
    ]
    rows = {name: "".join(half.sequences()[name] for half in halves) for name in NAMES}
    out = tmp_path_factory.mktemp("bayes") / "run"
    return heterotree.bayes(rows, model="CAT-GTR+G4", cycles=80, seed=1, threads=1, out=out)


def test_any_split_has_its_share_of_the_trees(run):
    chains = [heterotree.read_trees(run.folder / f"chain{k}.treelist") for k in (1, 2)]
    held = [[bipartitions(tree) for tree in trees[run.burnin :]] for trees in chains]
    found = []
    for pair in itertools.combinations(NAMES, 2):
        rest = [name for name in NAMES if name not in pair]
        split = frozenset([frozenset(pair), frozenset(rest)])
        shares = [np.mean([split in tree for tree in trees]) for trees in held]
        for side in (pair, ",".join(rest)):
            assert run.split(side).taxa == tuple(sorted(pair))
            assert run.split(side).chain_frequencies == pytest.approx(shares)
        found.append(run.split(pair).frequency)
    assert sum(found) == pytest.approx(2)


def test_a_split_that_no_tree_has_gets_zero():
    tree = "((a:1,b:1):1,c:1,(d:1,e:1):1);"
    data = heterotree.simulate(tree, sites=20, seed=1).alignment
    run = heterotree.bayes(data, model="JC", tree=tree, fixed_topology=True, cycles=3, threads=1)
    assert (run.split("a,c").frequency, run.split("a,b,c").frequency) == (0, 1)
    assert run.sample().rates.tolist() == run.sample().weights.tolist() == [1]


def test_a_sample_is_a_cycle_of_a_chain(run):
    cycles = [
        heterotree.path_lengths(tree).values
        for k in (1, 2)
        for tree in heterotree.read_trees(run.folder / f"chain{k}.treelist")[run.burnin :]
    ]
    chosen = set()
    for seed in range(20):
        sample = run.sample(seed)
        gaps = np.abs(cycles - heterotree.path_lengths(sample.tree).values).max(axis=(1, 2))
        assert gaps.min() < 1e-4
        chosen.add(gaps.argmin())
        # One substitution for each unit of length, each profile counting for one more site.
        speeds = (sample.profiles @ sample.exchangeabilities * sample.profiles).sum(axis=1)
        assert np.average(speeds, weights=120 * sample.weights + 1) == pytest.approx(1)
    assert min(chosen) < len(cycles) / 2 <= max(chosen)


def test_simulated_sites_follow_the_sample(run):
    sample, expected = run.sample(1), np.zeros((4, 4))
    assert len(sample.profiles) > 1
    for profile, weight in zip(sample.profiles, sample.weights, strict=True):
        flows = sample.exchangeabilities * profile
        flows -= np.diag(flows.sum(axis=1))
        for rate in sample.rates:
            expected += weight / 4 * profile[:, None] * expm(flows * rate * 0.7)
    x, y = sample.simulate("(x:0.3,y:0.4);", sites=100_000, seed=1).codes
    assert chisquare(np.bincount(4 * x + y), 100_000 * expected.ravel()).pvalue > 0.001
    assert sample.simulate(seed=2).sequences() == sample.simulate(sample.tree, seed=2).sequences()


def test_mistakes_are_named(run):
    sample = run.sample(1)
    for cause, call in {
        "zebra": lambda: run.split(["a", "zebra"]),
        "every taxon": lambda: run.split(NAMES),
        "no length": lambda: sample.simulate("(a,b,c);"),
        "same profiles": lambda: sample.simulate("(a:1,b:1)[&pi=0.3];"),
        "sites is 0": lambda: sample.simulate(sites=0),
        "has no length": lambda: heterotree.path_lengths("(a:1,b,c:1);"),
        "takes one tree": lambda: heterotree.path_lengths("(a:1,b:1,c:1);" * 2),
    }.items():
        with pytest.raises(heterotree.InputError, match=cause):
            call()


@pytest.mark.parametrize("tips", [2, 3, 12])
def test_path_lengths_are_those_of_a_walk(tips):
    tree = random_tree(np.random.default_rng(tips), tips, sizes=(2, 3))
    found, walked = heterotree.path_lengths(tree), path_lengths(tree)
    assert list(found.names) == sorted(tree.names)
    for (i, a), (j, b) in itertools.combinations(enumerate(found.names), 2):
        assert found.values[i, j] == found.values[j, i] == walked[a, b]
