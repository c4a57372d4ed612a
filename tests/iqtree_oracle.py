"""IQ-TREE as a judge of likelihoods."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

needs_iqtree = pytest.mark.skipif(not shutil.which("iqtree2"), reason="iqtree2 is not installed")


def tolerance(log_likelihood):
    return 0.001 + 1e-8 * abs(log_likelihood)


def iqtree_log_likelihood(alignment, tree, model, *, keep_lengths=True, files=None):
    """IQ-TREE's lnL on this topology, after fitting whatever the string `model` leaves open.

    `files` maps names to the text of files that `model` mentions.
    """
    return iqtree_fit(alignment, tree, model, keep_lengths=keep_lengths, files=files)[0]


def iqtree_fit(alignment, tree, model, *, keep_lengths=True, files=None):
    """The same lnL, and the number of free parameters with any fitted lengths included."""
    alphabet = alignment.alphabet
    kind = {"dna": "DNA", "protein": "AA"}.get(alphabet.kind, "MORPH")
    kind = "BIN" if alphabet.size == 2 else kind
    symbols = np.array(alphabet.symbols)
    fasta = "".join(f">s{k}\n{''.join(symbols[row])}\n" for k, row in enumerate(alignment.codes))
    inputs = {"a.fa": fasta, "t.nwk": _newick(tree, alignment.names), **(files or {})}
    command = ["iqtree2", "-s", "a.fa", "-st", kind, "-te", "t.nwk", "-m", _spelt_safely(model)]
    command += ["-keep-ident", "-nt", "1", "-seed", "1", *["-blfix"] * keep_lengths]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in inputs.items():
            Path(folder, name).write_text(text)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr[-1000:]
        report = Path(folder, "a.fa.iqtree").read_text()
    return (
        float(re.search(r"Log-likelihood of the tree: (\S+)", report)[1]),
        int(re.search(r"Number of free parameters.*: (\d+)", report)[1]),
    )


def paml_text(process):
    """A matrix file with the process's exchangeabilities and frequencies."""
    frequencies = process.root[0]
    matrix = process.generators[0, 0] / frequencies
    rows = [*(matrix[row, :row] for row in range(1, len(matrix))), frequencies]
    return "".join(" ".join(f"{value:.15f}" for value in row) + "\n" for row in rows)


def _spelt_safely(model):
    """IQ-TREE drops the values of +R{...} next to +I, so make +I one more class of +R."""
    found = re.search(r"\+I\{([^}]*)\}\+R(\d+)\{([^}]*)\}", model)
    if not found:
        return model
    share, pairs = float(found[1]), np.array(found[3].split(","), dtype=float).reshape(-1, 2)
    pairs[:, 0] *= (1 - share) / pairs[:, 0].sum()
    values = ",".join(f"{value:.15f}" for value in [share, 1e-12, *pairs.ravel()])
    return model.replace(found[0], f"+R{len(pairs) + 1}{{{values}}}")


def _newick(tree, names):
    """With plain names by row, so that IQ-TREE has nothing to rename."""
    row = {name: k for k, name in enumerate(names)}
    below = [[] for _ in tree.parent]
    for node, above in enumerate(tree.parent[:-1]):
        text = f"({','.join(below[node])})" if below[node] else f"s{row[tree.names[node]]}"
        length = tree.lengths[node]
        below[above].append(text if np.isnan(length) else f"{text}:{length:.15f}")
        below[node] = None
    return f"({','.join(below[-1])});\n"
