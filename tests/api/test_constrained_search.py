import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tree_examples import bipartitions, newick, obeys, random_tree, root_sides

import heterotree
from heterotree.data.placements import Placements
from heterotree.data.tree import build_tree
from heterotree.data.tree_edit import prune, unroot
from heterotree.methods.likelihood import climb

OPTIONS = {"model": "HKY", "seed": 1, "threads": 1}


def simulated(taxa, sites, seed):
    made = heterotree.simulate(taxa=taxa, model="HKY{3}", sites=sites, mean_length=0.06, seed=seed)
    return {f"t{k}": row for k, row in enumerate(made.alignment.sequences().values())}


def random_constraint(rng, taxa):
    while True:
        whole = random_tree(rng, taxa, (2, 2, 3, 4))
        held = prune(whole, whole.names[: rng.integers(4, taxa + 1)])
        if bipartitions(held):
            return held


@settings(max_examples=14)
@given(st.integers(0, 2**32))
def test_every_tree_on_the_way_obeys_a_random_constraint(seed):
    rng = np.random.default_rng(seed)
    taxa = int(rng.integers(6, 17))
    rows, held = simulated(taxa, 150, seed % 1000), random_constraint(rng, taxa)
    start = random_tree(rng, taxa, (2, 3)) if rng.random() < 0.3 else None
    seen, optimize = {}, climb.optimize

    def watched(engine, scored, **options):
        seen[scored.tree.topology.parent.tobytes()] = scored.tree
        return optimize(engine, scored, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(climb, "optimize", watched)
        found = heterotree.infer(rows, constraint=held, tree=start, fast=True, **OPTIONS)
    assert obeys(found.tree, held)
    whole = [tree for tree in seen.values() if tree.topology.num_tips == taxa]
    assert all(obeys(tree.to_tree(tuple(sorted(rows))), held) for tree in whole)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_identical_sequences_obey_too(seed):
    rng = np.random.default_rng(seed)
    kinds = list(simulated(5, 100, 1).values())[: rng.integers(2, 6)]
    rows = {f"t{k}": kinds[rng.integers(len(kinds))] for k in range(9)}
    held = random_constraint(rng, 9)
    assert obeys(heterotree.infer(rows, constraint=held, fast=True, **OPTIONS).tree, held)


def test_twins_that_may_stay_together_do():
    rows = simulated(6, 200, 2)
    rows |= {"free": rows["t3"], "twin": rows["t3"]}
    found = heterotree.infer(rows, constraint="((t0,t3,twin),t1,t2,t4);", **OPTIONS).tree
    assert any({"free", "twin", "t3"} in map(set, pair) for pair in bipartitions(found))


@settings(max_examples=6)
@given(st.integers(0, 2**32))
def test_a_search_with_lineages_obeys_and_keeps_its_outgroup(seed):
    rng = np.random.default_rng(seed)
    rows, held = simulated(8, 200, seed % 1000), random_constraint(rng, 8)
    side = min(sorted(side) for pair in bipartitions(held) for side in pair)
    outgroup = [*side, *sorted(set(rows) - set(held.names))[:1]] if seed % 3 else None
    start = random_tree(rng, 8, (2, 3), rooted=True) if seed % 2 else None
    options = OPTIONS | {"model": "GG98", "outgroup": outgroup, "tree": start}
    found = heterotree.infer(rows, constraint=held, fast=True, **options).tree
    assert obeys(found, held)
    assert outgroup is None or frozenset(outgroup) in root_sides(found)


def test_partitioned_and_mixture_searches_obey(tmp_path):
    rows, held = simulated(7, 200, 4), newick("((t0,t5),(t1,t4),t2,t3);")
    (tmp_path / "parts.txt").write_text("DNA, one = 1-90\nDNA, two = 91-200\n")
    found = heterotree.infer(rows, constraint=held, partitions=tmp_path / "parts.txt", **OPTIONS)
    assert obeys(found.tree, held)
    proteins = heterotree.simulate(
        "((t0:.2,t1:.2):.3,(t2:.2,t3:.2):.3,t4:.2);", "LG", sites=80, seed=1
    )
    held, options = newick("((t0,t2),t1,t3);"), OPTIONS | {"model": "C10", "fast": True}
    assert obeys(heterotree.infer(proteins.alignment, constraint=held, **options).tree, held)


def test_a_constraint_that_the_best_tree_obeys_costs_nothing():
    rows, rng = simulated(25, 300, 3), np.random.default_rng(1)
    free = heterotree.infer(rows, **OPTIONS)
    for kept in (25, 15, 6):
        held = prune(free.tree, rng.permutation(sorted(rows))[:kept].tolist())
        found = heterotree.infer(rows, constraint=held, **OPTIONS)
        assert found.log_likelihood > free.log_likelihood - 0.01


def test_it_finds_the_best_of_all_trees_that_obey():
    rows, held = simulated(7, 200, 4), newick("((t0,t5),(t1,t4),t2,t3);")
    trees = [build_tree(["t0", "t1", "t2"], [3, 3, 3, -1], [0.1] * 4)]
    for name in ("t3", "t4", "t5", "t6"):
        grown = []
        for tree in trees:
            tips, names = tree.num_tips, (*tree.names, name)
            parent = [*(tree.parent[:tips] + 1), tree.num_nodes + 1, *(tree.parent[tips:] + 1), 0]
            parent[-2:] = -1, parent[0]
            parent[0] = tree.num_nodes + 1
            first = unroot(build_tree(names, parent, [0.1] * len(parent)))
            places = Placements(first, {name}, new_root=False)
            grown += [first, *map(places.tree, places.targets)]
        trees = [tree for tree in grown if obeys(tree, prune(held, set(names) & set(held.names)))]
    assert len(trees) == 27
    best = heterotree.fit(rows, trees, replicates=1000, **OPTIONS).log_likelihood
    found = heterotree.infer(rows, constraint=held, **OPTIONS).log_likelihood
    assert found == pytest.approx(best, abs=0.01)
    assert found < heterotree.infer(rows, **OPTIONS).log_likelihood - 1


@pytest.mark.parametrize(
    ("constraint", "outgroup", "message"),
    [
        ("(t0,t1,t2,t3);", None, "rules out no tree"),
        ("((t0,t1,t2),t3);", None, "rules out no tree"),
        ("((t0,t1),t2,t33);", None, "not in the alignment: 't33'"),
        ("((t0,t1),t2,t3);((t0,t2),t1,t3);", None, "takes one tree"),
        ("((t0,t1),t2,t3);", "t0,t2", "part the outgroup"),
    ],
)
def test_refusals(constraint, outgroup, message):
    with pytest.raises(heterotree.InputError, match=message):
        heterotree.infer(simulated(6, 50, 1), constraint=constraint, outgroup=outgroup, **OPTIONS)


def test_filters_prune_the_constraint():
    rows, held = simulated(7, 200, 4), "((t0,t5,t6),t2,t3);"
    found = heterotree.infer(rows, constraint=held, drop_taxa="t6", **OPTIONS)
    assert obeys(found.tree, newick("((t0,t5),t2,t3);"))
    found = heterotree.infer(rows, constraint=held, drop_taxa="t2", **OPTIONS)
    assert "every tree obeys" in found.warnings[0]
