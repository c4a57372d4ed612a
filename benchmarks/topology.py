"""Topology tests against IQ-TREE, regrafting, and constrained search.

python benchmarks/topology.py [tests] [regraft] [constraint]
"""

import hashlib
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from datasets import LSU, OTHER_SETS, SEARCH_SETS
from peers import iqtree, stored, stored_search
from tables import header, row
from timing import timed

import heterotree
from heterotree.data.splits import inner_splits, splits, tree_from_splits
from heterotree.data.tree_edit import prune
from heterotree.formats.trees import parse_trees
from heterotree.statistics.site_table import SiteTable
from heterotree.statistics.topology_tests import compare_trees

SETS = {dataset.name: dataset for dataset in (*SEARCH_SETS, *OTHER_SETS)}
COLUMNS = {"bp": 2, "kh": 3, "sh": 4, "elw": 7, "au": 8}  # in IQ-TREE's table


def cpu(function, *arguments, **options):
    began = time.process_time()
    return function(*arguments, seed=1, threads=1, **options), time.process_time() - began


def stored_tests(dataset, model, text):
    """IQ-TREE's table for these trees."""
    digest = hashlib.sha256(text.encode()).hexdigest()[:12]

    def run_now():
        with tempfile.TemporaryDirectory() as folder:
            trees, first = Path(folder, "trees.nwk"), Path(folder, "first.nwk")
            trees.write_text(text)
            first.write_text(text.splitlines()[0])
            options = ["-te", first, "-z", trees, "-zb", 10000, "-zw", "-au", "-T", 1, "-seed", 1]
            options += ["--beps", 1e-9]  # or BP would take trees within 0.5 for ties
            run = timed(["iqtree2", "-s", dataset.path(), "-m", model, "--prefix", first, *options])
            report = Path(f"{first}.iqtree").read_text().partition("USER TREES")[2]
        lines = re.findall(r"^ *\d+ +(-\d.* [+-]) *$", report, re.MULTILINE)
        run["rows"] = [[float(word) for word in line.split() if word not in "+-"] for line in lines]
        return run

    return stored(f"iqtree-tests-{dataset.name}-{digest}", run_now)


def neighbours(dataset):
    """IQ-TREE's best tree, then trees that differ from it at one of its shortest branches."""
    best = parse_trees(stored_search(dataset)["tree"])[0]
    names, lengths, trees = sorted(best.names), splits(best), [best]
    inner = sorted((s for s in inner_splits(best) if lengths[s] > 1e-4), key=lengths.get)
    for split in inner[:9]:
        child = max((s for s in lengths if s & split == s != split), key=int.bit_count)
        above = [s for s in lengths if s & split == split != s]
        swapped = min(above, key=int.bit_count) ^ child
        kept = {s: (length, "") for s, length in lengths.items() if s != split}
        trees.append(tree_from_splits(names, kept | {swapped: (lengths[split], "")}))
    return trees


def au_gap_in_errors(ours, theirs, seeds=12):
    """The largest gap between IQ-TREE's AU and the mean of ours, over its standard error."""
    logs = ours.site_log_likelihoods
    table = SiteTable(*logs.shape)
    for tree, values in enumerate(logs):
        table[tree] = values
    au = np.array([[t["au"] for t in compare_trees(table, logs.sum(1), k)] for k in range(seeds)])
    errors = np.maximum(au.std(0, ddof=1) * (1 + 1 / seeds) ** 0.5, 0.001)
    return (np.abs(au.mean(0) - theirs) / errors).max()


def tests():
    """The largest difference from IQ-TREE over the trees, for each figure."""
    header("Data", "Trees", "lnL", *map(str.upper, COLUMNS), "AU in SE", "Seconds", "IQ-TREE")
    for name in ("d59", "turtle", "ef2"):
        dataset, trees = SETS[name], neighbours(SETS[name])
        # IQ-TREE holds the model's values across trees, so both programs get the same fixed ones.
        model = heterotree.fit(dataset.path(), trees[0], model=dataset.model, threads=1).fixed_model
        text = "".join(heterotree.format_newick(tree).strip() + "\n" for tree in trees)
        peer = stored_tests(dataset, model, text)
        ours, seconds = cpu(heterotree.fit, dataset.path(), trees, model=model)
        theirs = np.array(peer["rows"])
        gaps = [np.array([each.log_likelihood for each in ours.trees]) - theirs[:, 0]]
        gaps += [
            [getattr(t, test) for t in ours.tests] - theirs[:, k] for test, k in COLUMNS.items()
        ]
        largest = (f"{np.abs(gap).max():.3f}" for gap in gaps)
        largest = (*largest, f"{au_gap_in_errors(ours, theirs[:, COLUMNS['au']]):.1f}")
        row(name, len(trees), *largest, f"{seconds:.1f}", f"{peer['cpu']:.1f}")


def regraft():
    header("Data", "Model", "Places", "Seconds", "Seconds each", "Each alone", "Most lnL lost")
    for dataset, model in ((SETS["d59"], "GTR+F+G4"), (LSU, "GG98+G4")):
        taxa = sorted(heterotree.read_alignment(dataset.path()).alignment.names)[:30]
        options = {"model": model, "keep_taxa": taxa}
        tree = cpu(heterotree.infer, dataset.path(), fast=True, **options)[0].tree
        found, seconds = cpu(heterotree.fit, dataset.path(), tree, regraft=taxa[:1], **options)
        some = sorted(found.trees, key=lambda each: -each.log_likelihood)[1::10]
        alone = [cpu(heterotree.fit, dataset.path(), each.tree, **options) for each in some]
        lost = max(
            a.log_likelihood - b.log_likelihood for (a, _), b in zip(alone, some, strict=True)
        )
        times = seconds, seconds / len(found.trees), np.mean([each for _, each in alone])
        row(dataset.name, model, len(found.trees), *(f"{t:.2f}" for t in times), f"{lost:.3f}")


def stored_constrained(dataset, held):
    """IQ-TREE's search with -g."""

    def run_now():
        with tempfile.NamedTemporaryFile("w") as file:
            print(heterotree.format_newick(held), file=file, flush=True)
            return iqtree(dataset, "-g", file.name)

    return stored(f"iqtree-constrained-{dataset.name}", run_now)


def constraint():
    """Constraints that the best tree obeys, and one that it does not."""
    header("Data", "Constraint", "Obeyed", "lnL", "Seconds")
    for dataset in (SETS["d59"], SETS["d150"]):
        free, seconds = cpu(heterotree.infer, dataset.path(), model=dataset.model)
        row(dataset.name, "none", "", f"{free.log_likelihood:.2f}", f"{seconds:.1f}")
        rng, names = np.random.default_rng(1), sorted(free.tree.names)
        some = {s: (1.0, "") for s in sorted(inner_splits(free.tree)) if rng.random() < 0.3}
        six = rng.permutation(names)[:6].tolist()
        cases = {
            "30% of the best tree's splits": tree_from_splits(names, some),
            "the best tree on a third of the taxa": prune(free.tree, names[::3]),
            "six random taxa as a clade": tree_from_splits(
                [*sorted(set(names) - set(six)), *six], {63 << len(names) - 6: (1.0, "")}
            ),
        }
        for title, held in cases.items():
            found, seconds = cpu(
                heterotree.infer, dataset.path(), model=dataset.model, constraint=held
            )
            obeyed = inner_splits(held) <= inner_splits(prune(found.tree, held.names))
            row(dataset.name, title, obeyed, f"{found.log_likelihood:.2f}", f"{seconds:.1f}")
        if dataset.name == "d59":
            peer = stored_constrained(dataset, held)
            row(dataset.name, "the same, IQ-TREE", "", f"{peer['lnl']:.2f}", f"{peer['cpu']:.1f}")


if __name__ == "__main__":
    for job in (tests, regraft, constraint):
        if job.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            job()
