"""Composition that differs between lineages: +NH, +NHk, fixed levels and +NHS.

Each branch has a row of *traits*, which a tree carries along with its lengths: the branch's
shifts, or with levels the number of its level. The model's own coordinates are the root's shifts,
then estimated levels, or the persistence and the logarithm of the strength of shrinkage.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Codes, Floats, Ints
from heterotree.errors import InputError
from heterotree.models.axes import (
    Axes,
    NucleotideAxes,
    all_directions,
    directions_within_sites,
    garp_direction,
    learnt_directions,
)
from heterotree.models.coordinates import FIXED, Box, join_boxes, make_box
from heterotree.models.grammar import Term, format_values

MAX_SHIFT = 9.0
MAX_LEVELS = 50
MIN_STRENGTH, MAX_STRENGTH = 0.01, 1e5
_MAX_FREE_STATES = 6  # with more, a whole composition per branch is too many parameters


class Lineages:
    """`centre` is the shift of the data's pooled composition, where everything starts.

    `count` is the number of levels to estimate. `root` fixes the first shifts of the root.
    """

    def __init__(
        self,
        kind: Literal["free", "levels", "shrunk"],
        axes: Axes,
        centre: Floats,
        *,
        count: int = 0,
        fixed_levels: Floats | None = None,
        shrinkage: tuple[float, float] | None = None,
        root: Floats | None = None,
        axes_name: str = "",
    ) -> None:
        self.kind, self.axes, self.centre, self.count = kind, axes, centre, count
        self.num_axes = axes.count
        self.gc_only = isinstance(axes, NucleotideAxes) and axes.count == 1
        self.replaces_frequencies = isinstance(axes, NucleotideAxes) or (
            axes.count == axes.directions.shape[1] - 1
        )
        self.fixed_shrinkage, self.axes_name = shrinkage, axes_name
        self._fixed_levels, self._root = fixed_levels, root
        first = make_box(centre, -MAX_SHIFT, MAX_SHIFT, 0.1)
        fixed = np.empty(0) if root is None else root
        for array in (first.start, first.lower, first.upper):
            array[: len(fixed)] = fixed
        self.box = join_boxes([first, self._second_box()])
        self.free_parameters = axes.free_parameters + axes.count * (1 + count) - len(fixed)

    def _second_box(self) -> Box:
        if self.kind == "shrunk":
            # The optimiser leaves these alone, since their slopes are given as zero.
            strength, persistence = self.fixed_shrinkage or (2.0, 0.0)
            return make_box(np.array([persistence, np.log(strength)]), -20.0, 20.0, 1.0)
        if self.count == 0:
            return FIXED
        spread = np.linspace(-1, 1, self.count)[:, None] * np.eye(self.num_axes)[0]
        return make_box((self.centre + spread).ravel(), -MAX_SHIFT, MAX_SHIFT, 0.1)

    @property
    def name(self) -> str:
        if self._fixed_levels is not None:
            gc = self.compositions(self._fixed_levels)[:, 1:3].sum(1)
            return "+NH" + format_values(gc)
        strength = "" if self.fixed_shrinkage is None else format_values(self.fixed_shrinkage)
        return f"+NH{'S' if self.kind == 'shrunk' else self.count or ''}{strength}{self.axes_name}"

    def shrunk(self) -> "Lineages":
        """+NHS along the same axes: the smoothest of these models, and so the first to fit."""
        return Lineages("shrunk", self.axes, self.centre, root=self._root, axes_name=self.axes_name)

    def with_root(self, shifts: Floats) -> "Lineages":
        """This model with the first shifts of the root fixed."""
        return Lineages(
            self.kind,
            self.axes,
            self.centre,
            count=self.count,
            fixed_levels=self._fixed_levels,
            shrinkage=self.fixed_shrinkage,
            root=shifts,
            axes_name=self.axes_name,
        )

    @property
    def root_is_free(self) -> bool:
        return self._root is None

    def compositions(self, shifts: Floats) -> Floats:
        return self.axes.compositions(shifts)

    # The methods below take the whole of the model's x, which ends with our coordinates.

    def own(self, x: Floats) -> Floats:
        return x[len(x) - self.box.size :]

    def root_shift(self, x: Floats) -> Floats:
        return self.own(x)[: self.num_axes]

    def levels(self, x: Floats) -> Floats | None:
        if self.count:
            return self.own(x)[self.num_axes :].reshape(self.count, -1)
        return self._fixed_levels

    def strength(self, x: Floats) -> float:
        """The precision of a branch's shift, given its parent's."""
        return float(np.exp(x[-1])) if self.kind == "shrunk" else 0.0

    def persistence(self, x: Floats) -> float:
        """How much of its parent's departure from the mean a branch is expected to keep."""
        return float(x[-2]) if self.kind == "shrunk" else 0.0

    def parameters(
        self, x: Floats, states: str, equilibria: Callable[[Floats], Floats]
    ) -> dict[str, Any]:
        """What there is to report besides the root's and the branches' compositions."""
        result: dict[str, Any] = {}
        if not self.replaces_frequencies:
            rows = self.axes.directions.tolist()
            result["axes"] = [dict(zip(states, row, strict=True)) for row in rows]
        if (levels := self.levels(x)) is not None:
            rows = equilibria(self.compositions(levels)).tolist()
            result["levels"] = [dict(zip(states, row, strict=True)) for row in rows]
        if self.kind == "shrunk":
            result["shrinkage"] = self.strength(x)
            result["persistence"] = self.persistence(x)
        return result

    def shifts(self, x: Floats, traits: Floats) -> Floats:
        levels = self.levels(x)
        return traits if levels is None else levels[traits[:, 0].astype(int)]

    def nearest_traits(self, x: Floats, shifts: Floats) -> Floats:
        levels = self.levels(x)
        if levels is None:
            return shifts.clip(-MAX_SHIFT, MAX_SHIFT)
        distances = ((shifts[:, None] - levels) ** 2).sum(-1)
        nearest: Floats = distances.argmin(1)[:, None].astype(float)
        return nearest

    def palette(self, x: Floats) -> Floats:
        """Traits worth trying on a branch outright, since no slope would lead to them."""
        levels = self.levels(x)
        if levels is not None:
            return np.arange(len(levels), dtype=float)[:, None]
        if self.kind == "shrunk":  # the neighbours hold a branch's shift in place
            return np.empty((0, self.num_axes))
        return self.centre + 3 * np.vstack([np.eye(self.num_axes), -np.eye(self.num_axes)])

    def penalty(self, x: Floats, shifts: Floats, parent: Ints) -> tuple[float, Floats]:
        """The penalty of +NHS and its slope by the shifts, whose last row stands for the root."""
        slope = np.zeros(shifts.shape)
        if self.kind != "shrunk":
            return 0.0, slope
        shifts = np.vstack([shifts[:-1], self.root_shift(x)])
        persistence = self.persistence(x)
        change = shifts[1:-1] - persistence * shifts[parent[1:-1]]
        if persistence < 1:  # the rest of the pull is toward the mean that fits best
            change -= change.mean(0)
        slope[1:-1] = change
        np.subtract.at(slope, parent[1:-1], persistence * change)
        return self.strength(x) * float((change**2).sum()) / 2, self.strength(x) * slope

    def gradient(self, traits: Floats, by_root: Floats, by_shifts: Floats) -> Floats:
        """The slope by our coordinates, from those by the shifts of the root and the branches."""
        rest = np.zeros(self.box.size - self.num_axes)
        if self.count:
            np.add.at(rest.reshape(self.count, -1), traits[:, 0].astype(int), by_shifts)
        return np.concatenate([by_root, rest])


def make_lineages(
    term: Term,
    axes_term: Term | None,
    alphabet: Alphabet,
    *,
    gc_only: bool,
    base: Floats,
    counts: Floats | None,
    sites: Codes | None = None,
) -> Lineages:
    """`counts[taxon, state]` are the data's, if any. `base` is the unshifted composition.

    A mixture also gives the data's `sites`, and learns its axes from them unless told otherwise.
    """
    if axes_term is None and sites is not None and alphabet.size > _MAX_FREE_STATES:
        axes_term = Term("AX3")
    axes, axes_name = _make_axes(axes_term, alphabet, gc_only, base, counts, sites)
    centre = axes.project(base).clip(-MAX_SHIFT, MAX_SHIFT)
    suffix = term.key[2:]
    if suffix == "S":
        return Lineages("shrunk", axes, centre, shrinkage=_shrinkage(term), axes_name=axes_name)
    count = int(suffix) if suffix else 0 if term.values is None else len(term.values)
    if (suffix or term.values is not None) and not 1 <= count <= MAX_LEVELS:
        raise InputError(f"+{term.text} needs 1 to {MAX_LEVELS} levels, as in +NH3")
    if term.values is None:
        return Lineages(
            "levels" if count else "free", axes, centre, count=count, axes_name=axes_name
        )
    gc = term.numbers((count,), f"{count} levels of G+C")
    if sites is not None:
        raise InputError(
            "fixed levels of G+C cannot be fitted with a profile mixture, whose weights would "
            f"move them; +NH{count} estimates the levels"
        )
    if not gc_only:
        raise InputError("fixed levels of G+C need T92, as in T92+NH{0.25,0.5,0.75}")
    if not ((gc >= 0.001) & (gc <= 0.999)).all():
        raise InputError(f"the levels of +{term.text} are G+C contents, from 0.001 to 0.999")
    return Lineages("levels", axes, centre, fixed_levels=np.log(gc / (1 - gc))[:, None])


def _shrinkage(term: Term) -> tuple[float, float] | None:
    if term.values is None:
        return None
    strength, persistence, *_ = *term.numbers((1, 2), "a strength, then a persistence,"), 1.0
    if not MIN_STRENGTH <= strength <= MAX_STRENGTH or persistence > 1:
        raise InputError(
            f"+NHS takes a strength of {MIN_STRENGTH} to {MAX_STRENGTH:g} and a persistence up to 1"
        )
    return float(strength), float(persistence)


def _make_axes(
    term: Term | None,
    alphabet: Alphabet,
    gc_only: bool,
    base: Floats,
    counts: Floats | None,
    sites: Codes | None,
) -> tuple[Axes, str]:
    size = alphabet.size
    if alphabet.kind == "dna":
        if term is not None:
            raise InputError(f"+{term.text} is not for DNA: T92+NH varies G+C, HKY+NH all of it")
        if gc_only or sites is None:  # only along straight axes do shifts add up as tilts do
            return NucleotideAxes(1 if gc_only else 3), ""
    if term is None and alphabet.kind == "protein":
        return Axes(base, garp_direction(alphabet.states)), ""
    if term is not None and term.key == "GARP":
        if alphabet.kind != "protein":
            raise InputError("+GARP is an axis for amino acids; +AX1 learns one from any data")
        return Axes(base, garp_direction(alphabet.states)), "+GARP"
    if term is None and (size <= _MAX_FREE_STATES or counts is None):
        return Axes(base, all_directions(size)), ""
    number = 2 if term is None else int(term.key[2:])
    if not 1 <= number <= min(3, size - 1):
        raise InputError(f"+AX takes 1 to {min(3, size - 1)} axes, as in +AX1")
    if counts is None:  # the tree must then give the compositions themselves
        return Axes(base, all_directions(size)[:number]), f"+AX{number}"
    if sites is None:
        directions = learnt_directions(counts, number)
    else:
        directions = directions_within_sites(counts, number, sites)
    return Axes(base, directions, learnt=True), f"+AX{number}"
