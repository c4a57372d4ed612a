"""Branch support: its speed, its calibration, and its agreement with IQ-TREE.

python benchmarks/support.py speed | standard | calibration [DATA SETS PER SHAPE] | agreement
"""

import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from datasets import OTHER_SETS, SEARCH_SETS
from peers import iqtree, stored
from tables import header, row
from timing import COMMAND, timed

import heterotree
from heterotree.data.splits import inner_splits, is_inner, splits
from heterotree.formats.trees import parse_trees
from heterotree.methods.likelihood.replicates import LEAST_CHANGES
from heterotree.statistics.branch_support import transfer_support
from heterotree.statistics.node_splits import node_splits

D59, D150 = SEARCH_SETS[:2]
DS1 = OTHER_SETS[0]
MODEL = "GTR+F+G4"
TRUTH = "GTR{1.5,4,0.8,1.2,5}+F{0.3,0.2,0.22,0.28}+G4{0.6}"
SHAPES = {  # taxa, sites, mean lengths of inner and terminal branches, and the model fitted
    "ordinary": (30, 600, 0.02, 0.05, "GTR+F+G4"),
    "short inner branches": (30, 1000, 0.004, 0.1, "GTR+F+G4"),
    "few changes": (40, 500, 0.002, 0.004, "GTR+F+G4"),
    "too simple a model": (30, 1000, 0.01, 0.15, "JC"),
}
GAPS = ["Mean difference", "Median absolute", "Largest"]
BANDS = [0, 50, 70, 80, 90, 95, 99.95, 101]


def peer_ufboot(data):
    return stored(f"iqtree-ufboot-{data.name}", lambda: iqtree(data, "-B", 1000))


def labels(newick):
    """The numbers in each inner branch's label, by split."""
    (tree,) = parse_trees(newick)
    return {
        split: [float(value.replace("NA", "nan")) for value in label.split("/")]
        for split, label in zip(node_splits(tree), tree.labels, strict=True)
        if label and is_inner(split, tree.num_tips)
    }


def differences(ours, theirs):
    """Over the shared splits: how many, and the mean, mean absolute and largest difference."""
    gaps = np.array([ours[split][0] - theirs[split][-1] for split in ours.keys() & theirs.keys()])
    return len(gaps), f"{gaps.mean():+.2f}", f"{np.median(abs(gaps)):.1f}", f"{abs(gaps).max():.1f}"


def speed():
    header("Data", "IQ-TREE -B 1000, s", "Ours, s", "Ratio", "Climbs", "Shared splits", *GAPS)
    for data in (D59, D150):
        peer = peer_ufboot(data)
        with tempfile.TemporaryDirectory() as folder:
            options = ["-m", data.model, "--support", "ufboot", "--threads", 1, "--seed", 1]
            cpu = timed([COMMAND, "infer", data.path(), *options, "-o", folder])["cpu"]
            result = json.loads(Path(folder, "result.json").read_text())
        times = f"{peer['cpu']:.0f}", f"{cpu:.1f}", f"1/{peer['cpu'] / cpu:.1f}"
        gaps = differences(labels(result["tree"]), labels(peer["tree"]))
        row(data.name, *times, result["support"]["ultrafast"]["climbs"], *gaps)


def standard():
    """Both ultrafast bootstraps against our standard one."""
    header("Data", "Seconds a replicate", "Ultrafast less standard", "Shared splits", *GAPS)
    for data in (D59, D150):
        options, began = {"model": MODEL, "seed": 1, "threads": 1}, time.process_time()
        slow = labels(heterotree.infer(data.path(), support="bootstrap", **options).newick)
        each = f"{(time.process_time() - began) / 100:.1f}"
        ours = heterotree.infer(data.path(), support="ufboot", **options).newick
        for name, tree in (("ours", ours), ("IQ-TREE's", peer_ufboot(data)["tree"])):
            row(data.name, each, name, *differences(labels(tree), slow))


def simulated(shape, seed):
    """A random tree and an alignment on it."""
    (taxa, sites, inner, outer, _), rng = SHAPES[shape], np.random.default_rng(seed)
    loose = [f"t{k}:{length}" for k, length in enumerate(rng.exponential(outer, taxa))]
    while len(loose) > 3:
        a, b = (loose.pop(rng.integers(len(loose))) for _ in range(2))
        loose.append(f"({a},{b}):{rng.exponential(inner)}")
    (tree,) = parse_trees(f"({','.join(loose)});")
    return tree, heterotree.simulate(tree, model=TRUTH, sites=sites, seed=seed).alignment


def calibration(count=40):
    methods, found = ["ufboot", "alrt"], {}
    for shape, (*_, model) in SHAPES.items():
        rows = []
        for seed in range(int(count)):
            true, data = simulated(shape, seed)
            result = heterotree.infer(data, model=model, support=methods, seed=seed, threads=1)
            right = inner_splits(true)
            rows += [[*values, split in right] for split, values in labels(result.newick).items()]
        found[shape] = np.array(rows)
    for column, method in enumerate(methods):
        names = ["under 50", "50-70", "70-80", "80-90", "90-95", "95-99.9", "100"]
        header(f"{method}: true splits (of how many)", *names, "95 or more")
        for shape, table in found.items():
            band, true = np.digitize(table[:, column], BANDS) - 1, table[:, -1]
            groups = [*(true[band == k] for k in range(len(names))), true[table[:, column] >= 95]]
            row(shape, *(f"{g.mean():.1%} ({len(g)})" if len(g) else "" for g in groups))


def iqtree_files(data, endings, *options, newick=None):
    """Some of the files that a run writes. `newick` is there as the file TREE."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "given").write_text(newick or "")
        options = [f"{folder}/given" if option == "TREE" else option for option in options]
        timed(["iqtree2", "-s", data, "-T", 1, "-seed", 1, "--prefix", f"{folder}/run", *options])
        return [Path(folder, f"run.{ending}").read_text() for ending in endings]


def peer_supports(path):
    """Our tree, and IQ-TREE's SH-aLRT and table of concordance factors for it."""
    tree = heterotree.infer(path, model=MODEL, seed=1, threads=1).newick
    test = ["-m", MODEL, "-te", "TREE", "-alrt", 5000, "-keep-ident"]
    sites = ["-t", "TREE", "--scf", 1000, "-keep-ident"]
    alrt = iqtree_files(path, ["treefile"], *test, newick=tree)
    return [tree, *alrt, *iqtree_files(path, ["cf.branch", "cf.stat"], *sites, newick=tree)]


def agreement():
    """On the branches that have a length: the others get no support here."""
    header("Support", "Data", "Branches", *GAPS)
    for data in (D59, D150, DS1):
        path = data.path()
        tree, alrt, numbered, table = stored(
            f"iqtree-supports-{data.name}", lambda path=path: peer_supports(path)
        )
        asked = {"support": "alrt,scf", "replicates": 10_000, "seed": 1, "threads": 1}
        result = heterotree.fit(path, tree, model=MODEL, **asked)
        lengths = splits(result.tree)
        least = LEAST_CHANGES / len(result.site_rates)
        ours = {s: values for s, values in labels(result.newick).items() if lengths[s] >= least}
        theirs = labels(alrt)
        options = "-m", MODEL, "-te", "TREE", "-alrt", 10_000, "-keep-ident", "-nni-eval", 20
        run = partial(iqtree_files, path, ["treefile"], *options, newick=tree)
        (settled,) = stored(f"iqtree-alrt-settled-{data.name}", run)
        row("alrt, -nni-eval 20", data.name, *differences(labels(result.newick), labels(settled)))
        row("alrt", data.name, *differences(ours, theirs))
        lines = [line.split() for line in table.splitlines() if line[0].isdigit()]
        factors = {int(line[0]): [float(line[1])] for line in lines}
        theirs = {split: factors[number] for split, (number,) in labels(numbered).items()}
        row("scf", data.name, *differences({s: v[1:] for s, v in ours.items()}, theirs))
    options = ["-m", "JC", "-b", 20, "--tbe", "--fast", "-keep-ident"]
    peer, replicates = stored(
        "iqtree-tbe-DS1", lambda: iqtree_files(DS1.path(), ["tbe.tree", "boottrees"], *options)
    )
    ours = transfer_support(parse_trees(peer)[0], parse_trees(replicates))
    theirs = {split: [100 * value] for split, (value,) in labels(peer).items()}
    row("tbe", DS1.name, *differences({s: [100 * value] for s, value in ours.items()}, theirs))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (speed, standard, calibration, agreement)}
    jobs[sys.argv[1]](*sys.argv[2:])
