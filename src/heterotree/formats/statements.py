"""What Newick and NEXUS share: quoted names, [comments], and statements that end in ";"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from heterotree.errors import InputError

MAX_NESTING = 1000  # of comments
MAX_CROWDED = 200_000  # statements, comments and quotes, if there is one to every four characters

QUOTED = r"""'[^']*+(?:''[^']*+)*+'|"[^"]*+\""""
WORD = re.compile(rf"{QUOTED}|[^\s,=]+")

_QUOTED = re.compile(QUOTED)
# Where files were joined, the byte order mark and the header of each come between statements.
_BLANKS = re.compile(r"[\s\ufeff]*+")
_HEADERS = re.compile(r"[\s\ufeff]*+(?:#nexus[\s\ufeff]*+)*+", re.IGNORECASE)
_BETWEEN = re.compile(r"[\s;]*+")
_COMMAND = re.compile(r"([A-Za-z]*+)\s*+")
_BRACKET = re.compile(r"[\[\]]")
_WEIGHT = re.compile(r"\[&W\s+([^\]]*)\]", re.IGNORECASE)
_PI = re.compile(r"""\[\s*&(?:[^\]]*?[,&\s])??pi\s*=\s*("?\{[^}\]]*\}?|[^,\]]*)""", re.IGNORECASE)
_ROOTING = {"[&R]": True, "[&U]": False}


class _Lines:
    """Counts lines only when asked, and from the place that was last asked about."""

    def __init__(self, text: str) -> None:
        self._text, self._place, self._line = text, 0, 1

    def at(self, place: int) -> int:
        self._line += self._text.count("\n", self._place, place)
        self._line -= self._text.count("\n", place, self._place)
        self._place = place
        return self._line


@dataclass(frozen=True)
class Statement:
    """The text up to a semicolon, without its comments.

    `rooted` is what a [&R] or [&U] comment said, and `weight` what a [&W] comment said.
    `compositions` has the value in each [&pi=...] comment and its distance from the end of `text`.
    """

    text: str
    command: str
    rooted: bool | None
    weight: str | None
    compositions: tuple[tuple[str, int], ...]
    _start: int
    _lines: _Lines = field(compare=False)

    @property
    def line(self) -> int:
        return self._lines.at(self._start)


def statements(text: str, *, commands: bool = False) -> Iterator[Statement]:
    """Split at the semicolons that lie outside quotes and comments. Blank parts are skipped.

    With `commands`, the first word of each is its `command`, and no part of its `text`.
    A statement may be most of a large file, so its blank ends are found before it is copied.
    """
    pieces: list[str] = []
    rooted = weight = first = None
    compositions: list[tuple[str, int]] = []
    position = kept = past(_BETWEEN, text, 0)
    command, size, lines, coming = "", 0, _Lines(text), dict.fromkeys("[;'\"", -1)
    for marks in count():
        if marks > MAX_CROWDED and position < 4 * marks:
            raise InputError(
                f"it starts with over {MAX_CROWDED:,} statements, comments or quotes that hold "
                "next to nothing. Check that it is the right file."
            )
        if first is None:
            position = kept = past(_HEADERS if commands else _BLANKS, text, position)
            if text[position : position + 1] not in "[;":
                first = position
                if commands and (word := _COMMAND.match(text, position)):
                    command, position, kept = word[1].lower(), word.end(), word.end()
        for special, place in coming.items():  # many times faster than a regular expression
            if place < position:
                coming[special] = text.find(special, position) % (len(text) + 1)  # or the end
        at = min(coming.values())
        mark = text[at : at + 1]
        if mark == "[":
            pieces.append(text[kept:at])
            size += at - kept
            position = kept = _comment_end(text, at)
            rooted = _ROOTING.get(text[at:position].upper(), rooted)
            if weighted := _WEIGHT.fullmatch(text, at, position):
                weight = weighted[1]
            elif composition := _PI.match(text, at, position):
                compositions.append((composition[1], size))
        elif mark in ("'", '"'):
            position = _quote_end(text, at)
        else:
            if first is not None:
                tail = max(kept, at - 80)
                body = "".join([*pieces, text[kept : tail + len(text[tail:at].rstrip())]]).rstrip()
                placed = tuple((value, max(len(body) - place, 0)) for value, place in compositions)
                yield Statement(body.lstrip(), command, rooted, weight, placed, first, lines)
            if not mark:
                return
            pieces, rooted, weight, first, compositions, size = [], None, None, None, [], 0
            position = kept = past(_BETWEEN, text, at)


def past(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Where the text goes on after any match at `start`."""
    found = pattern.match(text, start)
    return found.end() if found else start


def _comment_end(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket.group() == "[" else -1
        if depth == 0:
            return bracket.end()
        if depth > MAX_NESTING:
            raise InputError(
                f"the comments on line {_line(text, start)} are nested over {MAX_NESTING:,} deep. "
                "Close each '[' with a ']'."
            )
    raise InputError(f"the comment on line {_line(text, start)} is never closed. Add its ']'.")


def _quote_end(text: str, start: int) -> int:
    if start and not text[start - 1].isspace() and text[start - 1] not in "(),=];":
        return start + 1  # inside a word, as in 5'UTR, a quote is an ordinary character
    if quoted := _QUOTED.match(text, start):
        return quoted.end()
    raise InputError(f"the quote on line {_line(text, start)} is never closed. Add its partner.")


def _line(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def unquote(word: str) -> str:
    """The name that a word stands for. Underscores stay underscores."""
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return word[1:-1].replace("''", "'") if word[0] == "'" else word[1:-1]


def quote(name: str, needs_quotes: re.Pattern[str]) -> str:
    return "'" + name.replace("'", "''") + "'" if needs_quotes.search(name) else name


def is_nexus(text: str) -> bool:
    return re.match(r"\s*(?:#nexus|begin\s+\w+\s*;)", text, re.IGNORECASE) is not None


def nexus_commands(text: str) -> Iterator[tuple[str, str, Statement]]:
    """Each command as (block, command, its arguments), the first two in lower case."""
    block = ""
    for statement in statements(text, commands=True):
        command = statement.command
        if command == "begin":
            block = statement.text.lower()
        yield block, command, statement
        if command in ("end", "endblock"):
            block = ""
