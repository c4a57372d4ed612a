"""Several alignments, or a folder of them, read as one."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from heterotree.api.inputs import FilePath
from heterotree.data.alphabet import Kind
from heterotree.data.concatenation import concatenate
from heterotree.data.names import list_names
from heterotree.data.partitions import Part
from heterotree.errors import InputError
from heterotree.formats.alignments import EXTENSIONS, AlignmentFile, read_alignment
from heterotree.formats.assumptions import join_assumptions

_COMPRESSED = (".gz", ".bz2", ".xz")
_ENDINGS = {
    *EXTENSIONS.values(),
    *(".fa", ".fas", ".fst", ".fsa", ".fna", ".faa", ".afa", ".mfa", ".msa", ".pep"),
    *(".phylip", ".nexus", ".nxs", ".clustal", ".clw", ".stk"),
}
_NOTES_SHOWN = 5


@dataclass(frozen=True)
class Genes:
    """The files as one, and a part for each of them."""

    joined: AlignmentFile
    parts: list[Part]
    files: list[Path]


def read_genes(
    given: Sequence[FilePath],
    alphabet: Kind | None,
    read: Callable[..., AlignmentFile] = read_alignment,
    deleting: bool = True,
) -> Genes:
    paths, notes = list_genes(given)
    files = [read(path, alphabet=alphabet) for path in paths]
    files = [_without_deleted(file) if deleting else file for file in files]
    kinds = {file.alignment.alphabet.kind: path for path, file in zip(paths, files, strict=True)}
    if len(kinds) > 1:
        seen = " and ".join(f"{path} as {kind}" for kind, path in kinds.items())
        raise InputError(
            f"Only one kind of data can be joined, but the files were read differently: {seen}. "
            "Leave some out, or set --alphabet if they are all of one kind."
        )
    own = [f"{path}: {n}" for path, file in zip(paths, files, strict=True) for n in file.notes]
    notes += own[:_NOTES_SHOWN]
    notes += [f"The files have {len(own) - _NOTES_SHOWN:,} more such notes."] * (
        len(own) > _NOTES_SHOWN
    )
    notes += _strangers(paths, files)
    ends = np.cumsum([0, *(file.alignment.num_sites for file in files)])
    parts = [
        Part(name, np.arange(ends[k], ends[k + 1])) for k, name in enumerate(short_names(paths))
    ]
    formats = ", ".join(dict.fromkeys(file.format for file in files))
    joined = concatenate([file.alignment for file in files])
    assumptions = join_assumptions([file.assumptions for file in files], ends)
    return Genes(AlignmentFile(joined, formats, tuple(notes), assumptions), parts, paths)


def _without_deleted(file: AlignmentFile) -> AlignmentFile:
    """A NEXUS file's DELETE holds for its own gene only."""
    if not (deleted := set(file.assumptions.deleted)):
        return file
    rows = [row for row, name in enumerate(file.alignment.names) if name not in deleted]
    notes = (*file.notes, f"It deletes {list_names(deleted)}.")
    return replace(file, alignment=file.alignment.take_taxa(rows), notes=notes)


def list_genes(given: Sequence[FilePath], noun: str = "alignment") -> tuple[list[Path], list[str]]:
    """Files in the order given, and those of a folder in the order of their names; and notes."""
    paths, notes = [], []
    for path in map(Path, given):
        found, others = list_folder(path) if path.is_dir() else ([path], [])
        paths += found
        if others:
            notes.append(f"Not taken for {noun}s, by their endings: {list_names(others, 5)}.")
    if not paths:
        raise InputError(f"The list of {noun}s is empty. Give at least one.")
    if twice := [path for path, n in Counter(map(os.path.realpath, paths)).items() if n > 1]:
        raise InputError(f"{twice[0]} is given twice. Give each {noun} once.")
    return paths, notes


def list_folder(folder: Path) -> tuple[list[Path], list[str]]:
    """The alignments, and the names of the other files. If no ending is known, all are taken."""
    try:
        files = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}). Check the path.") from None
    if not files:
        raise InputError(
            f"{folder} is a folder with no files. Give an alignment, or a folder of them."
        )
    known = [path for path in files if _plain(path).suffix.lower() in _ENDINGS] or files
    return known, [path.name for path in set(files) - set(known)]


def _plain(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def short_names(paths: list[Path]) -> list[str]:
    """The shortest that tell the files apart, in NEXUS too, which ignores case."""
    for names in ([_plain(p).stem for p in paths], [p.name for p in paths]):
        if len({name.lower() for name in names}) == len(paths):
            return names
    return [f"{_plain(path).stem}_{number}" for number, path in enumerate(paths, 1)]


def _strangers(paths: list[Path], files: list[AlignmentFile]) -> list[str]:
    """Names that carry the gene's name too would make a taxon of each sequence."""
    uses = Counter(name for file in files for name in file.alignment.names)
    pairs = zip(paths, files, strict=True)
    alone = [p.name for p, file in pairs if all(uses[name] == 1 for name in file.alignment.names)]
    if len(files) == 1 or not alone:
        return []
    return [
        f"No taxon of {list_names(alone, 5)} is in any other file. "
        "Check that each taxon has the same name in every file."
    ]
