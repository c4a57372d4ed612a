"""One tree to and from Newick text. Neither direction recurses."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, islice

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.names import check_names
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.annotations import format_comments, node_compositions
from heterotree.formats.statements import QUOTED, quote, unquote

MAX_NODES = 2_000_000

# A bracket or comma, and all that comes before the next one.
_STEP = re.compile(rf"[(),]\s*+(?:{QUOTED})?+[^(),]*+")
_QUOTED_LABEL = re.compile(rf"(?<=[(),])\s*+({QUOTED})\s*+([^(),:]*+)")
_BLANKS_BEFORE_CLADE = re.compile(r"(?<!\s)\s++(?=\()")
_MISPLACED_CLADE = re.compile(r"\((?<![(,]\()")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b"(),:"))
_OPEN, _CLOSE = b"()"
_DECIMAL_COMMA = re.compile(r":\s*-?\d+,\d+(?:[eE][-+]?\d+)?\s*[,)]")
_DECIMAL_POINT = re.compile(r":\s*+-?\d*+\.")
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}'":;,=\\]""")


def format_newick(tree: Tree, notes: Mapping[str, Floats] | None = None) -> str:
    """The tree on one line, ending in ";".

    [&R] or [&U] comes first only where the shape of the root would suggest the opposite,
    and [&W] only for a weight other than 1. Compositions and `notes`, each a number or a
    vector per node, follow the labels as [&pi={...},note=...].
    """
    children = tree.children()
    labels = [*tree.names, *tree.labels[tree.num_tips :]]
    if _NEEDS_QUOTES.search("".join(labels)):
        labels = [quote(label, _NEEDS_QUOTES) for label in labels]
    comments = format_comments(tree, notes)
    lengths = (":%.10g " * tree.num_nodes % tuple(tree.lengths.tolist())).replace(":nan", "")
    endings = list(map("".join, zip(labels, comments, lengths.split(" "), strict=False)))
    root, tips = tree.root, tree.num_tips
    pieces = []
    if tree.rooted != (len(children[root]) == 2):
        pieces.append("[&R] " if tree.rooted else "[&U] ")
    if tree.weight != 1:
        pieces.append(f"[&W {tree.weight!r}] ")
    pending: list[int | str] = [";", root]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif item < tips:
            pieces.append(endings[item])
        else:
            pending.append(")" + endings[item])
            for child in reversed(children[item]):
                pending += (child, ",")
            pending[-1] = "("
    return "".join(pieces)


def parse_newick(
    text: str,
    rooted: bool | None,
    translation: Mapping[str, str],
    compositions: Sequence[tuple[str, int]] = (),
) -> Tree:
    """Parse one tree, already stripped of its comments and semicolon.

    Tips are numbered in the order written. `translation` replaces tip labels.
    `compositions` are those of a `Statement`.
    """
    written, text = text, text.replace("\n", "")
    if not text.startswith("("):
        raise InputError(
            f"a tree starts with a parenthesis, not with {text[:30]!r}. Give Newick or NEXUS trees."
        )
    if len(text) > MAX_NODES and max(map(text.count, "()")) + text.count(",") > MAX_NODES:
        raise InputError(f"it has over {MAX_NODES:,} nodes. Give a smaller tree.")
    text, quoted = _without_quotes(text)
    if not _DECIMAL_POINT.search(text) and _DECIMAL_COMMA.search(text):
        raise InputError("the branch lengths have decimal commas. Write them with points.")

    if _MISPLACED_CLADE.search(text, 1):
        text = _BLANKS_BEFORE_CLADE.sub("", text)
    marks = text.encode(errors="replace").translate(None, _ALL_BUT_MARKS)
    parent = _parents(text, marks.translate(None, b":"))
    labels, lengths = _fields(text, marks.translate(None, b"("), quoted)

    # Nodes were listed as they end, which is a postorder. `Tree` wants the tips moved to its front.
    is_inner = np.frombuffer(b"," + marks.translate(None, b"(:"), np.uint8) == _CLOSE
    order = is_inner.argsort(kind="stable")
    number = order.argsort()[parent[order]]
    number[-1] = -1
    tips = list(compress(labels, (~is_inner).tolist()))
    # The trees of a sample share their names, which halves its memory.
    names = tuple(map(sys.intern, map(translation.get, tips, tips) if translation else tips))
    check_names(names)
    inner = compress(labels, is_inner.tolist())
    # A composition at the root says that the root means something, however many children it has.
    if rooted is None:
        rooted = int(np.count_nonzero(parent == len(parent) - 1)) == 2 or bool(compositions)
    tree = Tree(names, number, lengths[order], (*[""] * len(names), *inner), rooted)
    if not compositions:
        return tree
    return replace(tree, compositions=node_compositions(tree, at_nodes(written, compositions)))


def at_nodes(text: str, comments: Sequence[tuple[str, int]]) -> dict[int, str]:
    """The comments of a well-formed tree by node. Each belongs to the last mark before it."""
    starts = [step.start() for step in _STEP.finditer(text)]
    marks = np.array([text[start] for start in starts])
    is_inner = marks == ")"
    is_tip = ~is_inner & np.append(marks[1:] != "(", True)
    nodes = np.where(is_inner, is_tip.sum() + is_inner.cumsum(), is_tip * is_tip.cumsum()) - 1
    steps = np.searchsorted(starts, [len(text) - distance for _, distance in comments]) - 1
    found: dict[int, str] = {}
    for (value, _), step in zip(comments, steps.tolist(), strict=True):
        node = int(nodes[step]) if step >= 0 else -1
        if node < 0:
            raise InputError(
                f"pi={value[:60]} stands before an opening parenthesis. "
                "Put a composition after its taxon, or after the parenthesis that closes its clade."
            )
        if found.setdefault(node, value) != value:
            raise InputError(
                f"one branch has both pi={found[node][:60]} and pi={value[:60]}. Remove one."
            )
    return found


def _without_quotes(text: str) -> tuple[str, dict[str, str]]:
    """The text with '0', '1' and so on for its quoted labels, and what each stands for."""
    quoted: dict[str, str] = {}

    def number(found: re.Match[str]) -> str:
        if found[2]:
            raise _not_a_length(found[2], found[1])
        quoted[key := f"'{len(quoted)}'"] = unquote(found[1])
        return key

    return _QUOTED_LABEL.sub(number, text) if "'" in text or '"' in text else text, quoted


def _parents(text: str, marks: bytes) -> Ints:
    """The parent of each node in postorder, from the parentheses and commas of `text`."""
    if found := _MISPLACED_CLADE.search(text, 1):
        raise InputError(
            f"a parenthesis opens at {text[: found.end()][-40:]!r} with no comma before it. "
            "Add the comma, end each tree with a semicolon, or put quotes around a name that "
            "holds parentheses."
        )
    node_of: list[int] = []  # for each clade, in the order of their opening
    clade_of: list[int] = []  # for each node: the clade that is open when it ends
    outer: list[int] = []
    clade = -1
    for mark in marks:
        if mark == _OPEN:
            outer.append(clade)
            clade = len(node_of)
            node_of.append(-1)
            continue
        if not outer:
            end = next(islice(re.finditer("[),]", text), len(clade_of), None)).end()
            raise InputError(
                f"it goes on at {text[:end][-40:]!r} after its first parenthesis has closed. "
                "Balance the parentheses, and end each tree with a semicolon."
            )
        clade_of.append(clade)
        if mark == _CLOSE:
            node_of[clade], clade = len(clade_of), outer.pop()
    if outer:
        raise InputError(
            f"it ends at {text[-30:]!r} before every parenthesis is closed "
            f"({len(outer)} still open). Check that the file is complete."
        )
    return np.array([*map(node_of.__getitem__, clade_of), -1])


def _fields(text: str, marks: bytes, quoted: dict[str, str]) -> tuple[list[str], Floats]:
    """The label and the length of each node. `marks` are the colons and what ends each node."""
    plain = text.replace("(", "").replace(")", ",")
    ends = marks.replace(b")", b",").removesuffix(b":")
    if 2 * ends.count(b":,") == len(ends):  # Usually every branch has a length: one split will do.
        words = [*plain.replace(":", ",").split(","), ""]
        labels, numbers = words[:-1:2], words[1::2]
    else:
        pairs = [field.partition(":") for field in plain.split(",")]
        labels, numbers = [pair[0] for pair in pairs], [pair[2] for pair in pairs]
    labels = list(map(str.strip, labels))
    if quoted:
        labels = [quoted.get(label, label) for label in labels]
    with suppress(ValueError):
        lengths = np.array([float(number or "nan") for number in numbers])
        if not np.isinf(lengths).any():
            return labels, lengths
    return labels, np.array(list(map(_length, numbers, labels)))


def _length(number: str, label: str) -> float:
    with suppress(ValueError):
        if not math.isinf(length := float(number.strip() or "nan")):
            return length
    raise _not_a_length(f":{number}", label)


def _not_a_length(text: str, label: str) -> InputError:
    return InputError(
        f"{text.strip()[:40]!r} after {label[:60] or ')'!r} is not a branch length. "
        "Write a colon and a number, and put quotes around a name that holds a colon."
    )
