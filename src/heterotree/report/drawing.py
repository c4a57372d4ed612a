"""What a figure is made of, whatever file it goes to. Units are CSS pixels, with y downwards."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from heterotree.report.colors import INK

Point = tuple[float, float]
FONTS = ("Helvetica", "Arial", "Liberation Sans", "DejaVu Sans")


class Lines(NamedTuple):
    paths: Sequence[Sequence[Point]]
    color: str = INK
    width: float = 1
    dashed: bool = False
    opacity: float = 1


class Areas(NamedTuple):
    paths: Sequence[Sequence[Point]]
    color: str


class Dots(NamedTuple):
    points: Sequence[Point]
    radius: float
    color: str = INK
    opacity: float = 1
    square: bool = False


class Text(NamedTuple):
    """`y` is the middle of the line. A search for any of `taxa` finds this text."""

    x: float
    y: float
    text: str
    size: float = 11
    anchor: Literal["start", "middle", "end"] = "start"
    color: str = INK
    bold: bool = False
    upwards: bool = False
    taxa: Sequence[str] = ()

    @property
    def origin(self) -> Point:
        """The anchor on the baseline."""
        drop = 0.35 * self.size
        return (self.x + drop, self.y) if self.upwards else (self.x, self.y + drop)


Mark = Lines | Areas | Dots | Text


class Drawing(NamedTuple):
    """Later marks cover earlier ones. For a tree, `rows` has the y of its first and last tip."""

    width: float
    height: float
    marks: list[Mark]
    rows: Point | None = None


def box(left: float, top: float, right: float, bottom: float) -> list[Point]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def text_width(text: str, size: float) -> float:
    """A generous guess, since the reader's machine chooses the font."""
    broad = sum(0.8 if c > "\u2e7f" else 0.5 if c in "MWmw" else 0.25 * c.isupper() for c in text)
    return size * 0.58 * (len(text) + broad)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def round_step(size: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is at most `size`."""
    power = 10.0 ** math.floor(math.log10(size))
    return power * max(step for step in (1, 2, 5) if step == 1 or step * power <= size)
