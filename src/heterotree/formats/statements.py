"""What Newick and NEXUS share: quoted names, [comments], and statements that end in ";"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from heterotree.errors import InputError

MAX_NESTING = 1000  # of comments

QUOTED = r"""'[^']*+(?:''[^']*+)*+'|"[^"]*+\""""
WORD = re.compile(rf"{QUOTED}|[^\s,=]+")

_QUOTED = re.compile(QUOTED)
_BRACKET = re.compile(r"[\[\]]")
_WEIGHT = re.compile(r"\[&W\s+([^\]]*)\]", re.IGNORECASE)
_PI = re.compile(r"""\[\s*&(?:[^\]]*?[,&\s])??pi\s*=\s*("?\{[^}\]]*\}?|[^,\]]*)""", re.IGNORECASE)
_ROOTING = {"[&R]": True, "[&U]": False}


@dataclass(frozen=True)
class Statement:
    """The text up to a semicolon, without its comments.

    `rooted` is what a [&R] or [&U] comment said, and `weight` what a [&W] comment said.
    `compositions` has the value in each [&pi=...] comment and its distance from the end of `text`.
    """

    text: str
    line: int
    rooted: bool | None
    weight: str | None
    compositions: tuple[tuple[str, int], ...] = ()


def statements(text: str, start: int = 0) -> Iterator[Statement]:
    """Split at the semicolons that lie outside quotes and comments. Blank parts are skipped."""
    pieces: list[str] = []
    rooted = weight = None
    compositions: list[tuple[str, int]] = []
    position = kept = start
    counted = size = 0
    line, coming = 1, dict.fromkeys("[;'\"", -1)
    while True:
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
            body = "".join([*pieces, text[kept:at]]).lstrip()
            line += text.count("\n", counted, at)
            if body:
                end = size + at - kept - (len(body) - len(body.rstrip()))
                placed = tuple((value, max(end - place, 0)) for value, place in compositions)
                yield Statement(body.rstrip(), line - body.count("\n"), rooted, weight, placed)
            if not mark:
                return
            pieces, rooted, weight, counted = [], None, None, at
            compositions, size = [], 0
            position = kept = at + 1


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
    header = re.match(r"(?i)\s*+#nexus", text)
    for statement in statements(text, header.end() if header else 0):
        word = re.match(r"[A-Za-z]*", statement.text)
        command = word.group().lower() if word else ""
        rest = statement.text[len(command) :].lstrip()
        if command == "begin":
            block = rest.lower()
        yield block, command, replace(statement, text=rest)
        if command in ("end", "endblock"):
            block = ""
