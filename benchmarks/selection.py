"""Model selection: against ModelFinder, and on simulated data.

python benchmarks/selection.py peers [NAME...]   # the best model and the time, on real data
python benchmarks/selection.py lineages          # how often auto takes a non-homogeneous model
python benchmarks/selection.py merging           # whether merging finds the simulated groups
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from modelfinder import SETS, stored_selection
from tables import header, row
from timing import COMMAND, timed

import heterotree
from heterotree.api.auto import choose_model
from heterotree.models.matrices import PROTEIN_MATRICES
from heterotree.runs.monitor import Monitor


def _select(dataset, *options):
    with tempfile.TemporaryDirectory() as folder:
        common = ["--seed", 1, "--threads", 1, "-o", folder]
        run = timed([COMMAND, "select", dataset.path(), *common, *options])
        return run["cpu"], json.loads(Path(folder, "result.json").read_text())["models"][0]


def peers(*names):
    """Both have every DNA matrix. For proteins we keep to the matrices that both have."""
    theirs, ours = ["ModelFinder", "BIC", "s"], ["select", "BIC", "s", "Ratio"]
    header("Data", *theirs, *ours, "BIC on ModelFinder's tree", "Default", "BIC", "s")
    for dataset in (each for each in SETS if each.name in names or not names):
        peer = stored_selection(dataset)
        options = ["--homogeneous", "--rates", "E,I,G4,I+G4,R"]
        if dataset.name == "ef2":
            shared = (name for name in PROTEIN_MATRICES.values() if not name.startswith("Q."))
            options += ["--matrices", ",".join(shared)]
        cells = []
        for seconds, best in ((peer["cpu"], peer["models"][0]), _select(dataset, *options)):
            cells += [best["model"], f"{best['bic']:.1f}", f"{seconds:.1f}"]
        cells.append(f"1/{peer['cpu'] / seconds:.0f}")
        with tempfile.NamedTemporaryFile("w") as tree:
            print(peer["tree"], file=tree, flush=True)
            cells.append(f"{_select(dataset, *options, '-t', tree.name)[1]['bic']:.1f}")
        seconds, best = _select(dataset)
        row(dataset.name, *cells, best["model"], f"{best['bic']:.1f}", f"{seconds:.1f}")


def _ishikawa(ratio, a_and_t, seed):
    """Ishikawa et al. (2012): two long branches whose A and T each tend to `a_and_t`."""
    long = f"[&pi={1 - 2 * a_and_t}]:0.8"
    tree = f"((1:0.025,3{long}):0.0125,(2:0.025,4{long}):0.0125)[&pi=0.5];"
    return heterotree.simulate(tree, "HKY+G4{0.8}", ts_tv=ratio, sites=1000, seed=seed).alignment


def _homogeneous(model, taxa, sites, seed):
    tree = heterotree.random_tree(taxa, clock_deviation=0.8, mean_length=0.08, seed=seed)
    return heterotree.simulate(tree, model, sites=sites, seed=seed).alignment


_GTR = "GTR{1.5,4,0.8,1.2,5}+F{0.35,0.15,0.2,0.3}"
_CASES = [
    ("Ishikawa, ts/tv 2, even", 100, lambda seed: _ishikawa(2.0, 0.25, seed)),
    ("Ishikawa, ts/tv 0.2, even", 100, lambda seed: _ishikawa(0.2, 0.25, seed)),
    ("GTR+GC, 20 x 1,000", 60, lambda seed: _homogeneous(_GTR + "+GC{0.5}", 20, 1000, seed)),
    ("LG+G4, 10 x 300", 40, lambda seed: _homogeneous("LG+G4{0.8}", 10, 300, seed)),
    ("Ishikawa, ts/tv 2, 19 points", 100, lambda seed: _ishikawa(2.0, 0.40, seed)),
    ("Ishikawa, ts/tv 0.2, 23 points", 100, lambda seed: _ishikawa(0.2, 0.45, seed)),
]


def lineages():
    header("Simulated", "Replicates", "Non-homogeneous chosen", "s each")
    for title, count, simulate in _CASES:
        begin = time.process_time()
        chosen = [
            choose_model("auto", simulate(seed), Monitor(), tree=None, seed=1, threads=1)
            for seed in range(count)
        ]
        seconds = (time.process_time() - begin) / count
        row(title, count, sum("+NH" in model for model in chosen), f"{seconds:.2f}")


_GROUPS = [  # a model and a rate
    ("HKY{2}+F{0.25,0.25,0.25,0.25}+G4{0.5}", 0.4),
    ("HKY{2}+F{0.25,0.25,0.25,0.25}+G4{0.5}", 1.2),
    ("HKY{8}+F{0.35,0.15,0.15,0.35}+G4{2}", 1.2),
    (_GTR + "+G4{1}", 2.5),
]


def _merge_once(parts, seed, sites=400):
    """The number of groups found, and whether they are exactly the true ones."""
    tree = heterotree.random_tree(16, mean_length=0.08, seed=seed)
    truth = np.random.default_rng(seed).permutation(np.arange(parts) % len(_GROUPS))
    genes = []
    for number, (model, rate) in enumerate(_GROUPS[group] for group in truth):
        own = replace(tree, lengths=tree.lengths * rate)
        made = heterotree.simulate(own, model, sites=sites, seed=1000 * seed + number)
        genes.append(made.alignment.sequences())
    rows = {name: "".join(gene[name] for gene in genes) for name in genes[0]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "parts.txt")
        lines = (f"DNA, g{k} = {k * sites + 1}-{(k + 1) * sites}\n" for k in range(parts))
        path.write_text("".join(lines))
        found = heterotree.select(rows, partitions=path, merge=True, seed=1, threads=1).parts
    groups = {frozenset(int(name[1:]) for name in part["members"]) for part in found}
    return len(groups), groups == {frozenset(np.flatnonzero(truth == g)) for g in set(truth)}


def merging():
    header("Parts, in 4 groups", "Replicates", "Exactly recovered", "Groups found", "s each")
    for parts, count in ((12, 10), (100, 1)):
        begin = time.process_time()
        sizes, exact = zip(*(_merge_once(parts, seed) for seed in range(count)), strict=True)
        seconds = (time.process_time() - begin) / count
        row(parts, count, sum(exact), f"{min(sizes)} to {max(sizes)}", f"{seconds:.1f}")


if __name__ == "__main__":
    {"peers": peers, "lineages": lineages, "merging": merging}[sys.argv[1]](*sys.argv[2:])
