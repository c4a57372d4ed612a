"""A drawing as PDF or PNG. This is the only code that loads matplotlib, which takes a second."""

import io
import warnings
from collections.abc import Callable
from typing import Any

from matplotlib import font_manager, rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from heterotree.report.drawing import FONTS, Areas, Dots, Drawing, Lines, Mark

PIXELS_PER_INCH = 96
_POINTS = 72 / PIXELS_PER_INCH
_SIDES = {"start": "left", "middle": "center", "end": "right"}


def render(drawing: Drawing, format: str, dpi: float, warn: Callable[[str], None]) -> bytes:
    """The same drawing always gives the same bytes. Text in a PDF can be searched and edited."""
    installed = set(font_manager.get_font_names())
    # The user's own style must not change the figure, and a name with $ in it is no formula.
    style: dict[Any, Any] = {
        key: value for key, value in rcParamsDefault.items() if key != "backend"
    }
    style |= {"font.family": [font for font in FONTS if font in installed]}
    style |= {"pdf.fonttype": 42, "text.parse_math": False}
    file = io.BytesIO()
    with rc_context(style), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = Figure((drawing.width / PIXELS_PER_INCH, drawing.height / PIXELS_PER_INCH))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, drawing.width), ylim=(drawing.height, 0))
        axes.set_axis_off()
        for order, mark in enumerate(drawing.marks):
            _add(axes, mark, order)
        metadata = {"CreationDate": None} if format == "pdf" else None
        figure.savefig(file, format=format, dpi=dpi, metadata=metadata)
    if any("missing from" in str(warning.message) for warning in caught):
        warn("Some letters are in none of the fonts, and are drawn as boxes. SVG keeps them all.")
    return file.getvalue()


def _add(axes: Axes, mark: Mark, order: int) -> None:
    if isinstance(mark, Areas):
        areas = PolyCollection(mark.paths, facecolors=mark.color, linewidths=0, zorder=order)
        axes.add_collection(areas, autolim=False)
    elif isinstance(mark, Lines):
        lines = LineCollection(mark.paths, colors=mark.color, alpha=mark.opacity, zorder=order)
        lines.set(linewidth=mark.width * _POINTS, linestyle="--" if mark.dashed else "-")
        lines.set(capstyle="round", joinstyle="round")
        axes.add_collection(lines, autolim=False)
    elif isinstance(mark, Dots):
        x, y = [point[0] for point in mark.points], [point[1] for point in mark.points]
        size = (2 * mark.radius * _POINTS) ** 2
        shape = "s" if mark.square else "o"
        axes.scatter(
            x, y, size, mark.color, marker=shape, alpha=mark.opacity, linewidths=0, zorder=order
        )
    else:
        axes.text(
            *mark.origin,
            mark.text,
            size=mark.size * _POINTS,
            color=mark.color,
            weight="bold" if mark.bold else "normal",
            horizontalalignment=_SIDES[mark.anchor],
            rotation=90 * mark.upwards,
            rotation_mode="anchor",
            zorder=order,
        )
