"""A figure of a tree."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from heterotree.api.inputs import FilePath, Names, TreeSource, check_count, load_names
from heterotree.api.result import Result
from heterotree.api.run import Run, show
from heterotree.api.tree_colors import Coloring
from heterotree.api.tree_labels import read_min_support, support_values
from heterotree.api.tree_sample import load_entries, warn_of_new_branches
from heterotree.data import tree_edit
from heterotree.data.splits import MAX_TAXA
from heterotree.data.tree import Tree
from heterotree.errors import InputError
from heterotree.report.drawing import Drawing
from heterotree.report.svg import format_svg
from heterotree.report.tree_figure import Style, draw_tree
from heterotree.runs.folder import Folder, Record
from heterotree.runs.monitor import Monitor

Format = Literal["svg", "pdf", "png"]

FORMATS: Mapping[str, Format] = {".svg": "svg", ".pdf": "pdf", ".png": "png"}
_OTHER_IMAGES = (".jpg", ".jpeg", ".tif", ".tiff", ".eps", ".gif")
_DPI, _LEAST_DPI = 200, 60
_MOST_PIXELS, _LONGEST_SIDE = 1e8, 65_000


@dataclass(frozen=True, eq=False)
class DrawResult(Result):
    """`image` is the content of the file, and `path` is where it was written, if at all."""

    path: Path | None
    image: bytes = field(repr=False)
    svg: str = field(repr=False)

    def findings(self) -> list[str]:
        return [f"Drew {self.record['taxa']:,} taxa" + f" in {self.path}" * bool(self.path) + "."]

    def _repr_html_(self) -> str:
        return self.svg


def draw(
    trees: TreeSource,
    *,
    format: Format | None = None,
    number: int | None = None,
    outgroup: Names | None = None,
    midpoint: bool = False,
    cladogram: bool = False,
    keep_order: bool = False,
    hide_support: bool = False,
    min_support: str | float | None = None,
    color: str | None = None,
    alignment: FilePath | None = None,
    clades: FilePath | None = None,
    width: int = 560,
    font_size: float | None = None,
    dpi: int | None = None,
    out: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> DrawResult:
    """Draw a tree, the first or the one with this `number`, as SVG, PDF or PNG.

    `out` is a file if it ends in .svg, .pdf or .png, and otherwise a folder. Smaller clades go on
    top unless `keep_order`. `min_support`, such as 0.9 or "80/95", hides the labels below it.

    Branches take their colours from the composition of the taxa in `alignment`, or else from
    `color`: "support", "none", or the key of the tree's [&key=value] comments. By default they
    take them from the tree's own compositions, or else from the groups in the table `clades`,
    which are also named beside the tree. `width` (of the branches) and `font_size` are in pixels.
    """
    file = _file(out)
    format = _format(format, file)
    check_count("--number", number)
    check_count("--width", width, 10_000, 50)
    check_count("--dpi", dpi, 2400, _LEAST_DPI)
    _check_options(format, dpi, font_size)
    if outgroup is not None and midpoint:
        raise InputError("--outgroup and --midpoint each place the root. Give one of them.")
    if hide_support and min_support is not None:
        raise InputError("--hide-support leaves nothing for --min-support. Give one of them.")
    (entries,), inputs = load_entries([trees])
    if (number or 1) > len(entries):
        raise InputError(f"--number is {number}, but {entries[0].source} has {len(entries):,}.")
    entry = entries[int(number or 1) - 1]
    if entry.tree.num_tips > MAX_TAXA:
        raise InputError(
            f"{entry.title} has {entry.tree.num_tips:,} taxa, and at most {MAX_TAXA:,} can be "
            "drawn. Reduce it with `heterotree tree prune`."
        )
    group = None if outgroup is None else load_names(outgroup, entry.tree.names, "--outgroup")
    coloring = Coloring(entry, trees, color, alignment, clades)
    options: Record = {"format": format, "number": number, "outgroup": group and sorted(group)}
    options |= {"midpoint": midpoint, "cladogram": cladogram, "keep_order": keep_order}
    options |= {"hide_support": hide_support, "color": color, "width": width, "dpi": dpi}
    options |= {"font_size": font_size, "min_support": min_support and str(min_support)}
    inputs |= coloring.inputs
    folder = None if file else out
    run = Run("tree draw", inputs, options, out=folder, seed=0, force=force, quiet=quiet)
    if number is None and len(entries) > 1:
        run.monitor.warn(f"This is the first of {len(entries):,} trees. --number draws another.")

    tree = entry.tree
    if group:
        tree = tree_edit.root_on_outgroup(tree, group, entry.title)
        warn_of_new_branches([entry], [tree], run.monitor)
    elif midpoint:
        tree = tree_edit.root_at_midpoint(tree, entry.title)
    paint, groups = coloring.apply(tree, run.monitor)
    style = Style(width, font_size, cladogram, not keep_order, longest_name=300)
    labels = [""] * tree.num_nodes if hide_support else _labels(tree, min_support)
    drawing = draw_tree(tree, replace(style, labels=labels, paint=paint, groups=groups))
    svg = str(format_svg(drawing, "Tree"))
    image = f"{svg}\n".encode() if format == "svg" else _render(drawing, format, dpi, run.monitor)

    name = file.name if file else f"tree.{format}"
    path = file or (run.path and run.path / name)
    if run.finished:
        return DrawResult(run.finished, run.path, path, image, svg)
    if file:
        _check_free(file, image, force, [item.path for item in inputs.values() if item.path])
    show(run.monitor, "drawing", drawing)
    with run.working([name]):
        if place := (Folder(file.parent) if file else run.folder):
            with place.writing_errors():
                place.path.mkdir(parents=True, exist_ok=True)
            with place.create(name) as handle:
                handle.write(image)
        record = run.finish({"format": format, "taxa": tree.num_tips})
        return DrawResult(record, run.path, path, image, svg)


def _file(out: FilePath | None) -> Path | None:
    suffix = "" if out is None or os.path.isdir(out) else Path(out).suffix.lower()
    if suffix in _OTHER_IMAGES:
        raise InputError(f"{out}: trees are drawn as SVG, PDF or PNG. Change the name's ending.")
    return Path(out) if out is not None and suffix in FORMATS else None


def _format(asked: str | None, file: Path | None) -> Format:
    chosen = FORMATS.get(f".{asked or 'svg'}".lower())
    if chosen is None:
        raise InputError(f"--format is '{asked}', but must be svg, pdf or png.")
    if file and asked and chosen != FORMATS[file.suffix.lower()]:
        raise InputError(f"--format is {asked}, but -o names {file}. Leave out --format.")
    return FORMATS[file.suffix.lower()] if file else chosen


def _check_options(format: Format, dpi: int | None, font_size: float | None) -> None:
    if dpi is not None and format != "png":
        raise InputError(f"--dpi applies only to PNG, and this is {format.upper()}. Leave it out.")
    if font_size is not None and not 2 <= font_size <= 100:
        raise InputError(f"--font-size is {font_size}, but must be from 2 to 100.")


def _check_free(file: Path, image: bytes, force: bool, inputs: list[Path]) -> None:
    if not file.exists():
        return
    if any(map(file.samefile, inputs)):
        raise InputError(f"{file} is an input of this drawing. Choose another name with -o.")
    if not force and file.read_bytes() != image:
        raise InputError(f"{file} exists. Choose another name with -o, or replace it with --force.")


def _labels(tree: Tree, least: str | float | None) -> list[str]:
    """The labels, less those with a value below its limit."""
    if least is None:
        return list(tree.labels)
    limits = read_min_support(least)
    values = [support_values(label) for label in tree.labels]
    if not any(values):
        raise InputError("The tree has no support values. Leave out --min-support.")
    if len(limits) not in (1, max(map(len, values))):
        example = tree.labels[values.index(max(values, key=len))]
        raise InputError(
            f"--min-support has {len(limits)} values, but the labels are like '{example}'. "
            "Give one value, or one for each part of a label."
        )
    return [
        label * all(value >= limits[min(k, len(limits) - 1)] for k, value in enumerate(found))
        for label, found in zip(tree.labels, values, strict=True)
    ]


def _render(drawing: Drawing, format: Format, dpi: int | None, monitor: Monitor) -> bytes:
    from heterotree.report.canvas import PIXELS_PER_INCH, render

    zoom = min(
        _LONGEST_SIDE / max(drawing.width, drawing.height),
        math.sqrt(_MOST_PIXELS / (drawing.width * drawing.height)),
    )
    most = math.floor(zoom * PIXELS_PER_INCH)
    if format == "png" and (dpi or _LEAST_DPI) > most:
        raise InputError(
            f"A PNG of this tree can have at most {most} dots per inch. "
            "Draw it as SVG or PDF, or lower --dpi or --font-size."
        )
    return render(drawing, format, dpi or min(_DPI, most), monitor.warn)
