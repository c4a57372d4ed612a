"""What the colours of a drawn tree stand for."""

import math
import os
from pathlib import Path
from typing import TypeVar

from heterotree.api.inputs import FilePath, TreeSource
from heterotree.api.tree_labels import NUMBER, support_values
from heterotree.api.tree_sample import Entry
from heterotree.data.names import list_names
from heterotree.data.splits import clade_bits
from heterotree.data.taxon_match import match_names
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.clades import read_clades
from heterotree.formats.files import naming, read_text
from heterotree.formats.trees import parse_annotation
from heterotree.report.colors import BRANCH
from heterotree.report.paint import (
    Paint,
    Scale,
    composition_scale,
    from_tips,
    group_colors,
    measure,
)
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor

Value = TypeVar("Value")

_STATES = {4: "ACGT", 20: "ARNDCQEGHILKMFPSTWYV"}


class Coloring:
    """The files and options that colour the tree of `entry`, which came from `source`."""

    def __init__(
        self,
        entry: Entry,
        source: TreeSource,
        color: str | None,
        alignment: FilePath | None,
        clades: FilePath | None,
    ) -> None:
        if alignment is not None and color not in (None, "composition"):
            raise InputError("--alignment and --color each colour the branches. Give one of them.")
        self._entry, self._source, self._color = entry, source, color
        self.inputs: dict[str, Input] = {}
        self._clades = self._alignment = None
        if clades is not None:
            self._clades = read_clades(clades, entry.tree.names)
            is_file = os.path.isfile(clades)
            found = Input.of_file(Path(clades)) if is_file else Input.of_text(repr(self._clades))
            self.inputs["clades"] = found
        if alignment is not None:
            from heterotree.api.source import Source  # slow to load

            given = Source(alignment, None, None, None, None)
            self._alignment, self.inputs["alignment"] = given.whole, given.input

    def apply(self, tree: Tree, monitor: Monitor) -> tuple[Paint | None, dict[str, str]]:
        """The colours on `tree`, which may have been rerooted, and the group of each taxon."""
        groups, color, given = self._groups(monitor), self._color, self._entry.tree
        if self._alignment is not None:
            return self._observed(tree, monitor), groups
        if color == "none":
            return Paint([BRANCH] * tree.num_nodes), groups
        if color == "support":
            return _by_support(tree), groups
        if color is not None and color != "composition":
            return self._annotated(tree, color, groups)
        if given.compositions is None:
            if color:
                raise InputError(
                    f"{self._entry.title} has no compositions. Draw the model.nwk of a "
                    "non-homogeneous fit, or give the sequences with --alignment."
                )
            return None, groups
        size = given.compositions.shape[1]
        title, values = measure(
            given.compositions, _STATES.get(size, "0123456789ABCDEFGHIJ"[:size])
        )
        carried = self._carry(tree, dict(enumerate(values)), math.nan)
        return composition_scale(f"{title} at equilibrium", values).paint(tree, carried), groups

    def _groups(self, monitor: Monitor) -> dict[str, str]:
        if self._clades is None:
            return {}
        if self._clades.absent:
            monitor.warn(
                f"--clades lists taxa that the tree lacks: {list_names(self._clades.absent)}."
            )
        sets = self._clades.groups or self._clades.hypotheses
        groups = {name: group for group, taxa in sets.items() for name in sorted(taxa)}
        if len(groups) < sum(map(len, sets.values())):
            monitor.warn("--clades puts some taxa in several groups. They are drawn in the last.")
        return groups

    def _observed(self, tree: Tree, monitor: Monitor) -> Paint:
        assert self._alignment is not None
        alphabet, names = self._alignment.alphabet, self._alignment.names
        counts = self._alignment.code_counts_by_taxon()[:, : alphabet.size]
        title, values = measure(counts, alphabet.states)
        by_name, matches = dict(zip(names, values, strict=True)), match_names(tree.names, names)
        if not matches:
            raise InputError(
                f"--alignment has none of the taxa of {self._entry.title}, such as "
                f"{list_names(tree.names, 3)}. Give the alignment that the tree came from."
            )
        if lacking := set(tree.names) - set(matches):
            monitor.warn(f"--alignment lacks {list_names(lacking)}, so they have no colour.")
        at_nodes = from_tips(tree, {name: by_name[match] for name, match in matches.items()})
        return composition_scale(title, at_nodes).paint(tree, at_nodes)

    def _annotated(
        self, tree: Tree, key: str, groups: dict[str, str]
    ) -> tuple[Paint, dict[str, str]]:
        source, text = self._source, ""
        if isinstance(source, str | os.PathLike):
            with naming(source):
                text = read_text(source) if os.path.isfile(source) else os.fspath(source)
        found = parse_annotation(text, key, self._entry.number - 1)
        if not found or any(value.startswith("{") for value in found.values()):
            raise InputError(
                f"--color is '{key}', but {self._entry.title} has no comment [&{key}=...] with a "
                "single value. Give a key of a tree in a file, or composition, support or none."
            )
        if all(map(NUMBER.fullmatch, found.values())):
            numbers = {node: float(value) for node, value in found.items()}
            scale = Scale(key, min(numbers.values()), max(numbers.values()))
            return scale.paint(tree, self._carry(tree, numbers, math.nan)), groups
        kinds = self._carry(tree, found, "")
        at_tips = {name: kind for name, kind in zip(tree.names, kinds, strict=False) if kind}
        colors = group_colors([*at_tips.values(), *filter(None, kinds)])
        notes = kinds[: tree.num_tips] if groups else None
        return Paint([colors.get(kind, BRANCH) for kind in kinds], notes=notes), groups or at_tips

    def _carry(self, tree: Tree, values: dict[int, Value], absent: Value) -> list[Value]:
        """Values on the nodes of the tree as given, moved to the same branches of `tree`."""
        bits = clade_bits(self._entry.tree)
        on_branch = {bits[node] ^ bits[-1]: value for node, value in values.items()}
        on_branch |= {bits[node]: value for node, value in values.items()}
        return [on_branch.get(clade, absent) for clade in clade_bits(tree)]


def _by_support(tree: Tree) -> Paint:
    """By the last number of each label, on a scale of 1 or of 100."""
    values = [(support_values(label) or [math.nan])[-1] for label in tree.labels]
    if all(map(math.isnan, values)):
        raise InputError("The tree has no support values to colour by. Leave out --color.")
    scale = Scale("Support", 0, 100 if any(value > 1 for value in values) else 1)
    return Paint(scale.colors(values), scale.key)
