"""Partitioned fits: their likelihoods beside IQ-TREE's, and their time on 1,719 genes.

Usage: python benchmarks/partitions.py [likelihoods] [tenth] [genes]
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import datasets
from peers import iqtree, stored
from tables import header, row
from timing import COMMAND, timed

TURTLE = datasets.Dataset("turtle", "turtle/turtle.fa.gz", "GTR+F+G4")
CASES = [
    (TURTLE, "turtle/turtle.nex"),
    (replace(TURTLE, model="HKY+F+I+G4"), "turtle/turtle.nex"),
    (datasets.SEARCH_SETS[0], "raxml/d59.part"),
    (replace(datasets.SEARCH_SETS[0], model="GTR+F+R3"), "raxml/d59.part"),
]
GENES = "simion2017/partition_401632pos_1719genes.part"


def ours(folder, verb, dataset, *options):
    common = ["-m", dataset.model, "--threads", 1, "--seed", 1, "-o", folder, "--force", "--quiet"]
    run = timed([COMMAND, verb, dataset.path(), *common, *options])
    return run | {"lnl": json.loads(Path(folder, "result.json").read_text())["log_likelihood"]}


def stored_fit(dataset, parts, folder):
    """IQ-TREE's partitioned fit on a tree of ours."""

    def run_now():
        ours(f"{folder}/start", "infer", replace(dataset, model="GTR+F+G4"), "--fast")
        run = iqtree(dataset, "-p", parts, "-te", f"{folder}/start/tree.nwk")
        return run | {"start": Path(folder, "start/tree.nwk").read_text()}

    return stored(f"iqtree-parts-{dataset.name}-{dataset.model}", run_now)


def likelihoods():
    header("Data", "IQ-TREE, s", "Ours, s", "IQ-TREE's fit", "Ours", "IQ-TREE at our values")
    for dataset, file in CASES:
        parts = datasets.data_folder() / file
        with tempfile.TemporaryDirectory() as folder:
            theirs = stored_fit(dataset, parts, folder)
            Path(folder, "start.nwk").write_text(theirs["start"])
            run = ours(f"{folder}/fit", "fit", dataset, "-p", parts, "-t", f"{folder}/start.nwk")
            fixed = ["-q", f"{folder}/fit/partitions.nex", "-te", f"{folder}/fit/tree.nwk"]
            again = iqtree(dataset, *fixed, "-blfix", "-blmin", 1e-10)
        times = (f"{each['cpu']:.1f}" for each in (theirs, run))
        scores = (f"{each['lnl']:.3f}" for each in (theirs, run, again))
        row(f"{dataset.name}, `{dataset.model}`", *times, *scores)


def genes(every=1):
    """The file gives each gene LG+F, so the two fits differ in the partitions alone."""
    dataset, parts = replace(datasets.SIMION, model="LG+F+G4"), datasets.data_folder() / GENES
    options = ["-t", datasets.data_folder() / datasets.SIMION_TREE]
    lines = parts.read_text().splitlines()[::every]
    if every > 1:
        options += ["--keep-sites", ",".join(line.partition("=")[2].strip() for line in lines)]
    header("Parts", "CPU seconds", "Peak MB", "lnL", "Time against one part")
    with tempfile.TemporaryDirectory() as folder:
        whole = ours(folder, "fit", dataset, *options)
        for count, run in (
            (1, whole),
            (len(lines), ours(folder, "fit", dataset, *options, "-p", parts)),
        ):
            figures = f"{run['cpu']:.1f}", f"{run['mb']:.0f}", f"{run['lnl']:.2f}"
            row(f"{count:,}", *figures, f"{run['cpu'] / whole['cpu']:.2f}")


JOBS = {"likelihoods": likelihoods, "tenth": lambda: genes(10), "genes": genes}

if __name__ == "__main__":
    for name in sys.argv[1:] or ["likelihoods", "genes"]:
        JOBS[name]()
