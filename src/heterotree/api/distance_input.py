"""What `distance` was given: an alignment, unaligned sequences, or a matrix that is ready."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from heterotree.api.distance_aligned import AlignedRequest
from heterotree.api.free_distance import FreeRequest
from heterotree.api.genes import list_folder
from heterotree.api.inputs import load_names
from heterotree.api.sequence_source import UnalignedSource
from heterotree.api.source import Source
from heterotree.data.distances import LARGEST, ROUNDING, DistanceMatrix, checked_matrix
from heterotree.data.sequences import Sequences
from heterotree.errors import InputError, UnalignedError
from heterotree.formats.alignments import AlignmentFile, alignment_file, parse_rows, read_alignment
from heterotree.formats.files import naming, read_text
from heterotree.formats.matrices import is_matrix, is_matrix_file, parse_matrix, read_matrix
from heterotree.methods.distance import aligned, free
from heterotree.runs.folder import Record
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

DistanceSource = UnalignedSource | DistanceMatrix

_SPELLINGS = {"raw": "p", "jc": "jc69", "k2p": "k80", "hky85": "hky", "tn": "tn93"}
_TAXA = ("keep_taxa", "drop_taxa")
_FOR_SEQUENCES = ("alphabet", *_TAXA, "recode")
_FOR_SITES = ("model", "gamma", "code", "keep_sites", "support")


class MatrixRequest:
    """A matrix from a file, or as an object."""

    def __init__(self, given: Path | DistanceMatrix, options: Mapping[str, Any]) -> None:
        self._owned = isinstance(given, Path)
        if isinstance(given, Path):
            self.name, self._whole = os.fspath(given), read_matrix(given)
            self.inputs = {"sequences": Input.of_file(given)}
        else:
            self.name = "the matrix"
            with naming("The matrix"):
                self._whole = checked_matrix(given.names, given.values)
            digest = hashlib.sha256(repr(self._whole.names).encode())
            digest.update(self._whole.values.data)
            self.inputs = {"sequences": Input(digest.hexdigest())}
        self.all_names = names = self._whole.names
        self.options: Record = dict.fromkeys(_TAXA)
        for key in (key for key in _TAXA if options[key] is not None):
            self.options[key] = sorted(load_names(options[key], names, _flag(key), self.name))

    def prepare(self, seed: int, monitor: Monitor) -> None:
        names, kept = self.all_names, set(kept_names(self))
        if len(kept) < len(names):
            rows = [row for row, name in enumerate(names) if name in kept]
            values = self._whole.values[np.ix_(rows, rows)]
            self._whole, self._owned = DistanceMatrix(tuple(names[r] for r in rows), values), True
        monitor.note(f"Distances between {len(kept):,} taxa, from {self.name}.")
        values = self._whole.values
        least, most = np.fmin.reduce(values, axis=None), values.max()
        if not -LARGEST <= least <= most <= LARGEST and any(
            (np.abs(row[np.isfinite(row)]) > LARGEST).any() for row in values
        ):
            raise InputError(f"{self.name} has distances beyond {LARGEST:g}. Scale them down.")
        if least < -ROUNDING:
            first, second = (self._whole.names[k] for k in np.argwhere(values == least)[0])
            monitor.warn(f"Some distances are negative: {first} and {second} have {least:g}.")
        if not self._owned and not np.isfinite(least + most):  # The gaps will be filled in place.
            self._whole = DistanceMatrix(self._whole.names, values.copy())
        self._record = {"method": None, "data": {"format": "matrix", "taxa": len(kept)}}

    def plan(self, threads: int | None) -> Record:
        return self._record | {"steps": [], "seconds": 0.0, "megabytes": 0.0, "threads": 1}

    def matrix(
        self, seed: int, threads: int | None, monitor: Monitor
    ) -> tuple[DistanceMatrix, Record]:
        return self._whole, self._record


Request = AlignedRequest | FreeRequest | MatrixRequest


def kept_names(request: Request) -> list[str]:
    kept = set(request.options["keep_taxa"] or request.all_names)
    kept -= set(request.options["drop_taxa"] or ())
    return [name for name in request.all_names if name in kept]


def make_request(
    given: DistanceSource, method: str | None, options: Mapping[str, Any], threads: int | None
) -> Request:
    """`options` has every option that only some methods take, with None for those not given."""
    method = _read_method(method)
    of_words = [key for key in options if key not in (*_FOR_SEQUENCES, *_FOR_SITES)]
    why = f"--method {method} is alignment-free" if method in free.METHODS else None
    if method is None and (asked := [key for key in of_words if options[key] is not None]):
        why = f"{_flag(asked[0])} is alignment-free"
    if isinstance(given, np.ndarray):
        raise InputError("An array names no taxa. Give it as DistanceMatrix(names, values).")
    if isinstance(given, list | tuple) and len(given) == 1:
        given = given[0]
    piped = None
    if isinstance(given, str | os.PathLike) and not os.path.isdir(given):
        if os.path.isfile(given) and is_matrix_file(given):
            _refuse_for_matrix(method, options)
            return MatrixRequest(Path(given), options)
        if not os.path.isfile(given) and why is None:
            read = _read_pipe(Path(given), options)
            given, piped = (given, read) if isinstance(read, AlignmentFile) else (read, None)
    if isinstance(given, DistanceMatrix):
        _refuse_for_matrix(method, options)
        return MatrixRequest(given, options)

    if why is None:
        _refuse(options, of_words, f"is for alignment-free methods, and {method} is not one")
        try:
            return _aligned_request(piped or given, method, options)
        except UnalignedError as error:
            if method is not None:
                raise InputError(f"{error} Or leave out --method, to do without.") from None
        why = "the sequences are not aligned"
    _refuse(options, _FOR_SITES, f"needs the sites of an alignment, but {why}")
    own = {key: value for key, value in options.items() if key not in _FOR_SITES}
    return FreeRequest(given, method, threads=threads, **own)


def _aligned_request(
    given: UnalignedSource | AlignmentFile, method: str | None, options: Mapping[str, Any]
) -> AlignedRequest:
    if isinstance(given, Sequences):
        raise UnalignedError("These sequences are unaligned. Align them first.")
    if method is None and _are_genomes(given, options):
        raise UnalignedError("Each file is a taxon.")
    filters = (options[key] for key in ("alphabet", *_TAXA, "keep_sites", "recode"))
    source = Source(given, *filters)
    return AlignedRequest(source, method, options["model"], options["gamma"], options["code"])


def _are_genomes(given: UnalignedSource | AlignmentFile, options: Mapping[str, Any]) -> bool:
    """Whether several files are a taxon each, rather than the genes of one alignment."""
    if isinstance(given, str | os.PathLike):
        given = [given] if os.path.isdir(given) else []
    if not isinstance(given, Sequence) or not given:
        return False
    files = list_folder(Path(given[0]))[0] if os.path.isdir(given[0]) else [Path(given[0])]
    try:
        return read_alignment(files[0], alphabet=options["alphabet"]).alignment.num_taxa == 1
    except UnalignedError:
        return True


def _read_pipe(path: Path, options: Mapping[str, Any]) -> DistanceSource | AlignmentFile:
    """It can be read only once, so it cannot be tried as one thing and then another."""
    with naming(path):
        text = read_text(path)
        if is_matrix(text):
            return parse_matrix(text)
        format, rows = parse_rows(text)
        try:
            return alignment_file(format, rows, options["alphabet"])
        except UnalignedError:
            return dict(zip(rows.names, rows.sequences, strict=True))


def _read_method(given: str | None) -> str | None:
    if given is None:
        return None
    method = given.strip().lower().replace("_", "-")
    method = _SPELLINGS.get(method, method)
    if method in aligned.METHODS or method in free.METHODS:
        return method
    hint = f" To build the tree so, use --builder {method}." * (method in ("nj", "bionj", "upgma"))
    raise InputError(
        f"There is no --method '{given[:40]}'.{hint} For an alignment, choose from "
        f"{', '.join(aligned.METHODS)}; ml takes any model as -m. For any sequences, choose from "
        f"{', '.join(free.METHODS)}."
    )


def _refuse_for_matrix(method: str | None, options: Mapping[str, Any]) -> None:
    given = {"method": method, **options}
    keys = [key for key in given if key not in _TAXA]
    _refuse(given, keys, "needs sequences, but the input is a matrix of distances")


def _refuse(options: Mapping[str, Any], keys: Sequence[str], reason: str) -> None:
    for key in keys:
        if options[key] is not None:
            raise InputError(f"{_flag(key)} {reason}. Leave the option out.")


def _flag(key: str) -> str:
    return "-k" if key == "k" else f"--{key.replace('_', '-')}"
