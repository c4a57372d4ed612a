"""Several files of unaligned sequences: the genomes of taxa, or genes with a record for each."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from heterotree.api.genes import short_names
from heterotree.data.alphabet import Kind
from heterotree.data.arrays import Codes
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError
from heterotree.formats.sequences import SequenceFile, read_genome
from heterotree.runs.executor import available_cpus

_MOST_READERS = 4  # Only decompression runs side by side, and each reader holds a file's text.
_PAIRS = 50  # of records, whose resemblance is measured
_RESIDUES = 3000  # of each of them
_WORD = {"dna": 12, "protein": 5}  # Unrelated records then share about 0.1% of their words.
_RELATED = 0.01


def read_taxon_files(
    paths: list[Path], alphabet: Kind | None, threads: int | None
) -> tuple[SequenceFile, bool]:
    """The sequences of each taxon, with breaks between them, and whether the files were genes."""
    names = short_names(paths)
    with ThreadPoolExecutor(min(threads or available_cpus(), _MOST_READERS)) as pool:
        files = list(pool.map(partial(read_genome, alphabet=alphabet), paths, names))
    kinds = {file.sequences.alphabet: path for path, file in zip(paths, files, strict=True)}
    if len(kinds) > 1:
        seen = " and ".join(f"{path} as {kind.describe()}" for kind, path in kinds.items())
        raise InputError(
            f"Only one kind of data can be compared, but the files were read differently: "
            f"{seen}. Leave some out, or set --alphabet if they are all of one kind."
        )
    formats = ", ".join(dict.fromkeys(file.format for file in files))
    codes = tuple(file.sequences.codes[0] for file in files)
    genomes = Sequences(tuple(names), codes, next(iter(kinds)))
    if not (_share_names(files) and _are_genes(files, _WORD.get(genomes.alphabet.kind, 12))):
        return SequenceFile(genomes, formats, ()), False
    pieces: dict[str, list[Codes]] = {}
    for file in files:
        for name, row in _records(file).items():
            pieces.setdefault(name, []).extend((np.array([genomes.break_code], np.uint8), row))
    codes = tuple(np.concatenate(parts[1:]) for parts in pieces.values())
    return SequenceFile(Sequences(tuple(pieces), codes, genomes.alphabet), formats, ()), True


def _share_names(files: Sequence[SequenceFile]) -> bool:
    """Whether the records could be taxa: no name twice in a file, and most names in several."""
    if any(len(set(file.records)) < len(file.records) for file in files):
        return False
    uses = Counter(name for file in files for name in file.records)
    return 2 * sum(count for count in uses.values() if count > 1) > uses.total()


def _are_genes(files: Sequence[SequenceFile], k: int) -> bool:
    """Whether records resemble the others in their file, rather than their namesakes elsewhere.

    Names alone cannot tell, since genomes share names such as chr1, contig_2 or COX1.
    """
    some = [_records(file, _PAIRS) for file in files[:: max(len(files) // 10, 1)]]
    within = [pair for rows in some for pair in islice(pairwise(rows.values()), 10)]
    across = [(a[name], b[name]) for a, b in pairwise(some) for name in a if name in b]
    return _resemblance(within, k) > max(_RELATED, 2 * _resemblance(across[:_PAIRS], k))


def _records(file: SequenceFile, most: int | None = None) -> dict[str, Codes]:
    """Those with any residues, or the `most` of them whose names come first."""
    codes = file.sequences.codes[0]
    ends = np.append(np.flatnonzero(codes == file.sequences.break_code), len(codes))
    starts = np.append(0, ends[:-1] + 1)
    spans = zip(file.records, starts.tolist(), ends.tolist(), strict=True)
    kept = spans if most is None else sorted(spans)[:most]
    return {name: codes[start:end] for name, start, end in kept if end > start}


def _resemblance(pairs: Sequence[tuple[Codes, Codes]], k: int) -> float:
    """The share of words that the upper quarter of the pairs have in common."""

    def words(row: Codes) -> set[bytes]:
        text = row[:_RESIDUES].tobytes()
        return {text[at : at + k] for at in range(len(text) - k + 1)}

    sets = ((words(one), words(other)) for one, other in pairs)
    shares = [len(a & b) / max(min(len(a), len(b)), 1) for a, b in sets]
    return float(np.quantile(shares or [0], 0.75))
