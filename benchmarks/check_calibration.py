"""How often `check` raises a false alarm on data whose composition is the same in all lineages.

    python benchmarks/check_calibration.py [--sets 200]
    python benchmarks/check_calibration.py --lineages [--sets 20]

Set k is drawn from seed k. Each is checked with the defaults: no tree and no model are given.
With --lineages, the convergent sets of verdicts.py are checked under a non-homogeneous model that
can follow their compositions, and under one that follows G+C alone.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
import verdicts

import heterotree
from heterotree.data.alphabet import DNA, PROTEIN
from heterotree.data.tree import build_tree
from heterotree.models.model import make_model
from heterotree.statistics.simulation import simulate_alignment

GAPS = ("scattered", "ends", "genes", "clades")


def draw_tree(taxa, ladder, rng):
    """Random joins or a ladder, with exponential lengths whose mean is 0.02 to 0.2."""
    parent, open_nodes = np.full(2 * taxa - 1, -1), list(range(taxa))
    for node in range(taxa, len(parent)):
        for _ in range(2):
            parent[open_nodes.pop(-1 if ladder else rng.integers(len(open_nodes)))] = node
        open_nodes.append(node)
    lengths = rng.exponential(0.02 * 10 ** rng.random(), len(parent))
    return build_tree([f"t{tip:02}" for tip in range(taxa)], parent, lengths)


def draw_gaps(kind, tree, sites, rng):
    """Which cells are missing. Every taxon keeps some."""
    taxa, position = tree.num_tips, np.arange(sites) / sites
    if kind == "scattered":
        return rng.random((taxa, sites)) < rng.uniform(0, 0.5, (taxa, 1))
    if kind == "ends":
        start, end = rng.uniform(0, 0.45, (2, taxa, 1))
        return (position < start) | (position > 1 - end)
    if kind == "genes":
        lost = rng.random((taxa, 10)) < rng.uniform(0, 0.8, (taxa, 1))
        lost[np.arange(taxa), rng.integers(10, size=taxa)] = False
        return lost[:, (10 * position).astype(int)]
    lost = rng.random((tree.num_nodes, 40)) < 0.05  # deletions, which descendants inherit
    lost[:, 0] = lost[tree.root] = False
    for node in reversed(range(tree.root)):
        lost[node] |= lost[tree.parent[node]]
    return lost[:taxa, (40 * position).astype(int)]


def draw_set(number):
    """A homogeneous alignment with gaps and gamma rates, and the names of its design."""
    rng = np.random.default_rng(number)
    gaps, protein, ladder = GAPS[number % 4], number // 4 % 3 == 0, number // 12 % 3 == 0
    taxa, sites = int(5 * 8 ** rng.random()), int(300 * 10 ** rng.random())
    alphabet = PROTEIN if protein else DNA
    rates = ",".join(f"{rate:.3f}" for rate in rng.lognormal(0, 0.7, 5))
    matrix = rng.choice(["LG", "WAG", "JTT"]) if protein else f"GTR{{{rates}}}"
    shares = ",".join(f"{share:.6f}" for share in rng.dirichlet(np.full(alphabet.size, 8)))
    model = make_model(f"{matrix}+F{{{shares}}}+G8{{{rng.uniform(0.3, 1.5):.3f}}}", alphabet, None)
    tree = draw_tree(taxa, ladder, rng)
    full = simulate_alignment(tree, model.process(model.start), alphabet, sites, rng)
    codes = full.codes.copy()
    codes[draw_gaps(gaps, tree, sites, rng)] = alphabet.symbols.index("-")
    return replace(full, codes=codes), (alphabet.kind, gaps, "ladder" if ladder else "random tree")


def lineages(count):
    for model in ("GTR+NHS+G4", "T92+NHS+G4"):
        failed = Counter()
        for number in range(count):
            alignment = verdicts.draw("confirm", "convergent", number)[0]
            result = heterotree.check(alignment, model=model, seed=10**6 + number, threads=1)
            failed["verdict"] += result.heterogeneous
            for name, p in result.record["verdict"]["tests"].items():
                failed[name] += p <= 0.05
        print(f"{model} fails, of {count} (each test alone at p <= 0.05):", dict(failed))


def homogeneous(count):
    sets, alarms, alone = Counter(), Counter(), {"dna": Counter(), "protein": Counter()}
    for number in range(count):
        alignment, design = draw_set(number)
        result = heterotree.check(alignment, seed=10**6 + number, threads=1)
        for group in ("all", *design):
            sets[group] += 1
            alarms[group] += result.heterogeneous
        tests = {name: check["p"] for name, check in result.checks.items()}
        for name, p in (tests | result.record["verdict"]["tests"]).items():
            alone[design[0]][name] += p <= 0.05
    for group, count in sets.items():
        print(f"{group:12} {alarms[group]:3} false alarms in {count}")
    for kind, counts in alone.items():
        print(f"Each test alone on {kind}, at p <= 0.05:", dict(counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int)
    parser.add_argument("--lineages", action="store_true")
    asked = parser.parse_args()
    if asked.lineages:
        lineages(asked.sets or 20)
    else:
        homogeneous(asked.sets or 200)


if __name__ == "__main__":
    main()
