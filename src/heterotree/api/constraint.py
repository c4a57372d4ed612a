"""The tree whose splits a search must keep."""

from heterotree.api.source import Source
from heterotree.data.alignment import Alignment
from heterotree.data.taxon_match import find_names
from heterotree.data.tree import Tree
from heterotree.data.tree_edit import canonical, match_taxa, prune, root_near_outgroup, unroot
from heterotree.errors import InputError
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor


def load_constraint(
    trees: list[Tree],
    origin: Input,
    source: Source,
    kept: Alignment,
    monitor: Monitor,
    outgroup: list[str] | None = None,
) -> Tree | None:
    """The constraint, unrooted and on taxa of `kept`. None if the filters leave it no split."""
    title = "the constraint" + (f" in {origin.path}" if origin.path else "")
    if len(trees) > 1:
        raise InputError(
            f"--constraint takes one tree, but {origin.path or 'it'} has {len(trees)}. Put all "
            "the groups into one tree, such as ((A,B),(C,D),E); or take their consensus."
        )
    names = find_names(trees[0].names, source.whole.names, "T" + title[1:], source.name)
    tree = unroot(match_taxa(trees[0], names))
    if _count_splits(tree) == 0:
        raise InputError(
            f"T{title[1:]} rules out no tree. It is read as unrooted, and taxa that it does not "
            "name may go anywhere, even inside a group. So name at least two taxa outside each "
            "group, as in ((A,B),C,D); and all of them to make the group a clade."
        )
    left = set(names) & set(kept.names)
    if len(left) < 4 or _count_splits(tree := canonical(prune(tree, left))) == 0:
        monitor.warn(f"Among the taxa that are kept, every tree obeys {title}.")
        return None
    named = sorted(left & set(outgroup or ()))
    if 0 < len(named) < len(left) and root_near_outgroup(tree, named)[1]:
        raise InputError(
            f"No tree can both obey {title} and part the outgroup from the other taxa. "
            "Change the constraint, or give a smaller --outgroup (one taxon always works)."
        )
    monitor.note(
        f"Constraint: {_count_splits(tree):,} to keep of the splits among {len(left):,} of the "
        f"{kept.num_taxa:,} taxa."
    )
    return tree


def _count_splits(unrooted: Tree) -> int:
    return unrooted.num_nodes - unrooted.num_tips - 1
