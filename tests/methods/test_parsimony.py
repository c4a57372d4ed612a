from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parsimony_twins import (
    KINDS,
    all_shapes,
    as_tree,
    best_histories,
    names_for,
    random_alignment,
    random_case,
    shape_lengths,
)

from heterotree.data.alphabet import PROTEIN
from heterotree.data.splits import inner_splits, splits, tree_from_splits
from heterotree.data.tree_edit import match_taxa
from heterotree.errors import InputError
from heterotree.formats.alignments import alignment_from_sequences
from heterotree.kernels import swapping
from heterotree.methods.parsimony.board import Board, slots_of
from heterotree.methods.parsimony.characters import Costs, make_characters, with_gap_state
from heterotree.methods.parsimony.plan import SWAPS, Settings
from heterotree.methods.parsimony.reconstruction import pattern_lengths, reconstruct
from heterotree.methods.parsimony.search import search
from heterotree.methods.parsimony.starts import add_at_random, decompose_star
from heterotree.runs.monitor import Monitor
from heterotree.statistics.node_splits import collapse

SEEDS = st.integers(0, 2**32)
EXACT = Settings(swap="none", patience=0, runs=1, max_trees=20_000, exact=True, budget=10**6)


def length_of(characters, tree):
    tree = match_taxa(tree, characters.names)
    return pattern_lengths(characters, tree) @ characters.weights / characters.scale


def topology(tree):
    return frozenset(inner_splits(tree))


def binary_tree(board, back):
    """Found by walking the slots, apart from the code under test."""
    tips = board.tips

    def shape(slot):
        first = tips + (slot - tips) // 3 * 3
        others = (other for other in range(first, first + 3) if other != slot)
        return int(slot) if slot < tips else tuple(shape(back[other]) for other in others)

    return as_tree(shape(back[0]), names_for(tips))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6)
@given(seed=SEEDS)
def test_a_reconstruction_agrees_with_all_histories(kind, seed):
    rng = np.random.default_rng(seed)
    characters, matrices, allowed = random_case(kind, rng, 6, 8)
    tree = as_tree(all_shapes(6)[rng.integers(105)], characters.names)
    tree = collapse(tree, rng.random(tree.num_nodes) < 0.3)
    best = [best_histories(tree, matrices[site], allowed[:, site]) for site in range(8)]
    scale, of_site = characters.scale, characters.of_site
    assert (pattern_lengths(characters, tree)[of_site] / scale).tolist() == [
        costs[0].sum() for _, costs in best
    ]
    for early in (True, False):
        found = reconstruct(characters, tree, early, True)
        assert (found.least[:-1] / scale == sum(costs.min(0) for _, costs in best)).all()
        assert (found.most[:-1] / scale == sum(costs.max(0) for _, costs in best)).all()
        steps = 0
        for pattern, (states, costs) in zip(of_site, best, strict=True):
            (chosen,) = np.flatnonzero((states == found.states[:, pattern]).all(1))
            steps += costs[chosen]
            assert (found.possible[:, pattern] == np.bitwise_or.reduce(1 << states)).all()
        assert (found.steps[:-1] / scale == steps).all()


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_the_least_length_is_that_of_the_best_tree_for_each_site(kind):
    characters, matrices, allowed = random_case(kind, np.random.default_rng(1), 6, 400)
    lengths = shape_lengths(all_shapes(6), matrices, allowed)
    assert (characters.least[characters.of_site] / characters.scale == lengths.min(0)).all()
    assert (characters.most[characters.of_site] / characters.scale >= lengths.max(0)).all()


def test_the_least_length_may_pass_through_a_state_that_no_taxon_has():
    alignment = alignment_from_sequences({"a": "E", "b": "F", "c": "W"}, "protein")
    matrix = 2 * (1 - np.eye(20))
    matrix[0, 1:] = matrix[1:, 0] = 1
    assert make_characters(alignment, matrix).least.tolist() == [3]


@pytest.mark.parametrize("kind", KINDS[:-1])
@pytest.mark.parametrize("sites", [7, 40])
def test_branch_and_bound_equals_enumeration_on_eight_taxa(kind, sites):
    characters, matrices, allowed = random_case(kind, np.random.default_rng(sites), 8, sites)
    shapes = all_shapes(8)
    lengths = shape_lengths(shapes, matrices, allowed).sum(1)
    assert len(shapes) == 10_395
    informative = replace(characters)
    informative.__dict__["weights"] = characters.weights * characters.informative
    expected = set()
    for index in np.flatnonzero(lengths == lengths.min()):
        tree = as_tree(shapes[index], characters.names)
        expected.add(
            topology(collapse(tree, reconstruct(informative, tree, True, False).most == 0))
        )
    found = search(characters, EXACT, [], 1, Monitor())
    assert not found.cut_short
    assert Counter(map(topology, found.trees)) == Counter(expected)
    assert {length_of(characters, tree) for tree in found.trees} == {lengths.min()}

    heuristic = search(characters, Settings(max_trees=20_000), [], 1, Monitor())
    assert set(map(topology, heuristic.trees)) <= expected
    assert min(heuristic.run_lengths) == lengths.min() * characters.scale


def test_branch_and_bound_is_exact_even_when_the_list_is_full():
    characters, matrices, allowed = random_case("equal", np.random.default_rng(7), 8, 7)
    found = search(characters, replace(EXACT, max_trees=1), [], 1, Monitor())
    assert (len(found.trees), found.cut_short) == (1, True)
    least = shape_lengths(all_shapes(8), matrices, allowed).sum(1).min()
    assert length_of(characters, found.trees[0]) == least


def test_branch_and_bound_stops_at_its_budget():
    characters, _, _ = random_case("equal", np.random.default_rng(1), 25, 30)
    with pytest.raises(InputError, match=r"made 500 partial trees.*--budget"):
        search(characters, replace(EXACT, budget=500), [], 1, Monitor())


@pytest.mark.parametrize(("swap", "neighbours"), [("nni", 10), ("spr", 56), ("tbr", None)])
def test_the_moves_reach_exactly_the_neighbours(swap, neighbours):
    """2(n - 3) by NNI, and 2(n - 3)(2n - 7) by SPR. TBR keeps the two trees that a cut leaves."""
    taxa = 8 if swap == "nni" else 7
    characters = make_characters(alignment_from_sequences(dict.fromkeys(names_for(taxa), "A")))
    board, reach = Board.of(characters, characters.weights), SWAPS[swap]
    back, ties = add_at_random(board, np.random.default_rng(3)), np.zeros((100, 2), np.int64)
    board.measure(back)
    board.firm[:], reached = True, set()
    for slot in range(board.slots):
        moves = reach.radius, reach.both, board.firm, board.places, ties
        for move in ties[: swapping.try_cut(board.sets, board.costs, back, slot, *moves)[3]]:
            swapping.make_move(moved := back.copy(), slot, *move)
            reached.add(topology(binary_tree(board, moved)))
    if neighbours:
        assert len(reached) == neighbours
        return

    def halves(tree, cut):
        sides = cut, cut ^ 127
        return [{min(s & side, ~s & side) for s in splits(tree)} for side in sides]

    start, others = binary_tree(board, back), (as_tree(s, characters.names) for s in all_shapes(7))
    assert reached | {topology(start)} == {
        topology(tree)
        for tree in others
        if any(
            halves(tree, cut) == halves(start, cut) for cut in splits(tree).keys() & splits(start)
        )
    }


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(seed=SEEDS)
def test_a_move_saves_what_it_promises(kind, seed):
    rng = np.random.default_rng(seed)
    characters, _, _ = random_case(kind, rng, 12, 700)
    board = Board.of(characters, characters.weights)
    ladder = (1, 2)
    for taxon in 3 + rng.permutation(9):
        ladder = ladder, int(taxon)
    tree = as_tree(ladder, characters.names)
    back, gains = slots_of(tree, characters.names), 0
    assert topology(binary_tree(board, back)) == topology(tree)
    for slot in rng.permutation(board.slots)[:10].tolist():
        before, moves = board.measure(back), (30, True, board.firm, board.places, board.places[:0])
        saved, one, other, _ = swapping.try_cut(board.sets, board.costs, back, slot, *moves)
        swapping.make_move(back, slot, one, other)
        assert board.measure(back) == before - saved
        gains += saved
    after = length_of(characters, binary_tree(board, back))
    assert gains / characters.scale == length_of(characters, tree) - after > 0


@pytest.mark.parametrize("kind", KINDS)
def test_star_decomposition_makes_the_best_pair_each_time(kind):
    rng = np.random.default_rng(2)
    characters, _, _ = random_case(kind, rng, 7, 1500)

    def tree_of(made):
        sides = {side ^ 127 if side & 1 else side for side in made}
        return tree_from_splits(characters.names, dict.fromkeys(sides, (1.0, "")))

    def outcomes(rays, made):
        """There are several if pairs tie."""
        if len(rays) == 3:
            return {topology(tree_of(made))}
        pairs = combinations(rays, 2)
        lengths = {pair: length_of(characters, tree_of([*made, sum(pair)])) for pair in pairs}
        best = (pair for pair in lengths if lengths[pair] == min(lengths.values()))
        each = (outcomes(rays - {a, b} | {a + b}, [*made, a + b]) for a, b in best)
        return set().union(*each)

    expected = outcomes({1 << taxon for taxon in range(7)}, [])
    assert len(expected) <= 3
    board = Board.of(characters, characters.weights)
    assert topology(binary_tree(board, decompose_star(board, rng, Monitor()))) in expected


def test_stepwise_addition_breaks_ties_evenly():
    characters = make_characters(alignment_from_sequences(dict.fromkeys(names_for(5), "A")))
    board, rng = Board.of(characters, characters.weights), np.random.default_rng(1)
    counts = Counter(topology(binary_tree(board, add_at_random(board, rng))) for _ in range(900))
    assert len(counts) == 15
    assert sum((count - 60) ** 2 / 60 for count in counts.values()) < 36.1  # p = 0.001


@pytest.mark.parametrize("matrix", [None, np.minimum(Costs.ordered(20).matrix, 3.0)])
def test_the_ratchet_shortens_a_locally_best_tree(matrix):
    alignment = random_alignment(np.random.default_rng(4), 45, 16, PROTEIN, change=0.7)
    characters = make_characters(alignment, matrix)
    climbed, turned = (
        search(
            characters, Settings(swap="spr", patience=turns, runs=1, max_trees=1), [], 1, Monitor()
        )
        for turns in (0, 2)
    )
    assert length_of(characters, turned.trees[0]) <= turned.run_lengths[0] < climbed.run_lengths[0]


def test_a_gap_can_be_a_state_that_unknown_symbols_include():
    alignment = alignment_from_sequences({"a": "A-R", "b": "-N-", "c": "A--"}, "dna")
    gapped = with_gap_state(alignment)
    assert gapped.sequences() == alignment.sequences()
    characters = make_characters(gapped)
    assert characters.least[characters.of_site].tolist() == [1, 0, 1]
    assert not make_characters(alignment).least.any()
