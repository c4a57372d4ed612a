"""Boussau and Gouy's (2006) analyses of ribosomal RNA, on the 79 bacteria of the `lsu` set.

Searches from many starts under three rootings, the consensus of the trees that the AU test keeps,
and on its slow sites the AU tests of the rootings and of G+C contents at the root.
--replicates is the number of unrooted starting trees. HETEROTREE_DATA names the data's folder.
"""

import os
from pathlib import Path

import numpy as np
from harness import Study

import heterotree

SEARCH, FREE = "T92+NH{0.25,0.5,0.75}+G4", "GG98+G4"
OPTIONS = {"seed": 1, "threads": 1}
GENERA = {
    "thermophiles": "Aquifex Thermotoga Thermus",
    "Planctomycetes and Chlamydiae": "Pirellula Simkania Waddlia Chlamydia Chlamydophila",
    "Actinobacteria": "Frankia Microbispora Micrococcus Mycobacterium Renibacterium Rhodococcus "
    "Streptomyces Thermomonospora Tropheryma",
}
DISTANCE_STARTS = [
    {"method": method, "builder": builder}
    for builder in ("nj", "bionj")
    for method in ("logdet", "hky", "gg95", "transversion", "k80", "jc69")
]
TINY_TAXA = "Aquifex,Thermus,Simkania,Waddlia,Micrococcus,Tropheryma,Xylella,Borrelia"


def outgroup(data, rooting):
    return [name for name in data.names if name.split("@")[0] in GENERA[rooting].split()]


def search_from(data, start, rooting):
    if start < len(DISTANCE_STARTS):
        first = heterotree.distance(data, **DISTANCE_STARTS[start], nonnegative=True, **OPTIONS)
    else:
        first = heterotree.parsimony(data, runs=1, ratchet=0, max_trees=1, seed=start, threads=1)
    held = outgroup(data, rooting)
    found = heterotree.infer(
        data, model=SEARCH, tree=first.tree, outgroup=held, fast=True, **OPTIONS
    )
    # With its compositions, so that the test's fit keeps the levels that the search chose.
    return {"tree": heterotree.format_newick(found.model_tree), "lnl": found.log_likelihood}


def compare(data, trees, model, **options):
    """The lnL, the AU test's p and the root's G+C, with its interval, of each fit."""
    fits = heterotree.fit(data, trees, model=model, **options, **OPTIONS)
    return [
        [fit.log_likelihood, test.au, fit.root_gc, fit.root_gc_interval]
        for fit, test in zip(fits.trees, fits.tests, strict=True)
    ]


def slow_sites(data, tree):
    """Those expected to change less than 0.1 times on an average branch."""
    fit = heterotree.fit(data, tree, model="HKY+F+G8", **OPTIONS)
    return np.flatnonzero(fit.site_rates * fit.tree.lengths[:-1].mean() < 0.1) + 1


def consensus_of_searches(study, data):
    def search(start, rooting):
        return search_from(data, start, rooting)

    def tree_test(trees):
        return compare(data, trees, SEARCH)

    tasks = [(start, rooting) for start in study.replicates(19, tiny=1) for rooting in GENERA]
    trees = [found["tree"] for found in study.map(search, tasks)]
    lnl, au = np.array([row[:2] for row in study.map(tree_test, [[trees]])[0]]).T
    rootings, rows = np.array([rooting for _, rooting in tasks]), []
    for rooting in GENERA:
        own = rootings == rooting
        pairs = heterotree.tree.compare(*[np.array(trees)[own].tolist()] * 2).pairs
        same = np.reshape([pair.rf == 0 for pair in pairs], (own.sum(), -1))
        spread = f"{lnl[own].max():.1f} to {lnl[own].min():.1f}"
        rows.append(
            [rooting, own.sum(), len(np.unique(same, axis=0)), spread, sum(au[own] >= 0.05)]
        )
    study.table("lsu-searches", ["Root beside", "Starts", "Topologies", "lnL", "Kept by AU"], rows)
    kept = [tree for tree, p in zip(trees, au, strict=True) if p >= 0.05]
    consensus = heterotree.tree.consensus(kept, method="extended")
    (study.folder / "lsu-consensus.nwk").write_text(consensus.newick, encoding="utf-8")
    return consensus.tree


def lsu(study):
    if "HETEROTREE_DATA" not in os.environ:
        print("Set HETEROTREE_DATA to the folder that holds lsu/lsu_oneline.phy.")
        return
    path = Path(os.environ["HETEROTREE_DATA"]) / "lsu" / "lsu_oneline.phy"
    part = {"keep_taxa": TINY_TAXA, "keep_sites": "1-400"} if study.tiny else {}
    data = heterotree.convert(path, **part).alignment
    consensus = consensus_of_searches(study, data)
    sites = slow_sites(data, consensus)
    slow = heterotree.convert(data, keep_sites=",".join(map(str, sites))).alignment

    def slow_test(trees, contents):
        return compare(slow, trees, FREE, root_composition=contents)

    trees = [
        heterotree.tree.root(consensus, outgroup=outgroup(data, rooting), nearest=True).newick
        for rooting in GENERA
    ]
    contents = f"gc=0.45:0.75:{0.1 if study.tiny else 0.01}"
    free, *fixed = study.map(slow_test, [[trees, None], *([tree, contents] for tree in trees)])
    curves = [np.array([row[1:3] for row in rows]).T for rows in fixed]
    rows = []
    for rooting, (lnl, p, gc, (low, high)), (au, grid) in zip(GENERA, free, curves, strict=True):
        kept = grid[au >= 0.05]
        ranges = [f"{kept.min():.2f} to {kept.max():.2f}", f"{low:.3f} to {high:.3f}"]
        rows.append([rooting, f"{lnl:.2f}", f"{p:.3f}", f"{gc:.3f}", *ranges])
    header = [f"Root beside ({len(sites):,} slow sites)", "lnL", "AU", "Root G+C"]
    study.table("lsu-roots", [*header, "Contents kept by AU", "Profile interval"], rows)

    def draw(axes):
        for rooting, (au, grid) in zip(GENERA, curves, strict=True):
            axes[0, 0].plot(grid, au, ".-", label=rooting)
        axes[0, 0].axhline(0.05, color="grey", linestyle=":")
        axes[0, 0].set(xlabel="G+C at the root", ylabel="p of the AU test")
        axes[0, 0].legend(fontsize=7)

    study.figure("lsu-roots", draw)


def main(arguments=None):
    Study("boussau", __doc__, {"lsu": lsu}, arguments).run()


if __name__ == "__main__":
    main()
