"""Time heterotree beside IQ-TREE and print the tables of docs/performance.md.

    python benchmarks/run.py [search] [fast] [other] [scale] [startup] [lineages]

With no names, all run. Nothing else should be running on the machine.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import datasets
import simulated
from bpp_cases import bppml_cases
from peers import iqtree, stored_search
from tables import header, row
from timing import COMMAND, timed

import heterotree

SEEDS = (1, 2, 3)
EXAMPLE = Path(__file__).resolve().parents[1] / "examples/simulated.fasta"


def ours(verb, dataset, *options, threads=1, seed=1):
    """Times, lnL and tree of one whole process."""
    with tempfile.TemporaryDirectory() as folder:
        common = [dataset.path(), "-m", dataset.model, "--threads", threads, "--seed", seed]
        run = timed([COMMAND, verb, *common, "-o", folder, *options])
        result = json.loads(Path(folder, "result.json").read_text())
    return run | {"lnl": result.get("log_likelihood"), "tree": result.get("tree")}


def rescored(dataset, run):
    """The lnL that IQ-TREE gives the run's topology."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(run["tree"])
        file.flush()
        return iqtree(dataset, "-te", file.name)["lnl"]


@cache
def drift():
    """How IQ-TREE's time on d59 now compares with the stored one; the others are scaled by it."""
    d59 = datasets.SEARCH_SETS[0]
    stored, now = stored_search(d59), iqtree(d59)
    print(f"{now['version']} on d59: {now['cpu']:.1f} s now, {stored['cpu']:.1f} s stored")
    return now["cpu"] / stored["cpu"]


def compare_searches(sets):
    scale, ratios = drift(), []
    header("Data", "IQ-TREE, s", "Ours, s", "Ratio", "IQ-TREE's lnL", "Ours minus that, by seed")
    for dataset in sets:
        theirs = stored_search(dataset)
        runs = [ours("infer", dataset, seed=seed) for seed in SEEDS]
        seconds, peer = statistics.mean(run["wall"] for run in runs), theirs["cpu"] * scale
        ratios.append(peer / seconds)
        gains = ", ".join(f"{rescored(dataset, run) - theirs['lnl']:+.2f}" for run in runs)
        times = f"{peer:.1f}", f"{seconds:.1f}", f"{ratios[-1]:.0f}"
        row(dataset.name, *times, f"{theirs['lnl']:.2f}", gains)
    row("Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.0f}", "", "")


def search():
    compare_searches(datasets.SEARCH_SETS)


def other():
    compare_searches(datasets.OTHER_SETS + simulated.HARD_SETS)


def fast():
    header("Data", "`iqtree2 --fast`, s", "`--fast`, s", "Ratio", "Our lnL minus theirs, by seed")
    for dataset in datasets.SEARCH_SETS:
        theirs = iqtree(dataset, "--fast")
        runs = [ours("infer", dataset, "--fast", seed=seed) for seed in SEEDS]
        seconds = statistics.mean(run["wall"] for run in runs)
        gains = ", ".join(f"{rescored(dataset, run) - theirs['lnl']:+.2f}" for run in runs)
        times = f"{theirs['wall']:.1f}", f"{seconds:.1f}", f"{theirs['wall'] / seconds:.1f}"
        row(dataset.name, *times, gains)


def scale():
    header("Job", "Threads", "Seconds", "Peak MB", "lnL")
    tree = datasets.data_folder() / datasets.SIMION_TREE
    for threads, verb, dataset, options in [
        (1, "infer", datasets.NEMATODE, []),
        (2, "infer", datasets.NEMATODE, []),
        (2, "fit", datasets.SIMION, ["-t", tree]),
        (1, "infer", datasets.D2000, ["--fast"]),
        (2, "infer", simulated.LADDER, ["--fast"]),
    ]:
        run = ours(verb, dataset, *options, threads=threads)
        job = f"`{verb}{' --fast' * ('--fast' in options)}` on {dataset.name}"
        row(job, threads, f"{run['wall']:.1f}", f"{run['mb']:.0f}", f"{run['lnl']:.4f}")


def lineages():
    header("Fit", "`bppml`, s", "Ours, s", "Ratio", "`bppml`'s lnL", "Ours")
    for dataset, newick, theirs in bppml_cases():
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(newick)
            file.flush()
            run = ours("fit", dataset, "-t", file.name)
        times = f"{theirs['wall']:.1f}", f"{run['wall']:.2f}", f"{theirs['wall'] / run['wall']:.3g}"
        row(
            f"{dataset.name}, `{dataset.model}`",
            *times,
            f"{theirs['lnl']:.2f}",
            f"{run['lnl']:.2f}",
        )

    header("Data", "Homogeneous, s", "`+NH`, s (ratio)", "`+NHS`, s (ratio)")
    for dataset in [replace(datasets.LSU, model="GTR+F+G4"), *datasets.SEARCH_SETS]:
        plain = ours("infer", dataset)["wall"]
        matrix = "LG" if dataset.model.startswith("LG") else "T92"
        models = (f"{matrix}+{kind}+G4" for kind in ("NH", "NHS"))
        times = (ours("infer", replace(dataset, model=model))["wall"] for model in models)
        row(dataset.name, f"{plain:.1f}", *(f"{t:.1f} ({t / plain:.1f})" for t in times))
    print(f"\n`check` on whelan2017: {ours('check', datasets.WHELAN)['wall']:.1f} s")


def startup():
    header("Job", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"XDG_CACHE_HOME": folder, "NUMBA_CACHE_DIR": ""}
        infer = [COMMAND, "infer", EXAMPLE, "-m", "GTR+F+G4", "--force", "-o", f"{folder}/out"]
        row("The example, compiling the kernels", f"{timed(infer, env)['wall']:.1f}")
        for job, command in [("The example again", infer), ("`--help`", [COMMAND, "--help"])]:
            row(job, f"{statistics.median(timed(command, env)['wall'] for _ in range(5)):.2f}")
    seconds = []
    for seed in range(6):
        begin = time.perf_counter()
        heterotree.infer(EXAMPLE, model="GTR+F+G4", seed=seed)
        seconds.append(time.perf_counter() - begin)
    row("The example from Python, after a first call", f"{statistics.median(seconds[1:]):.2f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (search, fast, other, scale, startup, lineages)}
    if unknown := set(sys.argv[1:]) - set(tables):
        sys.exit(f"No table is called {', '.join(unknown)}.\n\n{__doc__}")
    for model in ("GTR+G4", "LG+G4"):  # compile now, outside the timings
        made = heterotree.simulate("((a:1,b:1):1,c:1,(d:1,e:1):1);", model=model, sites=99, seed=1)
        heterotree.infer(made.alignment, model=model)
        heterotree.check(made.alignment, model=model)
    for name in sys.argv[1:] or tables:
        tables[name]()
