"""Files of frequency profiles: one for each site, or the set that a mixture draws on."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from heterotree.data.arrays import Floats
from heterotree.data.names import listing
from heterotree.errors import InputError
from heterotree.formats.files import naming, read_text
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

    They are in the order of `states`, unless a first line names them, as in PhyloBayes's files.
    """
    with naming(path):
        lines = [
            re.split(r"[\s,;]+", line.strip().replace('"', ""))
            for line in read_text(path).splitlines()
        ]
        rows = [
            (number, [w for w in words if w]) for number, words in enumerate(lines, 1) if any(words)
        ]
        order = list(range(len(states)))
        if rows and not _is_number(rows[0][1][0]):
            named = [word.upper() for word in rows.pop(0)[1][-len(states) :]]
            if sorted(named) != sorted(states):
                raise InputError(f"its first line must name the states {states}, or be left out.")
            order = [named.index(state) for state in states]
        profiles = np.empty((len(rows), len(states)))
        for site, (number, words) in enumerate(rows):
            with naming(f"line {number}"):
                if words[0] != str(site + 1):
                    raise InputError(
                        f"it must start with {site + 1}, as sites are numbered in order."
                    )
                profiles[site] = _frequencies(words[1:], len(states))
        return profiles[:, order]


def read_profile_set(path: Path, wanted: str | None, size: int) -> tuple[Floats, Floats]:
    """The profiles and weights of a mixture in a NEXUS models block, as for IQ-TREE's -mdef.

    With no FMIX in the file, all its profiles are taken, with equal weights.
    """
    with naming(path):
        profiles: dict[str, Floats] = {}
        mixtures: dict[str, str] = {}
        for _, command, statement in nexus_commands(read_text(path)):
            name, _, body = (part.strip() for part in statement.text.partition("="))
            if command not in ("frequency", "model"):
                continue
            if found := re.search(r"FMIX\s*\{([^}]*)\}", body, re.IGNORECASE):
                mixtures[name.upper()] = found[1]
            elif command == "frequency":
                with naming(f"line {statement.line}"):
                    profiles[name.upper()] = _frequencies(re.findall(r"[^\s,/]+", body), size)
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
            if not all(_is_number(v) and float(v) > 0 for v in values) or (
                values and float(values[0]) != 1
            ):
                raise InputError(
                    f"write '{name}' in the mixture {key} as {name} or {name}:1:WEIGHT."
                )
        weights = [float(member[2]) if len(member) > 2 else 1 / len(members) for member in members]
        return np.array([profiles[member[0].upper()] for member in members]), np.array(weights)


def _is_number(word: str) -> bool:
    return re.fullmatch(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", word) is not None


def _frequencies(words: list[str], size: int) -> Floats:
    if len(words) != size:
        raise InputError(f"it has {len(words)} frequencies, but the data have {size} states.")
    try:
        values = np.array(words, float)
    except ValueError:
        values = np.full(size, np.nan)
    if not (values >= 0).all() or abs(values.sum() - 1) > _ROUNDING:
        raise InputError("frequencies must be numbers, none negative, that sum to 1.")
    return np.asarray(values / values.sum())
