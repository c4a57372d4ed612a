"""Calibrations from a file or a mapping, and the bounds that they put on a tree's nodes."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from heterotree.api.inputs import FilePath
from heterotree.data.names import list_names, listing
from heterotree.data.taxon_match import find_names
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.formats.calibrations import (
    ROOT,
    Calibration,
    Calibrations,
    KnownNames,
    make_calibration,
    parse_calibrations,
)
from heterotree.formats.files import MAX_TABLE_CHARACTERS, naming, read_text
from heterotree.formats.times import OPEN, TimeReader
from heterotree.runs.identity import Input
from heterotree.runs.monitor import Monitor
from heterotree.statistics.ages import Bounds, common_ancestor

Time = float | str | tuple[float | None, float | None]
CalibrationSource = FilePath | Mapping[str | tuple[str, ...], Time]


def load_calibrations(
    source: CalibrationSource, known: KnownNames, dates: bool
) -> tuple[Calibrations, Input]:
    if isinstance(source, Mapping):
        entries = [
            typed_calibration(taxa, time, f"the entry {taxa!r}", known, dates)
            for taxa, time in source.items()
        ]
        return Calibrations(entries), Input.of_text(repr(entries))
    with naming(source):
        text = read_text(source, MAX_TABLE_CHARACTERS)
        found = parse_calibrations(text, known, dates)
        if not any((each.low, each.high) != OPEN for each in found.entries):
            raise InputError("it gives no time. Write lines of taxa and a time, as in 'A,B 60:70'.")
    entries = [replace(each, place=f"{each.place} of {source}") for each in found.entries]
    given = Input.of_file(Path(source)) if os.path.isfile(source) else Input.of_text(text)
    return replace(found, entries=entries), given


def typed_calibration(
    taxa: str | tuple[str, ...], time: Time, place: str, known: KnownNames, dates: bool
) -> Calibration:
    if isinstance(time, tuple | list):
        time = " ".join(f"{word} {end}" for word, end in zip(("min", "max"), time, strict=True))
    names = known.split(taxa) if isinstance(taxa, str) else tuple(known.find(n) or n for n in taxa)
    with naming(place):
        return make_calibration(names, TimeReader(dates).span(str(time)), place)


def node_names(tree: Tree) -> dict[str, int]:
    """The nodes that can be named: the root, those with a label that no other has, and tips."""
    labels = [label.partition("/")[0] for label in tree.labels]  # the rest is support
    uses = Counter(labels)
    inner = {x: node for node, x in enumerate(labels) if x[:1].isalpha() and uses[x] == 1}
    return {ROOT: tree.root} | inner | {name: tip for tip, name in enumerate(tree.names)}


@dataclass(frozen=True, eq=False)
class Calibrated:
    """`bounds` are ages. With dates, they count back from `present`, the latest tip's date."""

    bounds: Bounds
    present: float | None
    by_node: dict[int, list[Calibration]]


def calibrate(
    tree: Tree, entries: list[Calibration], dates: bool, title: str, monitor: Monitor
) -> Calibrated:
    """Put the calibrations on their nodes, and refuse those that contradict each other."""
    by_node, tips = _place(tree, entries, dates, title, monitor), tree.num_tips
    low, high = np.full(tree.num_nodes, -math.inf), np.full(tree.num_nodes, math.inf)
    for node, group in by_node.items():
        low[node], high[node] = max(each.low for each in group), min(each.high for each in group)
    unlisted, present = [tip for tip in range(tips) if tip not in by_node], None
    if dates:
        given = np.concatenate([low[:tips], high[:tips]])
        present = float(given[np.isfinite(given)].max()) if len(unlisted) < tips else 0.0
        low, high = present - high, present - low
    if not dates or len(unlisted) == tips:
        high[unlisted] = 0
    elif unlisted:
        monitor.warn(
            f"Tips of {title} with no date: {list_names(tree.names[tip] for tip in unlisted)}. "
            f"Their dates are estimated, as no later than {present:.10g}."
        )
    calibrated = Calibrated(Bounds(tree, np.maximum(low, 0), high), present, by_node)
    if clashes := [_clash(calibrated, *pair) for pair in calibrated.bounds.clashes()]:
        raise InputError(
            f"The calibrations contradict each other on {title}: "
            f"{listing(list(dict.fromkeys(clashes)))}. Correct them, or check the rooted tree."
        )
    return calibrated


def _place(
    tree: Tree, entries: list[Calibration], dates: bool, title: str, monitor: Monitor
) -> dict[int, list[Calibration]]:
    nodes, parent = node_names(tree), tree.parent.tolist()
    by_node: dict[int, list[Calibration]] = {}
    # A list of samples often outlives some of them, but a list of which none fits is a mistake.
    lenient, skipped = dates and any(each.names[0] in nodes for each in entries), []
    for each in (each for each in entries if (each.low, each.high) != OPEN):
        if lenient and len(each.names) == 1 and each.names[0] not in nodes:
            skipped.append(each.names[0])
            continue
        unknown = [name for name in each.names if name not in nodes]
        if unknown:
            find_names(unknown, tree.names, each.place[0].upper() + each.place[1:], title)
            raise InputError(
                f"{each.place}: {title} has no {list_names(unknown)}. Spell it as the tree does."
            )
        node = common_ancestor(parent, [nodes[name] for name in each.names])
        by_node.setdefault(node, []).append(each)
    if skipped:
        monitor.warn(f"Dates of taxa that are not in {title} are not used: {list_names(skipped)}.")
    return by_node


def _clash(calibrated: Calibrated, old: int, young: int) -> str:
    """Why node `old` must be older than `young` can be."""
    dates = calibrated.present is not None

    def limit(node: int, least_age: bool) -> str:
        if node not in calibrated.by_node:
            return f"the tips (at {calibrated.present or 0:.10g})"
        group = calibrated.by_node[node]
        if least_age != dates:
            each = max(group, key=lambda each: each.low)
            words = f"{'no earlier than' if dates else 'at least'} {each.low:.10g}"
        else:
            each = min(group, key=lambda each: each.high)
            words = f"{'no later than' if dates else 'at most'} {each.high:.10g}"
        return f"{listing(each.names)} ({words}, by {each.place})"

    if old != young:
        return f"{limit(young, False)} must be older than {limit(old, True)}"
    if calibrated.bounds.high[young] < 0:
        return f"{limit(young, False)} must be older than the tips (at {calibrated.present:.10g})"
    return f"{limit(young, False)} is the same node as {limit(old, True)}"
