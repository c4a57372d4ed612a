"""Profile mixtures beside IQ-TREE, for docs/performance.md.

python benchmarks/mixtures.py [fit] [search]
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

import heterotree
from heterotree.data.splits import inner_splits, split_taxa
from heterotree.formats.trees import parse_trees

MICROSPO = datasets.Dataset("microspo_small", "lba-microsporidia/microspo_small.fa", "LG+C20+G4")
EF2 = datasets.Dataset("ef2", "ef2/ef2.ali", "LG+C60+G4")
MICROSPORIDIA = datasets.Dataset(
    "microsporidia", "lba-microsporidia/microsporidia.phy.gz", "LG+C60+F+G4"
)


def ours(verb, dataset, *options):
    with tempfile.TemporaryDirectory() as folder:
        common = [dataset.path(), "-m", dataset.model, "--seed", 1, "-o", folder]
        run = timed([COMMAND, verb, *common, *options])
        return run | json.loads(Path(folder, "result.json").read_text())


def stored_fit(dataset):
    """IQ-TREE's fit on the LG+G4 tree, run now only if this machine has not run it before."""
    tree = datasets.CACHE / f"mixture-{dataset.name}.nwk"

    def run():
        tree.write_text(heterotree.infer(dataset.path(), model="LG+G4", seed=1, threads=1).newick)
        return iqtree(dataset, "-te", tree, "-mwopt")

    return tree, stored(f"mixture-{dataset.name}", run)


def fit():
    header("Data", "Model", "IQ-TREE lnL", "Seconds", "heterotree lnL", "Seconds", "Ratio")
    for dataset in (MICROSPO, EF2):
        tree, theirs = stored_fit(dataset)
        done = ours("fit", dataset, "-t", tree, "--threads", 1)
        both = f"{theirs['lnl']:.2f}", round(theirs["cpu"]), f"{done['log_likelihood']:.2f}"
        row(
            dataset.name,
            dataset.model,
            *both,
            f"{done['cpu']:.1f}",
            round(theirs["cpu"] / done["cpu"]),
        )


def sister_group(newick, clade, outsider):
    """What else is in the smallest group that holds more than `clade`, seen from `outsider`."""
    tree = parse_trees(newick)[0]
    names = sorted(tree.names)
    inside = {name for name in names if name.startswith(clade)}
    sides = [set(split_taxa(split, names)) for split in inner_splits(tree)]
    sides += [set(names) - side for side in sides]
    groups = (
        side for side in sides if side > inside and not any(n.startswith(outsider) for n in side)
    )
    return ", ".join(sorted(min(groups, key=len) - inside))


def search():
    header("Data", "Model", "lnL", "Wall seconds", "CPU seconds", "Sister group of the long branch")
    nematodes = (
        "Ancyl",
        "Ascar",
        "Brugi",
        "C0bri",
        "Caeno",
        "Heter",
        "Meloi",
        "Prist",
        "Stron",
        "Trich",
    )
    for dataset, *taxa in [
        (replace(datasets.NEMATODE, model="LG+C20+F+G4"), nematodes, "Sacch"),
        (MICROSPORIDIA, "Encep", "Pyroc"),
    ]:
        done = ours("infer", dataset, "--threads", 1)
        figures = f"{done['log_likelihood']:.2f}", round(done["wall"]), round(done["cpu"])
        row(dataset.name, dataset.model, *figures, sister_group(done["tree"], *taxa))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (fit, search)}
    for name in sys.argv[1:] or tables:
        tables[name]()
