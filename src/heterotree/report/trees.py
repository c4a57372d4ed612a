"""The trees of a report: one alone, or two side by side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from heterotree.data import tree_edit
from heterotree.data.splits import MAX_TAXA, clade_bits, inner_splits, is_inner, split_taxa
from heterotree.data.tree import Tree
from heterotree.report.layout import lay_out
from heterotree.report.markup import Content, Markup, tag
from heterotree.report.page import Section, download, figure, gallery, note
from heterotree.report.paint import Paint, composition_scale, from_tips, measure
from heterotree.report.subject import Subject
from heterotree.report.svg import format_svg
from heterotree.report.tree_figure import TALL, Style, draw_tree

SUBSTITUTIONS = "substitutions per site"
WIDTH = 680
_UNROOTED = "The tree is unrooted. "
_MOST_NAMED = 10_000  # taxa; naming more would take over a second
_UNFOLDED = 24  # taxa that two trees side by side can both show in full


class Side(NamedTuple):
    """One of two trees. If `group` is given, only its branch is marked."""

    title: str
    tree: Tree
    group: Collection[str] = ()
    unit: str = SUBSTITUTIONS


def tree_block(tree: Tree, style: Style, name: str, caption: Content) -> Markup:
    """A figure that suits the size of the tree."""
    if tree.num_tips > _MOST_NAMED:
        return figure(draw_tree(tree, replace(style, overview=True)), name, caption)
    if tree.num_tips - sum(len(taxa) - 1 for _, taxa in style.folded.values()) <= TALL:
        return figure(draw_tree(tree, style), name, caption)
    whole = draw_tree(tree, replace(style, overview=True, width=0.45 * style.width))
    detail = draw_tree(tree, replace(style, width=0.6 * style.width))
    panes = [
        tag("div", format_svg(whole, "the whole tree"), class_="overview"),
        tag("div", format_svg(detail, name), class_="pane"),
    ]
    hint = tag("span", " Click the outline on the left to move through it.", class_="scripted")
    return tag(
        "figure",
        tag("div", panes, class_="large"),
        tag("figcaption", caption, hint, " ", download(name)),
    )


def upright(tree: Tree) -> tuple[Tree, str]:
    """The tree as it is easiest to read, and what to say of its root."""
    if tree.rooted:
        return tree, ""
    if tree.num_tips < 4 or not np.nansum(tree.lengths[:-1]) or np.isnan(tree.lengths[:-1]).any():
        return tree, _UNROOTED
    drawn = replace(tree_edit.root_at_midpoint(tree), rooted=False)
    return drawn, "The tree is unrooted, and is drawn from its midpoint. "


def observed_paint(subject: Subject, tree: Tree) -> tuple[Paint | None, str]:
    if subject.composition is None:
        return None, ""
    scale, values = subject.composition
    caption = "Colours give each taxon's composition, and on an inner branch its taxa's mean. "
    return scale.paint(tree, from_tips(tree, values)), caption


def _modelled_paint(subject: Subject, tree: Tree) -> tuple[Paint | None, str]:
    record, states = subject.record, subject.data.get("states")
    if "node_compositions" in record and states:
        named = subject.tree(record["model_tree"], True)
        # A node is known by its taxa, so the two trees need not be numbered alike.
        at = dict(
            zip(clade_bits(named), [*named.names, *named.labels[named.num_tips :]], strict=True)
        )
        rows = [record["node_compositions"][at[bits]] for bits in clade_bits(tree)]
        title, values = measure(np.array(rows), states)
        caption = "Colours give the composition that the model expects at the end of each branch. "
        return composition_scale(title, values).paint(tree, values), caption
    return observed_paint(subject, tree)


def tree_section(
    subject: Subject,
    labels: str = "",
    full: str | None = None,
    *,
    unit: str = SUBSTITUTIONS,
    title: str = "Tree",
    as_given: bool = False,
    texts: Sequence[str] | None = None,
    remark: str = "",
) -> Section:
    """The record's tree. `labels` says what they are, and `full` is the highest of them.

    `texts` replaces the labels of a tree that is drawn `as_given`.
    """
    if subject.record["tree"].count(",") >= MAX_TAXA:
        return Section(title, note(f"A tree of more than {MAX_TAXA:,} taxa is not drawn."))
    tree = subject.own_tree()
    tree, root = (tree, _UNROOTED * (not tree.rooted)) if as_given else upright(tree)
    tree = replace(tree, labels=tuple(texts or tree.labels))
    paint, colors = _modelled_paint(subject, tree)
    if labels := (labels or "the names or support of inner nodes") * any(tree.labels):
        labels = (
            f"Labels give {labels}" + f"; a dot stands for {full}" * (full in tree.labels) + ". "
        )
    style = Style(WIDTH, unit=unit, paint=paint, full=full)
    return Section(title, tree_block(tree, style, "tree", [remark, labels, colors, root]))


def side_by_side(
    subject: Subject,
    first: Side,
    second: Side,
    *,
    rooted: bool = False,
    groups: Mapping[str, str] | None = None,
    full: str | None = None,
) -> Content:
    """Two trees of the same taxa, rooted and ordered alike. `rooted` ones keep their roots."""
    names = sorted(first.tree.names)
    if len(names) > _MOST_NAMED // 2:
        return None
    bit = {name: 1 << k for k, name in enumerate(names)}
    wanted = [sum(bit[name] for name in side.group) for side in (first, second)]
    trees = [first.tree, second.tree]
    shared = inner_splits(trees[0], rooted) & inner_splits(trees[1], rooted)
    if all(inner_splits(tree, rooted) == shared for tree in trees):
        return note(f"{first.title} and {second.title} have the same branches.")
    if not rooted and len(names) > 3:
        outgroup = subject.options.get("outgroup") or ()
        side = _common_root(trees[0], shared, wanted[0] | wanted[1], outgroup)
        trees = [_hung(tree, side) for tree in trees]
    ranks = {trees[0].names[node]: row for row, node in enumerate(lay_out(trees[0]).rows)}
    longest = max(map(len, names)) + 12 * bool(groups)
    width = max(410 - 7 * longest, 240) if len(names) <= _UNFOLDED else 280
    everything, figures, folds = (1 << len(names)) - 1, [], False
    for side_, tree, group in zip((first, second), trees, wanted, strict=True):
        bits = clade_bits(tree)
        keys = [b ^ everything if b & 1 and not rooted else b for b in bits]
        marked = {
            node
            for node, key in enumerate(keys[:-1])
            if (key in (group, group ^ everything) if group else key not in shared)
            and is_inner(key, len(names), rooted)
        }
        folded = _fold(tree, bits, keys, shared, wanted, groups or {})
        folds |= bool(folded)
        paint = observed_paint(subject, tree)[0] if group else None
        style = Style(width, 12, longest_name=34, unit=side_.unit, full=full, paint=paint)
        style = replace(style, marked=marked, bold=set(side_.group), ranks=ranks, folded=folded)
        if len(names) > _UNFOLDED:
            style = replace(
                style, labels=[text * (v in marked) for v, text in enumerate(tree.labels)]
            )
        block = tree_block(tree, replace(style, groups=groups or {}), "tree", None)
        figures.append(tag("div", tag("h3", side_.title), block))
    marks = "is the clade in question" if wanted[0] else "is not in the other tree"
    wedges = " A wedge stands for a clade that both trees have." * folds
    roots = " Both are drawn from the same root." * (not rooted)
    dots = f" A dot stands for support of {full}." * bool(full and len(names) <= _UNFOLDED)
    return [gallery(figures), note(f"A heavy, ringed branch {marks}.{dots}{wedges}{roots}")]


def _hung(tree: Tree, side: Sequence[str]) -> Tree:
    return replace(tree_edit.root_on_outgroup(tree_edit.unroot(tree), side), rooted=False)


def _common_root(tree: Tree, shared: set[int], avoid: int, outgroup: Collection[str]) -> list[str]:
    """The group in both trees, clear of `avoid`, most like the outgroup or the midpoint's."""
    names = sorted(tree.names)
    everything = (1 << len(names)) - 1
    target = sum(1 << k for k, name in enumerate(names) if name in outgroup)
    if not target:
        drawn = upright(tree)[0]
        bits = clade_bits(drawn)
        target = min((bits[node] for node in drawn.children()[-1]), key=int.bit_count)
    sides = [*(1 << k for k in range(len(names))), *sorted(shared)]
    sides += [split ^ everything for split in sorted(shared)]

    def merit(side: int) -> tuple[bool, float]:
        return not side & avoid, (side & target).bit_count() / (side | target).bit_count()

    return list(split_taxa(max(sides, key=merit), names, rooted=True))


def _fold(
    tree: Tree,
    bits: Sequence[int],
    keys: Sequence[int],
    shared: set[int],
    wanted: Sequence[int],
    groups: Mapping[str, str],
) -> dict[int, tuple[str, Sequence[str]]]:
    """The largest clades that hide nothing of the disagreement in question, or else of any."""
    if tree.num_tips <= _UNFOLDED:
        return {}
    names, parent = sorted(tree.names), tree.parent.tolist()
    group_bits: dict[str, int] = {}
    for k, name in enumerate(names):
        if name in groups:
            group_bits[groups[name]] = group_bits.get(groups[name], 0) | 1 << k
    named = {taxa: group for group, taxa in group_bits.items()}
    quiet = [node < tree.num_tips or keys[node] in shared for node in range(tree.num_nodes)]
    for node in range(tree.num_tips, tree.root):
        if wanted[0]:
            quiet[node] &= all(bits[node] & group in (0, bits[node]) for group in wanted)
            quiet[node] &= not named or any(not bits[node] & ~taxa for taxa in named)
        else:
            quiet[parent[node]] &= quiet[node]
    quiet[-1] = False
    folded, hidden = {}, [False] * tree.num_nodes
    for node in range(tree.root - 1, tree.num_tips - 1, -1):
        hidden[node] = hidden[parent[node]] or parent[node] in folded
        if quiet[node] and not hidden[node] and (size := bits[node].bit_count()) > 2:
            taxa = split_taxa(bits[node], names, rooted=True)
            whole = bits[node] in named
            title = (
                f"{named[bits[node]]} ({size})" if whole else f"{taxa[0][:22]} + {size - 1} more"
            )
            folded[node] = (title, taxa)
    return dict(folded)
