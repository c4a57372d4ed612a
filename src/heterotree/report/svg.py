"""A drawing as SVG, with its text left as text."""

from collections.abc import Sequence
from itertools import chain

from heterotree.report.colors import INK
from heterotree.report.drawing import FONTS, Areas, Dots, Drawing, Mark, Point, Text
from heterotree.report.markup import Markup, escape, tag


def format_svg(drawing: Drawing, title: str) -> Markup:
    """The same text serves as a file and as part of a page."""
    width, height = round(drawing.width), round(drawing.height)
    return tag(
        "svg",
        tag("rect", width=width, height=height, fill="#fff"),
        map(_element, drawing.marks),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        font_family=", ".join([*FONTS, "sans-serif"]),
        fill=INK,
        role="img",
        aria_label=title,
        data_rows=drawing.rows and "{:.1f} {:.1f}".format(*drawing.rows),
    )


def _element(mark: Mark) -> Markup:
    if isinstance(mark, Text):
        return _text(mark)
    if isinstance(mark, Areas):
        return tag("path", d=_path(mark.paths, "z"), fill=mark.color)
    if isinstance(mark, Dots):  # The cap on a line of no length is a dot, in a few bytes.
        path = "M%.1f %.1fh.01" * len(mark.points) % tuple(chain.from_iterable(mark.points))
        width, dashed = 2 * mark.radius, False
    else:
        path, width, dashed = _path(mark.paths, ""), mark.width, mark.dashed
    return tag(
        "path",
        d=path,
        fill="none",
        stroke=mark.color,
        stroke_width=width,
        stroke_linecap="square" if isinstance(mark, Dots) and mark.square else "round",
        stroke_linejoin="round",
        stroke_dasharray="4 4" if dashed else None,
        opacity=None if mark.opacity == 1 else mark.opacity,
    )


def _text(mark: Text) -> Markup:
    """Spelt out, since a tree has two for each taxon and `tag` takes three times as long."""
    x, y = mark.origin
    listed = f'x="{x:.1f}" y="{y:.1f}" font-size="{mark.size}"'
    if mark.anchor != "start":
        listed += f' text-anchor="{mark.anchor}"'
    if mark.color != INK:
        listed += f' fill="{escape(mark.color)}"'
    if mark.bold:
        listed += ' font-weight="bold"'
    if mark.upwards:
        listed += f' transform="rotate(-90 {x:.1f} {y:.1f})"'
    if taxa := "\n".join(mark.taxa):
        listed += f' data-taxa="{escape(taxa)}"'
    return Markup(f"<text {listed}>{escape(mark.text)}</text>")


def _path(paths: Sequence[Sequence[Point]], ending: str) -> str:
    form = "".join([f"M{' '.join(['%.1f %.1f'] * len(points))}{ending}" for points in paths])
    return form % tuple(chain.from_iterable(chain.from_iterable(paths)))
