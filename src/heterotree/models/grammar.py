"""The syntax of model strings: terms joined by "+", each with optional values in braces."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.errors import InputError

MAX_LENGTH = 100_000


@dataclass(frozen=True, eq=False)
class Term:
    """One term, such as `G4{0.5}`. `values` is None without braces, and NaN stands for `?`."""

    text: str
    values: Floats | None = None

    @property
    def key(self) -> str:
        return self.text.upper()

    def numbers(self, counts: tuple[int, ...], meaning: str, *, free: bool = False) -> Floats:
        """The values, of which there must be one of `counts`. `free` allows `?` among them."""
        values = np.empty(0) if self.values is None else self.values
        if len(values) not in counts:
            raise InputError(f"{self.text} takes {meaning} in braces, but got {len(values)}")
        if not free and np.isnan(values).any():
            raise InputError(f"{self.text} cannot take '?'; drop the braces to estimate its values")
        return values

    def forbid_values(self) -> None:
        if self.values is not None:
            raise InputError(f"{self.text} takes no values; remove its braces")


def parse_terms(text: str) -> list[Term]:
    """Split a model string. The first term may be the path of a file."""
    text = text.strip()
    if len(text) > MAX_LENGTH:
        raise InputError(f"it is longer than {MAX_LENGTH:,} characters")
    pieces = split_terms(text)
    # A path may itself hold "+" or braces, but always ends at a "+" or at the end.
    for end in range(min(len(pieces), 8), 0, -1):
        path = "+".join(pieces[:end]).strip()
        if not re.fullmatch(r"[\w+]*", path) and os.path.isfile(path):
            return [Term(path), *map(_parse_term, pieces[end:])]
    return [_parse_term(piece) for piece in pieces]


def format_values(values: Iterable[float]) -> str:
    """Values in braces. No exponents, since IQ-TREE would split "1e+06" at the plus sign."""
    words = (
        "?" if math.isnan(v) else np.format_float_positional(v, 12, fractional=False, trim="-")
        for v in values
    )
    return "{" + ",".join(words) + "}"


def split_terms(text: str) -> list[str]:
    """Cut at each "+" outside braces."""
    pieces, start, depth = [], 0, 0
    for place, char in enumerate(text):
        depth += (char == "{") - (char == "}")
        if char == "+" and depth == 0:
            pieces.append(text[start:place])
            start = place + 1
    return [*pieces, text[start:]]


def _parse_term(piece: str) -> Term:
    name, brace, rest = (part.strip() for part in piece.partition("{"))
    if not name:
        raise InputError("a term has no name; write something like GTR+F+G4")
    if not brace and "}" not in name:
        return Term(name)
    if name.upper() in ("MIX", "FMIX"):
        raise InputError(
            "MIX and FMIX are not supported; use LG+C60+G4, or a NEXUS file of profiles"
        )
    if not rest.endswith("}") or re.search("[{}]", name + rest[:-1]):
        raise InputError(f"the braces in '{piece}' do not pair up; write them as in HKY{{2.5}}+G4")
    words = re.split(r"\s*[,/]\s*|\s+", rest[:-1].strip())
    return Term(name, np.array([_parse_value(word, name) for word in words]))


def _parse_value(word: str, name: str) -> float:
    if word == "?":
        return math.nan
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1e12:
        raise InputError(f"'{word}' in the braces of {name} is not a number from 0 to 1e12")
    return value
