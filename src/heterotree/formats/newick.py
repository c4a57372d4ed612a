"""Trees to and from Newick text. Neither direction recurses."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, compress, islice
from operator import add

import numpy as np

from heterotree.data.arrays import Bools, Floats, Ints
from heterotree.data.names import check_names
from heterotree.data.tree import Tree, drawing_order
from heterotree.errors import InputError
from heterotree.formats.annotations import format_comments, node_compositions
from heterotree.formats.statements import QUOTED, Statement, quote, unquote

MAX_NODES = 2_000_000

# A bracket or comma, and all that comes before the next one.
_STEP = re.compile(rf"[(),]\s*+(?:{QUOTED})?+[^(),]*+")
_QUOTED_LABEL = re.compile(rf"(?<=[(),])\s*+({QUOTED})\s*+([^(),:]*+)")
_BLANKS_BEFORE_CLADE = re.compile(r"(?<!\s)\s++(?=\()")
_MISPLACED_CLADE = re.compile(r"\((?<![(,]\()")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b"(),:"))
_OPEN, _CLOSE, _COMMA, _COLON = b"(),:"
_DECIMAL_COMMA = re.compile(r":\s*-?\d+,\d+(?:[eE][-+]?\d+)?\s*[,)]")
_DECIMAL_POINT = re.compile(r":\s*+-?\d*+\.")
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]{}'":;,=\\]""")


def format_newick(tree: Tree, notes: Mapping[str, Floats] | None = None) -> str:
    """The tree on one line, ending in ";".

    [&R] or [&U] comes first only where the shape of the root would suggest the opposite,
    and [&W] only for a weight other than 1. Compositions and `notes`, each a number or a
    vector per node, follow the labels as [&pi={...},note=...].
    """
    tips, parent = tree.num_tips, tree.parent.tolist()
    order, begun = drawing_order(parent, tips)
    labels = [*tree.names, *tree.labels[tips:]]
    if _NEEDS_QUOTES.search("".join(labels)):
        labels = [quote(label, _NEEDS_QUOTES) for label in labels]
    if comments := format_comments(tree, notes):
        labels = list(map(add, labels, comments))
    # Each node is written as the marks before it, its label and its length.
    marks = ["," + "(" * clades for clades in begun] + [")"] * (len(parent) - tips)
    lengths = (
        (":%.10g " * len(parent) % tuple(tree.lengths.tolist())).replace(":nan", "").split(" ")
    )
    text = "".join([f"{marks[node]}{labels[node]}{lengths[node]}" for node in order])
    rooting = "[&R] " if tree.rooted else "[&U] "
    if tree.rooted == (parent.count(tree.root) == 2):
        rooting = ""
    weight = "" if tree.weight == 1 else f"[&W {tree.weight!r}] "
    return f"{rooting}{weight}{text[1:]};"


def parse_newick(written: Sequence[tuple[Statement, Mapping[str, str]]]) -> list[Tree]:
    """Parse trees, each with a translation of its tip labels. Tips are numbered as written.

    The nodes of all the trees go through each step together, which makes small trees several times
    as quick. So to learn which tree an error is in, give them one at a time.
    """
    quoted: dict[str, str] = {}
    texts = [_checked(found.text, quoted) for found, _ in written]
    marks = [text.encode(errors="replace").translate(None, _ALL_BUT_MARKS) for text in texts]
    sizes = [each.count(b",") + each.count(b")") + 1 for each in marks]
    ends = list(accumulate(sizes))
    roots, joined = np.array(ends) - 1, b",".join([b"", *marks])
    parent = _parents(texts, joined, roots)
    is_inner, tip_labels, inner_labels, lengths = _fields(",".join(texts), joined, quoted)

    # Nodes were listed as they end, which is a postorder. `Tree` wants the tips moved to its front.
    first = (roots + 1 - sizes).repeat(sizes)
    order = _stable_order(first + is_inner)
    number = np.empty_like(order)
    number[order] = np.arange(len(order)) - first
    parent, lengths = number[parent[order]], lengths[order]
    parent[roots] = -1
    forks = np.add.reduceat(parent == (np.array(sizes) - 1).repeat(sizes), first[roots]).tolist()

    trees = []
    for (found, translation), own, size, end, fork in zip(
        written, marks, sizes, ends, forks, strict=True
    ):
        tips = list(islice(tip_labels, own.count(b",") + 1))
        # The trees of a sample share their names, which halves its memory.
        names = tuple(map(sys.intern, map(translation.get, tips, tips) if translation else tips))
        check_names(names)
        labels = ("",) * len(names) + tuple(islice(inner_labels, size - len(names)))
        # With a composition the root means something, however many children it has.
        rooted = fork == 2 or bool(found.compositions) if found.rooted is None else found.rooted
        tree = Tree(names, parent[end - size : end], lengths[end - size : end], labels, rooted)
        if found.compositions:
            given = at_nodes(found.text, found.compositions)
            tree = replace(tree, compositions=node_compositions(tree, given))
        trees.append(tree)
    return trees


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


def _checked(text: str, quoted: dict[str, str]) -> str:
    """One line, in which every parenthesis opens straight after another or after a comma."""
    text = text.replace("\n", "")
    if not text.startswith("("):
        raise InputError(
            f"a tree starts with a parenthesis, not with {text[:30]!r}. Give Newick or NEXUS trees."
        )
    if len(text) > MAX_NODES and max(map(text.count, "()")) + text.count(",") > MAX_NODES:
        raise InputError(f"it has over {MAX_NODES:,} nodes. Give a smaller tree.")
    if "'" in text or '"' in text:
        text = _without_quotes(text, quoted)
    if not _DECIMAL_POINT.search(text) and _DECIMAL_COMMA.search(text):
        raise InputError("the branch lengths have decimal commas. Write them with points.")
    if _MISPLACED_CLADE.search(text, 1):
        text = _BLANKS_BEFORE_CLADE.sub("", text)
        if found := _MISPLACED_CLADE.search(text, 1):
            raise InputError(
                f"a parenthesis opens at {text[: found.end()][-40:]!r} with no comma before it. "
                "Add the comma, end each tree with a semicolon, or put quotes around a name that "
                "holds parentheses."
            )
    return text


def _without_quotes(text: str, quoted: dict[str, str]) -> str:
    """The text with '0', '1' and so on for its quoted labels, which are added to `quoted`."""

    def number(found: re.Match[str]) -> str:
        if found[2]:
            raise _not_a_length(found[2], found[1])
        quoted[key := f"'{len(quoted)}'"] = unquote(found[1])
        return key

    return _QUOTED_LABEL.sub(number, text)


def _parents(texts: Sequence[str], marks: bytes, roots: Ints) -> Ints:
    """The parent of each node in postorder, but for `roots`. A comma starts each tree's `marks`."""
    steps = np.frombuffer(marks.translate(None, b":") + b",", np.uint8)[1:]
    ends = (steps != _OPEN).nonzero()[0]
    closes = steps[ends] == _CLOSE
    # The parentheses that have opened before a node ends, less those that have closed.
    depth = ends - np.arange(len(ends)) - closes.cumsum() + closes
    wrong = depth <= 0
    wrong[roots] ^= True
    if wrong.any():
        node = int(wrong.argmax())
        tree = int(roots.searchsorted(node))
        raise _unbalanced(texts[tree], node - (roots[tree - 1] + 1 if tree else 0), depth[node])
    # Among the nodes of one depth, siblings are neighbours, and the last closes their clade.
    # Their parent is the next node to end.
    order = _stable_order(depth)[len(roots) :]
    last = closes[order]
    parent = np.zeros(len(ends), np.int64)
    parent[order] = order[last][last.cumsum() - last] + 1
    return parent


def _stable_order(keys: Ints) -> Ints:
    """NumPy sorts short integers in linear time."""
    return keys.astype(np.min_scalar_type(len(keys))).argsort(kind="stable")


def _unbalanced(text: str, node: int, depth: int) -> InputError:
    if depth:
        return InputError(
            f"it ends at {text[-30:]!r} before every parenthesis is closed "
            f"({depth} still open). Check that the file is complete."
        )
    end = next(islice(re.finditer("[),]", text), node, None)).end()
    return InputError(
        f"it goes on at {text[:end][-40:]!r} after its first parenthesis has closed. "
        "Balance the parentheses, and end each tree with a semicolon."
    )


def _fields(
    text: str, marks: bytes, quoted: dict[str, str]
) -> tuple[Bools, Iterator[str], Iterator[str], Floats]:
    """Which nodes are inner, the labels of the tips and of the inner nodes, and the lengths."""
    plain = text.replace("(", "").replace(")", ",")
    words = plain.replace(":", ",").split(",")
    before = np.frombuffer(marks.translate(None, b"("), np.uint8)  # the mark before each word
    is_number = before == _COLON
    is_inner = before[~is_number] == _CLOSE

    def labels(chosen: Bools) -> Iterator[str]:
        found = map(str.strip, compress(words, chosen.tobytes()))
        return (quoted.get(label, label) for label in found) if quoted else found

    lengths, places = np.full(len(is_inner), math.nan), is_number.nonzero()[0]
    try:
        numbers = np.fromiter(map(float, compress(words, is_number.tobytes())), float, len(places))
        lengths[places - np.arange(1, len(places) + 1)] = numbers
        usual = b"::" not in marks and not np.isinf(numbers).any()
    except ValueError:
        usual = False
    if not usual:
        fields = (field.partition(":") for field in plain.split(","))
        lengths[:] = [_length(n, quoted.get(w.strip(), w.strip())) for w, _, n in fields]
    return is_inner, labels(before == _COMMA), labels(before == _CLOSE), lengths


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
