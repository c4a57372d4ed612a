"""Values attached to the nodes of a tree in [&key=value,key={a,b}] comments, as FigTree reads."""

import math
import re
from collections.abc import Mapping

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.tree import Tree, gc_composition
from heterotree.errors import InputError

_KEY = re.compile(r"[A-Za-z_][\w.%]*")
_SLACK = 0.0051  # per state: what rounding to two decimals may add to the sum


def format_comments(tree: Tree, notes: Mapping[str, Floats] | None) -> list[str]:
    """The comment of each node, if there are any. A note is left out where it is not finite."""
    columns = {} if tree.compositions is None else {"pi": tree.compositions}
    columns |= notes or {}
    if not columns:
        return []
    entries: list[list[str]] = [[] for _ in range(tree.num_nodes)]
    for key, column in columns.items():
        if not _KEY.fullmatch(key) or len(column) != tree.num_nodes:
            raise ValueError(f"the note {key!r} needs a plain name and one value for each node")
        for entry, value in zip(entries, np.asarray(column, dtype=float), strict=True):
            if np.isfinite(value).all():
                numbers = ",".join(f"{number:.10g}" for number in value.ravel().tolist())
                entry.append(f"{key}={{{numbers}}}" if value.ndim else f"{key}={numbers}")
    return [f"[&{','.join(entry)}]" if entry else "" for entry in entries]


def node_compositions(tree: Tree, given: Mapping[int, str]) -> Floats:
    """A composition for every node from the text after `pi=` at some. The rest inherit."""
    rows = {}
    for node, text in given.items():
        try:
            rows[node] = _composition(text)
        except InputError as error:
            raise InputError(f"pi={text[:60]} at {_place(tree, node)} {error}") from None
    if tree.root not in rows:
        raise InputError(
            "some branches have a composition, but the root has none. "
            "Add one before the semicolon, as in (...)[&pi=0.5];"
        )
    size = len(rows[tree.root])
    compositions = np.empty((tree.num_nodes, size))
    for node in range(tree.root, -1, -1):
        row = rows.get(node, compositions[tree.parent[node]])
        if len(row) != size:
            raise InputError(
                f"the composition at {_place(tree, node)} has {len(row)} states, and the root's "
                f"has {size}. Give each the same states; a single number is G+C, for 4."
            )
        compositions[node] = row
    return compositions


def _composition(text: str) -> Floats:
    try:
        values = np.array([float(word) for word in re.findall(r'[^\s,/{}"]+', text)])
    except ValueError:
        values = np.array([math.nan])
    if not len(values) or not ((values >= 0) & (values <= 1)).all():
        raise InputError(
            "is not a composition. Write frequencies from 0 to 1, as in "
            "[&pi={0.3,0.2,0.2,0.3}], or the G+C content, as in [&pi=0.4]."
        )
    if len(values) == 1:
        return gc_composition(values[0])
    total = float(values.sum())
    if abs(total - 1) > _SLACK * len(values) or not total:
        raise InputError(f"adds up to {total:.4g}. Give frequencies that add up to 1.")
    return np.asarray(values / total)


def _place(tree: Tree, node: int) -> str:
    if node == tree.root:
        return "the root"
    if node < tree.num_tips:
        return repr(tree.names[node])
    children = tree.children()
    ends = [children[node][0], children[node][-1]]
    for side, end in enumerate(ends):
        while end >= tree.num_tips:
            end = children[end][0]
        ends[side] = end
    return f"the ancestor of {tree.names[ends[0]]!r} and {tree.names[ends[1]]!r}"
