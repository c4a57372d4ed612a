"""Set B-bin beside MrBayes, and print the table of docs/b-bin.md.

    python benchmarks/word_presence.py

MrBayes makes no correction for unseen words in standard data. But 1 / (1 - p)^N is a sum over the
number of unseen words, so MrBayes is given them, in the numbers that our samples imply. If our
posterior is right, it is then MrBayes's too.
"""

import math
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from peers import stored
from tables import header, row
from timing import timed

import heterotree
from heterotree.data.alignment import Alignment
from heterotree.data.splits import inner_splits
from heterotree.formats.chains import iter_treelist
from heterotree.formats.trees import read_trees
from heterotree.methods.bayes.presence import PresenceProblem
from heterotree.models.bayesian import BINARY, make_presence_model
from heterotree.statistics.mixing import effective_size

SETS = [(0.6, "ce"), (1.0, None), (1.5, None)]  # the tree's height, and the recoding
RUNS, GENERATIONS, EVERY, CYCLES = 5, 200_000, 50, 4000
COLUMNS = ("length", "alpha")


def proteins(height, seed, taxa=8, sites=1000):
    tree = heterotree.random_tree(taxa, birth=10, death=5, sampling=0.05, height=height, seed=seed)
    return heterotree.simulate(tree, model="JTT", sites=sites, seed=seed).alignment.sequences()


def summary(chains, seconds):
    """Each quantity's mean, variance and effective size, from chains of (values, splits)."""
    counts = Counter(split for _, trees in chains for tree in trees for split in tree)
    total, found = sum(len(trees) for _, trees in chains), {}
    for key in [*COLUMNS, *(split for split, count in counts.items() if count > 0.002 * total)]:
        series = [
            values[key] if key in COLUMNS else np.array([key in tree for tree in trees])
            for values, trees in chains
        ]
        size = sum(float(effective_size(each)) for each in series)
        found[str(key)] = float(np.mean(series)), float(np.var(series)), size
    return {"figures": found, "cpu": seconds}


def run_mrbayes(matrix, unseen, seed):
    """One chain with no heating, which is MrBayes's fastest setting, less its first fifth."""
    rows = "".join(f"{name} {text}{'0' * unseen}\n" for name, text in matrix.sequences().items())
    taxa = matrix.num_taxa
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "words.nex")
        path.write_text(
            f"#NEXUS\nbegin data; dimensions ntax={taxa} nchar={matrix.num_sites + unseen};\n"
            f"format datatype=standard; matrix\n{rows};\nend;\n"
            f"begin mrbayes; set autoclose=yes seed={seed} swapseed={seed} precision=9;\n"
            "lset coding=all;\n"
            "prset symdirihyperpr=exponential(1.0) brlenspr=unconstrained:exponential(10);\n"
            f"mcmc ngen={GENERATIONS} samplefreq={EVERY} nruns=1 nchains=1 printfreq=100000; end;\n"
        )
        seconds, burnin = timed(["mb", path])["cpu"], GENERATIONS // EVERY // 5
        _, _, prior, length = np.loadtxt(f"{path}.p", skiprows=2 + burnin).T
        trees = [inner_splits(tree) for tree in read_trees(Path(f"{path}.t"))[burnin:]]
    # MrBayes does not print the shape, but its prior density gives it away.
    topologies = math.prod(range(2 * taxa - 5, 0, -2))
    alpha = (2 * taxa - 3) * math.log(10) - math.log(topologies) - 10 * length - prior
    return ({"length": length, "alpha": alpha}, trees), seconds


def unseen_words(result):
    """The middles of `RUNS` equal slices of the posterior of their number."""
    matrix = result.posterior.alignment
    absent = Alignment(matrix.names, np.zeros((matrix.num_taxa, 1), np.uint8), BINARY)
    problem = PresenceProblem(absent, make_presence_model("B-bin", "all", None), 1, np.float64)
    points = [problem.thaw(s) for chain in result.posterior.states(result.burnin) for s in chain]
    scores = [
        problem.target(p.mixture, p.rates).score(p.tree.topology, p.tree.lengths) for p in points
    ]
    seen = -np.expm1(np.repeat([score.log_likelihood for score in scores], 100))
    counts = np.random.default_rng(1).negative_binomial(matrix.num_sites, seen)
    return np.quantile(counts, (np.arange(RUNS) + 0.5) / RUNS).round().astype(int).tolist()


def both(height, recode, coding, seed):
    sequences = proteins(height, seed)
    with tempfile.TemporaryDirectory() as folder:
        options = {"recode": recode, "coding": coding, "cycles": CYCLES, "threads": 1, "seed": 1}
        began = time.process_time()
        result = heterotree.bayes(sequences, model="B-bin", out=folder, **options)
        seconds, kept = time.process_time() - began, slice(result.burnin, None)
        chains = [
            (
                {name: result.traces[name][chain, kept] for name in COLUMNS},
                list(map(inner_splits, iter_treelist(f"{folder}/chain{chain + 1}.treelist")))[kept],
            )
            for chain in range(2)
        ]
    unseen = [0] * RUNS if coding == "all" else unseen_words(result)

    def theirs():
        runs = [run_mrbayes(result.posterior.alignment, m, n) for n, m in enumerate(unseen, 1)]
        return summary([chain for chain, _ in runs], sum(cpu for _, cpu in runs)) | {"m": unseen}

    peer = stored(f"mrbayes-words-{height}-{recode}-{seed}-{coding}", theirs)
    if abs(np.mean(peer["m"]) - np.mean(unseen)) > 2:
        sys.exit(f"MrBayes was given {peer['m']} unseen words, not {unseen}. Clear the cache.")
    return summary(chains, seconds), peer


def mrbayes():
    titles = "Uncertain splits", "Largest difference", "Largest z", "z of length, alpha"
    header("Data", "Coding", *titles, "Splits", "All")
    for seed, (height, recode) in enumerate(SETS, 11):
        for coding in ("noabsencesites", "all"):
            pair = both(height, recode, coding, seed)
            ours, theirs = (each["figures"] for each in pair)
            splits = {*ours, *theirs} - set(COLUMNS)
            gaps = {k: ours.get(k, [0])[0] - theirs.get(k, [0])[0] for k in (*splits, *COLUMNS)}
            uncertain = [k for k in splits if 0.05 < theirs.get(k, [0])[0] < 0.95]
            z = {
                k: gaps[k] / math.sqrt(sum(x[k][1] / x[k][2] for x in (ours, theirs)))
                for k in (*uncertain, *COLUMNS)
            }
            costs = (
                " / ".join(
                    f"{1000 * each['cpu'] / min(each['figures'][k][2] for k in keys):.1f}"
                    for each in pair
                )
                for keys in (uncertain, z)
            )
            row(
                f"{recode or 'protein'}, height {height}",
                coding,
                len(uncertain),
                f"{max(abs(gaps[k]) for k in splits):.3f}",
                f"{max(abs(z[k]) for k in uncertain):.1f}",
                ", ".join(f"{z[k]:+.1f}" for k in COLUMNS),
                *costs,
            )


if __name__ == "__main__":
    heterotree.bayes(proteins(1, 1), model="B-bin", cycles=20, threads=1, seed=1)  # compile now
    mrbayes()
