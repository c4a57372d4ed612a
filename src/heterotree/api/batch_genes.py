"""The genes of a batch. One that cannot be read is kept, with the reason."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from heterotree.api.genes import list_genes, short_names
from heterotree.api.inputs import FilePath
from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.alphabet import Kind
from heterotree.errors import InputError
from heterotree.formats.alignments import read_alignment
from heterotree.formats.assumptions import NO_ASSUMPTIONS, Assumptions
from heterotree.formats.files import naming, read_text
from heterotree.formats.ragged import ragged_from_text, read_ragged
from heterotree.formats.symbols import check_kind
from heterotree.runs.identity import Input

GeneSource = FilePath | Sequence[FilePath] | Mapping[str, Alignment | Mapping[str, str]]

_LISTS = (".txt", ".list", ".lst")


@dataclass(frozen=True, eq=False)
class Gene:
    """It has either an `alignment` or an `error`."""

    name: str
    input: Input
    alignment: Alignment | None
    notes: tuple[str, ...] = ()
    error: str | None = None
    assumptions: Assumptions = NO_ASSUMPTIONS

    @property
    def cells(self) -> int:
        return 0 if self.alignment is None else self.alignment.codes.size


def read_batch(
    given: GeneSource, alphabet: Kind | None, ragged: bool
) -> tuple[list[Gene], Input, list[str]]:
    """The genes in order, the identity of them all, and notes on the files that were left out."""
    check_kind(alphabet)
    origin, notes = None, list[str]()
    if isinstance(given, Mapping):
        if not given:
            raise InputError("There are no genes. Give at least one.")
        genes = [_take(str(name), each, alphabet, ragged) for name, each in given.items()]
    else:
        listed = [given] if isinstance(given, str | os.PathLike) else list(given)
        if len(listed) == 1:
            origin = Path(listed[0])
            listed = _read_list(origin) or listed
        paths, notes = list_genes(listed)
        named = zip(short_names(paths), paths, strict=True)
        genes = [_read(name, path, alphabet, ragged) for name, path in named]
    whole = Input.of_text(repr([(gene.name, gene.input.sha256) for gene in genes]))
    return genes, Input(whole.sha256, origin), notes


def _read_list(path: Path) -> list[FilePath]:
    """The paths in a list: from the working directory or, failing that, from the list's folder."""
    if path.suffix.lower() not in _LISTS or path.is_dir():
        return []
    with naming(path):
        lines = [line.strip().strip("\"'") for line in read_text(path).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    paths: list[FilePath] = [x if os.path.exists(x) else path.parent / x for x in lines]
    if not any(map(os.path.exists, paths)):
        raise InputError(
            f"{path} is read as a list of alignments, one path on each line, but names none that "
            "exists. Check the paths, or give the folder of the alignments."
        )
    return paths


def _read(name: str, path: Path, alphabet: Kind | None, ragged: bool) -> Gene:
    try:
        file = (read_ragged if ragged else read_alignment)(path, alphabet=alphabet)
    except InputError as error:
        return Gene(name, Input(Input.of_text(str(error)).sha256, path), None, error=str(error))
    identity = Input(_checksum(file.alignment, path), path)
    return Gene(name, identity, file.alignment, file.notes, assumptions=file.assumptions)


def _take(
    name: str, given: Alignment | Mapping[str, str], alphabet: Kind | None, ragged: bool
) -> Gene:
    if not isinstance(given, Alignment | Mapping):
        raise InputError(
            f"Gene '{name}' is a {type(given).__name__}. Give each gene as an Alignment, or as a "
            "mapping from taxa to sequences; or give a list of paths."
        )
    try:
        if ragged and isinstance(given, Mapping):
            given = ragged_from_text(given, alphabet)
        source = Source(given, alphabet, None, None, None)
    except InputError as error:
        return Gene(name, Input.of_text(str(error)), None, error=str(error))
    return Gene(name, source.input, source.whole)


def _checksum(alignment: Alignment, path: Path) -> str:
    """A pipe cannot be read a second time."""
    if path.is_file():
        return Input.of_file(path).sha256
    return Source(alignment, None, None, None, None).input.sha256
