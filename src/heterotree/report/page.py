"""The parts of a report, and the page that holds them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from heterotree.report.drawing import Drawing
from heterotree.report.markup import Content, Markup, join, tag
from heterotree.report.svg import format_svg
from heterotree.workflows.text import show

MOST_ROWS = 300
_OPEN_ROWS = 14
_NUMBER = re.compile(r"[<>]? ?[-+]?[\d.,]+(e[-+]?\d+)?%?|NA|")


class Section(NamedTuple):
    title: str
    content: Content


class Page(NamedTuple):
    """`conclusions` starts with the headline. `doubtful` colours it as a caution."""

    title: str
    conclusions: Sequence[str]
    facts: Sequence[tuple[str, str]]
    sections: Sequence[Section | None]
    doubtful: bool = False


def asset(name: str) -> Markup:
    return Markup(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def p_value(value: float | None) -> str:
    return "< 0.0001" if value is not None and value < 1e-4 else show(value, ".2g")


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def note(*text: Content) -> Markup:
    return tag("p", text, class_="note")


def findable(text: str, taxa: Sequence[str]) -> Markup:
    """Text that a search for any of `taxa` finds."""
    return tag("span", text, data_taxa="\n".join(taxa))


def download(name: str) -> Markup:
    return tag("button", "Download SVG", type="button", class_="scripted", data_download=name)


def figure(drawing: Drawing, name: str, caption: Content = None) -> Markup:
    """`name` is that of the downloaded file."""
    return tag(
        "figure",
        tag("div", format_svg(drawing, name.replace("-", " ")), class_="pane"),
        tag("figcaption", caption, " ", download(name)),
    )


def gallery(*figures: Content, columns: int = 2) -> Markup:
    return tag("div", figures, class_=f"gallery of{columns}")


def table(
    header: Sequence[str], rows: Sequence[Sequence[str]], *, total: int = 0, best: bool = False
) -> Markup:
    """Columns of numbers align right. `rows` may be only the first of `total`."""
    total, rows = max(total, len(rows)), rows[:MOST_ROWS]
    sides = [
        "number" if all(_NUMBER.fullmatch(row[column]) for row in rows) else None
        for column in range(len(header))
    ]

    def line(kind: str, cells: Sequence[str]) -> Markup:
        pairs = zip(cells, sides, strict=True)
        return tag("tr", (tag(kind, cell, class_=side) for cell, side in pairs))

    body = tag("tbody", (line("td", row) for row in rows), class_="ranked" if best else None)
    return scrolled(tag("table", tag("thead", line("th", header)), body), len(rows), total)


def scrolled(table: Markup, shown: int, total: int, open_rows: int = _OPEN_ROWS) -> Markup:
    rest = f"These are the first {shown:,} of {total:,} rows. The run's files have them all."
    box = tag("div", table, class_="table long" if shown > open_rows else "table")
    return join(box, note(rest) if total > shown else None)


def summary(page: Page, warnings: Sequence[str]) -> Markup:
    headline, *rest = page.conclusions
    warnings = [line for line in warnings if not (rest and line.endswith(rest[-1]))]
    facts = (tag("div", tag("dt", name), tag("dd", value)) for name, value in page.facts)
    return tag(
        "section",
        tag(
            "div",
            tag("h2", headline),
            (tag("p", line) for line in rest),
            class_="conclusion doubtful" if page.doubtful else "conclusion",
        ),
        tag("dl", facts, class_="facts") if page.facts else None,
        tag("ul", (tag("li", tag("b", "Warning. "), line) for line in warnings), class_="warnings")
        if warnings
        else None,
        id="conclusion",
    )


def document(page: Page, subtitle: str, warnings: Sequence[str]) -> str:
    sections = [(f"section{k}", each) for k, each in enumerate(filter(None, page.sections), 1)]
    # The browser itself then holds the page to its promise of using no network.
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += "script-src 'unsafe-inline'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", f"{page.title}: {subtitle}"),
        tag("style", asset("report.css")),
    )
    search = tag(
        "div",
        tag("output", id="found"),
        tag("input", id="search", type="search", placeholder="Find a taxon", aria_label="Taxon"),
        class_="search scripted",
    )
    links = (tag("a", section.title, href=f"#{key}") for key, section in sections)
    body = tag(
        "body",
        tag("nav", tag("a", tag("b", "heterotree"), href="#"), links, search),
        tag(
            "main",
            tag("header", tag("h1", page.title), tag("p", subtitle)),
            summary(page, warnings),
            (tag("section", tag("h2", s.title), s.content, id=key) for key, s in sections),
        ),
        tag("script", asset("report.js")),
        class_="heterotree alone",
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"
