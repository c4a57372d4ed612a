"""Run IQ-TREE and Bio++. Their long jobs run once per machine and are kept in a cache."""

import json
import re
import tempfile
from pathlib import Path

from datasets import CACHE
from timing import timed


def stored(name, compute):
    """What `compute` returns, as JSON. It runs only if this machine has not run it before."""
    path = CACHE / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def forget(name):
    (CACHE / f"{name}.json").unlink(missing_ok=True)


def iqtree(dataset, *options):
    """Times, lnL and tree of one single-threaded run."""
    with tempfile.TemporaryDirectory() as folder:
        common = ["-s", dataset.path(), "-m", dataset.model, "-T", 1, "-seed", 1]
        run = timed(["iqtree2", *common, "--prefix", f"{folder}/run", *options])
        report = Path(folder, "run.iqtree").read_text()
        run["lnl"] = float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1])
        run["version"] = " ".join(report.split()[:2])
        run["tree"] = Path(folder, "run.treefile").read_text()
    return run


def stored_search(dataset):
    """IQ-TREE's default search."""
    return stored(f"iqtree-{dataset.name}", lambda: iqtree(dataset))


_BPP_MODELS = {  # the model, what its branches share, and the root's frequencies
    "GG98+G4": ("T92(kappa=2,theta=0.5)", "T92.kappa", "GC(theta=0.5)"),
    "HKY+NH+G4": ("HKY85(kappa=2)", "HKY85.kappa", "Full()"),
    "GTR+NH+G4": ("GTR()", ",".join(f"GTR.{rate}" for rate in "abcde"), "Full()"),
}


def stored_bppml(name, model, fasta, newick):
    """Bio++'s fit with a composition per branch."""

    def run_now():
        matrix, shared, root = _BPP_MODELS[model]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "a.fa").write_text(fasta)
            Path(folder, "t.nwk").write_text(newick)
            options = {
                "alphabet": "DNA",
                "input.sequence.file": f"{folder}/a.fa",
                "input.sequence.sites_to_use": "all",
                "input.tree.file": f"{folder}/t.nwk",
                "model": matrix,
                "nonhomogeneous": "one_per_branch",
                "nonhomogeneous_one_per_branch.shared_parameters": shared,
                "nonhomogeneous.root_freq": root,
                "rate_distribution": "Gamma(n=4,alpha=1)",
                "optimization": "FullD(derivatives=Newton)",
                "optimization.tolerance": 0.001,
                "optimization.profiler": "none",
                "optimization.message_handler": "none",
                "output.estimates": f"{folder}/estimates",
            }
            run = timed(["bppml", *(f"{key}={value}" for key, value in options.items())])
            estimates = Path(folder, "estimates").read_text()
        run["lnl"] = float(re.search(r"Log likelihood = (\S+)", estimates)[1])
        return run

    return stored(f"bppml-{name}-{model}", run_now)
