"""Stationary frequencies: fixed, counted from the data, or estimated."""

from typing import Literal

import numpy as np

from heterotree.data.alphabet import Alphabet
from heterotree.data.arrays import Floats
from heterotree.models.coordinates import FIXED, make_box, softmax, softmax_gradient
from heterotree.models.grammar import format_values

# An absent state costs about FLOOR log units per site, so the floor is kept very low.
FLOOR = 1e-9

Source = Literal["equal", "matrix", "given", "counted", "estimated"]


def floored(values: Floats, least: float = FLOOR) -> Floats:
    """Each row as shares of its sum, none of them much below `least`."""
    raised = np.maximum(values / values.sum(-1, keepdims=True), least)
    shares: Floats = raised / raised.sum(-1, keepdims=True)
    return shares


class Frequencies:
    """`values` are the frequencies themselves, or the start if they are to be estimated."""

    def __init__(self, source: Source, values: Floats) -> None:
        self.source, self._values = source, floored(values)
        self.free_parameters = len(values) - 1 if source in ("counted", "estimated") else 0
        self.box = FIXED
        if source == "estimated":
            logits = np.log(self._values * len(values))
            self.box = make_box(logits, -20.0, 8.0, 2 * self._values + 0.01)

    @property
    def name(self) -> str:
        if self.source == "given":
            return "+F" + format_values(self._values)
        return {"equal": "+FQ", "matrix": "", "counted": "+F", "estimated": "+FO"}[self.source]

    def values(self, x: Floats) -> Floats:
        return softmax(x) if len(x) else self._values

    def gradient(self, values: Floats, by_values: Floats) -> Floats:
        return softmax_gradient(values, by_values)

    def fixed(self, x: Floats) -> "Frequencies":
        return Frequencies("given", self.values(x)) if self.free_parameters else self


class StrandFrequencies(Frequencies):
    """DNA with A = T and C = G (Tamura 1992). The one coordinate is the logit of G+C."""

    def __init__(self, source: Source, values: Floats) -> None:
        super().__init__(source, values + values[::-1])
        self.free_parameters = min(self.free_parameters, 1)
        if source == "estimated":
            self.box = make_box(np.log(self._values[1:2] / self._values[0]), -20.0, 20.0, 0.5)

    def values(self, x: Floats) -> Floats:
        return softmax(np.array([0.0, x[0], x[0], 0.0])) if len(x) else self._values

    def gradient(self, values: Floats, by_values: Floats) -> Floats:
        return np.array([softmax_gradient(values, by_values)[1:3].sum()])


def count_frequencies(alphabet: Alphabet, counts: Floats) -> Floats:
    """Frequencies of the states, from the number of cells that hold each code.

    Gaps and ambiguous cells are shared among their states in proportion to the current
    frequencies. IQ-TREE stops after eight rounds from equal frequencies, short of convergence
    on gappy data, and so do we: `+F` then means the same model in both programs.
    """
    masks = np.array(alphabet.masks[: len(counts)])
    allowed = (masks[:, None] >> np.arange(alphabet.size) & 1)[counts > 0].astype(float)
    counts = counts[counts > 0]
    frequencies = np.full(alphabet.size, 1 / alphabet.size)
    for _ in range(8 if len(counts) else 0):
        frequencies *= (counts / (allowed @ frequencies)) @ allowed / counts.sum()
    return frequencies
