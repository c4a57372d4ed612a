"""Simulation with changing compositions, continuous rates and random trees."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import logit, roots_genlaguerre
from scipy.stats import chisquare, kstest

from heterotree.api.random_tree import random_tree
from heterotree.api.simulate import simulate
from heterotree.formats.alignments import read_alignment
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import read_trees

ROOTED = "((a:0.1,b:0.2):0.05,(c:0.3,d:0.1):0.1);"
GIVEN = "((a:0.1,b[&pi=0.8]:0.2):0.05,(c:0.3,d:0.1)[&pi=0.2]:0.1)[&pi=0.5];"


def gc(tree):
    return tree.compositions[:, 1:3].sum(axis=1)


def hky(kappa, pi):
    rates = np.array([[0, 1, kappa, 1], [1, 0, 1, kappa], [kappa, 1, 0, 1], [1, kappa, 1, 0]]) * pi
    return (rates - np.diag(rates.sum(1))) / (pi @ rates.sum(1))


def assert_patterns(alignment, chances):
    cells = np.ravel_multi_index(alignment.codes, chances.shape)
    expected = chances.ravel() / chances.sum() * len(cells)
    observed = np.bincount(cells, minlength=chances.size)
    assert not observed[expected == 0].any()
    assert chisquare(observed[expected > 0], expected[expected > 0]).pvalue > 1e-3


def gamma_quadrature(alpha):
    points, weights = roots_genlaguerre(60, alpha - 1)
    return points / alpha, weights / weights.sum()


@pytest.mark.parametrize(
    ("model", "invariant"),
    [
        ("HKY{4}+NH", 0),
        ("HKY{4}", 0),
        ("HKY{4}+NH+GC{0.6}", 0),
        ("hky{4}+gc{0.6}+I{0.3}", 0.3),
        ("HKY{4}+GC{0.6}+ASC", 0),
    ],
)
def test_site_patterns_under_given_compositions(model, invariant):
    tree = "((a:0.3,b[&pi=0.9]:0.5)[&pi={.5,.1,.15,.25}]:0.4,c:0.2)[&pi={.1,.2,.3,.4}];"
    root = np.array([0.1, 0.2, 0.3, 0.4])
    clade, b = hky(4, np.array([0.5, 0.1, 0.15, 0.25])), hky(4, np.array([0.05, 0.45, 0.45, 0.05]))
    rates, weights = gamma_quadrature(0.6) if "GC" in model.upper() else np.ones((2, 1))
    chances = np.zeros((4, 4, 4))
    classes = zip(rates / (1 - invariant), weights * (1 - invariant), strict=True)
    for rate, weight in [*classes, (0, invariant)]:
        steps = [expm(q * rate) for q in (clade * 0.4, clade * 0.3, b * 0.5, hky(4, root) * 0.2)]
        chances += weight * np.einsum("r,rx,xa,xb,rc->abc", root, *steps)
    if "ASC" in model:
        chances[range(4), range(4), range(4)] = 0
    assert_patterns(simulate(tree, model, sites=200_000, seed=1).alignment, chances)


@pytest.mark.parametrize(("model", "size"), [("JC", 4), ("Poisson", 20)])
def test_continuous_gamma_gives_the_known_distance(model, size):
    sites, most = 200_000, 1 - 1 / size
    expected = most * (1 - (1 + 5 / (most * 0.3)) ** -0.3)
    errors = []
    for rates in ("+GC{0.3}", "+G4{0.3}"):
        a, b = simulate("(a:2,b:3);", model + rates, sites=sites, seed=1).alignment.codes
        errors.append(abs((a != b).mean() - expected) / np.sqrt(expected * (1 - expected) / sites))
    assert errors[0] < 3.5 < errors[1]


# Table 1 of Ishikawa, Inagaki and Hashimoto (2012): the A+T percentage of the long branches, by
# ratio of transitions to transversions, as A and T each rise from 25% in steps of this size.
TABLE = {
    (2.0, 0.015): [50.0, 51.7, 53.4, 55.1, 56.8, 58.6, 60.5, 62.4, 64.5, 66.7, 69.2],
    (0.2, 0.02): [50.0, 51.9, 53.8, 55.8, 57.7, 59.7, 61.9, 64.1, 66.5, 69.4, 72.7],
}


def ishikawa(ratio, a_and_t):
    long = f"[&pi={1 - 2 * a_and_t}]:0.8"
    tree = f"((1:0.025,3{long}):0.0125,(2:0.025,4{long}):0.0125)[&pi=0.5];"
    codes = simulate(tree, "HKY+G4{0.8}", ts_tv=ratio, sites=500_000, seed=1).alignment.codes
    return 100 * np.isin(codes, (0, 3)).reshape(2, -1).mean(axis=1)


@pytest.mark.parametrize(("design", "row"), list(product(TABLE, range(11))))
def test_ishikawa_table_1(design, row):
    ratio, step = design
    short, long = ishikawa(ratio, 0.25 + step * row)
    # Standard errors are 0.06 for their means and 0.05 for ours, and theirs are rounded.
    assert long == pytest.approx(TABLE[design][row], abs=0.3)
    assert short == pytest.approx(50, abs=0.3)


def test_ts_tv_is_the_ratio_of_counts():
    model = "HKY+F{0.5,0.1,0.15,0.25}"
    result = simulate("(a:0.2,b:0.3);", model, ts_tv=2, sites=200_000, seed=1)
    pi = np.array([0.5, 0.1, 0.15, 0.25])
    kappa = 2 * 0.65 * 0.35 / (0.5 * 0.15 + 0.1 * 0.25)
    assert_patterns(result.alignment, pi[:, None] * expm(hky(kappa, pi) * 0.5))
    assert (result.model, result.warnings) == (model, ())


@pytest.mark.parametrize(
    ("options", "root", "branch"),
    [
        ({}, (0.2, 0.6), (0.1, 0.7)),
        ({"root_gc": (0.6, 0.7), "branch_gc": (0, 1)}, (0.6, 0.1), (0, 1)),
    ],
)
def test_gg98_draws_are_uniform(options, root, branch):
    result = simulate(ROOTED, "GG98{2}", replicates=600, seed=1, **options)
    drawn = np.array([gc(tree) for tree in result.trees()])
    assert kstest(drawn[:, -1], "uniform", root).pvalue > 1e-3
    assert kstest(drawn[:, :-1].ravel(), "uniform", branch).pvalue > 1e-3
    assert np.abs(np.corrcoef(drawn.T) - np.eye(7)).max() < 0.16
    assert result.warnings == ()


def test_levels():
    fixed = gc(simulate(None, "T92+NH{0.25,0.5,0.75}", taxa=500, sites=1, seed=1).tree)[:-1]
    levels, counts = np.unique(fixed.round(9), return_counts=True)
    assert levels == pytest.approx([0.25, 0.5, 0.75])
    assert chisquare(counts).pvalue > 1e-3
    for model in ("GG98+NH3", "GTR+NH3", "LG+NH3"):
        tree = simulate(None, model, taxa=50, sites=1, seed=1).tree
        assert len(np.unique(tree.compositions[:-1], axis=0)) == 3


@pytest.mark.parametrize(
    ("model", "options", "step"),
    [("T92+NHS", {}, 0.2), ("T92+NHS", {"spread": 0.4}, 0.4), ("T92+NHS{100}", {}, 0.1)],
)
def test_nhs_walks_from_the_root(model, options, step):
    tree = simulate(None, model, taxa=1000, sites=1, seed=1, **options).tree
    shifts = logit(gc(tree))
    assert kstest((shifts - shifts[tree.parent])[:-1] / step, "norm").pvalue > 1e-3


@pytest.mark.parametrize(("model", "axes"), [("LG+NH", 1), ("HKY+NH", 3), ("MK+NH", 1)])
def test_shifts_are_normal_along_the_axes(model, axes):
    result = simulate(None, model, taxa=500, sites=1, spread=0.3, seed=1)
    lineages = result._design.model.model.lineages
    shifts = np.array([lineages.axes.project(row) for row in result.tree.compositions])
    assert shifts.shape == (999, axes)
    assert kstest(shifts.ravel() / 0.3, "norm").pvalue > 1e-3


def test_long_branches_reach_the_compositions_that_are_reported():
    result = simulate("((b:60,a:60):1,c:60);", "LG+NH", sites=100_000, spread=1, seed=1)
    assert result.tree.names == result.alignment.names
    for row, pi in zip(result.alignment.codes, result.tree.compositions, strict=False):
        assert chisquare(np.bincount(row), pi * len(row)).pvalue > 1e-3


def test_the_order_of_the_tree_does_not_matter():
    turned = "((d:0.1,c:0.3):0.1,(b:0.2,a:0.1):0.05);"
    first, second = (simulate(tree, "GG98+GC", seed=4).alignment for tree in (ROOTED, turned))
    assert first.sequences() == second.sequences()


def test_the_files_of_random_trees_repeat_the_simulation(command):
    line = "simulate --taxa 12 -m GG98{2}+G4{1} --clock-deviation 0.8 --root-gc 0.3 0.4 --seed 5"
    assert command(*line.split(), "--replicates", 2).status == 0
    folder = Path("random.simulate")
    plain = [(folder / f"tree_{number}.nwk").read_text().strip() for number in (1, 2)]
    assert plain[0] == format_newick(random_tree(12, clock_deviation=0.8, seed=5)) != plain[1]
    assert 0.3 <= gc(read_trees(folder / "model_2.nwk")[0])[-1] <= 0.4
    again = simulate(folder / "model_1.nwk", "GG98{2}+G4{1}", seed=5, out="again")
    assert again.record["files"] == ["alignment.fasta", "model.nwk"]
    written = read_alignment(folder / "alignment_1.fasta").alignment
    assert read_alignment(*again.paths).alignment.sequences() == written.sequences()
    assert "different run" in command(*line.split(), "--replicates", 2, "--death", 1).err


@pytest.mark.parametrize(
    ("tree", "options", "words"),
    [
        (None, "", "no tree"),
        (None, "--taxa 1", "from 2 to"),
        (None, "--taxa 5 --sampling 0", "--sampling"),
        (None, "--taxa 5 --birth 0", "--birth"),
        (None, "--taxa 5 --death nan", "--death"),
        (None, "--taxa 5 --height 1 --mean-length 1", "both set"),
        (ROOTED, "--taxa 5", "--taxa has no effect"),
        (ROOTED, "--height 1", "--height has no effect"),
        ("(a:1,b:1,c:1);", "-m GG98", "unrooted"),
        ("[&U]" + GIVEN, "", "unrooted"),
        (ROOTED, "--root-gc 0.2 0.3", "homogeneous"),
        (ROOTED, "-m GG98 --root-gc 20 80", "from 0 to 1"),
        (ROOTED, "-m GG98 --spread 1", "use --root-gc and --branch-gc"),
        (ROOTED, "-m LG+NH --branch-gc 0.2 0.3", "use --spread"),
        (ROOTED, "-m T92+NHS{3} --spread 1", "sets the steps"),
        (ROOTED, "-m LG+NH+AX2", "learnt from data"),
        (GIVEN, "-m GG98 --branch-gc 0.2 0.3", "gives the compositions"),
        (GIVEN, "-m LG", "have 4 states"),
        (GIVEN, "-m HKY+F{0.1,0.2,0.3,0.4}", "Leave one out"),
        (GIVEN.replace("=0.8", "=1"), "-m HKY --ts-tv 2", "no transition"),
        (ROOTED, "-m HKY{2} --ts-tv 2", "no value in braces"),
        (ROOTED, "-m JC+G4+GC", "both set the rates"),
        (ROOTED, "-m JC+GC+GC", "both set the rates"),
        (ROOTED, "-m JC+GC{0}", "alpha is 0"),
    ],
)
def test_refusals_write_nothing(command, tree, options, words):
    outcome = command("simulate", *_tree_option(tree), *options.split(), "-o", "out")
    assert (outcome.status, Path("out").exists()) == (2, False)
    assert words in " ".join(outcome.err.split())


def _tree_option(tree):
    if tree is None:
        return []
    Path("t.nwk").write_text(tree)
    return ["-t", "t.nwk"]
