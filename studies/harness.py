"""What the studies of the papers share: their options, resumable replicates, tables and figures."""

import argparse
import json
from pathlib import Path

import numpy as np

import heterotree


class Study:
    """`parts` maps a name to a function that takes the study. All run unless some are named.

    `counts` are the names of further options, whole numbers that are None unless given.
    """

    def __init__(self, name, doc, parts, arguments=None, counts=()):
        parser = argparse.ArgumentParser(
            description=doc, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}")
        parser.add_argument("--replicates", type=int, help="by default the paper's number")
        parser.add_argument("--scheduler", help="a Dask scheduler; by default local processes")
        parser.add_argument("--workers", type=int, help="the number of local processes")
        parser.add_argument("--out", type=Path, default=Path(f"{name}.study"))
        parser.add_argument("--tiny", action="store_true", help="only try the script out")
        for count in counts:
            parser.add_argument(f"--{count}", type=int, help="see above")
        self.options = parser.parse_args(arguments)
        if unknown := set(self.options.parts) - set(parts):
            parser.error(f"there is no part called {', '.join(sorted(unknown))}")
        self.tiny, self._parts = self.options.tiny, parts
        self.folder = self.options.out / "tiny" if self.tiny else self.options.out

    def run(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in self.options.parts or self._parts:
            self._parts[name](self)

    def replicates(self, paper, tiny=2):
        return range(self.options.replicates or (tiny if self.tiny else paper))

    def map(self, function, tasks):
        """`[function(*task) for task in tasks]`, but for those that an earlier run has finished.

        A task's arguments, which are JSON values as its result is, must settle all that it does.
        """
        path, tasks = self.folder / f"{function.__name__}.jsonl", [list(task) for task in tasks]
        # A line that a kill cut short lacks its ending.
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        found = {json.dumps(task): result for task, result in map(json.loads, lines)}
        with path.open("a") as file:
            file.truncate(sum(len(line) + 1 for line in lines))

            def keep(task, result):
                line = json.dumps([task, result], default=lambda value: value.tolist())
                print(line, file=file, flush=True)
                found[json.dumps(task)] = json.loads(line)[1]

            heterotree.parallel_map(
                lambda task: function(*task),
                [task for task in tasks if json.dumps(task) not in found],
                workers=self.options.workers,
                scheduler=self.options.scheduler,
                done=keep,
                quiet=self.tiny,
            )
        return [found[json.dumps(task)] for task in tasks]

    def table(self, name, header, rows, show=True):
        """Keep a Markdown table, and print it if the manual is to `show` it."""
        lines = [header, ["---"] * len(header), *rows]
        text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
        (self.folder / f"{name}.md").write_text(text, encoding="utf-8")
        if show:
            print(f"<!-- {name}.md -->\n{text}")

    def figure(self, name, draw, rows=1, columns=1):
        """Keep what `draw` puts on an array of matplotlib axes."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(4.5 * columns, 3.5 * rows), layout="constrained")
        draw(figure.subplots(rows, columns, squeeze=False))
        figure.savefig(self.folder / f"{name}.svg")


def share(*groups):
    """The percentage of true outcomes, with Wilson's 95% interval.

    Several groups count equally, and their margins add in squares, as in Newcombe's interval.
    """
    counts, shares, z = np.array([*map(len, groups)]), np.array([*map(np.mean, groups)]), 1.96
    centres = (counts * shares + z**2 / 2) / (counts + z**2)
    halves = z * np.sqrt(counts * shares * (1 - shares) + z**2 / 4) / (counts + z**2)
    below, above = (np.linalg.norm(centres - shares + margin) for margin in (-halves, halves))
    found, low, high = 100 * np.abs(shares.sum() + np.array([0, -below, above])) / len(groups)
    return f"{found:.0f} ({low:.0f} to {high:.0f})"


def mean(values, digits=2):
    """The mean of `values`, with half the width of Student's 95% interval if there are several."""
    from scipy.special import stdtrit

    found, freedom = f"{np.mean(values):.{digits}f}", len(values) - 1
    if not freedom:
        return found
    return f"{found} ± {stdtrit(freedom, 0.975) * np.std(values) / np.sqrt(freedom):.{digits}f}"
