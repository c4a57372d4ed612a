"""The colours of a tree's branches, and the key that explains them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.data.tree import Tree
from heterotree.report.colors import BRANCH, MUTED, RISING, SERIES, TWO_SIDED
from heterotree.report.drawing import Areas, Mark, Text, box, text_width
from heterotree.report.layout import totals

# Smaller differences in composition stay near grey, so that noise does not look like a finding.
_LEAST_SPREAD = 0.05
_RAMP_WIDTH = 120


class Key(NamedTuple):
    """A ramp of colours between two labelled ends."""

    title: str
    ramp: Sequence[str]
    low: str
    high: str

    @property
    def width(self) -> float:
        return text_width(self.title + self.low + self.high, 11) + _RAMP_WIDTH + 18

    def marks(self, x: float, y: float) -> list[Mark]:
        left = x + text_width(self.title + self.low, 11) + 12
        step = _RAMP_WIDTH / len(self.ramp)
        marks: list[Mark] = [
            Areas([box(left + k * step, y - 4, left + _RAMP_WIDTH, y + 4)], color)
            for k, color in enumerate(self.ramp)
        ]
        return [
            *marks,
            Text(left - text_width(self.low, 11) - 14, y, self.title, anchor="end", color=MUTED),
            Text(left - 5, y, self.low, anchor="end", color=MUTED),
            Text(left + _RAMP_WIDTH + 5, y, self.high, color=MUTED),
        ]


class Paint(NamedTuple):
    """A colour for the branch above each node, and perhaps a value to print after each name."""

    colors: Sequence[str]
    key: Key | None = None
    notes: Sequence[str] | None = None


class Scale(NamedTuple):
    """Numbers to colours."""

    title: str
    low: float
    high: float
    ramp: Sequence[str] = RISING
    style: str = ".3g"

    def shades(self, values: Floats) -> Ints:
        """The place of each value on the ramp. NaN comes after its end."""
        shares = ((values - self.low) / (self.high - self.low or 1)).clip(0, 1)
        places = np.rint(shares * (len(self.ramp) - 1))
        return np.where(np.isnan(values), len(self.ramp), places).astype(np.int64)

    def colors(self, values: Sequence[float]) -> list[str]:
        colors = [*self.ramp, BRANCH]
        return [colors[shade] for shade in self.shades(np.array(values, float)).tolist()]

    @property
    def key(self) -> Key:
        return Key(self.title, self.ramp, *(format(v, self.style) for v in (self.low, self.high)))

    def paint(self, tree: Tree, values: Sequence[float]) -> Paint:
        notes = ["" if math.isnan(v) else format(v, self.style) for v in values[: tree.num_tips]]
        return Paint(self.colors(values), self.key, notes)


def composition_scale(title: str, values: Sequence[float]) -> Scale:
    """Grey in the middle of the values, blue below and orange above."""
    known = [value for value in values if not math.isnan(value)] or [0.5]
    middle = (min(known) + max(known)) / 2
    spread = max(max(known) - middle, _LEAST_SPREAD)
    return Scale(title, max(middle - spread, 0), min(middle + spread, 1), TWO_SIDED, ".0%")


def measure(frequencies: Floats | Ints, states: str) -> tuple[str, list[float]]:
    """The title and the values of one number that sums up each row of counts or frequencies."""
    counts = np.asarray(frequencies, float)

    def share(part: str, whole: str) -> Floats:
        above, below = (counts[:, [s in some for s in states]].sum(1) for some in (part, whole))
        shares: Floats = np.divide(above, below, out=np.full(len(counts), np.nan), where=below > 0)
        return shares

    if set(states) == set("ACGT"):
        return "G+C content", share("GC", states).tolist()
    if set(states) > set("GARPFYMINK"):
        return "GARP share of GARP + FYMINK", share("GARP", "GARPFYMINK").tolist()
    present = counts.any(1)
    state = max(states, key=lambda s: np.ptp(share(s, states)[present]) if present.any() else 0)
    return f"Frequency of state {state}", share(state, states).tolist()


def from_tips(tree: Tree, values: Mapping[str, float]) -> list[float]:
    """For each node, the mean over those of its tips that have a value."""
    at_tips = np.array([values.get(name, math.nan) for name in tree.names])
    sums = totals(tree, np.nan_to_num(at_tips).tolist())
    counts = totals(tree, (~np.isnan(at_tips) * 1.0).tolist())
    return [total / count if count else math.nan for total, count in zip(sums, counts, strict=True)]


def group_colors(groups: Iterable[str]) -> dict[str, str]:
    """A colour for each group, in order of first mention."""
    return {name: SERIES[k % len(SERIES)] for k, name in enumerate(dict.fromkeys(groups))}


def by_groups(tree: Tree, groups: Mapping[str, str]) -> Paint:
    """A branch takes a group's colour if all the tips below it are in that group."""
    found = {tip: groups.get(name, "") for tip, name in enumerate(tree.names)}
    for node, above in enumerate(tree.parent[:-1].tolist()):
        if found.setdefault(above, found[node]) != found[node]:
            found[above] = ""
    colors = group_colors(groups.values())
    return Paint([colors.get(found[node], BRANCH) for node in range(tree.num_nodes)])
