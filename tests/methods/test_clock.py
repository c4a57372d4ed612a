import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear, minimize
from scipy.stats import chi2, kstest
from tree_examples import depths, newick, random_tree, root_sides

import heterotree
from heterotree.data.tree_edit import unroot
from heterotree.errors import InputError
from heterotree.methods.likelihood.heights import Springs, changes
from heterotree.statistics.ages import durations, rough_heights

TREE = "(((A:0.1,B:0.15):0.05,(C:0.02,D:0.05):0.2):0.1,((E:0.3,F:0.1):0.02,G:0.2):0.05);"


def simulated(tree=TREE, model="K80{3}+G4{0.6}", sites=600, seed=1):
    return heterotree.simulate(tree=tree, model=model, sites=sites, seed=seed).alignment


def clock(alignment, tree=TREE, **options):
    return heterotree.fit(alignment, tree, clock=True, threads=1, **options).record["clock"]


def score(alignment, tree, model, **options):
    fit = heterotree.fit(alignment, tree, model=model, keep_lengths=True, threads=1, **options)
    return fit.log_likelihood


@given(st.integers(0, 2**32))
def test_springs_settle_where_bounded_least_squares_says(seed):
    rng = np.random.default_rng(seed)
    tree = random_tree(rng, 8, (2, 2, 3), rooted=True)
    nodes = tree.num_nodes
    stiffness, wanted = np.exp(rng.normal(0, 1, nodes)), rng.normal(0, 1, nodes)
    least = -rng.uniform(0.01, 0.5, nodes)
    step = Springs(tree, stiffness, least).settle(wanted, rng.random(nodes) < 0.3)
    # The lengths' changes are the unknowns, and heavy rows hold them to those that heights allow.
    allowed = np.array([changes(tree, unit) for unit in np.eye(nodes)[8:]]).T
    outside = np.eye(nodes) - allowed @ np.linalg.pinv(allowed)
    matrix = np.vstack([np.diag(np.sqrt(stiffness)), 1e4 * outside])
    target = np.pad(np.sqrt(stiffness) * wanted, (0, nodes))
    best = lsq_linear(matrix, target, (least, np.inf), "bvls", tol=1e-14).x
    assert changes(tree, step.rises) == pytest.approx(best, abs=1e-4)


@pytest.mark.skipif(not shutil.which("baseml"), reason="PAML's baseml is not installed")
@pytest.mark.parametrize(
    ("model", "number", "tree"),
    [
        ("JC", 0, TREE),
        ("HKY+F+G4", 4, TREE),
        ("GTR+F+G4", 7, TREE),
        ("HKY+F+G4", 4, "((A,B,(C,D)),(E,F),G);"),
        ("HKY+F+G4", 4, "(C,(D,((A,E),(B,(F,G)))));"),  # wrong, so that branches close
    ],
)
def test_against_baseml(model, number, tree, tmp_path):
    alignment, gamma = simulated(), "+G" in model
    control = {"seqfile": "a.fa", "treefile": "t.nwk", "outfile": "out", "model": number}
    control |= {"clock": 1, "fix_alpha": int(not gamma), "alpha": 0.5 * gamma, "ncatG": 4}
    (tmp_path / "baseml.ctl").write_text("".join(f"{k} = {v}\n" for k, v in control.items()))
    (tmp_path / "a.fa").write_text("".join(heterotree.format_alignment(alignment, "fasta")))
    (tmp_path / "t.nwk").write_text("7 1\n" + re.sub(r":[\d.]+", "", tree) + "\n")
    subprocess.run(["baseml"], cwd=tmp_path, capture_output=True, input=b"", check=True, timeout=60)
    heights, lnl = re.search(r"ntime: *(\d+).*\): *(\S+)", (tmp_path / "out").read_text()).groups()
    found = clock(alignment, "[&R]" + tree, model=model)
    assert found["log_likelihood"] == pytest.approx(float(lnl), abs=0.01)
    assert found["degrees_of_freedom"] == unroot(newick(tree)).num_nodes - 1 - int(heights)


@settings(max_examples=4)
@given(st.integers(0, 2**32))
def test_a_general_optimiser_finds_no_better_heights(seed):
    tree = random_tree(np.random.default_rng(seed), 5, (2, 2, 3), rooted=True)
    tree = replace(tree, lengths=tree.lengths / 5)
    alignment = simulated(tree, "JC", 200, seed)
    found = clock(alignment, tree, model="JC")

    def times(inner):
        return durations(tree, np.pad(inner, (5, 0)))

    other = minimize(
        lambda x: -score(alignment, replace(tree, lengths=times(x).clip(1e-8)), "JC") / 200,
        rough_heights(tree, tree.lengths + 0.01)[5:],
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda x: times(x)[:-1]},
        options={"eps": 1e-6},
    )
    assert found["log_likelihood"] >= -200 * other.fun - 1e-3
    assert score(alignment, found["tree"], "JC") == pytest.approx(found["log_likelihood"], abs=1e-3)


def test_under_a_clock_the_tests_p_is_uniform():
    tree = "(((A:0.1,B:0.1):0.1,C:0.2):0.1,(D:0.15,E:0.15):0.15);"
    ps = [clock(simulated(tree, "JC", 500, seed), tree, model="JC")["p"] for seed in range(100)]
    assert kstest(ps, "uniform").pvalue > 0.01


@pytest.mark.parametrize("kind", ["mixture", "partitions"])
def test_mixtures_and_partitions(kind, tmp_path):
    if kind == "mixture":
        options, alignment = {"model": "LG+C10+G4"}, simulated(model="LG+G4{1}", sites=80)
    else:
        (tmp_path / "p.txt").write_text("HKY+G4, one = 1-300\nJC, two = 301-600\n")
        options, alignment = {"partitions": tmp_path / "p.txt"}, simulated()
    found = clock(alignment, **options)
    tree = newick(found["tree"])
    assert depths(tree) == pytest.approx([found["root_height"]] * 7)
    assert found["degrees_of_freedom"] == 5
    assert found["log_likelihood"] < found["free_log_likelihood"]
    # Refitting the model on the clock's lengths gains nothing, and moving a node loses.
    model = options.pop("model", "auto")
    assert score(alignment, tree, model, **options) == pytest.approx(
        found["log_likelihood"], abs=0.02
    )
    heights = rough_heights(tree, tree.lengths)
    for factor in (0.9, 1.1):
        moved = heights * np.where(np.arange(len(heights)) == 7, factor, 1)
        other = replace(tree, lengths=durations(tree, moved))
        assert score(alignment, other, model, **options) < found["log_likelihood"]


def test_identical_and_saturated_sequences():
    same = dict.fromkeys("ABC", "ACGT" * 10)
    assert clock(same, "((A,B),C);", model="JC")["root_height"] == 0
    apart = same | {"C": "CATG" * 10}
    found = heterotree.fit(apart, "((A,B),C);", model="JC", clock=True)
    assert found.record["clock"]["log_likelihood"] == pytest.approx(found.log_likelihood, abs=0.01)


def test_the_command_roots_on_an_outgroup(command):
    Path("a.fa").write_text("".join(heterotree.format_alignment(simulated(), "fasta")))
    Path("t.nwk").write_text(heterotree.format_newick(unroot(newick(TREE))))
    line = ["fit", "a.fa", "-t", "t.nwk", "-m", "K80+G4", "--clock"]
    refused = command(*line)
    assert (refused.status, "--clock needs a root" in refused.err) == (2, True)
    done = command(*line, "--outgroup", "E,F,G")
    record = json.loads(Path("a.fit/result.json").read_text())
    found, (tree,) = record["clock"], heterotree.read_trees("a.fit/clock.nwk")
    assert root_sides(tree) == root_sides(newick(TREE))
    assert found["statistic"] == pytest.approx(
        2 * (record["log_likelihood"] - found["log_likelihood"])
    )
    assert found["p"] == pytest.approx(chi2.sf(found["statistic"], 5))
    assert "Clock test       rejected" in done.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "GG98"}, "homogeneous model"),
        ({"model": "JC", "keep_lengths": True}, "--keep-lengths"),
        ({"model": "JC", "outgroup": "A,C"}, "No branch"),
        ({"model": "JC", "tree": "(A,B,C,D,(E,F,G));", "outgroup": "A,B"}, "polytomy"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        clock(simulated(), **options)
