"""How good a result is. Each measure reads the folder in which a program has run."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

import heterotree


@dataclass(frozen=True)
class Measure:
    name: str
    of: Callable  # of the inputs and the folder
    sign: int  # 1 if more is better
    slack: float  # a smaller difference is a tie
    digits: int = 0

    def worse(self, value, other):
        return self.sign * (other - value) > self.slack


def _record(folder):
    return json.loads((folder / "result.json").read_text())


def _trees(folder):
    """Those in tree.nwk or trees.nwk, without the comments and bare support values of peers."""
    text = next(folder.glob("tree*.nwk")).read_text()
    return heterotree.parse_trees(re.sub(r"\[.*?\]", "", text))


def _wrong_splits(inputs, folder):
    trees = _trees(folder)
    pairs = (heterotree.tree.compare(inputs.true_tree, tree) for tree in trees)
    return np.mean([pair.record["false_negatives"] for pair in pairs])


def rescored(data, model):
    """The tree's log-likelihood, after our own fit, since programs differ in their models."""

    def of(inputs, folder):
        tree = _trees(folder)[0]
        return heterotree.fit(inputs[data], tree, model=model, threads=1).log_likelihood

    return Measure("lnL", of, 1, 0.5, 1)


def _steps(inputs, folder):
    return heterotree.parsimony(inputs["dna"], tree=_trees(folder)[0], threads=1).length


def _pairs_found(inputs, folder):
    """The percentage of residue pairs, of each sequence and the next, that are truly aligned."""
    true, found = (
        heterotree.read_alignment(path).alignment.sequences()
        for path in (inputs["protein"], folder / "alignment.fasta")
    )

    def pairs(a, b):
        present = np.array([list(a), list(b)]) != "-"
        return set(map(tuple, present.cumsum(axis=1).T[present.all(axis=0)]))

    names = list(true)
    both = [(pairs(true[a], true[b]), pairs(found[a], found[b])) for a, b in pairwise(names)]
    return 100 * sum(len(x & y) for x, y in both) / sum(len(x) for x, _ in both)


def _effective_size(inputs, folder):
    """The lesser of those of lnL and tree length, from our trace or from MrBayes's."""
    if (theirs := folder / "run.p").exists():
        columns = np.loadtxt(theirs, skiprows=2)[:, :4]
        columns[:, 2] = columns[:, 0]  # in place of the prior
        table = columns[:, [0, 2, 2, 1, 3]]
        names = "iter\ttime\ttopo\tloglik\tlength"
        np.savetxt(folder / "chain1.trace", table, "%f", "\t", header=names, comments="")
    sizes = heterotree.diagnose(folder / "chain1.trace").ess
    return min(sizes["loglik"], sizes["length"])


MISSED = Measure("true splits missed", _wrong_splits, -1, 0)
MEAN_MISSED = Measure("true splits missed", _wrong_splits, -1, 0, 2)
FITTED = Measure("lnL", lambda _, folder: _record(folder)["log_likelihood"], 1, 0.5, 1)
BIC = Measure("BIC", lambda _, folder: _record(folder)["models"][0]["bic"], -1, 1, 1)
STEPS = Measure("steps", _steps, -1, 0)
PAIRS = Measure("% of true pairs", _pairs_found, 1, 0.1, 1)
SAMPLES = Measure("effective samples", _effective_size, 1, 0)
