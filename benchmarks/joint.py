"""Profiles and lineage shifts together: accuracy, and fit to real data.

python benchmarks/joint.py accuracy [own other unshifted] | real

Finished replicates and fits are kept in the cache, so a second run takes up the first.
"""

import sys
import time

import numpy as np
from Bio.Data.CodonTable import standard_dna_table
from datasets import WHELAN, data_folder
from peers import stored
from scipy.stats import binomtest
from tables import header, row

import heterotree
from heterotree.data.alphabet import PROTEIN
from heterotree.data.splits import inner_splits
from heterotree.data.tree_edit import match_taxa, root_near_outgroup
from heterotree.methods.likelihood.analysis import computing, make_problem, scored_of
from heterotree.methods.likelihood.gradient import evaluate
from heterotree.methods.likelihood.nonhomogeneous import Analysis
from heterotree.methods.likelihood.result import Fit
from heterotree.models.generator import make_generators
from heterotree.models.model import make_model
from heterotree.models.process import Process
from heterotree.runs.monitor import Monitor
from heterotree.statistics.composition import composition_statistics, state_counts
from heterotree.statistics.predictive import compare_all
from heterotree.statistics.simulation import simulate_alignment
from heterotree.workflows.null import draw_replicates, fit_null

REPLICATES, SITES = 40, 10_000
MIXTURE, JOINT = "LG+C10+G4", "LG+C10+NHS+G4"
OUTGROUP = ["o1", "o2", "o3", "o4"]
# The length of the contested branch, and the range of the shift, which each replicate draws.
CASES = {"own": (0.02, 1.5, 3.5), "other": (0.02, 0.4, 1.3), "unshifted": (0.008, 0.0, 0.0)}


def true_tree(contested):
    """Long branch a belongs with the x clade, but shares its shift with long branch b."""

    def four(p):
        return f"(({p}1:0.06,{p}2:0.09):0.04,({p}3:0.05,{p}4:0.08):0.03)"

    x, y = (f"({four(p)}:0.03,{p}5:0.1):0.06" for p in "xy")
    rest = f"((a:0.9,{x}):{contested},b:0.9):0.06,{y}"
    return heterotree.parse_trees(f"[&R]((({rest}):0.05,{four('z')}:0.08):0.1,{four('o')}:0.1);")[0]


def other_process(bias):
    """Sixty profiles under WAG, with continuous rates. On a shifted branch each G or C makes a
    codon rarer, but a third of the profiles do not respond, and a third respond doubly."""
    model, weights = make_model("WAG+C60", PROTEIN, None), np.zeros((2, 20))
    for codon, residue in standard_dna_table.forward_table.items():
        weights[:, PROTEIN.states.index(residue)] += (
            1,
            np.exp(-bias * sum(b in "GC" for b in codon)),
        )
    profiles = model.profiles(model.start)
    shifted = profiles * (weights[1] / weights[0]) ** (np.arange(60)[:, None] % 3)
    both = np.stack([profiles, shifted / shifted.sum(1, keepdims=True)])
    generators = make_generators(model.exchange_matrix(model.start), both)
    return Process(generators, both, profiles, np.ones(60), model.weights(model.start))


def simulated(case, replicate):
    contested, least, most = CASES[case]
    rng, tree = np.random.default_rng([list(CASES).index(case), replicate]), true_tree(contested)
    shift, groups = rng.uniform(least, most), np.zeros(tree.num_nodes, int)
    groups[[tree.names.index("a"), tree.names.index("b")]] = 1
    if case == "other":
        process, shape = other_process(shift), 0.8
    else:
        model, shape = make_model("LG+C10+NH+G4{0.8}", PROTEIN, None), None
        ends = model.equilibria(model.start, model.lineages.compositions(np.array([[0], [-shift]])))
        process = model.process_with(model.start, ends, ends[0])
    return simulate_alignment(tree, process, PROTEIN, SITES, rng, groups=groups, gamma_shape=shape)


def is_right(tree):
    names = sorted(tree.names)
    side = sum(1 << bit for bit, name in enumerate(names) if name[0] in "ax")
    return bool({side, 2 ** len(names) - 1 - side} & set(inner_splits(tree)))


def model_for(text, data):
    return make_model(text, data.alphabet, data.code_counts_by_taxon().astype(float), data)


def search_on(data, text, start):
    """What `infer --fast` finds from the homogeneous model's tree, without its final fits."""
    model, monitor = model_for(text, data), Monitor()
    with computing(monitor):
        analysis = Analysis(make_problem(data, model, 1), model, False, monitor, "")
        start = match_taxa(heterotree.parse_trees(start)[0], data.names)
        best = analysis.explore([start], OUTGROUP, True, [(1, 0)])[0]
    keys = best.tree.topology.split_keys
    side = keys[[1 + k for k, name in enumerate(analysis.problem.names) if name[0] in "ax"]].sum()
    return bool(side in keys)


def homogeneous(case, replicate, text, recode=None):
    def search():
        options = {"recode": recode, "fast": True, "seed": 1, "threads": 1}
        return heterotree.infer(simulated(case, replicate), model=text, **options).newick

    return stored(f"joint-{case}-{CASES[case]}-{replicate}-{text}", search)


def outcomes(case, replicate):
    """Whether each method finds the contested split."""
    trees = {MIXTURE: homogeneous(case, replicate, MIXTURE)}
    if case != "unshifted":
        trees["LG+G4"] = homogeneous(case, replicate, "LG+G4")
        trees["Dayhoff-6"] = homogeneous(case, replicate, "GTR+F+G4", "dayhoff6")
    found = {name: is_right(heterotree.parse_trees(tree)[0]) for name, tree in trees.items()}
    for text, start in (("LG+NHS+G4", "LG+G4"), (JOINT, MIXTURE))[case == "unshifted" :]:
        found[text] = stored(
            f"joint-{case}-{CASES[case]}-{replicate}-{text}",
            lambda text=text, start=start: search_on(
                simulated(case, replicate), text, trees[start]
            ),
        )
    return found


def accuracy(*cases):
    header("Case", "Method", "Right", "Only joint right", "Only this right", "p, sign test")
    for case in cases or CASES:
        found = [outcomes(case, replicate) for replicate in range(REPLICATES)]
        joint = np.array([each[JOINT] for each in found])
        for method in found[0]:
            right = np.array([each[method] for each in found])
            won, lost = int((joint & ~right).sum()), int((right & ~joint).sum())
            p = binomtest(won, won + lost).pvalue if won + lost else 1.0
            row(case, method, right.sum(), won, lost, f"{p:.2g}")


def real_data(name, sites):
    """Two samples of sites that share none, and a rooted tree."""
    if name == "microsporidia":
        folder = data_folder() / "lba-microsporidia"
        data = heterotree.read_alignment(folder / "microsporidia.phy.gz").alignment
        tree = heterotree.read_trees(folder / "GTR-CAT-PMSF.treefile")[0]
        archaea = (
            "Aeropyrum",
            "Archaeoglo",
            "Methanococ",
            "Pyrobaculu",
            "Pyrococcus",
            "Sulfolobus",
        )
        outgroup = [taxon for taxon in data.names if taxon.startswith(archaea)]
    else:
        data = heterotree.read_alignment(WHELAN.path()).alignment
        options = {"model": "LG+G4", "keep_sites": "random:5000", "fast": True, "seed": 1}
        newick = stored("joint-whelan-tree", lambda: heterotree.infer(data, **options).newick)
        tree = heterotree.parse_trees(newick)[0]
        table = (data_folder() / "whelan2017/whelan2017_strict.clades.tsv").read_text()
        outgroup = [line.split("\t")[0] for line in table.splitlines() if "Choanofl" in line]
    data = data.take_taxa(np.argsort(data.names))
    order = np.random.default_rng(1).permutation(data.num_sites)
    tree = match_taxa(root_near_outgroup(tree, outgroup)[0], data.names)
    return data.take_sites(order[:sites]), data.take_sites(order[-SITES:]), tree


def held_out(name, text, sites=SITES):
    """Each held-out site's lnL at the fitted values, and the check on the fitted sites."""
    (train, test, tree), monitor = real_data(name, sites), Monitor()
    model, began = model_for(text, train), time.process_time()
    null = fit_null(train, model, tree, 1, 1, monitor)
    seconds, problem = time.process_time() - began, make_problem(test, model, 1)
    problem._solves = False  # the weights stay as fitted, too
    state = scored_of(problem, model, Fit(null.tree, 0.0, null.values, 0, None, None))
    engine = (problem.rooted() if model.lineages else problem).exact_engine
    logs = evaluate(engine, state.tree, state.spectrum).pattern_log_likelihoods
    statistics, _ = draw_replicates(train, null, 100, 1, 1, monitor)
    checks = compare_all(composition_statistics(*state_counts(train)), statistics)
    z = {key: check["z"] for key, check in checks.items()}
    return {"logs": logs[problem.pattern_of_site].tolist(), "z": z, "seconds": seconds}


def real(*models):
    header("Data", "Model", "Held-out gain", "SE", "z mean", "z max", "z chi2", "z div", "Seconds")
    for name in ("microsporidia", "whelan2017"):
        fits = {
            text: stored(f"joint-{name}-{text}", lambda n=name, t=text: held_out(n, t))
            for text in ("LG+C20+G4", *(models or ["LG+C20+NHS+G4"]))
        }
        for text, fit in fits.items():
            gains = np.subtract(fit["logs"], fits["LG+C20+G4"]["logs"])
            z = (f"{fit['z'][key]:.1f}" for key in ("mean", "max", "chi2", "div"))
            error = gains.std() * len(gains) ** 0.5
            row(name, text, f"{gains.sum():.0f}", f"{error:.0f}", *z, f"{fit['seconds']:.0f}")


if __name__ == "__main__":
    {"accuracy": accuracy, "real": real}[sys.argv[1]](*sys.argv[2:])
