"""Run IQ-TREE's ModelFinder, once per machine, and keep its time and its table."""

import re
import tempfile
from pathlib import Path

from datasets import LSU, OTHER_SETS, SEARCH_SETS
from peers import stored
from timing import timed

_KNOWN = {dataset.name: dataset for dataset in [*SEARCH_SETS, *OTHER_SETS, LSU]}
SETS = [_KNOWN[name] for name in ("d59", "DS3", "turtle", "lsu", "d150", "ef2")]
_LINE = re.compile(r"^ *\d+ +(\S+) +([\d.]+) +(\d+) +[\d.]+ +[\d.]+ +([\d.]+)$", re.MULTILINE)


def stored_selection(dataset):
    """Times, and each model's lnL, free parameters and BIC, best first."""

    def run_now():
        with tempfile.TemporaryDirectory() as folder:
            options = ["-m", "MF", "-T", 1, "-seed", 1, "--prefix", f"{folder}/run"]
            run = timed(["iqtree2", "-s", dataset.path(), *options])
            run["log"] = Path(folder, "run.log").read_text()
            run["tree"] = Path(folder, "run.treefile").read_text()
        models = [
            {"model": name, "lnl": -float(lnl), "free": int(free), "bic": float(bic)}
            for name, lnl, free, bic in _LINE.findall(run["log"])
        ]
        run["models"] = sorted(models, key=lambda row: row["bic"])
        return run

    return stored(f"modelfinder-{dataset.name}", run_now)


if __name__ == "__main__":
    for each in SETS:
        found = stored_selection(each)
        print(each.name, round(found["cpu"]), found["models"][:1], flush=True)
