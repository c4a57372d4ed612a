"""One tree to and from Newick text. Neither direction recurses."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.names import check_names
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.annotations import format_comments, node_compositions
from heterotree.formats.statements import QUOTED, quote, unquote

MAX_NODES = 2_000_000

# A bracket or comma, the label after it, and whatever else comes before the next one.
_STEP = re.compile(rf"([(),])\s*+({QUOTED}|[^(),:]*+)([^(),]*+)")
_DECIMAL_COMMA = re.compile(r":\s*-?\d+,\d+(?:[eE][-+]?\d+)?\s*[,)]")
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}'":;,=\\]""")


def format_newick(tree: Tree, notes: Mapping[str, Floats] | None = None) -> str:
    """The tree on one line, ending in ";".

    [&R] or [&U] comes first only where the shape of the root would suggest the opposite,
    and [&W] only for a weight other than 1. Compositions and `notes`, each a number or a
    vector per node, follow the labels as [&pi={...},note=...].
    """
    children = tree.children()
    labels = (*tree.names, *tree.labels[tree.num_tips :])
    comments = format_comments(tree, notes)
    endings = [
        quote(label, _NEEDS_QUOTES) + comment + ("" if math.isnan(length) else f":{length:.10g}")
        for label, comment, length in zip(labels, comments, tree.lengths.tolist(), strict=True)
    ]
    root = tree.num_nodes - 1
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
        elif item < tree.num_tips:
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
    if _DECIMAL_COMMA.search(text) and not re.search(r":\s*-?\d*\.", text):
        raise InputError("the branch lengths have decimal commas. Write them with points.")

    # Nodes are listed as they end, which is a postorder.
    labels: list[str] = []
    lengths: list[float] = []
    parent: list[int] = []
    tips: list[int] = []
    open_clades: list[list[int]] = []
    children: list[int] = []
    steps = _STEP.findall(text)
    following = [step[0] for step in steps[1:]] + [""]
    for (mark, label, rest), after in zip(steps, following, strict=True):
        node = len(parent)
        if mark == "(":
            open_clades.append([])
        if mark == ")":
            children = open_clades.pop()
            for child in children:
                parent[child] = node
        elif after == "(" and not label and not rest:
            continue
        else:
            tips.append(node)
        if after == "(" or (after and not open_clades):
            raise InputError(_misplaced(mark + label + rest + after, inside=bool(open_clades)))
        if open_clades:
            open_clades[-1].append(node)
            if not after:
                break
        parent.append(-1)
        labels.append(unquote(label.rstrip()))
        lengths.append(_length(rest, label) if rest else math.nan)
    if open_clades:
        raise InputError(
            f"it ends at {text[-30:]!r} before every parenthesis is closed "
            f"({len(open_clades)} still open). Check that the file is complete."
        )
    # The trees of a sample then share their names, which halves its memory.
    names = tuple([sys.intern(translation.get(labels[tip], labels[tip])) for tip in tips])
    check_names(names)
    # A composition at the root says that the root means something, however many children it has.
    rooted = len(children) == 2 or bool(compositions) if rooted is None else rooted
    tree = _tips_first(names, tips, parent, lengths, labels, rooted)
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


def _misplaced(context: str, inside: bool) -> str:
    if inside:
        return (
            f"a parenthesis opens at {context[-40:]!r} with no comma before it. "
            "Add the comma, or put quotes around a name that holds parentheses."
        )
    return (
        f"it goes on at {context[-40:]!r} after its first parenthesis has closed. "
        "Balance the parentheses, and end each tree with a semicolon."
    )


def _length(text: str, label: str) -> float:
    before, _, number = text.partition(":")
    try:
        length = float(number) if number.strip() else math.nan
    except ValueError:
        length = math.inf
    if math.isinf(length) or before.strip():
        raise InputError(
            f"{text.strip()[:40]!r} after {label[:60] or ')'!r} is not a branch length. "
            "Write a colon and a number, and put quotes around a name that holds a colon."
        )
    return length


def _tips_first(
    names: tuple[str, ...],
    tips: list[int],
    parent: list[int],
    lengths: list[float],
    labels: list[str],
    rooted: bool,
) -> Tree:
    """Moving the tips to the front of a postorder gives the numbering that `Tree` needs."""
    is_inner = np.ones(len(parent), dtype=bool)
    is_inner[tips] = False
    order = np.argsort(is_inner, kind="stable")
    number = np.full(len(parent) + 1, -1)  # the extra entry keeps the root's parent at -1
    number[order] = np.arange(len(parent))
    inner_labels = [labels[node] for node in order[len(tips) :].tolist()]
    return Tree(
        names,
        number[np.array(parent)[order]],
        np.array(lengths)[order],
        ("",) * len(tips) + tuple(inner_labels),
        rooted,
    )
