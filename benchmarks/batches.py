"""A tree for each of many small genes, beside `iqtree2 -S`.

python benchmarks/batches.py peers   # simulated genes, with a given model and with a chosen one
python benchmarks/batches.py many    # 1,000 tiny genes
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from datasets import CACHE
from peers import stored
from tables import header, row
from timing import COMMAND, timed

import heterotree

TRUTH = "GTR{1.5,4,0.8,1.2,5}+F{0.3,0.2,0.22,0.28}+G4{0.6}"


def simulated(count, taxa, sites):
    """A folder of genes, and the true tree of each. Their sizes are uniform on the two ranges."""
    folder, rng, trees = CACHE / f"genes-{count}", np.random.default_rng(count), []
    folder.mkdir(parents=True, exist_ok=True)
    for gene in range(count):
        size = {"taxa": int(rng.integers(*taxa)), "sites": int(rng.integers(*sites))}
        drawn = heterotree.simulate(model=TRUTH, mean_length=0.05, seed=gene, **size)
        text = heterotree.format_alignment(drawn.alignment, "fasta")
        (folder / f"gene{gene:04}.fa").write_text(text)
        trees.append(drawn.tree)
    return folder, trees


def ours(folder, model):
    with tempfile.TemporaryDirectory() as out:
        options = ["--each", "-m", model, "--seed", 1, "--threads", 1, "-o", out]
        run = timed([COMMAND, "infer", folder, *options])
        genes = json.loads(Path(out, "result.json").read_text())["genes"]
    return run | {"trees": [gene["tree"] for gene in genes]}


def theirs(folder, model):
    with tempfile.TemporaryDirectory() as out:
        options = ["-m", model, "-T", 1, "-seed", 1, "--prefix", f"{out}/run"]
        run = timed(["iqtree2", "-S", folder, *options])
        return run | {"trees": Path(out, "run.treefile").read_text().split()}


def _error(run, truth):
    pairs = zip(heterotree.parse_trees("\n".join(run["trees"])), truth, strict=True)
    return sum(heterotree.tree.compare(found, true).rf for found, true in pairs)


def peers():
    folder, truth = simulated(24, (10, 25), (300, 900))
    header("Model", "IQ-TREE, CPU s", "heterotree, CPU s", "Ratio", "RF, IQ-TREE", "RF, heterotree")
    for model in ("GTR+F+G4", "MFP"):
        peer = stored(f"iqtree-genes-{model}", lambda model=model: theirs(folder, model))
        own = ours(folder, model)
        times = f"{peer['cpu']:.1f}", f"{own['cpu']:.1f}", f"{peer['cpu'] / own['cpu']:.1f}"
        row(model, *times, _error(peer, truth), _error(own, truth))


def many():
    run = ours(simulated(1000, (5, 9), (200, 400))[0], "HKY")
    header("Genes", "CPU s", "MB")
    row(len(run["trees"]), f"{run['cpu']:.0f}", f"{run['mb']:.0f}")


if __name__ == "__main__":
    {"peers": peers, "many": many}[sys.argv[1]]()
