"""Paths or objects in; data and their checksums out."""

import math
import os
import re
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from pathlib import Path

from heterotree.data.taxon_match import find_names, match_names
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.files import MAX_TABLE_CHARACTERS, naming, read_text, split_lines
from heterotree.formats.newick import format_newick
from heterotree.formats.tables import QUOTED_NAME, plain_name, without_csv_quotes
from heterotree.formats.trees import parse_trees, read_trees
from heterotree.runs.identity import Input

FilePath = str | os.PathLike[str]
TreeSource = FilePath | Tree | Sequence[FilePath | Tree]
Names = FilePath | Iterable[str]

_ITEM = re.compile(rf"\s*(?:{QUOTED_NAME})\s*(?=,|$)|[^,]+")


def load_trees(source: TreeSource) -> tuple[list[Tree], Input]:
    """The trees in a file, in Newick text, or given as they are; or in a list of those."""
    if isinstance(source, str) and source.rstrip().endswith(";") and not os.path.exists(source):
        return parse_trees(source), Input.of_text(source)
    if isinstance(source, str | os.PathLike):
        trees = read_trees(Path(source))
        # A pipe cannot be read a second time.
        if os.path.isfile(source):
            return trees, Input.of_file(Path(source))
    else:
        listed = [source] if isinstance(source, Tree) else source
        each = ([item] if isinstance(item, Tree) else load_trees(item)[0] for item in listed)
        trees = [tree for some in each for tree in some]
    if not trees:
        raise InputError("The list of trees is empty. Give at least one tree.")
    return trees, Input.of_text("".join(f"{tree.rooted}{format_newick(tree)}" for tree in trees))


def load_names(
    source: Names, known: Collection[str], option: str, where: str = "the input"
) -> list[str]:
    """The taxa among `known` named by a list, by "A,B,C", or by a file with one on each line.

    A taxon's name wins over a file of the same name.
    """
    known = set(known)
    if isinstance(source, str) and (set(_split(source, known)) <= known or not _is_file(source)):
        names = _split(source, known)
    elif isinstance(source, str | os.PathLike):
        names = [name for line in _read_lines(Path(source)) for name in _split(line, known)]
    else:
        names = [name if name in known else plain_name(name) for name in source]
    if not names:
        raise InputError(f"{option} names no taxon. Give names as A,B,C or in a file.")
    return find_names(names, list(known), option, where)


def _is_file(text: str) -> bool:
    return os.path.exists(text) and not os.path.isdir(text)


def _split(text: str, known: Collection[str]) -> list[str]:
    """The names on one line. They may be quoted as in a tree, or follow ">" as in FASTA."""
    text = text.strip()
    if text in known or ("," in text and _stands_for_one(text, known)):
        return [text]
    names = []
    for part in filter(None, map(str.strip, _ITEM.findall(text))):
        name = part if part in known else plain_name(part.removeprefix(">").lstrip())
        words = name.split()
        # Left whole, "A B" would be taken for taxon A with a description, and B would be lost.
        several = name not in known and any(word in known for word in words[1:])
        names += words if several and not _stands_for_one(name, known) else [name]
    return names


def _stands_for_one(text: str, known: Collection[str]) -> bool:
    """Whether all of `text` is one taxon's name, but for underscores."""
    return bool(match_names([text], [name for name in known if len(name) == len(text)]))


def _read_lines(path: Path) -> list[str]:
    with naming(path):
        lines = split_lines(read_text(path, MAX_TABLE_CHARACTERS))
    # A column cut from a table keeps the quotes round a cell that holds quotes.
    return [without_csv_quotes(line) if '""' in line else line for line in lines]


def check_count(option: str, value: int | None, most: int | None = None, least: int = 1) -> None:
    """Refuse a given value that is not a whole number within the limits."""
    if value is None or (
        least <= value <= (value if most is None else most) and value == int(value)
    ):
        return
    limits = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InputError(f"{option} is {value}, but must be a whole number {limits}.")


def check_threads(threads: int | None) -> None:
    check_count("--threads", threads)


def check_number(option: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise InputError(f"{option} is {value:g}, but must be from {least:g} to {most:g}.")


def parse_burnin(burnin: float | str | None, things: str = "samples") -> Fraction:
    """A whole number, or a proportion below 1; exact, so that 29% of 100 is 29. None is a fifth."""
    if burnin is None:
        return Fraction(1, 5)
    text = str(burnin).strip()
    percent = text.endswith("%")
    try:
        number = Fraction(text if "/" in text else str(float(text.removesuffix("%"))))
        amount = number / (100 if percent else 1)
    except (ValueError, ZeroDivisionError):
        amount = Fraction(-1)
    if amount < 0 or (amount >= 1 and (percent or amount.denominator != 1)):
        raise InputError(
            f"--burnin is '{text}', but must be a number of {things} (100), a proportion below 1 "
            "(0.25) or a percentage below 100 (25%)."
        )
    return amount


def burnin_count(burnin: float | str | None, samples: int, things: str = "samples") -> int:
    """How many of `samples` to drop from the start. Dropping all of them is refused."""
    amount = parse_burnin(burnin, things)
    count = math.floor(amount * samples if amount < 1 else amount)
    if count and count >= samples:
        raise InputError(
            f"--burnin {count} leaves none of the {samples:,} {things}. "
            "Give a smaller number, or a percentage such as 25%."
        )
    return count
