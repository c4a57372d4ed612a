"""Paths or objects in; data and their checksums out."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.newick import format_newick
from heterotree.formats.trees import parse_trees, read_trees
from heterotree.runs.identity import Input

FilePath = str | os.PathLike[str]
TreeSource = FilePath | Tree | Sequence[Tree]
Names = FilePath | Iterable[str]


def load_trees(source: TreeSource) -> tuple[list[Tree], Input]:
    """The trees in a file, in Newick text, or given as they are."""
    if isinstance(source, str) and source.rstrip().endswith(";") and not os.path.exists(source):
        return parse_trees(source), Input.of_text(source)
    if isinstance(source, str | os.PathLike):
        trees = read_trees(Path(source))
        # A pipe cannot be read a second time.
        if os.path.isfile(source):
            return trees, Input.of_file(Path(source))
    else:
        trees = [source] if isinstance(source, Tree) else list(source)
    if not trees:
        raise InputError("The list of trees is empty. Give at least one tree.")
    return trees, Input.of_text("".join(f"{tree.rooted}{format_newick(tree)}" for tree in trees))


def load_names(source: Names, known: Collection[str], option: str) -> list[str]:
    """Taxon names from a list, from "A,B,C", or from a file with one on each line.

    Every name must be among `known`. A taxon's name wins over a file of the same name.
    """
    known = set(known)
    if isinstance(source, str) and (set(_split(source, known)) <= known or not _is_file(source)):
        names = _split(source, known)
    elif isinstance(source, str | os.PathLike):
        names = [name for line in _read_lines(Path(source)) for name in _split(line, known)]
    else:
        names = list(source)
    if not names:
        raise InputError(f"{option} names no taxon. Give names as A,B,C or in a file.")
    if unknown := [name for name in names if name not in known]:
        raise InputError(_unknown_message(unknown, known, option))
    return list(dict.fromkeys(names))


def _is_file(text: str) -> bool:
    return os.path.exists(text) and not os.path.isdir(text)


def _split(text: str, known: Collection[str]) -> list[str]:
    parts = [text] if text.strip() in known else text.split(",")
    return [part.strip() for part in parts if part.strip()]


def _read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the names in {path}: {error}.") from error


def _unknown_message(unknown: list[str], known: Collection[str], option: str) -> str:
    from difflib import get_close_matches

    listed = ", ".join(f"'{name}'" for name in unknown[:10])
    if len(unknown) > 10:
        listed += f" and {len(unknown) - 10} more"
    close = get_close_matches(unknown[0], sorted(known), n=1)
    remedy = f"Did you mean '{close[0]}'?" if close else "Give names as A,B,C or in a file."
    return f"{option}: there is no taxon named {listed}. {remedy}"
