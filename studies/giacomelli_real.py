"""Giacomelli et al. (2022): the root of the animals in two real alignments, recoded or not.

They are whelan2015 and whelan2017 in the folder HETEROTREE_DATA. Each analysis has two chains.
--replicates counts the random schemes of each kind. More options, with their defaults:

  --cycles 2000          of each chain, half of them burn-in. A larger number extends a local run
  --recoded-cycles N     the same for recoded data, by default as --cycles
  --data whelan2015,...  by default both
"""

import argparse
import os
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
from harness import Study, mean

import heterotree

FILES = {"whelan2017": "whelan2017_strict.fa.gz", "whelan2015": "whelan2015_D20_choano.phy.gz"}
ROOTS = {
    "Ctenophora-sister": ("Choanoflagellida", "Ctenophora"),
    "Porifera-sister": ("Choanoflagellida", "Porifera"),
    "The two together": ("Ctenophora", "Porifera"),
}
AMINO_ACIDS, NCAT = "amino acids", "nCAT60-F81+G4"


def load(name, tiny):
    """The alignment, and one side of the split that each root makes."""
    path = Path(os.environ["HETEROTREE_DATA"], name, FILES[name])
    data = heterotree.read_alignment(path).alignment
    lines = path.with_name(path.name.split(".")[0] + ".clades.tsv").read_text().splitlines()
    clade = dict(line.split("\t") for line in lines)
    if tiny:
        one_each = {clade[taxon]: row for row, taxon in enumerate(data.names)}
        data = data.take_taxa(list(one_each.values())).take_sites(np.arange(300))
    return data, {root: [n for n in data.names if clade[n] in two] for root, two in ROOTS.items()}


def analyse(data, sides, model, scheme, seed, cycles, out):
    if scheme != AMINO_ACIDS:
        data = heterotree.recode(data, scheme, seed=seed).alignment
    trace = out and out / "chain1.trace"
    done = max(trace.read_text().count("\n") - 2, 0) if out and trace.exists() else 0
    began = time.process_time()
    run = heterotree.bayes(data, model=model, cycles=cycles, burnin="50%", seed=seed, out=out)
    seconds = (time.process_time() - began) * cycles / (cycles - done) if done < cycles else np.nan
    checks = heterotree.predict(run, samples=100, skip_scores=True, seed=seed).checks
    splits = {root: run.split(side) for root, side in sides.items()}
    return {
        "support": {root: split.chain_frequencies for root, split in splits.items()},
        "PPA-DIV z": checks["div"]["z"],
        "PPA-MEAN z": checks["mean"]["z"],
        "Steps per site": heterotree.parsimony(data, seed=seed).length / data.num_sites,
        "maxdiff": run.maxdiff,
        "CPU minutes": seconds / 60,
        "level": run.level,
        "ess": run.ess | {root: split.ess for root, split in splits.items()},
        "tree": run.newick,
    }


def compare(study, name, analyses):
    """Each analysis is a model, a scheme and a seed. Those that differ only in seed are pooled."""
    options = study.options
    loaded = {data: load(data, study.tiny) for data in options.data.split(",")}
    # A cluster's workers have no folder to resume from.
    folder = None if options.scheduler else study.folder.resolve() / "runs"

    def chains(data, model, scheme, seed, cycles):
        out = folder and folder / f"{data}-{model}-{scheme}-{seed}".replace(":", "")
        return analyse(*loaded[data], model, scheme, seed, cycles, out)

    tasks = [
        [data, model, scheme, seed, options.recoded_cycles or options.cycles]
        if scheme != AMINO_ACIDS
        else [data, model, scheme, seed, options.cycles]
        for data, (model, scheme, seed) in product(loaded, analyses)
    ]
    found = {}
    for (*analysis, _, cycles), result in zip(tasks, study.map(chains, tasks), strict=True):
        found.setdefault((*analysis, cycles), []).append(result)
    measures = ["PPA-DIV z", "PPA-MEAN z", "Steps per site", "maxdiff", "CPU minutes"]
    rows = [
        [
            *(*analysis, len(results)),
            *(support([result["support"][root] for result in results]) for root in ROOTS),
            *(average([result[key] for result in results]) for key in measures),
            ", ".join(sorted({result["level"] for result in results})),
        ]
        for analysis, results in found.items()
    ]
    header = ["Data", "Model", "Scheme", "Cycles"]
    study.table(name, [*header, "Runs", *ROOTS, *measures, "Level"], rows)
    keys = list(dict.fromkeys(key for results in found.values() for key in results[0]["ess"]))
    rows = [
        [*analysis, *(average([r["ess"].get(key) for r in results], 0) for key in keys)]
        for analysis, results in found.items()
    ]
    study.table(f"{name}-ess", header + keys, rows)
    return found


def average(values, digits=2):
    known = [value for value in np.array(values, float) if np.isfinite(value)]
    return mean(known, digits) if len(known) > 1 else f"{known[0]:.{digits}f}" if known else ""


def support(runs):
    """The mean over runs; for one run, each chain's too."""
    chains = f" ({runs[0][0]:.2f}, {runs[0][1]:.2f})" * (len(runs) == 1)
    return average(np.mean(runs, axis=1)) + chains


def plot(study, name, found):
    def draw(axes):
        for axis, root in zip(axes[0], ROOTS, strict=False):
            for data in study.options.data.split(","):
                own = {key[2]: results for key, results in found.items() if key[0] == data}
                means = [np.mean([r["support"][root] for r in runs]) for runs in own.values()]
                axis.plot(list(own), means, "o-", label=data)
            axis.set(title=root, ylabel="Posterior probability", ylim=(-0.05, 1.05))
            axis.legend()

    study.figure(name, draw, columns=2)


def roots(study):
    plot(study, "roots", compare(study, "roots", [(NCAT, AMINO_ACIDS, 1), (NCAT, "dayhoff6", 1)]))


def random(study):
    schemes = product(study.replicates(100, 1), ("random:0", "random:90"))
    analyses = [(NCAT, AMINO_ACIDS, 1), *((NCAT, scheme, k + 1) for k, scheme in schemes)]
    plot(study, "random", compare(study, "random", [*analyses, (NCAT, "dayhoff6", 1)]))


def main(arguments=None):
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--cycles", type=int)
    parser.add_argument("--recoded-cycles", type=int)
    parser.add_argument("--data")
    own, rest = parser.parse_known_args(arguments)
    parts = {
        "roots": roots,
        "cat-lg": lambda study: compare(study, "cat-lg", [("CAT-LG+G4", AMINO_ACIDS, 1)]),
        "cat": lambda study: compare(study, "cat", [("CAT-F81+G4", AMINO_ACIDS, 1)]),
        "random": random,
    }
    study = Study("giacomelli_real", __doc__, parts, rest)
    own.cycles = own.cycles or (10 if study.tiny else 2000)
    own.data = own.data or ",".join([*FILES][: 2 - study.tiny])
    vars(study.options).update(vars(own))
    if not set(own.data.split(",")) <= set(FILES):
        sys.exit(f"--data takes {' and '.join(FILES)}.")
    if "HETEROTREE_DATA" not in os.environ:
        sys.exit(f"Set HETEROTREE_DATA to the folder that holds {' and '.join(FILES)}.")
    study.run()


if __name__ == "__main__":
    main()
