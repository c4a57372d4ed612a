"""Reading a text file that may be compressed."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

from heterotree.data.memory import require_memory
from heterotree.errors import InputError

MAX_CHARACTERS = 2_000_000_000
MAX_TABLE_CHARACTERS = 100_000_000  # for lists and tables, which are read word by word

_BYTES_PER_CHARACTER = 4  # the text, its rows and their codes are held at once
_BYTES_PER_LINE = 150
_PIECE = 1 << 19  # characters, few enough to stay in the cache
_FEW_LINES = 20_000
_FEW_BYTES = 1e7  # not worth asking the system about

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file, or of a place in one, before any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None


def require_room(size: float, what: str) -> None:
    """Refuse to read what takes `size` bytes, unless they fit in memory."""
    if size > _FEW_BYTES:
        require_memory(size / 1e6, what, "Check that it is the right file")


def read_text(path: str | PathLike[str], most: int = MAX_CHARACTERS) -> str:
    return "".join(read_pieces(path, most))


def read_pieces(
    path: str | PathLike[str], most: int = MAX_CHARACTERS
) -> Generator[str, None, None]:
    """All that `open_text` gives. The limits apply as it comes, since a small file can be huge."""
    size = 0
    with open_text(path) as stream:
        while piece := stream.read(_PIECE):
            size += len(piece)
            if size > most:
                raise InputError(f"it holds over {most:,} characters. Split it into parts.")
            require_room(size * _BYTES_PER_CHARACTER, f"reading its first {size:,} characters")
            yield piece


def split_lines(text: str) -> list[str]:
    return list(each_line(text))


def each_line(text: str) -> Iterator[str]:
    """Searching is quicker for a few long lines, and splitting for many short ones."""
    start = 0
    for _ in range(_FEW_LINES):
        if (end := text.find("\n", start)) < 0:
            yield text[start:]
            return
        yield text[start:end]
        start = end + 1
    count = _FEW_LINES + 1 + text.count("\n", start)
    require_room(count * _BYTES_PER_LINE, f"reading its {count:,} lines")
    yield from text[start:].split("\n")


@contextmanager
def open_text(path: str | PathLike[str]) -> Iterator[io.TextIOWrapper]:
    """The UTF-8 text of a plain, gzip, bzip2 or xz file, with every line end as "\\n"."""
    try:
        with open(path, "rb") as raw:  # opened once, so that a pipe can be read too
            start = raw.peek(8)
            opener = next((call for key, call in _OPENERS.items() if start.startswith(key)), None)
            with io.TextIOWrapper(opener(raw) if opener else raw, encoding="utf-8-sig") as stream:
                yield stream
    except UnicodeDecodeError:
        raise InputError(
            "this is not UTF-8 text. Save it as plain text in UTF-8; "
            "gzip, bzip2 and xz files are read, but zip and other archives must be unpacked first."
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot be read ({error.strerror}). Check the path.") from None
        raise InputError(f"the compressed data are damaged ({error}). Copy it again.") from None
