import numpy as np
import pytest
from engine_examples import all_moves, rescored, scored_example
from hypothesis import given, settings
from hypothesis import strategies as st
from twins import random_tree

from heterotree.data.planted import plant_tree
from heterotree.kernels.link import share_rows
from heterotree.kernels.planted import regraft_graph
from heterotree.methods.likelihood.fusion import Fusion
from heterotree.methods.likelihood.graphs import with_sinks
from heterotree.methods.likelihood.optimize import optimize
from heterotree.methods.likelihood.regraft import score_moves


def key(tree):
    return frozenset(tree.topology.split_keys.tolist())


@given(st.integers(4, 11), st.integers(0, 2**32))
@settings(max_examples=20)
def test_moves_reach_the_known_number_of_trees(taxa, seed):
    """Allen and Steel (2001): a tree has 2(n - 3)(2n - 7) SPR neighbours."""
    tree = plant_tree(random_tree(taxa, np.random.default_rng(seed)))[0]
    moves = all_moves(tree.topology)[:, None]
    reached = [tree.regraft(move, tree.regraft_lengths(move))[0] for move in moves]
    assert len({key(each) for each in reached} - {key(tree)}) == 2 * (taxa - 3) * (2 * taxa - 7)
    assert [each.lengths.sum() for each in reached] == pytest.approx(
        [tree.lengths.sum()] * len(moves)
    )


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-3), (np.float32, 5e-3)])
@pytest.mark.parametrize("seed", range(3))
def test_a_moves_gain_is_that_of_the_tree_it_makes(seed, dtype, error):
    engine, current = scored_example(9, 150, seed, dtype)
    moves = all_moves(current.tree.topology)
    gains, lengths = score_moves(engine, current, moves, sweeps=3, hopeless=-np.inf)
    made = [
        current.tree.regraft(move[None], new[None])[0]
        for move, new in zip(moves, lengths, strict=True)
    ]
    expected = [rescored(engine, current, tree).log_likelihood for tree in made]
    assert gains + current.log_likelihood == pytest.approx(expected, abs=error)


def test_the_best_move_undoes_a_random_one():
    engine, true = scored_example(12, 2000, seed=5)
    rng = np.random.default_rng(5)
    move = rng.choice(all_moves(true.tree.topology), 1)
    wrong = rescored(engine, true, true.tree.regraft(move, true.tree.regraft_lengths(move))[0])
    moves = all_moves(wrong.tree.topology)
    gains, lengths = score_moves(engine, wrong, moves, sweeps=4, hopeless=0.0)
    best = [gains.argmax()]
    assert wrong.tree.regraft(moves[best], lengths[best])[0].topology.same_as(true.tree.topology)


@pytest.mark.parametrize("seed", range(4))
def test_fusing(seed):
    engine, true = scored_example(40, 200, seed)
    rng, tree = np.random.default_rng(seed), true.tree
    moves = np.array(
        [move for move in rng.permutation(all_moves(tree.topology)) if _short(tree, move)]
    )
    tree, _ = tree.regraft(moves[:8], tree.regraft_lengths(moves[:8]))
    host, donor = (optimize(engine, each, tolerance=1e-3) for each in (true.with_tree(tree), true))
    fusion = Fusion(engine, host, donor)
    regions = np.arange(len(fusion.sure_gains))
    assert len(regions) > 1
    alone = [rescored(engine, host, fusion.take(regions[[k]])).log_likelihood for k in regions]
    assert fusion.sure_gains + host.log_likelihood == pytest.approx(alone, abs=1e-3)
    assert fusion.take(regions).topology.same_as(donor.tree.topology)
    whole = donor.log_likelihood - host.log_likelihood
    assert abs(fusion.likely_gains.sum() - whole) < 0.1 * whole


def _short(tree, move):
    """Whether the move changes one split only."""
    moved, _ = tree.regraft(move[None], tree.regraft_lengths(move[None]))
    return len(key(moved) - key(tree)) == 1


@pytest.mark.parametrize("equal_lengths", [False, True])
def test_sharing_rows_saves_work_and_changes_no_bit(equal_lengths):
    engine, current = scored_example(12, 100, seed=2)
    tree = current.tree.with_lengths(0.1 * current.tree.real) if equal_lengths else current.tree
    topology, moves = tree.topology, all_moves(tree.topology)
    graph, sinks, merged = regraft_graph(topology.parent, topology.kids, topology.graph, moves)
    graph, reference = with_sinks(topology, graph)
    new = np.column_stack([tree.regraft_lengths(moves), tree.lengths[merged].sum(1)])
    lengths = np.append(tree.lengths, new)
    groups, classes = np.zeros(len(lengths), np.int64), current.model.num_classes
    plain, shared = (
        engine.link(rows, np.append(reference, sinks), classes, groups)
        for rows in (graph, share_rows(graph, len(topology.graph), lengths.view(np.int64), groups))
    )
    assert len(shared.rows) < len(plain.rows) - len(moves)
    assert shared.entries < plain.entries / 4
    expected = engine.run(plain, lengths, current.spectrum).sums
    assert (engine.run(shared, lengths, current.spectrum).sums == expected).all()


@pytest.mark.parametrize("steps", [1, 2])
def test_a_fit_that_is_cut_short_knows_its_likelihood(steps):
    engine, true = scored_example(9, 150, seed=1)
    start = rescored(engine, true, true.tree.with_lengths(3 * true.tree.lengths))
    end = optimize(engine, start, tolerance=1e-6, steps=steps)
    assert end.log_likelihood > start.log_likelihood + 1
    assert end.log_likelihood == pytest.approx(rescored(engine, end, end.tree).log_likelihood)
