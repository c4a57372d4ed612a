"""Boussau and Gouy (2006): which methods find the tree when G+C content drifts among lineages.

`simulated` is the paper's protocol, and `levels` looks closer at its searches with one level,
three and none, which can so have more data sets. --classes N changes its eight rate classes.
boussau_lsu.py analyses real data.
"""

import time
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from harness import Study, mean, share

import heterotree

# Set on other seeds, so that the homogeneous search errs by 2 to 3. Plain birth-death trees have
# so many tiny branches that it errs by about 5 at any scale.
MEAN_LENGTH, ADDED_LENGTH = 0.06, 0.003
FIRST_SEED = 10_000  # beyond those with which benchmarks/accuracy.py chose +NHS
DISTANCES = ["hky", "logdet", "gg95", "transversion"]


def discrete(count):
    return "T92+NH{" + ",".join(f"{k / (count + 1):.4g}" for k in range(1, count + 1)) + "}"


HOMOGENEOUS = "TN93+F"
MODELS = {
    "homogeneous": HOMOGENEOUS,
    "homogeneous, root's split held": HOMOGENEOUS,
    "continuous": "T92+NH",
    **{f"levels: {count}": discrete(count) for count in (1, 2, 3, 4, 10)},
    "shrunk": "T92+NHS",
}
CENTRED = {"levels: 1, at the mean": "T92+NH{0.45}"}  # only in the part `levels`
ON_TRUE_TREE = ["homogeneous", "continuous", "levels: 3"]
# Each analysis is a method and where it starts. From the true tree, nothing is searched.
ANALYSES = [
    *((method, "own") for method in [*DISTANCES, "parsimony", "homogeneous"]),
    *((method, "perturbed") for method in ["none", "parsimony", *MODELS]),
    *((method, "true") for method in ON_TRUE_TREE),
]
REFERENCE = ("homogeneous", "perturbed")

# What the paper's text gives.
PAPER_DISTANCES = {
    ("logdet", "own"): "The best distance",
    ("gg95", "own"): "Worse than hky",
    ("transversion", "own"): "Worse than hky",
    ("parsimony", "own"): "Better than NJ",
    ("homogeneous", "own"): "Worse than perturbed",
    REFERENCE: "2.49",
    ("continuous", "perturbed"): "Worse than homogeneous",
    ("levels: 1", "perturbed"): "2.18",
    ("levels: 2", "perturbed"): "As 3 levels",
    ("levels: 3", "perturbed"): "2.09",
    ("levels: 4", "perturbed"): "A little worse than 3",
    ("levels: 10", "perturbed"): "2.23",
}
PAPER_EXCESS = {"homogeneous": (1.2, 78), "continuous": (-62.9, 42), "levels: 3": (37.5, 88)}
PAPER_ROOTS = {
    ("continuous", "true"): "0.00028",
    ("continuous", "perturbed"): "0.00029",
    ("levels: 3", "perturbed"): "0.00034",
}


def simulate(seed, taxa=40, sites=1000):
    """The alignment, the true tree, and the smaller of the root's two clades."""
    tree = heterotree.random_tree(taxa, clock_deviation=0.8, mean_length=MEAN_LENGTH, seed=seed)
    tree = replace(tree, lengths=tree.lengths + ADDED_LENGTH)
    made = heterotree.simulate(tree, model="GG98{4}+GC{1}", sites=sites, seed=seed)
    return made.alignment, made.tree, root_clade(made.tree)


def root_clade(tree):
    sides = (sorted(tree.clades()[child]) for child in tree.children()[tree.root])
    return min(sides, key=lambda side: (len(side), side))


def perturb(tree, moves, rng):
    """The bare topology after random NNIs, none of which mixes the root's two clades."""
    children, inner = tree.children(), range(tree.num_tips, tree.root)
    for _ in range(moves):
        branches = [(up, side) for up in inner for side in (0, 1) if children[up][side] in inner]
        up, side = branches[rng.integers(len(branches))]
        upper, lower, k = children[up], children[children[up][side]], rng.integers(2)
        upper[1 - side], lower[k] = lower[k], upper[1 - side]

    def text(node):
        return f"({','.join(map(text, children[node]))})" if children[node] else tree.names[node]

    return text(tree.root) + ";"


def splits(tree):
    """The length of each inner branch, by its side without the first taxon."""
    (*clades, everything), found = tree.clades(), Counter()
    for clade, length in zip(clades, tree.lengths, strict=False):
        if 1 < len(clade) < tree.num_tips - 1:
            found[everything - clade if min(everything) in clade else clade] += length
    return found


def clinging(tree, start, least):
    """The splits of a search that leaves its start only for branches at `least` so long."""
    found = splits(tree)
    kept = {side for side, length in found.items() if length >= least}
    for side in [*splits(start), *sorted(found, key=found.get, reverse=True)]:
        if all(side <= other or other <= side or not side & other for other in kept):
            kept.add(side)
    return kept


def analyse(seed, taxa, sites, classes, method, start):
    alignment, true, outgroup = simulate(seed, taxa, sites)
    rng = np.random.default_rng([seed, 1])
    moves = 0 if start == "true" else rng.integers(5, 21)
    given = None if start == "own" else perturb(true, moves, rng)
    if method == "none":
        return {"distance": heterotree.tree.compare(true, given).rf}
    models = MODELS | CENTRED
    begin, options = time.process_time(), {"seed": 1, "threads": 1}
    if method in DISTANCES:
        found = heterotree.distance(alignment, method=method, builder="nj", **options)
    elif method == "parsimony":
        found = heterotree.parsimony(alignment, start=given, runs=1, ratchet=0, **options)
    elif start == "true":
        found = heterotree.fit(alignment, given, model=f"{models[method]}+G{classes}", **options)
    else:
        if models[method] != HOMOGENEOUS:
            options["outgroup"] = outgroup
        elif method != "homogeneous" and len(outgroup) > 1:
            rest = sorted(set(true.names) - set(outgroup))
            options["constraint"] = f"(({','.join(outgroup)}),{','.join(rest)});"
        model = f"{models[method]}+G{classes}"
        found = heterotree.infer(alignment, model=model, tree=given, fast=True, **options)
    result = {"seconds": time.process_time() - begin}
    result["distance"] = heterotree.tree.compare(true, found.tree).rf
    if method in models:
        if start == "perturbed":
            kept = clinging(found.tree, heterotree.parse_trees(given)[0], 1 / sites)
            result["clinging"] = len(kept ^ splits(true).keys())
        result["lnl"] = found.log_likelihood
        if found.root_gc is not None:
            result |= {"gc": found.root_gc, "interval": found.root_gc_interval}
            result["true_gc"] = true.compositions[-1, 1:3].sum()
    return result


def gather(study, analyses):
    """For each analysis, an array of each of its results over the data sets. And a caption."""
    size, classes = (8, 200) if study.tiny else (40, 1000), study.options.classes or 8
    tasks = [
        (FIRST_SEED + k, *size, classes if method in MODELS | CENTRED else None, method, start)
        for k in study.replicates(2000, tiny=1)
        for method, start in analyses
    ]
    rows, step = study.map(analyse, tasks), len(analyses)
    found = {
        each: {key: np.array([row[key] for row in rows[k::step]]) for key in rows[k]}
        for k, each in enumerate(analyses)
    }
    return found, f"Method ({len(rows) // step:,} data sets, {classes} rate classes)"


def simulated(study):
    found, caption = gather(study, ANALYSES)
    for table in (accuracy, likelihood, root):
        header, rows = table(found)
        study.table(table.__name__, [caption, *header], rows)
    study.figure("simulated", partial(draw, found), columns=3)


def levels(study):
    methods = ["homogeneous", "levels: 1", *CENTRED, "levels: 3"]
    found, caption = gather(study, [(method, "perturbed") for method in methods])
    base, rows = found[REFERENCE]["distance"], []
    for analysis, each in found.items():
        gains = [mean(base - each[key]) for key in ("distance", "clinging")]
        paper = PAPER_DISTANCES.get(analysis)
        theirs = f"{float(PAPER_DISTANCES[REFERENCE]) - float(paper):.2f}" if paper else ""
        rows.append([analysis[0], *gains, theirs])
    study.table("levels", [caption, "Gain", "Gain if it clings to its start", "Paper"], rows)


def accuracy(found):
    rows = []
    for (method, start), each in found.items():
        if start != "true":
            errors, paper = each["distance"], PAPER_DISTANCES.get((method, start), "")
            base = found[REFERENCE if method in MODELS else ("hky", "own")]
            gain = "" if each is base or method == "none" else mean(base["distance"] - errors)
            seconds = f"{each['seconds'].mean():.2f}" if method in MODELS else ""
            rows.append([method, start, mean(errors), gain, paper, seconds])
    rows.sort(key=lambda row: row[0] in MODELS)
    return ["Start", "Distance", "Gain", "Paper", "CPU seconds"], rows


def likelihood(found):
    rows = []
    for method, (theirs, often) in PAPER_EXCESS.items():
        search = found[method, "perturbed"]
        excess, other = search["lnl"] - found[method, "true"]["lnl"], search["distance"] > 0
        worse = excess < -0.01  # Trees that differ only by a branch of length zero tie.
        cells = [share(~other), share(other & ~worse), often, share(other & worse)]
        rows.append([method, mean(excess), theirs, *cells])
    header = ["lnL above the true tree's", "Paper", "Found the true tree, %"]
    return [*header, "One at least as likely, %", "Paper: likelier", "A less likely one, %"], rows


def root(found):
    rows = []
    for (method, start), each in found.items():
        if "gc" in each:
            gc, true, (low, high) = each["gc"], each["true_gc"], each["interval"].T
            r = f"{np.corrcoef(gc, true)[0, 1]:.3f}" if len(gc) > 1 else ""
            errors = [mean(gc - true, 3), mean((gc - true) ** 2, 5)]
            paper, covered = PAPER_ROOTS.get((method, start), ""), (low <= true) & (true <= high)
            rows.append([method, start, r, *errors, paper, share(covered)])
    return ["Start", "r", "Bias", "Squared error", "Paper", "In the 95% interval, %"], rows


def draw(found, axes):
    bars, starts, roots = axes[0]
    for (method, start), each in found.items():
        if start != "true" and method != "none":
            errors = each["distance"]
            half = 1.96 * errors.std() / np.sqrt(len(errors))
            colour = "silver" if start == "own" else "C0"
            bars.barh(f"{method} ({start})", errors.mean(), xerr=half, color=colour)
    bars.set(xlabel="Distance to the true tree")
    bars.invert_yaxis()
    bars.tick_params(labelsize=7)
    began = found["none", "perturbed"]["distance"] // 6 * 6 + 2
    for method in ["parsimony", *ON_TRUE_TREE]:
        errors, bins = found[method, "perturbed"]["distance"], np.unique(began)
        starts.plot(bins, [errors[began == each].mean() for each in bins], "o-", label=method)
    starts.set(xlabel="Distance of the start", ylabel="Distance of the result")
    starts.legend()
    three = found["levels: 3", "perturbed"]
    roots.plot(three["true_gc"], three["gc"], ".", [0.2, 0.8], [0.2, 0.8], "k:")
    roots.set(xlabel="True G+C at the root", ylabel="Estimate with three levels")


def main(arguments=None):
    parts = {"simulated": simulated, "levels": levels}
    Study("boussau", __doc__, parts, arguments, counts=["classes"]).run()


if __name__ == "__main__":
    main()
