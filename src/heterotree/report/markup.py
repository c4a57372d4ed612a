"""HTML and SVG text. Everything is escaped here, unless it is already `Markup`."""

from collections.abc import Iterable
from typing import TypeAlias

# XML has no way to write most control characters or a lone surrogate.
_UNWRITABLE = [*range(9), 11, 12, *range(14, 32), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF]
_ESCAPES = dict.fromkeys(_UNWRITABLE, "\ufffd") | {ord(c): f"&#{ord(c)};" for c in "&<>\"'"}


class Markup(str):
    """Text that is safe as it stands. Any operation of `str` on it gives plain text again."""


Content: TypeAlias = "str | Iterable[Content] | None"


def escape(text: str) -> str:
    return text.translate(_ESCAPES)


def join(*content: Content) -> Markup:
    pieces: list[str] = []
    for item in content:
        if isinstance(item, str):
            pieces.append(item if isinstance(item, Markup) else escape(item))
        elif item is not None:
            pieces.append(join(*item))
    return Markup("".join(pieces))


def tag(name: str, /, *content: Content, **attributes: object) -> Markup:
    """An element. `class_` gives class and `data_taxa` data-taxa; None leaves an attribute out."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if name in ("input", "link", "meta") else f"{join(*content)}</{name}>"
    return Markup(f"<{name}{listed}>{end}")
