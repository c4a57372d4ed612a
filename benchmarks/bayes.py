"""Set `bayes` beside PhyloBayes and MrBayes, and print the tables of docs/performance.md.

    python benchmarks/bayes.py [samples] [cycles] [converge] [scale] [posterior] [splits] [scores]

The first four are timings, so nothing else should be running. `samples` and `posterior` need long
PhyloBayes chains in reference/phylobayes beside the data folder; the first two need pb_mpi.
"""

import json
import math
import re
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import datasets
import numpy as np
from phylobayes import JOBS, seconds_per_cycle
from tables import header, row
from threadpoolctl import threadpool_limits
from timing import COMMAND, timed

import heterotree
from heterotree.data.splits import inner_splits
from heterotree.formats.chains import iter_treelist, read_trace
from heterotree.kernels.tree_draws import separate_edges
from heterotree.methods.bayes.move_plan import TUNING_CYCLES, MovePlan
from heterotree.methods.bayes.sampler import Sampler
from heterotree.models.bayesian import make_bayes_model
from heterotree.statistics.mixing import effective_size

REFERENCES = [job for job in JOBS if job.chain]
MICROSPO = "lba-microsporidia/microspo_small.fa"


@dataclass
class Chain:
    """Its trace columns, and the splits of each tree, after dropping the first fifth."""

    columns: dict
    trees: list

    @classmethod
    def read(cls, stem, suffix=""):
        trace = read_trace(Path(f"{stem}.trace{suffix}"))
        trees = [inner_splits(tree) for tree in iter_treelist(Path(f"{stem}.treelist{suffix}"))]
        values = trace.values[len(trace.values) // 5 :]
        return cls(dict(zip(trace.columns, values.T, strict=True)), trees[len(trees) // 5 :])

    def uncertain(self):
        counts = Counter(split for tree in self.trees for split in tree)
        return {split for split, count in counts.items() if 0.1 < count / len(self.trees) < 0.9}

    def series(self, splits):
        return self.columns | {
            s: np.array([s in tree for tree in self.trees], float) for s in splits
        }

    def least_size(self):
        """The least effective size per cycle, and whose it is."""
        sizes = {key: size(values) for key, values in self.series(self.uncertain()).items()}
        worst = min(sizes, key=sizes.get)
        return sizes[worst] / len(self.trees), worst if worst in self.columns else "a split"


def size(values):
    return effective_size(values[:, None])[0]


def reference(job):
    return datasets.data_folder().parent / "reference/phylobayes" / job.chain


def run(folder, path, model, *options, recode=None, seed=1):
    """One whole process."""
    recoding = ["--recode", recode] if recode else []
    common = [path, "-m", model, *recoding, "--seed", seed, "-o", folder, "--force"]
    return timed([COMMAND, "bayes", *common, *options]) | json.loads(
        Path(folder, "result.json").read_text()
    )


def one_chain(folder, job, cycles, *options, seed=1):
    alone = ["--chains", 1, "--threads", 1, "--cycles", cycles, *options]
    return run(folder, job.path, job.model, *alone, recode=job.recode, seed=seed)


def samples():
    header("Data and model", "PhyloBayes", "Worst", "heterotree", "Worst", "Ratio")
    for job, cycles in zip(REFERENCES, (20_000, 6000, 16_000), strict=True):
        with tempfile.TemporaryDirectory() as folder:
            seconds = one_chain(folder, job, cycles, seed=2)["cpu"] / cycles
            ours, our_worst = Chain.read(f"{folder}/chain1").least_size()
        theirs, worst = Chain.read(reference(job), ".gz").least_size()
        ours, theirs = ours / seconds, theirs / seconds_per_cycle(job)
        row(job.name, f"{theirs:.3f}", worst, f"{ours:.1f}", our_worst, f"{ours / theirs:.0f}")


def equal_plan(model, state):
    """At least as many of each update as a cycle of PhyloBayes makes."""
    rng, branches = np.random.default_rng(1), len(state.parent) - 1
    orders = (1 + rng.permutation(branches) for _ in range(100))
    batch = np.mean(
        [len(separate_edges(state.parent, state.kids, o, 10**6, False)) for o in orders]
    )
    rounds = 1 if model.components else 5 if model.is_f81 else 10
    hyper = (1 if model.is_f81 else 2) / rounds
    return MovePlan(
        histories=5,
        rounds=rounds,
        allocations=1,
        profiles=1,
        base=hyper,
        exchange=hyper,
        splits=0,
        length_histories=0 if model.is_f81 else 5,
        rescalings=5,
        length_edges=4 * branches / batch,
        edges=0,
        regrafts=10,
        quartets=0,
        entries=1,
        copies=0,
        scalings=5,
    )


def time_cycles(sampler, state, rng, seconds=4):
    began, count = time.process_time(), 0
    while time.process_time() - began < seconds:
        state, count = sampler.cycle(state, rng), count + 1
    return (time.process_time() - began) / count


def tuned(alignment, text, rng):
    sampler = Sampler(alignment, make_bayes_model(text, alignment.alphabet, None, None))
    state = sampler.start(rng)
    while state.cycle < TUNING_CYCLES:
        state = sampler.cycle(state, rng)
    return sampler, state


def cycles():
    header("Data and model", "PhyloBayes", "The same updates", "Ratio", "Our own cycle")
    for job in JOBS:
        rng = np.random.default_rng(1)
        sampler, state = tuned(
            heterotree.convert(job.path, recode=job.recode).alignment, job.model, rng
        )
        usual = time_cycles(sampler, state, rng, 2)
        sampler.plan = equal_plan(sampler.problem.model, state)
        state = replace(state, batch=float(len(state.parent)))
        ours, theirs = time_cycles(sampler, state, rng), seconds_per_cycle(job)
        row(job.name, f"{theirs:.3g}", f"{ours:.3g}", f"{theirs / ours:.0f}", f"{usual:.3g}")


def converge():
    header("Model", "Seed", "Level", "Cycles", "Wall seconds", "maxdiff", "Least effective size")
    for model, recode in [("CAT-F81+G4", None), ("CAT-GTR+G4", "dayhoff6")]:
        for seed in (1, 2):
            with tempfile.TemporaryDirectory() as folder:
                options = "--until", "acceptable", "--threads", 2
                path = datasets.data_folder() / MICROSPO
                done = run(folder, path, model, *options, recode=recode, seed=seed)
            figures = (
                f"{done['wall']:.0f}",
                f"{done['maxdiff']:.2f}",
                round(min(done["ess"].values())),
            )
            row(f"{model} {recode or ''}", seed, done["level"], done["cycles"], *figures)


def scale():
    header("Sites", "Threads", "Seconds a cycle", "Per 10,000 sites", "Peak MB")
    for sites, threads in [(5000, 1), (15_000, 1), (49_388, 1), (49_388, 2)]:
        options = "--keep-sites", f"random:{sites}", "--chains", 1, "--threads", threads
        with tempfile.TemporaryDirectory() as folder:
            path, model = datasets.WHELAN.path(), "nCAT60-F81+G4"
            done = run(folder, path, model, *options, "--cycles", 80, recode="dayhoff6")
            seconds = np.loadtxt(f"{folder}/chain1.trace", skiprows=TUNING_CYCLES + 2)[:, 1].mean()
        row(
            f"{sites:,}",
            threads,
            f"{seconds:.3f}",
            f"{seconds / sites * 1e4:.3f}",
            round(done["mb"]),
        )


def differences(one, other):
    """Between two chains' means, in combined standard errors: of columns, then of splits."""
    splits = one.uncertain() | other.uncertain()
    first, second = one.series(splits), other.series(splits)
    z = {
        key: (first[key].mean() - second[key].mean())
        / math.sqrt(sum(x.var() / size(x) for x in (first[key], second[key])))
        for key in first
    }
    return {key: z[key] for key in one.columns}, {"": max((z[s] for s in splits), key=abs)}


def predictive_differences(job, folder):
    """The same for the predictive z-scores, with PhyloBayes's replicates taken as independent."""
    text = Path(f"{reference(job)}.ppred").read_text()
    theirs = map(float, re.findall(r"z-score\s*:\s*(\S+)", text))
    shares = (Fraction(p).limit_denominator(2000) for p in re.findall(r"pp\s*:\s*(\S+)", text))
    count = math.lcm(*(share.denominator for share in shares))
    ours = heterotree.predict(
        folder, skip_scores=True, samples=1000, seed=1, out=f"{folder}/checks"
    )
    replicates = np.genfromtxt(f"{folder}/checks/replicates.tsv", names=True)
    found = {}
    for name, z in zip(["div", "conv", "var", "max", "mean"], theirs, strict=True):
        if name != "var" or "F81" not in job.model:  # there PhyloBayes's figure is a slip
            # Each replicate's pull on z, by the delta method: PPA-MAX has a very long tail.
            mean, sd = replicates[name].mean(), replicates[name].std()
            u, seen = (replicates[name] - mean) / sd, (ours.checks[name]["observed"] - mean) / sd
            pulls = u + seen * (u * u - 1) / 2
            error = pulls.std() * math.sqrt(1 / count + 1 / size(pulls))
            found[name] = (ours.checks[name]["z"] - z) / error
    return found


def worst(scores):
    name = max(scores, key=lambda key: abs(scores[key]))
    return f"{scores[name]:+.1f} {name}".strip()


def posterior():
    header("Data and model", "Against", "Columns", "Splits", "Predictive z")
    for job, cycles in zip(REFERENCES, (12_000, 3000, 20_000), strict=True):
        with tempfile.TemporaryDirectory() as single, tempfile.TemporaryDirectory() as double:
            one_chain(single, job, cycles)
            one_chain(double, job, cycles // 2, "--precision", "double", seed=3)
            ours, theirs = Chain.read(f"{single}/chain1"), Chain.read(reference(job), ".gz")
            found = *differences(ours, theirs), predictive_differences(job, single)
            row(job.name, "PhyloBayes", *map(worst, found))
            row(
                job.name,
                "float64",
                *map(worst, differences(ours, Chain.read(f"{double}/chain1"))),
                "",
            )


def splits():
    header("Data", "Cycles", "CPU seconds", "Level", "Largest difference from MrBayes")
    for name in ("DS1", "DS3"):
        path, began = datasets.data_folder() / f"ds/{name}.fasta", time.process_time()
        done = heterotree.bayes(
            path, model="JC", branch_prior="exp:0.1", threads=1, seed=1, max_cycles=60_000
        )
        taxa, seconds = frozenset(done.tree.names), time.process_time() - began
        gaps = Counter()
        lines = path.with_suffix(".splits.tsv").read_text().splitlines()[1:]
        theirs = [(line.split()[2].split(","), -float(line.split()[0])) for line in lines]
        for side, frequency in [*theirs, *((s.taxa, s.frequency) for s in done.splits)]:
            if 1 < len(side) < len(taxa) - 1:
                gaps[frozenset([frozenset(side), taxa - set(side)])] += frequency
        row(name, done.cycles, f"{seconds:.0f}", done.level, f"{max(map(abs, gaps.values())):.3f}")


def scores():
    header("Model", "LOO-CV", "wAIC")
    folder = datasets.data_folder() / "ef2"
    for model in ("CAT-F81+G4", "GTR+G4"):
        fixed = {"tree": folder / "ef2.tree", "fixed_topology": True}
        done = heterotree.bayes(
            folder / "ef2.ali", model=model, **fixed, cycles=1500, threads=1, seed=1
        )
        found = heterotree.predict(done, threads=1, seed=1).scores
        row(model, *(f"{found[name]['score']:.3f}" for name in ("loo", "waic")))


if __name__ == "__main__":
    tables = {t.__name__: t for t in (samples, cycles, converge, scale, posterior, splits, scores)}
    if unknown := set(sys.argv[1:]) - set(tables):
        sys.exit(f"No table is called {', '.join(unknown)}.\n\n{__doc__}")
    with threadpool_limits(1, "blas"):
        for job in REFERENCES:  # compile now, outside the timings
            options = {"model": job.model, "recode": job.recode, "chains": 1, "cycles": 20}
            heterotree.bayes(job.path, **options, threads=1, seed=1)
        for name in sys.argv[1:] or tables:
            tables[name]()
