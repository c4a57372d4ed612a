"""Plots with axes, as drawings."""

import math
from collections.abc import Sequence

import numpy as np

from heterotree.data.arrays import Floats, Ints
from heterotree.report.colors import BLUE, FAINT, INK, MUTED, RED, RULE, SERIES, SHADES
from heterotree.report.drawing import (
    Areas,
    Dots,
    Drawing,
    Lines,
    Mark,
    Point,
    Text,
    box,
    round_step,
    shorten,
    text_width,
)
from heterotree.report.paint import Scale

Numbers = Sequence[float] | Floats | Ints
_MOST_POINTS = 400  # of one line


class Axis:
    """Values to pixels, over a little more than the range of `values`."""

    def __init__(self, values: Numbers, start: float, end: float, style: str = "") -> None:
        known = np.asarray(values, float)
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        spare = 0.04 * (high - low)
        if spare <= 1e-12 * abs(high):
            spare = 0.05 * abs(high) or 1
        self.low, self.high = low - spare * (low != 0), high + spare
        self.start, self.end = start, end
        step = round_step((self.high - self.low) / 2.5)
        first, last = math.ceil(self.low / step), math.floor(self.high / step)
        digits = max(-math.floor(math.log10(step * (100 if style else 1))), 0)
        form = ".3g" if digits > 6 or step > 1e9 else f",.{digits}{style or 'f'}"
        self.ticks = [(k * step, format(k * step, form)) for k in range(first, last + 1)]

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return self.start + (self.end - self.start) * min(max(share, 0), 1)


class Plot:
    """Axes that hold `xs` and `ys`, to which marks are added. Without `ys` there is no y axis."""

    def __init__(
        self,
        xs: Numbers,
        ys: Numbers | None,
        x_title: str,
        y_title: str = "",
        *,
        title: str = "",
        size: Point = (420, 290),
        left: float = 0,
        x_style: str = "",
    ) -> None:
        self.size = size
        self.top, self.bottom, self.right = 30 if title else 12, size[1] - 42, size[0] - 22
        self.y = Axis([0, 1] if ys is None else ys, self.bottom, self.top)
        ticks = [] if ys is None else self.y.ticks
        widest = max((text_width(text, 10) for _, text in ticks), default=0)
        self.left = left or 16 + widest + 20 * bool(y_title)
        self.x = Axis(xs, self.left, self.right, x_style)
        across = [[(self.left, self.y(at)), (self.right, self.y(at))] for at, _ in ticks]
        notches = [[(self.x(v), self.bottom + d) for d in (0, 4)] for v, _ in self.x.ticks]
        self.marks: list[Mark] = [
            Lines(across, FAINT),
            Lines([[(self.left, self.bottom), (self.right, self.bottom)], *notches], RULE),
            *(Text(self.left - 6, self.y(at), text, 10, "end", MUTED) for at, text in ticks),
            *(Text(self.x(v), self.bottom + 13, t, 10, "middle", MUTED) for v, t in self.x.ticks),
            Text((self.left + self.right) / 2, self.bottom + 31, x_title, anchor="middle"),
            Text(10, (self.top + self.bottom) / 2, y_title, anchor="middle", upwards=True),
            Text(self.left, 12, title, 12, bold=True),
        ]

    def points(self, xs: Numbers, ys: Numbers) -> list[Point]:
        pairs = zip(map(float, xs), map(float, ys), strict=True)
        return [(self.x(x), self.y(y)) for x, y in pairs if math.isfinite(x + y)]

    def upright(self, x: float, color: str, width: float = 1, dashed: bool = False) -> None:
        line = [(self.x(x), self.top), (self.x(x), self.bottom)]
        self.marks.append(Lines([line], color, width, dashed))

    def drawing(self) -> Drawing:
        return Drawing(*self.size, self.marks)


def saturation_plot(paths: Floats, distances: Floats, slope: float) -> Drawing:
    titles = "Substitutions per site along the tree", "Share of sites that differ"
    plot = Plot(np.append(paths, 0), np.append(distances, 0), *titles)
    for rise, color, dashed in ((1.0, MUTED, True), (slope, INK, False)):
        end = min(plot.x.high, plot.y.high / max(rise, 1e-9))
        plot.marks.append(Lines([plot.points([0, end], [0, rise * end])], color, 1, dashed))
    radius = 3.5 if len(paths) < 50 else 2.2 if len(paths) < 500 else 1.4
    plot.marks.append(Dots(plot.points(paths, distances), radius, BLUE, 0.65))
    return plot.drawing()


def trace_plot(name: str, chains: Sequence[Floats], burnin: int) -> Drawing:
    """The y axis fits the samples after the burn-in; the climb before them is cut off."""
    kept = np.concatenate([chain[min(burnin, len(chain) - 1) :] for chain in chains])
    plot = Plot(
        [0, max(map(len, chains)) - 1], kept, "Sample", title=name, size=(420, 170), left=74
    )
    plot.marks.insert(0, Areas([box(plot.left, plot.top, plot.x(burnin), plot.bottom)], FAINT))
    for number, chain in enumerate(chains):
        at = np.arange(0, len(chain), -(-len(chain) // _MOST_POINTS))
        color = SERIES[number % len(SERIES)]
        plot.marks.append(Lines([plot.points(at, chain[at])], color, 0.9, opacity=0.8))
        if len(chains) <= 4:
            x = plot.right - 52 * (len(chains) - 1 - number)
            plot.marks.append(Text(x, 12, f"chain {number + 1}", 10, "end", color, bold=True))
    return plot.drawing()


def histogram(values: Floats, x_title: str, title: str, observed: float | None = None) -> Drawing:
    extent = values if observed is None else np.append(values, observed)
    plot = Plot(extent, None, x_title, title=title, size=(280, 170))
    low, high = float(values.min()), float(values.max())
    pixels = plot.x(high) - plot.x(low)
    bins = max(min(round(pixels / 5), round(1.5 * math.sqrt(len(values))), 40), 1)
    counts = np.histogram((values - low) / (high - low or 1), bins, (0, 1))[0]
    step, left = max(pixels / bins, 3), plot.x(low)
    bars = [
        box(left + k * step, plot.y(count / counts.max()), left + (k + 0.88) * step, plot.bottom)
        for k, count in enumerate(counts.tolist())
    ]
    plot.marks.append(Areas(bars, SHADES[7]))
    if observed is not None:
        plot.upright(observed, RED, 2.2)
    return plot.drawing()


def agreement_plot(first: Floats, second: Floats, titles: tuple[str, str]) -> Drawing:
    plot = Plot([0, 1], [0, 1], *titles, size=(320, 290))
    plot.marks.append(Lines([plot.points([0, 1], [0, 1])], MUTED, dashed=True))
    plot.marks.append(Dots(sorted(set(plot.points(first, second))), 3, BLUE, 0.65))
    return plot.drawing()


def dot_plot(
    names: Sequence[str],
    values: Sequence[float],
    colors: Sequence[str],
    x_title: str,
    *,
    guides: Sequence[float] = (),
    span: Sequence[float] = (),
    bold: Sequence[str] = (),
    taxa: bool = False,
    style: str = "",
) -> Drawing:
    """A row for each name, with a stalk from the first of `guides`. The axis also holds `span`."""
    row = 22 if len(names) <= 12 else 15
    labels = [shorten(name, 32) for name in names]
    left = 18 + max(text_width(label, 11) for label in labels)
    size = (max(420, left + 220), 56 + row * len(names))
    plot = Plot([*values, *guides, *span], None, x_title, size=size, left=left, x_style=style)
    for guide in guides:
        plot.upright(guide, RULE, dashed=True)
    for k, (name, label, value) in enumerate(zip(names, labels, values, strict=True)):
        at = (plot.x(value), plot.top + row * (k + 0.5))
        stalk = [(plot.x(guides[0]) if guides else left, at[1]), at]
        plot.marks += [
            Text(left - 10, at[1], label, 11, "end", bold=name in bold, taxa=[name] * taxa),
            Lines([stalk], RULE),
            Dots([at], 4, colors[k]),
        ]
    return plot.drawing()


def line_plot(
    steps: Sequence[str], lines: Sequence[tuple[str, Sequence[float]]], y_title: str
) -> Drawing:
    """Percentages along named steps, with a numbered legend below."""
    plot = Plot([0, 1], [0, 100], "", y_title, size=(560, 260))
    plot.marks = [m for m in plot.marks if not isinstance(m, Text) or m.y < plot.bottom + 5]
    plot.marks[1] = Lines([[(plot.left, plot.bottom), (plot.right, plot.bottom)]], RULE)
    xs = (np.arange(len(steps)) + 0.5) / len(steps)
    plot.marks += [
        Text(plot.x(x), plot.bottom + 14, step, anchor="middle")
        for x, step in zip(xs.tolist(), steps, strict=True)
    ]
    for k, (name, values) in enumerate(lines):
        color, points, y = SERIES[k % len(SERIES)], plot.points(xs, values), 256 + 17 * k
        sample = [(plot.left, y), (plot.left + 22, y)]
        plot.marks += [
            Lines([points, sample], color, 2, dashed=k % 2 == 1),
            Dots(points, 3.5, color),
            Text(plot.left + 30, y, shorten(name, 72)),
        ]
    return Drawing(560, 256 + 17 * len(lines), plot.marks)


def heat_map(names: Sequence[str], values: Floats, title: str) -> Drawing:
    """A square matrix. Names are left out when the rows are too thin for them."""
    count, labels = len(values), [shorten(name, 32) for name in names]
    cell = min(34.0, 660 / count)
    size = round(min(cell * 0.95, 12), 1)
    named = len(names) == count and size >= 7
    left = 14 + named * max(text_width(label, size) for label in labels)
    apart = values[~np.eye(count, dtype=bool)]
    scale = Scale(title, float(apart.min()), float(apart.max()), SHADES)
    shades = scale.shades(values)
    if named:
        np.fill_diagonal(shades, len(SHADES))
    marks: list[Mark] = []
    for shade, color in enumerate([*SHADES, FAINT]):
        if len(places := np.argwhere(shades == shade)):
            middles = (left, 8) + cell * (places[:, ::-1] + 0.5)
            marks.append(Dots(middles.tolist(), round(cell / 2 + 0.15, 2), color, square=True))
    for row in range(count * named):
        y = 8 + cell * (row + 0.5)
        marks.append(Text(left - 6, y, labels[row], size, "end", taxa=[names[row]]))
    marks += scale.key.marks(8, 30 + cell * count)
    return Drawing(max(left + cell * count, scale.key.width) + 16, 46 + cell * count, marks)
