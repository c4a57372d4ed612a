"""Run IQ-TREE. Its long searches run once per machine and are kept outside the repository."""

import json
import re
import tempfile
from pathlib import Path

from datasets import CACHE
from timing import timed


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
    """IQ-TREE's default search, run now only if this machine has not run it before."""
    path = CACHE / f"iqtree-{dataset.name}.json"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(iqtree(dataset)))
    return json.loads(path.read_text())
