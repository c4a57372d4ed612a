"""Höhl and Ragan (2007): how often alignment-free methods find the true tree.

Each part scores some methods on 3 kinds of data x 7 sets x 100 trees, or on SwissTree, and may
have its own --replicates. `tables` then reports on what each part last ran. --cycles N shortens
B-bin's chains from the paper's 5,000 samples. docs/validation/hohl.md has the results.
"""

import json
import os
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from Bio import SeqIO
from harness import Study
from hohl_tables import DATA, LETTERS, tables

import heterotree

SPECIES = (40, 133, 400, 1333, 4000, 13333, 40000)
WORDS = ("euclidean", "standardized", "fractional", "word-poisson", "composition")
OPTIONS = {
    "ml": {"model": "JTT"},
    "standardized": {"background": "jtt-first"},
    "word-poisson": {"background": "jtt-first"},
}
# An analysis is called "METHOD LETTERS", with k as a third word if it has one.
ANALYSES = {
    "words": [
        "ml AA",
        "w-metric AA",
        *map(" ".join, product(("acs", "lempel-ziv"), LETTERS)),
        *(
            f"{method} {letters} {k}"
            for method, letters in product(WORDS, LETTERS)
            for k in range(3 if method == "composition" else 1, 10)
        ),
    ],
    "patterns-aa": ["pattern-ml AA", "pattern-sim AA"],
    "patterns-ce": ["pattern-ml CE", "pattern-sim CE"],
    "b-bin": ["B-bin AA 3", "B-bin CE 4"],
    "b-bin-scan": [
        f"B-bin {letters} {k}"
        for letters, k in product(LETTERS, range(2, 10))
        if (letters, k) not in (("AA", 3), ("CE", 4))
    ],
}


def sampled_tree(species, random):
    """Eight of the first `species` alive at once, born at rate 10 and dying at rate 5."""
    while True:
        births = random.random(10 * species + 1000) < 2 / 3
        alive = 1 + np.cumsum(2 * births - 1)
        last = np.argmax((alive == 0) | (alive == species))
        if alive[last] == species:
            break
    ages = np.cumsum((random.exponential(size=last + 1) / (15 * alive[: last + 1]))[::-1])
    # Back in time, each birth joins two of the living at random. Are both ancestors of the eight?
    clades = [(f"t{taxon}", 0.0) for taxon in range(8)]
    back = zip(ages, births[last::-1], alive[last::-1].tolist(), strict=True)
    for age, born, living in back:
        if born and random.random() * living * (living - 1) < len(clades) * (len(clades) - 1):
            pair = [clades.pop(random.integers(len(clades))) for _ in range(2)]
            clades.append((f"({','.join(f'{text}:{age - own}' for text, own in pair)})", age))
    return clades[0][0] + ";"


def true_tree(level, replicate):
    return sampled_tree(SPECIES[level], np.random.default_rng([level, replicate]))


def analyse(sequences, name, cycles, seed):
    method, letters, *k = name.split()
    options = {"recode": "ce" if letters == "CE" else None, "seed": seed}
    options |= {"k": int(k[0])} if k else {}
    if method == "B-bin":  # MrBayes made no correction for unseen words: see docs/b-bin.md.
        return heterotree.bayes(sequences, model=method, coding="all", cycles=cycles, **options)
    options |= OPTIONS.get(method, {})
    return heterotree.distance(sequences, method=method, builder="nj", **options)


def simulated(names, truth, model, sites, cycles, seed):
    alignment = heterotree.simulate(truth, model, sites=sites, seed=seed).alignment
    runs = {name: analyse(alignment, name, cycles, seed) for name in names}
    pairs = heterotree.tree.compare(truth, "".join(run.newick for run in runs.values())).pairs
    found = {"errors": [pair.normalized_rf for pair in pairs]}
    for key in ("rule_burnin", "delta_ratio", "converged") if cycles else ():
        found[key] = [run.record[key] for run in runs.values()]
    return found


def false_negatives(name, cycles, sequences, reference):
    try:
        run = analyse(sequences, name, cycles, 1)
    except heterotree.InputError as error:
        if "--budget" not in str(error):
            raise
        return None, None
    return heterotree.tree.compare(reference, run.tree).fn_rate, run.maxdiff if cycles else None


def cycles_of(part, study):
    return (study.options.cycles or (10 if study.tiny else 5000)) if "b-bin" in part else 0


def simulate(part, study):
    cycles = cycles_of(part, study)
    levels = range(2 if study.tiny else len(SPECIES))
    places = [(level, n) for n in study.replicates(100, tiny=1) for level in levels]
    names = ANALYSES[part][:: 7 if study.tiny and part == "b-bin-scan" else 1]
    tasks = [
        (names, truth, model, 150 if study.tiny else sites, cycles, 100 * n + 10 * level + kind)
        for (level, n), truth in zip(places, study.map(true_tree, places), strict=True)
        for kind, (model, sites) in enumerate(DATA.values())
    ]
    found, kept = study.map(simulated, tasks), {"cycles": dict.fromkeys(names, cycles)}
    for key in found[0]:
        values = np.array([each[key] for each in found], float)
        values = values.reshape(-1, len(levels), len(DATA), *values.shape[1:]).swapaxes(0, 3)
        # For each analysis: by kind of data, replicate, set and, for B-bin's figures, chain.
        kept[key] = dict(zip(names, np.moveaxis(values, 1, 3).tolist(), strict=True))
    (study.folder / f"{part}.json").write_text(json.dumps(kept))


def swisstree(part, names, study):
    if not (data := os.environ.get("HETEROTREE_DATA")):
        print(f"{part} is left out: set HETEROTREE_DATA to the folder of public data.")
        return
    families, cycles = [], cycles_of(part, study)
    for path in sorted(Path(data, "swisstree").glob("*.fa")):
        sequences = {record.id: str(record.seq) for record in SeqIO.parse(path, "fasta")}
        families.append((sequences, path.with_suffix(".nwk").read_text()))
    if study.tiny:
        families = [min(families, key=lambda family: len(family[0]))]
        names = [name for name in names if not name.startswith("pattern")]
    found = study.map(
        false_negatives, [(name, cycles, *each) for name in names for each in families]
    )
    rates, maxdiffs = np.array(found, float).T.reshape(2, len(names), -1).tolist()
    kept = {"false_negatives": dict(zip(names, rates, strict=True))}
    (study.folder / f"{part}.json").write_text(json.dumps(kept))
    if cycles:
        rows = [[n, *map("{:.2f}".format, each)] for n, each in zip(names, maxdiffs, strict=True)]
        study.table(part, ["maxdiff", *(f"{len(each)} taxa" for each, _ in families)], rows)


def main(arguments=None):
    parts = {part: partial(simulate, part) for part in ANALYSES}
    unaligned = [*ANALYSES["words"][1:], *ANALYSES["patterns-aa"], *ANALYSES["patterns-ce"]]
    parts["swisstree"] = partial(swisstree, "swisstree", unaligned)
    parts["swisstree-b-bin"] = partial(swisstree, "swisstree-b-bin", ANALYSES["b-bin"])
    Study("hohl", __doc__, parts | {"tables": tables}, arguments, counts=["cycles"]).run()


if __name__ == "__main__":
    main()
