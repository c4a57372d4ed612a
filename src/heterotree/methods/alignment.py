"""Multiple alignment by Kalign.

An aligner returns only a layout: `layout[sequence, column]` says whether the cell holds that
sequence's next residue or a gap. So the residues themselves never pass through another program.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Bools, Codes
from heterotree.errors import InputError
from heterotree.runs.executor import Executor, available_cpus

MAX_LENGTH = 250_000
MAX_ACCURATE = 5_000

_SECONDS_PER_CELL = 1e-8
_ACCURATE_COST = 10
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Scoring:
    """None leaves a value to the aligner. `matrix` is for pairs, and `accurate` for Kalign."""

    accurate: bool = False
    matrix: str | None = None
    gap_open: float | None = None
    gap_extend: float | None = None


def check_multiple(lengths: Sequence[int], scoring: Scoring) -> None:
    """Refuse what Kalign cannot do, or could not finish."""
    if find_spec("kalign") is None:
        raise InputError(
            "Multiple alignment needs Kalign, which is not installed. In your clone of "
            "heterotree, run: pip install '.[align]'. 'heterotree align --pairwise global' "
            "aligns two sequences without it."
        )
    if max(lengths) > MAX_LENGTH:
        raise InputError(
            f"The longest sequence has {max(lengths):,} residues, and at most {MAX_LENGTH:,} can "
            "be aligned. Align genes one by one, or compare whole genomes with "
            "'heterotree distance --method mash' or '--method spaced-words'."
        )
    if scoring.accurate and len(lengths) > MAX_ACCURATE:
        raise InputError(
            f"--accurate takes at most {MAX_ACCURATE:,} sequences, but there are "
            f"{len(lengths):,}. Leave the option out."
        )


def multiple_seconds(lengths: Sequence[int], scoring: Scoring) -> float:
    """A rough time on one core: each sequence is aligned to a profile of about its length."""
    cells = sum(length**2 for length in sorted(lengths)[1:])
    return cells * _SECONDS_PER_CELL * (_ACCURATE_COST if scoring.accurate else 1)


def multiple_threads(seconds: float, threads: int | None) -> int:
    return threads or (available_cpus() if seconds > 1 else 1)


def align_multiple(
    rows: Sequence[Codes], alphabet: Alphabet, scoring: Scoring, threads: int | None = None
) -> Bools:
    """The layout of gapless `rows`, whatever their order. Equal rows are laid out alike."""
    texts = [spell(row, alphabet).replace("J", "L") for row in rows]  # Kalign would take J for A.
    distinct = sorted(set(texts) - {""})
    aligned = distinct
    if len(distinct) > 1:
        seconds = multiple_seconds([len(text) for text in distinct], scoring)
        task = (distinct, alphabet.kind, scoring, multiple_threads(seconds, threads))
        if seconds < _PATIENCE_SECONDS:
            aligned = _kalign(*task)
        else:
            # Kalign is deaf to Ctrl-C until it ends, so a long job gets a process of its own.
            with Executor(2) as executor:
                [aligned] = executor.map(_kalign, *([argument] for argument in task))
    found = dict(zip(distinct, aligned, strict=True))
    blank = "-" * (len(aligned[0]) if aligned else 0)
    layout = layout_of([found.get(text, blank) for text in texts])
    return layout.compress(layout.any(axis=0), axis=1)


def _kalign(texts: list[str], kind: str, scoring: Scoring, threads: int) -> list[str]:
    import kalign

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # its own guess at the alphabet
        aligned: list[str] = kalign.align(
            texts,
            seq_type=kind,
            mode="accurate" if scoring.accurate else "fast",
            gap_open=scoring.gap_open,
            gap_extend=scoring.gap_extend,
            n_threads=threads,
        )
    return aligned


def spell(row: Codes, alphabet: Alphabet) -> str:
    return row.tobytes().translate("".join(alphabet.symbols).encode().ljust(256)).decode()


def layout_of(aligned: Sequence[str]) -> Bools:
    cells = np.frombuffer("".join(aligned).encode(), np.uint8).reshape(len(aligned), -1)
    layout: Bools = cells != ord("-")
    return layout


def lay_out(rows: Sequence[Codes], layout: Bools, gap: int) -> Codes:
    """The matrix that holds `rows` in the cells of `layout`, and `gap` in the others."""
    cells = np.full(layout.shape, gap, np.uint8)
    cells[layout] = np.concatenate(rows)
    return cells
