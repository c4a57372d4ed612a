"""Giacomelli et al. (2022): does recoding find the root of the animals in simulated data?

CAT-LG+G4 is fitted to simion2017, in the folder HETEROTREE_DATA, under each of two roots.
--replicates counts the alignments simulated on each. More options, with their defaults:

  --cycles 2000         of each analysis, half of them burn-in
  --source-cycles 2000  of the fits that are simulated from. Another number gives other alignments
  --easy N              at most N alignments on Ctenophora-sister, which nearly every analysis finds
  --scale X             a factor on all branch lengths. The results then go to the subfolder scale-X
  --root-branch X       a length for the branch that defines the root, in place of the fitted one.
                        The results then go to the subfolder branch-X
  --models GTR,...      those of the part `models`, by default all eight. GTR:2 gives a slow one
                        only the first two replicates, and GTR:2:100 also only 100 cycles
  --bootstraps 200      of the part `ml`
"""

import argparse
import os
import re
import shutil
import sys
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import Study, mean, share

import heterotree

# The paper does not list its taxa. These span each group, related as in Simion et al.'s CAT tree.
GROUPS = {
    "outgroup": "(Capsaspora_owczarzaki_atcc30864,((Acanthoeca_spectabilis_VA_02,"
    "(Salpingoeca_rosetta,Monosiga_brevicollis_mx1)),{animals}))",
    "Porifera": "((Oscarella_species,Sycon_ciliatum),"
    "(Sympagella_nux,(Ephydatia_muelleri,Amphimedon_queenslandica)))",
    "Ctenophora": "(Coeloplana_species,(Pleurobrachia_species,Mnemiopsis_leidyi))",
    "rest": "(Trichoplax_adhaerens,((Aiptasia_pallida,(Aurelia_aurita,Hydractinia_polyclina)),"
    "((Homo_sapiens,Saccoglossus_kowalevskii),(Daphnia_pulex,Capitella_teleta))))",
}
TAXA = {group: set(re.findall(r"[A-Z]\w+", text)) for group, text in GROUPS.items()}
GENERA = {4: ("Salpingoeca", "Amphimedon", "Mnemiopsis", "Homo"), 20: ("",)}
GENERA[10] = (*GENERA[4], "Capsaspora", "Oscarella", "Coeloplana", "Trich", "Aiptasia", "Capitella")
ROOTS = ("Porifera", "Ctenophora")
MODELS = ("GTR", "nCAT10", "nCAT30", "nCAT60", "nCAT120", "nCAT240", "CAT", "CAT-GTR")
PAIR = ("amino acids", "dayhoff6")


class Analysis(NamedTuple):
    model: str = "nCAT10"
    scheme: str = "amino acids"
    sites: int = 30_000
    taxa: int = 20
    chains: int = 1


def topology(root):
    other = GROUPS[ROOTS[root == ROOTS[0]]]
    return GROUPS["outgroup"].format(animals=f"({GROUPS[root]},({other},{GROUPS['rest']}))") + ";"


def sides(names):
    """The split that each first branch of the animals makes, by the side that has the outgroup."""
    return {
        first: sorted((TAXA["outgroup"] | TAXA[first]) & set(names)) for first in (*ROOTS, "rest")
    }


def branches(tree):
    """The smaller side of each branch, in the order of the nodes."""
    *clades, everything = tree.clades()
    return [tuple(sorted(min(clade, everything - clade, key=len))) for clade in clades]


@cache
def fits(study):
    """The run of CAT-LG+G4 under each root."""
    path = Path(os.environ["HETEROTREE_DATA"], "simion2017", "simion2017_rebuilt.fa.gz")
    whole = heterotree.read_alignment(path).alignment
    sites = np.random.default_rng(1).choice(whole.num_sites, 40 if study.tiny else 10_000, False)
    return {
        root: heterotree.bayes(
            whole.take_sites(np.sort(sites)),
            keep_taxa=sorted(set().union(*TAXA.values())),
            model="CAT-LG+G4",
            tree=topology(root),
            fixed_topology=True,
            cycles=study.options.source_cycles,
            burnin="50%",
            seed=1,
            threads=study.options.workers,
            scheduler=study.options.scheduler,
            out=study.sources / root,
            quiet=study.tiny,
        )
        for root in ROOTS
    }


def true_tree(run, root, root_branch, scale):
    """With the posterior mean lengths."""
    lengths = run.tree.lengths * (scale or 1)
    if root_branch:
        side = run.split(sides(run.tree.names)[root]).taxa
        lengths[branches(run.tree).index(side)] = root_branch
    return replace(run.tree, lengths=lengths)


def over_alignments(study, function, analyses, *settings, limits=None):
    """For each analysis and root, `function`'s result for every replicate.

    `limits` gives some models a list: their number of replicates, and then any settings.
    """
    options = study.options
    source = options.source_cycles, options.root_branch, options.scale
    trees = {root: true_tree(run, root, *source[1:]) for root, run in fits(study).items()}
    seeds = [
        (root, 2 * k + ROOTS.index(root))
        for k, root in product(study.replicates(100, 1), ROOTS)
        if root == "Porifera" or k < (options.easy or np.inf)
    ]
    samples = {seed: fits(study)[root].sample(seed) for root, seed in seeds}
    # A cluster's workers have no folder to resume from, and tiny chains need none.
    folder = None if study.options.scheduler or study.tiny else study.folder.resolve() / "runs"
    shrink = 300 if study.tiny else 1

    def task(*key):
        _, root, seed, analysis, *rest = key
        analysis = Analysis(*analysis)
        data = samples[seed].simulate(trees[root], sites=30_000 // shrink, seed=seed)
        kept = [i for i, name in enumerate(data.names) if name.startswith(GENERA[analysis.taxa])]
        # Sites are independent, so the first ones are a sample without replacement.
        data = data.take_taxa(kept).take_sites(np.arange(max(analysis.sites // shrink, 20)))
        if analysis.scheme != PAIR[0]:
            data = heterotree.recode(data, analysis.scheme, seed=seed).alignment
        name = "-".join(map(str, [*source, root, seed, *analysis, *rest])).replace(":", "")
        return function(data, analysis, root, seed, folder and folder / name, *rest)

    task.__name__ = function.__name__
    keys = []
    for (root, seed), analysis in product(seeds, analyses):
        most, *own = (limits or {}).get(analysis.model) or [np.inf]
        keys += [(source, root, seed, analysis, *(own or settings))] * (seed // 2 < most)
    found = {analysis: {root: [] for root in ROOTS} for analysis in analyses}
    for (_, root, _, analysis, *_), result in zip(keys, study.map(task, keys), strict=True):
        found[analysis][root].append(result)
    return found


def bayesian(data, analysis, root, seed, out, cycles):
    cycles = (5 if analysis.chains > 1 else 0.5 if analysis.sites == 1000 else 1) * cycles
    trace = out and out / "chain1.trace"
    done = max(trace.read_text().count("\n") - 2, 0) if out and trace.exists() else 0
    began = time.process_time()
    run = heterotree.bayes(
        data,
        model=analysis.model + ("+G4" if "GTR" in analysis.model else "-F81+G4"),
        chains=analysis.chains,
        cycles=int(cycles),
        burnin="30%" if analysis.chains > 1 else "50%",
        seed=seed,
        out=out,
    )
    seconds = (time.process_time() - began) * cycles / (cycles - done) if done < cycles else np.nan
    checks = heterotree.predict(run, samples=100, skip_scores=True, seed=seed).checks
    x = heterotree.path_lengths(run.tree).values
    y = heterotree.path_lengths(heterotree.distance(data, method="p", builder="nj").tree).values
    found = {
        "support": {first: run.split(side).frequency for first, side in sides(data.names).items()},
        "PPA-DIV z": checks["div"]["z"],
        "Saturation": 1 - (x * y).sum() / (x * x).sum(),
        "Profiles": run.means.get("Nmode", 1),
        "maxdiff": run.maxdiff,
        "Least ESS": min(filter(None, run.ess.values()), default=None),
        "CPU seconds": seconds,
    }
    if out:  # Thousands of runs of tens of megabytes would fill the disk.
        shutil.rmtree(out)
    return found


def likelihood(data, analysis, root, seed, out, bootstraps):
    began = time.process_time()
    options = {"support": "bootstrap", "replicates": bootstraps, "seed": seed, "out": out}
    run = heterotree.infer(data, model="GTR+F+G4", **options)
    trees = run.support.trees("bootstrap")
    splits = [f"{first}={','.join(side)}" for first, side in sides(data.names).items()]
    named = heterotree.tree.compare(run.tree, trees, split=splits).record["named_splits"]
    support = {split["name"]: 1 - split["missing"] / split["trees"] for split in named}
    return {"support": support, "CPU seconds": time.process_time() - began}


def steps(data, analysis, root, seed, out):
    """The length of the shortest tree, and the steps on each branch of the true one."""
    tree = heterotree.parsimony(data, tree=topology(root), outgroup=[min(TAXA["outgroup"])]).tree
    found = Counter()
    for side, length in zip(branches(tree), tree.lengths, strict=False):
        found[", ".join(taxon.split("_")[0] for taxon in side)] += length  # The root halves one.
    return {"length": heterotree.parsimony(data, seed=seed).length, "branches": found}


def column(results, key):
    """Over both roots."""
    values = np.array([result[key] for root in ROOTS for result in results[root]], float)
    return values[np.isfinite(values)]


def supports(results):
    """For each true root, by replicate: the support for it. Then that for the best false one."""
    found = [(root, [result["support"] for result in results[root]]) for root in ROOTS]
    right = [np.array([of[root] for of in each]) for root, each in found]
    wrong = [np.array([max(of[r] for r in of if r != root) for of in each]) for root, each in found]
    return right, wrong


def percentages(by_root):
    return np.array([100 * np.mean(support >= 0.5) for support in by_root])


def counts(results):
    return " + ".join(str(len(results[root])) for root in ROOTS)


def report(study, name, found, label):
    """A table, and the shares of right, unresolved and wrong trees on each root."""
    measures = [key for key in next(iter(found.values()))[ROOTS[0]][0] if key != "support"]
    header = [*Analysis._fields, "Alignments", "Right at 0.5", "Wrong at 0.5", "Right at 0.95"]
    header += ["Wrong at 0.95", *(f"{root}: {what}" for what in ("right", "P") for root in ROOTS)]
    rows = []
    for analysis, results in found.items():
        right, wrong = supports(results)
        cases = product((0.5, 0.95), (right, wrong))
        row = [share(*(each >= level for each in by_root)) for level, by_root in cases]
        row += [*(share(each >= 0.5) for each in right), *map(mean, right)]
        row += [mean(each) if len(each := column(results, key)) else "" for key in measures]
        rows.append([*analysis, counts(results), *row])
    study.table(name, header + measures, rows)

    def draw(axes):
        labels = [label.format(**analysis._asdict()) for analysis in found]
        shares = [[*map(percentages, supports(results))] for results in found.values()]
        right, wrong = np.transpose(shares, (1, 2, 0))
        for axis, root, good, bad in zip(axes[0], ROOTS, right, wrong, strict=True):
            axis.barh(labels, good, color="tab:green")
            axis.barh(labels, -bad, left=100, color="tab:orange")
            axis.set(title=f"{root}-sister", xlabel="% right, unresolved, wrong", xlim=(0, 100))

    if not study.tiny or name == "recoding":
        study.figure(name, draw, columns=2)


def compare(study, name, analyses, label, limits=None):
    found = over_alignments(study, bayesian, analyses, study.options.cycles, limits=limits)
    report(study, name, found, label)
    return found


def parameters(study):
    header = ["Root", "Cycles", "Level", "Least ESS", "Profiles", "Alpha", "Length", "Root branch"]
    rows = [
        [
            *(root, run.cycles, run.level, f"{min(filter(None, run.ess.values()), default=0):.0f}"),
            *(f"{run.means[key]:.3g}" for key in ("Nmode", "alpha", "length")),
            f"{run.split(sides(run.tree.names)[root]).mean_length:.4f}",
        ]
        for root, run in fits(study).items()
    ]
    study.table("parameters", header, rows)


def gains(study, name, found):
    """The table of what recoding gains under each model. Returns two of its columns."""
    rows, points = [], []
    for analysis in [*found][::2]:
        pair = found[analysis], found[analysis._replace(scheme=PAIR[1])]
        plain, recoded = (supports(results)[0] for results in pair)
        paired = [100 * (after - before) for before, after in zip(plain, recoded, strict=True)]
        before, after = (abs(column(results, "PPA-DIV z").mean()) for results in pair)
        gain = (percentages(recoded) - percentages(plain)).mean()
        points.append([before - after, gain, np.mean([*map(np.mean, paired)])])
        cells = [f"{value:.1f}" for value in points[-1]] + [mean(each, 1) for each in paired]
        rows.append([analysis.model, counts(pair[0]), *cells])
    fall, *rises = np.transpose(points)
    if len(rows) > 2:
        squares = (f"{np.corrcoef(fall, y)[0, 1] ** 2:.2f}" if y.std() else "" for y in rises)
        rows.append(["R² with the fall", "", "", *squares, "", ""])
    header = ["Model", "Alignments", "Fall in PPA-DIV z", "Gain in accuracy", "In probability"]
    study.table(name, [*header, *(f"Under {root}-sister" for root in ROOTS)], rows)
    return fall, rises[0]


def recoding(study):
    found = compare(study, "recoding", [Analysis(scheme=scheme) for scheme in PAIR], "{scheme}")
    gains(study, "recoding-gain", found)


def models(study):
    given = [text.split(":") for text in study.options.models.split(",")]
    limits = {name: [*map(int, numbers)] for name, *numbers in given}
    names = list(limits)
    analyses = [Analysis(*pair) for pair in product(names, PAIR)]
    found = compare(study, "models", analyses, "{model}, {scheme}", limits)
    fall, gain = gains(study, "gain", found)

    def draw(axes):
        axes[0, 0].scatter(fall, gain)
        axes[0, 0].set(xlabel="Fall in |z| of PPA-DIV", ylabel="Gain in accuracy, points")
        for name, x, y in zip(names, fall, gain, strict=True):
            axes[0, 0].annotate(name, (x, y))
        for axis, key in zip(axes[0, 1:], ("PPA-DIV z", "Saturation"), strict=True):
            means = np.reshape([column(each, key).mean() for each in found.values()], (-1, 2))
            axis.plot(means, names, "o", label=PAIR)
            axis.set(xlabel=key)
            axis.legend()

    study.figure("gain", draw, columns=3)


def ml(study):
    analyses = [Analysis("GTR", scheme) for scheme in PAIR[study.tiny :]]
    found = over_alignments(study, likelihood, analyses, study.options.bootstraps)
    report(study, "ml", found, "{scheme}")


def schemes(study):
    names = (*PAIR, "random:0", "random:90", "sr6", "kgb6")[: 3 if study.tiny else None]
    compare(study, "schemes", [Analysis(scheme=name) for name in names], "{scheme}")


def sites(study):
    cases = product((1000,) if study.tiny else (1000, 5000, 10_000, 30_000), PAIR[study.tiny :])
    compare(study, "sites", [Analysis(scheme=s, sites=n) for n, s in cases], "{sites}, {scheme}")


def taxa(study):
    cases = product((4,) if study.tiny else (4, 10, 20), PAIR[study.tiny :])
    compare(study, "taxa", [Analysis(scheme=s, taxa=n) for n, s in cases], "{taxa}, {scheme}")


def long(study):
    """Two more chains, five times as long."""
    analyses = [Analysis(scheme=scheme, chains=2) for scheme in PAIR[study.tiny :]]
    compare(study, "long", analyses, "{scheme}")


def information(study):
    names = (*PAIR, "random:90", "random:0")
    found = list(over_alignments(study, steps, [Analysis(scheme=n) for n in names]).values())
    lengths = [column(results, "length") for results in found]
    rows = [
        [name, len(each), mean(each, 0), mean(100 * (1 - each / lengths[0]), 1)]
        for name, each in zip(names, lengths, strict=True)
    ]
    study.table("information", ["Data", "Alignments", "Steps", "Lost, %"], rows)
    # As in the paper, under Porifera-sister only.
    full, recoded = ([result["branches"] for result in each["Porifera"]] for each in found[:2])
    means = {b: [np.mean([r[b] for r in each]) for each in (full, recoded)] for b in full[0]}
    lost = {b: (x, 100 - 100 * y / x) for b, (x, y) in sorted(means.items()) if x}
    rows = [[branch, f"{x:.0f}", f"{y:.1f}"] for branch, (x, y) in lost.items()]
    header = ["Branch", "Steps as amino acids", "Lost under dayhoff6, %"]
    study.table("branches", header, rows)

    def draw(axes):
        axes[0, 0].scatter(*zip(*lost.values(), strict=True))
        axes[0, 0].set(xlabel=header[1], ylabel=header[2], ylim=(0, 100))

    study.figure("branches", draw)


def main(arguments=None):
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in ("--cycles", "--source-cycles", "--bootstraps"):
        parser.add_argument(option, type=int)
    parser.add_argument("--models")
    parser.add_argument("--easy", type=int)
    parser.add_argument("--root-branch", type=float)
    parser.add_argument("--scale", type=float)
    own, rest = parser.parse_known_args(arguments)
    parts = parameters, recoding, information, schemes, sites, taxa, models, ml, long
    study = Study("giacomelli", __doc__, {part.__name__: part for part in parts}, rest)
    usual = (10, 6, 2, "nCAT10,CAT:1:8") if study.tiny else (2000, 2000, 200, ",".join(MODELS))
    for (name, value), default in zip_longest(vars(own).items(), usual):
        setattr(study.options, name, value or default)
    study.sources = study.folder / "sources"
    if own.root_branch:
        study.folder /= f"branch-{own.root_branch}"
    if own.scale:
        study.folder /= f"scale-{own.scale}"
    if "HETEROTREE_DATA" not in os.environ:
        sys.exit("Set HETEROTREE_DATA to the folder that holds simion2017.")
    study.run()


if __name__ == "__main__":
    main()
