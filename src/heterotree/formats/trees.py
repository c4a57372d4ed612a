"""Files of trees, in Newick or NEXUS."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from os import PathLike

from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.files import naming, read_text
from heterotree.formats.newick import at_nodes, format_newick, parse_newick
from heterotree.formats.statements import (
    QUOTED,
    WORD,
    Statement,
    is_nexus,
    nexus_commands,
    statements,
    unquote,
)

_Written = tuple[Statement, dict[str, str]]
_Found = Iterator[_Written]

CHARACTERS_AT_ONCE = 1 << 16  # whose words and arrays stay in the cache
_MAX_WEIGHT = 1e15
_COUNTS = re.compile(r"\d+(?:[ \t]+\d+)?\s+(?=\()")  # PHYLIP and PAML may put counts first
_TREE_NAME = re.compile(rf"\*?\s*+(?:{QUOTED}|[^=]*+)\s*=\s*")
_TRANSLATION = re.compile(rf"({QUOTED}|[^\s,]+)\s*({QUOTED}|[^,\n]*)")


def read_trees(path: str | PathLike[str]) -> list[Tree]:
    """Every tree in a Newick or NEXUS file, which may be compressed. There is at least one."""
    with naming(path):
        text = read_text(path)
    return parse_trees(text, str(path))


def parse_trees(text: str, source: str = "tree") -> list[Tree]:
    """Every tree in Newick or NEXUS text. Messages call the text `source`."""
    trees: list[Tree] = []
    with naming(source):
        if not text.strip():
            raise InputError("it is empty. Give Newick or NEXUS trees.")
        for batch in _batches(_nexus_trees(text) if is_nexus(text) else _newick_trees(text)):
            trees += _parse_batch(batch, len(trees) + 1)
        if not trees:
            raise InputError("it holds no tree. Give Newick trees or a NEXUS TREES block.")
    return trees


def _batches(found: _Found) -> Iterator[list[_Written]]:
    batch: list[_Written] = []
    size = 0
    try:
        for written in found:
            size += len(written[0].text)
            if batch and size > CHARACTERS_AT_ONCE:
                yield batch
                batch, size = [], len(written[0].text)
            batch.append(written)
    except InputError:
        if batch:
            yield batch  # An error in these comes earlier in the file.
        raise
    if batch:
        yield batch


def _parse_batch(batch: list[_Written], number: int) -> list[Tree]:
    """`number` is that of the first tree, for messages."""
    try:
        return [
            replace(tree, weight=_weight(found.weight)) if found.weight else tree
            for tree, (found, _) in zip(parse_newick(batch), batch, strict=True)
        ]
    except InputError as error:
        if len(batch) == 1:
            raise type(error)(f"tree {number} (line {batch[0][0].line}): {error}") from None
    half = len(batch) // 2
    return _parse_batch(batch[:half], number) + _parse_batch(batch[half:], number + half)


def parse_annotation(text: str, key: str, index: int) -> dict[int, str]:
    """The values of [&key=...] by node, in tree `index` of text that `parse_trees` accepts."""
    # Only comments on pi are kept with their places, so the key takes that name.
    keys = re.compile(rf"(?i)(?<=[&,\s])(?:({re.escape(key)})|pi)\s*=")
    text = re.sub(r"\[\s*&[^\]]*\]", lambda comment: keys.sub(_renamed, comment[0]), text)
    trees = _nexus_trees(text) if is_nexus(text) else _newick_trees(text)
    for found, _ in islice(trees, index, None):
        placed = at_nodes(found.text, found.compositions) if found.compositions else {}
        return {node: unquote(value.strip()) for node, value in placed.items()}
    return {}


def _renamed(key: re.Match[str]) -> str:
    return "pi=" if key[1] else "other="


def format_nexus_tree(tree: Tree, notes: Mapping[str, Floats] | None = None) -> str:
    """A NEXUS file of one tree, whose compositions and `notes` FigTree shows as node attributes."""
    rooting = "[&R] " if tree.rooted else "[&U] "
    newick = format_newick(tree, notes).removeprefix(rooting)
    return f"#NEXUS\nbegin trees;\n  tree tree1 = {rooting}{newick}\nend;\n"


def _weight(text: str) -> float:
    """MrBayes writes a probability, and PAUP* a fraction such as 1/3."""
    above, slash, below = text.partition("/")
    try:
        weight = float(above) / (float(below) if slash else 1)
    except (ValueError, ZeroDivisionError):
        weight = math.nan
    if not 0 <= weight <= _MAX_WEIGHT:
        raise InputError(
            f"[&W {text[:40]}] is not a weight. "
            f"Write a number from 0 to {_MAX_WEIGHT:g}, or a fraction such as 1/3."
        )
    return weight


def _newick_trees(text: str) -> _Found:
    for statement in statements(text):
        counts = _COUNTS.match(statement.text)
        yield replace(statement, text=statement.text[counts.end() :]) if counts else statement, {}


def _nexus_trees(text: str) -> _Found:
    numbered: dict[str, str] = {}  # a tree may call a taxon by its place in TAXLABELS
    translation: dict[str, str] = {}
    for block, command, statement in nexus_commands(text):
        if command == "taxlabels":
            names = [_name(word) for word in WORD.findall(statement.text)]
            numbered = {str(place): name for place, name in enumerate(names, 1)}
            numbered |= {name: name for name in names}
        elif _is_stray_tree(block, statement):
            raise InputError(
                f"the tree on line {statement.line:,} is no TREE command of a TREES block. Check "
                "the BEGIN and END before it, and keep Newick and NEXUS trees in separate files."
            )
        elif block != "trees":
            continue
        elif command == "begin":
            translation = numbered
        elif command == "translate":
            pairs = _TRANSLATION.findall(statement.text)
            translation = {_name(key): _name(name.strip()) for key, name in pairs}
        elif command in ("tree", "utree"):
            name = _TREE_NAME.match(statement.text)
            newick = statement.text[name.end() if name else 0 :]
            rooted = False if command == "utree" else statement.rooted
            yield replace(statement, text=newick, rooted=rooted), translation


def _is_stray_tree(block: str, statement: Statement) -> bool:
    """Joining files can leave such trees, and skipping them would lose them without a word."""
    if statement.command:
        return not block and statement.command in ("tree", "utree")
    return block in ("", "trees") and statement.text.startswith("(")


def _name(word: str) -> str:
    """A line end means nothing within a name, as within a tree."""
    return unquote(word.replace("\n", ""))
