"""Colours that stay apart under colour blindness. None is the only sign of what it means."""

from collections.abc import Sequence
from itertools import pairwise

INK = "#22292f"
MUTED = "#5c6670"
RULE = "#c9cfd5"
FAINT = "#eef0f2"
BRANCH = "#434c55"
BLUE = "#0072b2"
RED = "#d55e00"

# Those of Okabe and Ito, with a purple for their yellow, which is too pale for a line.
SERIES = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", RED, "#5e3c99")


def _blend(stops: Sequence[tuple[int, int, int]]) -> tuple[str, ...]:
    steps = [
        [round(a + (b - a) * step / 8) for a, b in zip(start, end, strict=True)]
        for start, end in pairwise(stops)
        for step in range(8)
    ]
    return tuple("#{:02x}{:02x}{:02x}".format(*color) for color in [*steps, stops[-1]])


# The middle is grey, not white, because it has to show as a thin branch.
TWO_SIDED = _blend([(12, 68, 150), (66, 146, 208), (165, 168, 172), (232, 142, 44), (176, 58, 4)])
RISING = _blend([(200, 208, 216), (86, 160, 210), (8, 48, 107)])
SHADES = _blend([(247, 250, 253), (107, 174, 214), (8, 48, 107)])
