"""Files of frequency profiles: one for each site, or the set that a mixture draws on."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.names import listing
from heterotree.errors import InputError
from heterotree.formats.files import (
    MAX_TABLE_CHARACTERS,
    naming,
    read_text,
    require_room,
    split_lines,
)
from heterotree.formats.statements import nexus_commands

_ROUNDING = 0.01


def format_site_profiles(profiles: Floats, cell: str, header: str = "") -> Iterator[str]:
    yield header
    line = "%d" + cell * profiles.shape[1] + "\n"
    for site, row in enumerate(profiles, 1):
        yield line % (site, *row.tolist())


def format_for_iqtree(profiles: Floats) -> Iterator[str]:
    """As for its -fs, which refuses a frequency of 0, and a row whose sum is 1e-7 from 1."""
    floored = np.maximum(profiles, 1e-6)
    return format_site_profiles(floored / floored.sum(axis=1, keepdims=True), " %.9g")


def read_site_profiles(path: Path, states: str) -> Floats:
    """A line for each site: its number from 1, then its frequencies.

    They are in the order of `states`, unless a line above names them, as in PhyloBayes's files.
    """
    with naming(path):
        lines, size = split_lines(read_text(path)), len(states)
        require_room(8 * size * len(lines), f"a table of {len(lines):,} profiles")
        profiles, numbers, order = np.empty((len(lines), size)), list[int](), list(range(size))
        for number, line in enumerate(lines, 1):
            if not (cells := _cells(line, size)):
                continue
            if not numbers and not _is_number(cells[0]):  # a title, or the header
                order = _order(cells, states, number) or order
            elif not cells[0].startswith("#"):
                site = len(numbers) + 1
                if cells[0].removesuffix(".0") != str(site):
                    raise InputError(
                        f"line {number}: it must start with {site}, as sites are numbered in order."
                    )
                profiles[site - 1] = _numbers(cells[1:], size, number)
                numbers.append(number)
        if not numbers:
            raise InputError("it holds no profile. Give each site's number and its frequencies.")
        return _normalized(profiles[: len(numbers), order], numbers)


def _cells(line: str, size: int) -> list[str]:
    """If there are enough cells without them, commas are decimal ones."""
    cells = line.replace('"', "").replace(";", " ").split()
    if "," not in line:
        return cells
    if len(cells) > size:
        return [plain for cell in cells if (plain := cell.strip(",").replace(",", "."))]
    return " ".join(cells).replace(",", " ").split()


def _order(cells: list[str], states: str, line: int) -> list[int] | None:
    """The column of each state, or None if the line is no header."""
    named = [cell.upper() for cell in cells[-len(states) :]]
    if sorted(named) == sorted(states):
        return [named.index(state) for state in states]
    # Passing over a header that is not understood could give the states each other's frequencies.
    if cells[0].startswith("#") or len(cells) < len(states):
        return None
    raise InputError(
        f"line {line} must name the states {states} in its last columns, or start with #."
    )


def read_profile_set(path: Path, wanted: str | None, size: int) -> tuple[Floats, Floats]:
    """The profiles and weights of a mixture in a NEXUS models block, as for IQ-TREE's -mdef.

    With no FMIX in the file, all its profiles are taken, with equal weights.
    """
    with naming(path):
        profiles: dict[str, Floats] = {}
        mixtures: dict[str, str] = {}
        for _, command, statement in nexus_commands(read_text(path, MAX_TABLE_CHARACTERS)):
            name, _, body = (part.strip() for part in statement.text.partition("="))
            if command not in ("frequency", "model"):
                continue
            if found := re.search(r"FMIX\s*+\{([^{}]*+)\}", body, re.IGNORECASE):
                mixtures[name.upper()] = found[1]
            elif command == "frequency":
                row = _numbers(re.findall(r"[^\s,/]+", body), size, statement.line)
                profiles[name.upper()] = _normalized(row[None], [statement.line])[0]
        if not profiles:
            raise InputError("it has no line such as 'frequency NAME = 0.1 0.2 ...;'.")
        if not mixtures and wanted is None:
            return np.array(list(profiles.values())), np.ones(len(profiles))
        key = (
            next(iter(mixtures))
            if wanted is None and len(mixtures) == 1
            else (wanted or "").upper()
        )
        if key not in mixtures:
            raise InputError(
                f"name one of its mixtures after a colon, as in {path.name}:NAME. "
                f"It has {listing(list(mixtures)) or 'none'}."
            )
        members = [
            [word.strip() for word in entry.split(":")] for entry in mixtures[key].split(",")
        ]
        for name, *values in members:
            if name.upper() not in profiles:
                raise InputError(
                    f"the mixture {key} uses '{name}', which the file does not define."
                )
            sound = all(_is_number(value) and 0 < float(value) < 1e100 for value in values)
            if not sound or len(values) > 2 or (values and float(values[0]) != 1):
                raise InputError(
                    f"write '{name}' in the mixture {key} as {name} or {name}:1:WEIGHT."
                )
        weights = [float(member[2]) if len(member) > 2 else 1 / len(members) for member in members]
        return np.array([profiles[member[0].upper()] for member in members]), np.array(weights)


def _is_number(word: str) -> bool:
    return re.fullmatch(r"\+?(\d++\.?\d*+|\.\d++)([eE][-+]?\d{1,3})?", word) is not None


def _numbers(words: list[str], size: int, line: int) -> Floats:
    """NaN if any is not a number."""
    if len(words) != size:
        raise InputError(
            f"line {line}: it has {len(words)} frequencies, but the data have {size} states."
        )
    try:
        return np.array(list(map(float, words)))
    except ValueError:
        return np.full(size, np.nan)


def _normalized(rows: Floats, lines: list[int]) -> Floats:
    sums = rows.clip(0, 2).sum(axis=1)
    sound = (rows >= 0).all(axis=1) & (abs(sums - 1) <= _ROUNDING)
    if not sound.all():
        raise InputError(
            f"line {lines[sound.argmin()]}: frequencies must be numbers, none negative, that sum "
            "to 1."
        )
    return np.asarray(rows / sums[:, None])
