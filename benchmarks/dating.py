"""The strict clock against PAML's baseml, and dating against simulated ages and ape's chronos.

python benchmarks/dating.py [clock] [ages] [tips] [scale]
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from peers import stored
from tables import header, row

import heterotree
from heterotree.data.tree import build_tree
from heterotree.data.tree_edit import canonical
from heterotree.statistics.ages import durations, rough_heights

REPLICATES, SITES, ROOT_AGE, RATE = 10, 2000, 100.0, 0.003


def true_tree(taxa, seed):
    tree = canonical(heterotree.random_tree(taxa, height=ROOT_AGE, seed=seed))
    return tree, rough_heights(tree, tree.lengths)


def evolve(tree, kind, rng):
    """Expected substitutions: at one rate, at one that drifts, or at one drawn for each branch."""
    logs = np.zeros(tree.num_nodes)
    if kind == "autocorrelated":  # Brownian, with a standard deviation of 0.5 from root to tip
        for node in reversed(range(tree.root)):
            spread = 0.5 * np.sqrt(tree.lengths[node] / ROOT_AGE)
            logs[node] = logs[tree.parent[node]] + rng.normal(0, spread)
        logs = (logs + logs[tree.parent]) / 2
    elif kind == "uncorrelated":
        logs = rng.normal(0, 0.3, tree.num_nodes)
    return replace(tree, lengths=tree.lengths * RATE * np.exp(logs))


def observe(tree, rng):
    return replace(tree, lengths=rng.poisson(np.nan_to_num(tree.lengths) * SITES) / SITES)


def error(found, ages, tree):
    """The mean absolute error of the inner nodes' ages, in percent of the root's."""
    return 100 * np.abs(found - ages)[tree.num_tips :].mean() / ages[-1]


def chronos(trees, model):
    script = f"""for (tree in ape::read.tree(file("stdin"))) cat(ape::write.tree(
        suppressWarnings(ape::chronos(tree, model = "{model}", quiet = TRUE))), "\\n")"""
    text = "\n".join(map(heterotree.format_newick, trees)) + "\n"
    command = ["Rscript", "-e", "set.seed(1)", "-e", " ".join(script.split())]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def ages():
    header("Rates", "Cross-validated", "Smoothing 1e6", "Smoothing 1", "chronos", "chronos clock")
    for kind in ("strict", "autocorrelated", "uncorrelated"):
        rng = np.random.default_rng(1)
        truths = [true_tree(40, seed) for seed in range(REPLICATES)]
        seen = [observe(evolve(tree, kind, rng), rng) for tree, _ in truths]
        columns = [
            [heterotree.tree.date(t, sites=SITES, smoothing=smoothing).ages for t in seen]
            for smoothing in (None, 1e6, 1)
        ]
        for model in ("correlated", "clock") if shutil.which("Rscript") else ():
            text = stored(f"chronos-{kind}-{model}", lambda s=seen, m=model: chronos(s, m))
            trees = map(canonical, heterotree.parse_trees(text))
            columns.append([rough_heights(tree, tree.lengths) for tree in trees])
        means = (
            np.mean([error(ROOT_AGE * x, a, t) for x, (t, a) in zip(found, truths, strict=True)])
            for found in columns
        )
        row(kind, *(f"{mean:.2f}" for mean in means))


def tips():
    """Tips sampled through time, and no other calibration."""
    header("Rates", "Median error of the root's age, %", "Greatest", "Refused")
    for kind in ("strict", "autocorrelated"):
        rng, errors = np.random.default_rng(1), []
        for seed in range(REPLICATES):
            tree, true = true_tree(100, seed)
            true[:100] = true[tree.parent[:100]] * rng.uniform(0, 0.9, 100)
            seen = observe(evolve(replace(tree, lengths=durations(tree, true)), kind, rng), rng)
            given = dict(zip(tree.names, true.tolist(), strict=False))
            try:
                found = heterotree.tree.date(seen, calibrations=given, sites=SITES).root_age
            except heterotree.InputError:
                continue
            errors.append(100 * abs(found / ROOT_AGE - 1))
        row(kind, f"{np.median(errors):.1f}", f"{max(errors):.1f}", REPLICATES - len(errors))


def ladder(taxa):
    parent = [taxa, *range(taxa, 2 * taxa - 1), *range(taxa + 1, 2 * taxa - 1), -1]
    tree = build_tree([f"t{k:05}" for k in range(taxa)], parent, np.zeros(len(parent)), rooted=True)
    true = np.concatenate([np.zeros(taxa), np.arange(1, taxa) * ROOT_AGE / (taxa - 1)])
    return replace(tree, lengths=durations(tree, true)), true


def scale():
    header("Tree", "Smoothing 100: seconds", "Error", "Cross-validated: seconds", "Error")
    rng = np.random.default_rng(1)
    heterotree.tree.date("((A:1,B:1):1,C:2);", sites=100)  # imports
    cases = {f"{taxa} taxa": true_tree(taxa, 1) for taxa in (100, 1000, 5000)}
    for name, (tree, true) in (cases | {"Ladder of 5000": ladder(5000)}).items():
        seen, cells = observe(evolve(tree, "autocorrelated", rng), rng), []
        for smoothing in (100, None):
            begin = time.process_time()
            found = heterotree.tree.date(seen, root_age=ROOT_AGE, sites=SITES, smoothing=smoothing)
            cells += [time.process_time() - begin, error(found.ages, true, tree)]
        row(name, *(f"{cell:.2f}" for cell in cells))


def baseml(alignment, tree, number):
    settings = {"seqfile": "a.fa", "treefile": "t.nwk", "outfile": "out", "model": number}
    settings |= {"clock": 1, "fix_alpha": 0, "alpha": 0.5, "ncatG": 4, "Small_Diff": 1e-7}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.fa").write_text("".join(heterotree.format_alignment(alignment, "fasta")))
        bare = heterotree.format_newick(replace(tree, lengths=tree.lengths * np.nan))
        Path(folder, "t.nwk").write_text(f"{tree.num_tips} 1\n{bare}\n")
        Path(folder, "baseml.ctl").write_text("".join(f"{k} = {v}\n" for k, v in settings.items()))
        subprocess.run(["baseml"], cwd=folder, capture_output=True, input=b"", check=True)
        return float(re.search(r"lnL\(.*\):\s*(\S+)", Path(folder, "out").read_text())[1])


def clock():
    header("Taxa", "Model", "Rates", "lnL", "baseml", "Test's p", "Seconds with the free fit")
    for taxa, model, kind in [
        (10, "HKY+F+G4", "strict"),
        (10, "GTR+F+G4", "uncorrelated"),
        (25, "HKY+F+G4", "autocorrelated"),
        (25, "GTR+F+G4", "strict"),
    ]:
        tree = evolve(true_tree(taxa, 1)[0], kind, np.random.default_rng(1))
        made = heterotree.simulate(tree=tree, model="K80{3}+G4{0.6}", sites=1000, seed=1).alignment
        begin = time.process_time()
        found = heterotree.fit(made, tree, model=model, clock=True, threads=1).record["clock"]
        seconds, number = time.process_time() - begin, 4 if "HKY" in model else 7
        peer = stored(f"baseml-{taxa}-{model}", lambda a=made, t=tree, n=number: baseml(a, t, n))
        lnl = f"{found['log_likelihood']:.4f}"
        row(taxa, model, kind, lnl, f"{peer:.4f}", f"{found['p']:.2g}", f"{seconds:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (clock, ages, tips, scale)}
    for name in sys.argv[1:] or parts:
        parts[name]()
