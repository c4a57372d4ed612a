"""Alignment-free distances, by name."""

from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.names import list_names
from heterotree.data.sequences import Sequences
from heterotree.data.strands import reverse_complement
from heterotree.errors import InputError
from heterotree.methods.distance.builders import name_order
from heterotree.methods.distance.free_settings import OPTIONS, Settings, complete
from heterotree.methods.distance.letters import background_frequencies, w_metric
from heterotree.methods.distance.mash import mash_cost, mash_distances
from heterotree.methods.distance.pair_rows import Rows, square_of
from heterotree.methods.distance.spaced import spaced_cost, spaced_distances
from heterotree.methods.distance.words import word_index
from heterotree.runs.executor import available_cpus
from heterotree.runs.monitor import Monitor

__all__ = ["METHODS", "Settings", "default_method", "free_cost", "free_distances"]

METHODS = tuple(OPTIONS)

_LONG = 100_000  # residues in a taxon, from which on it is taken for a genome or proteome


def default_method(sequences: Sequences, recoded: bool = False) -> str:
    """The method for a user who names none. docs/alignment-free.md has the evidence."""
    kind = "states" if recoded else sequences.alphabet.kind
    if kind == "dna":
        return "spaced-words"
    if sequences.lengths.mean() < _LONG:
        return "fractional-scaled"
    return "spaced-words" if kind == "protein" else "mash"


def free_distances(
    sequences: Sequences,
    method: str,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    monitor: Monitor | None = None,
) -> Floats:
    """The square matrix, which does not depend on the order of the taxa.

    Under mash, spaced words and patterns, pairs that share nothing are infinitely far apart.
    """
    settings = complete(sequences, method, settings or Settings())
    rows = Rows(threads or available_cpus(), monitor or Monitor())
    order = name_order(sequences.names).tolist()
    sequences = sequences.take_taxa(order)
    if method in ("mash", "spaced-words"):
        function = mash_distances if method == "mash" else spaced_distances
        how = {**settings.given(), "seed": seed, "threads": rows.threads, "monitor": rows.monitor}
        found = function(sequences, **how)
    else:
        _check_residues(sequences)
        if settings.strands == "both":
            sequences = _with_other_strand(sequences)
        found = _of_hohl_and_ragan(sequences, method, settings, rows)
    np.fill_diagonal(found, 0.0)
    back = np.argsort(order)
    return found if order == sorted(order) else found.take(back, axis=0).take(back, axis=1)


def free_cost(sequences: Sequences, method: str, settings: Settings) -> tuple[float, float]:
    """Rough seconds on one core, and megabytes beyond the sequences, for completed `settings`."""
    if method in ("mash", "spaced-words"):
        return (mash_cost if method == "mash" else spaced_cost)(sequences, **settings.given())
    lengths = sequences.lengths * (2 if settings.strands == "both" else 1)
    taxa, total, longest = len(lengths), int(lengths.sum()), int(lengths.max())
    size, matrices = sequences.alphabet.size, 32 * taxa**2
    if settings.budget:  # the steps cannot be foreseen, but they are limited
        seconds, used = 1.5e-3 * settings.budget, 1764 * taxa**2
    elif settings.k:
        entries = total * (size // 3 + 1 if method == "composition" else 1)
        seconds, used = entries * (1e-7 + 2e-10 * taxa), 80 * entries
    elif method == "w-metric":
        seconds, used = 1e-8 * (total + taxa**2), 0
    else:
        automaton = 8 * (2 * size + 4 if method == "acs" else size + 3) * longest
        seconds = total * (5e-7 + 1e-8 * taxa if automaton > 4e6 else 1e-7 + 5e-9 * taxa)
        used = automaton + 10 * total
    return seconds, (used + matrices) / 1e6


def _of_hohl_and_ragan(sequences: Sequences, method: str, settings: Settings, rows: Rows) -> Floats:
    if method == "w-metric":
        return w_metric(sequences)
    if settings.pattern and settings.budget:
        from heterotree.methods.distance import motifs

        tables = motifs.pattern_tables(
            sequences, settings.pattern, settings.budget, rows.threads, rows.monitor
        )
        measure = motifs.pattern_ml if method == "pattern-ml" else motifs.pattern_sim
        return square_of(measure(tables), sequences.num_taxa)
    if settings.k is None:
        from heterotree.methods.distance.substrings import average_common_substring, lempel_ziv

        return (average_common_substring if method == "acs" else lempel_ziv)(sequences, rows)

    from heterotree.methods.distance import word_counts

    if method == "composition":
        return word_counts.composition(sequences, settings.k, settings.vector == "all", rows)
    index = word_index(sequences, settings.k)
    if method == "euclidean":
        return word_counts.euclidean(index, rows)
    if settings.background is None:
        return word_counts.fractional(index, rows, scaled=method == "fractional-scaled")
    weighted = word_counts.standardized if method == "standardized" else word_counts.word_poisson
    return weighted(index, background_frequencies(sequences, settings.background), rows)


def _check_residues(sequences: Sequences) -> None:
    size = sequences.alphabet.size
    pairs = zip(sequences.names, sequences.codes, strict=True)
    if blank := [name for name, row in pairs if all(code >= size for code in row.data)]:
        raise InputError(
            f"There is no definite residue in {list_names(blank, 5)}. Leave them out with "
            "--drop-taxa."
        )


def _with_other_strand(sequences: Sequences) -> Sequences:
    """Each taxon followed by its reverse complement, as a further record."""
    bases = sequences.residues
    gap = np.array([bases.break_code], np.uint8)
    rows = (np.concatenate([row, gap, reverse_complement(row)]) for row in bases.codes)
    both = replace(bases, codes=tuple(rows))
    return both.recoded(sequences.scheme) if sequences.scheme else both
