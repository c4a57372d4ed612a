"""Which non-homogeneous model searches best, on the simulated data of studies/boussau.py.

    python benchmarks/accuracy.py choose    # 100 sets, every candidate
    python benchmarks/accuracy.py confirm   # 400 other sets, the winner
    python benchmarks/accuracy.py roots     # long sequences and no outgroup

Finished replicates are kept, so a run resumes. Delete accuracy-* in the cache to start afresh.
"""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from datasets import CACHE

import heterotree
from heterotree.data.tree_edit import force_outgroup

sys.path.append(str(Path(__file__).parents[1] / "studies"))
from boussau import root_clade, simulate

HOMOGENEOUS = "HKY+F+G4"
CANDIDATES = ["T92+NH+G4", "T92+NH3+G4", "T92+NH{0.25,0.5,0.75}+G4", "T92+NHS+G4"]
WINNER = "T92+NHS+G4"


def search_once(model, seed):
    alignment, true, outgroup = simulate(seed)
    begin = time.process_time()
    found = heterotree.infer(alignment, model=model, outgroup=outgroup, seed=1, threads=1)
    return {
        "seconds": time.process_time() - begin,
        # A homogeneous search only roots on the outgroup, so hand it that clade too.
        "distance": heterotree.tree.compare(force_outgroup(found.tree, outgroup), true).rf,
        "true_gc": true.compositions[-1, 1:3].sum(),
        "gc": found.root_gc,
        "interval": found.root_gc_interval,
    }


def root_once(model, seed):
    alignment, _, outgroup = simulate(seed, sites=100_000)
    found = heterotree.infer(alignment, model=model, fast=True, seed=1, threads=1)
    return {"right": root_clade(found.tree) == outgroup, "support": found.rootings[0]["support"]}


def kept(job):
    function, model, seed = job
    path = CACHE / f"accuracy-{function.__name__}-{model}" / f"{seed}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(function(model, seed)))
        path.with_suffix(".part").replace(path)
    return json.loads(path.read_text())


def replicates(function, model, seeds):
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(kept, [(function, model, seed) for seed in seeds]))
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def compare(models, seeds):
    plain = replicates(search_once, HOMOGENEOUS, seeds)
    print("| Model | Mean distance | Gain, 95% paired interval | Root G+C: r, coverage | Seconds |")
    print("|---" * 5 + "|")
    print(
        f"| `{HOMOGENEOUS}` | {plain['distance'].mean():.2f} | | | {plain['seconds'].mean():.1f} |"
    )
    for model in models:
        found = replicates(search_once, model, seeds)
        gain = plain["distance"] - found["distance"]
        mean, half = gain.mean(), 1.96 * gain.std(ddof=1) / np.sqrt(len(gain))
        low, high = found["interval"].T
        covered = np.mean((low <= found["true_gc"]) & (found["true_gc"] <= high))
        print(
            f"| `{model}` | {found['distance'].mean():.2f} "
            f"| {mean:.2f} ({mean / plain['distance'].mean():.0%}), "
            f"{mean - half:.2f} to {mean + half:.2f} "
            f"| {np.corrcoef(found['gc'], found['true_gc'])[0, 1]:.3f}, {covered:.1%} "
            f"| {found['seconds'].mean():.1f} (at most {found['seconds'].max():.1f}) |",
            flush=True,
        )


def roots():
    found = replicates(root_once, WINNER, range(2001, 2013))
    print(f"True root in {found['right'].sum()} of {len(found['right'])} sets of 100,000 sites.")
    print("Support for the wrong ones:", found["support"][~found["right"]].round(2))


if __name__ == "__main__":
    jobs = {
        "choose": lambda: compare(CANDIDATES, range(1, 101)),
        "confirm": lambda: compare([WINNER], range(1001, 1401)),
        "roots": roots,
    }
    if len(sys.argv) != 2 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]]()
