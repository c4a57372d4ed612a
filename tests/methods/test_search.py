from dataclasses import replace

import numpy as np
import pytest
from engine_examples import model_for, simulated
from tree_examples import robinson_foulds
from twins import log_likelihood, random_tree

import heterotree
from heterotree.data.alphabet import PROTEIN
from heterotree.data.patterns import find_patterns
from heterotree.data.tree import build_tree
from heterotree.data.tree_edit import unroot
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import parse_trees
from heterotree.methods.likelihood.analysis import fit_tree, search_tree
from heterotree.methods.parsimony.fitch import Fitch
from heterotree.runs.monitor import Monitor


def search(alignment, text="HKY+G4", **options):
    options = {"seed": 1, "threads": 1, "monitor": Monitor(), **options}
    return search_tree(alignment, model_for(alignment, text), **options)


def fit(alignment, tree, text="HKY+G4"):
    return fit_tree(alignment, model_for(alignment, text), tree, threads=1, monitor=Monitor())


def outcome(found):
    return format_newick(found.tree), found.log_likelihood, found.values.tolist(), found.search


def all_trees(names):
    """Every unrooted binary tree, by adding each taxon to every branch."""
    n = len(names)
    trees = [{0: n, 1: n, 2: n, n: -1}]
    for tip in range(3, n):
        new = n + tip - 2
        trees = [t | {tip: new, v: new, new: t[v]} for t in trees for v in t if t[v] >= 0]
    nodes = range(2 * n - 2)
    return [build_tree(names, [t[v] for v in nodes], [np.nan for _ in nodes]) for t in trees]


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_the_best_of_all_105_trees_on_weak_data(seed):
    alignment, _ = simulated(6, 40, seed)
    text = "HKY{3}+G4{0.7}"
    best = max(fit(alignment, tree, text).log_likelihood for tree in all_trees(alignment.names))
    assert search(alignment, text).log_likelihood == pytest.approx(best, abs=0.03)


def test_it_is_not_misled_where_parsimony_is():
    """Four long branches that parsimony draws together, though none is another's neighbour."""
    pairs = [f"(long{k}:1.2,short{k}:0.02):0.03" for k in range(4)]
    newick = (
        f"(({pairs[0]},(a:.02,b:.02):.03):.03,({pairs[1]},c:.02):.03,({pairs[2]},{pairs[3]}):.03);"
    )
    alignment, true = simulated(11, 20_000, seed=1, text="JC", tree=parse_trees(newick)[0])
    patterns = find_patterns(alignment)[0]
    shortest = Fitch(patterns, patterns.weights).build_tree(np.random.default_rng(1))
    assert robinson_foulds(shortest.to_tree(alignment.names), true) >= 6
    assert search(alignment, "JC").log_likelihood > fit(alignment, true, "JC").log_likelihood - 0.05


@pytest.mark.parametrize("seed", range(3))
def test_many_long_branches_find_their_places(seed):
    """Parsimony gathers them in a clump, and ranks their true places far down its list."""
    rng = np.random.default_rng(seed)
    tree = random_tree(60, rng)
    lengths = rng.exponential(0.04, tree.num_nodes)
    lengths[rng.choice(60, 20, replace=False)] = 1.5
    alignment, true = simulated(60, 2000, seed, tree=replace(tree, lengths=lengths))
    found = search(alignment, fast=True)
    assert found.log_likelihood > fit(alignment, true).log_likelihood - 0.05


def test_a_ladder_whose_ends_share_no_signal():
    newick = "t0:0.05"
    for k in range(1, 400):
        newick = f"({newick},t{k}:0.05):0.08"
    alignment, true = simulated(
        400, 200, seed=1, text="JC", tree=unroot(parse_trees(newick + ";")[0])
    )
    found = search(alignment, "JC", fast=True)
    assert found.log_likelihood > fit(alignment, true, "JC").log_likelihood - 0.05


@pytest.mark.parametrize("fast", [False, True])
def test_from_a_random_tree_it_does_as_well_as_the_true_one(fast):
    alignment, true = simulated(60, 500, seed=2)
    found = search(alignment, start=[random_tree(60, np.random.default_rng(9))], fast=fast)
    assert found.log_likelihood > fit(alignment, true).log_likelihood - 0.05
    model = model_for(alignment, "HKY+G4")
    assert found.log_likelihood == pytest.approx(
        log_likelihood(alignment, found.tree, model, found.values), abs=1e-7
    )


def test_proteins():
    alignment, true = simulated(10, 1500, seed=3, text="LG+G4{0.8}", alphabet=PROTEIN)
    assert robinson_foulds(search(alignment, "LG+G4", fast=True).tree, true) == 0


def test_neither_threads_nor_row_order_change_the_result():
    alignment, _ = simulated(25, 1200, seed=4)
    shuffled = alignment.take_taxa(np.random.default_rng(0).permutation(25))
    expected = outcome(search(alignment, "GTR+F+G4", fast=True))
    assert outcome(search(shuffled, "GTR+F+G4", fast=True, threads=3)) == expected


def test_several_runs_keep_the_best():
    alignment, _ = simulated(30, 60, seed=5)
    found = search(alignment, runs=3, fast=True)
    ends = [run["log_likelihoods"][-1] for run in found.search["runs"]]
    assert len(set(ends)) == 3
    assert found.log_likelihood > max(ends) - 0.01


@pytest.mark.parametrize("rows", [[0, 0, 0, 0], [0, 1, 1, 0, 1], [0, 0, 1, 2, 3, 4, 4, 4, 0]])
def test_identical_sequences_end_up_at_distance_zero(rows):
    source, _ = simulated(5, 300, seed=6)
    alignment = replace(source, names=tuple("abcdefghi"[: len(rows)]), codes=source.codes[rows])
    found = search(alignment, "JC")
    below = np.eye(found.tree.num_nodes, len(rows))
    for node, parent in enumerate(found.tree.parent[:-1]):
        below[parent] += below[node]
    apart = np.tensordot(found.tree.lengths[:-1], below[:-1, :, None] != below[:-1, None, :], 1)
    assert ((apart == 0) == np.equal.outer(rows, rows)).all()
    assert found.tree.num_nodes == 2 * len(rows) - 2


class Recorder(Monitor):
    """Keeps what a run killed at each checkpoint would have left."""

    def __init__(self, states):
        self.restored, self.moments = states, [states]

    def save(self, key, state):
        self.moments.append(self.moments[-1] | {key: state})

    def restore(self, key):
        return self.restored.get(key)


@pytest.mark.parametrize("text", ["HKY+G4", "K80+I+G4"])
def test_every_kind_of_checkpoint_resumes_to_the_same_bits(text):
    alignment, _ = simulated(25, 80, seed=7)
    whole = Recorder({})
    expected = outcome(search(alignment, text, monitor=whole, fast=True))
    for moment in np.linspace(1, len(whole.moments) - 1, 12).astype(int):
        resumed = Recorder(whole.moments[moment])
        assert outcome(search(alignment, text, monitor=resumed, fast=True)) == expected
    assert len(resumed.moments) < len(whole.moments) / 3  # it did not simply start again


@pytest.mark.parametrize("factor", [1 / 3, 3])
def test_a_fit_does_not_stay_where_every_site_sits_in_the_next_rate_class(factor):
    alignment, true = simulated(1000, 100, seed=1)
    text = "HKY{3}+G4{0.7}"
    found = fit(alignment, replace(true, lengths=true.lengths * factor), text)
    assert found.log_likelihood == pytest.approx(
        fit(alignment, true, text).log_likelihood, abs=0.05
    )


def test_a_peak_two_moves_away_is_found_without_luck(data_folder):
    """Two long branches must part, and neither gains by leaving first. The lnL is IQ-TREE's."""
    data = heterotree.read_alignment(data_folder / "ef2/ef2.ali").alignment
    for seed in (1, 2):
        (run,) = search(data, "WAG+F+G4", seed=seed, fast=True).search["runs"]
        assert run["log_likelihoods"][0] == pytest.approx(-18013.58, abs=0.1)


@pytest.mark.parametrize(("taxa", "cycles"), [(10, 1), (11, 2)])
def test_a_fast_search_makes_a_second_cycle_only_on_more_than_ten_taxa(taxa, cycles):
    (run,) = search(simulated(taxa, 200, seed=1)[0], fast=True).search["runs"]
    assert len(run["log_likelihoods"]) == 1 + cycles


def test_the_search_ends_early_only_if_it_meets_no_other_peak():
    clear, weak = (search(simulated(12, sites, seed=1)[0]).search["runs"] for sites in (9000, 30))
    assert len(clear[0]["log_likelihoods"]) == 1 + 2
    assert len(weak[0]["log_likelihoods"]) >= 1 + 3
