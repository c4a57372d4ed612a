"""A table of taxa and their groups, and hypotheses that join groups.

taxon             clade
Aurelia_aurita    Cnidaria
...
Planulozoa = Cnidaria + Bilateria
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from operator import not_
from os import PathLike

from heterotree.data.names import list_names
from heterotree.data.taxon_match import match_names
from heterotree.errors import InputError
from heterotree.formats.files import MAX_TABLE_CHARACTERS, naming, read_text, split_lines
from heterotree.formats.statements import QUOTED, unquote
from heterotree.formats.tables import split_row

_GROUP_HEADING = re.compile(r"(?i)(clade|group)s?([ _]name)?")
_TAXON_HEADING = re.compile(r"(?i)(taxon|taxa|species|sequence|tip)([ _](name|id))?|name|id")
_TERM = re.compile(rf"\s*(?:{QUOTED})\s*(?=\+|$)|[^+]+")
_SEPARATORS = "\t,;"

Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Clades:
    """The taxa of each group and hypothesis. `absent` lists the table's taxa that are unknown."""

    groups: dict[str, frozenset[str]]
    hypotheses: dict[str, frozenset[str]]
    absent: tuple[str, ...] = ()


def read_clades(path: str | PathLike[str], names: Collection[str]) -> Clades:
    """The groups and hypotheses in a file, among the taxa `names`."""
    with naming(path):
        return parse_clades(read_text(path, MAX_TABLE_CHARACTERS), names)


def parse_clades(text: str, names: Collection[str]) -> Clades:
    known = set(names)
    lines = [
        (number, line.replace("\xa0", " "))
        for number, line in enumerate(split_lines(text), 1)
        if re.search(r"[^\s,;]", line) and not re.fullmatch(r"sep=.", line)
    ]
    separator = max(_SEPARATORS, key=lambda each: sum(each in line for _, line in lines))
    rows: Rows = []
    statements = []
    for number, line in lines:
        cells = _cells(line, separator, known)
        if known.isdisjoint(cells) and cells[0].startswith("#"):
            continue
        if "=" in line and (known.isdisjoint(cells) or "=" in cells):
            # Whatever follows an empty cell is in a column of notes.
            own = takewhile(bool, dropwhile(not_, cells))
            statements.append((number, " ".join(own)))
        else:
            rows.append((number, cells))
    groups, absent = _groups(rows, known) if rows else ({}, [])
    hypotheses: dict[str, frozenset[str]] = {}
    for number, statement in statements:
        with naming(f"line {number}"):
            name, taxa = _hypothesis(statement, groups | hypotheses, known)
        hypotheses[name] = taxa
    if not (groups or hypotheses):
        raise InputError(
            "it puts no taxon in a group. Write a taxon and its group on each line, with a tab "
            "between them, or a hypothesis such as 'Name = A + B'."
        )
    return Clades({k: taxa for k, taxa in groups.items() if taxa}, hypotheses, tuple(absent))


def _cells(line: str, separator: str, known: Collection[str]) -> list[str]:
    if separator in line or (line.startswith('"') and line.count('"') == 2 and line.endswith('"')):
        cells = split_row(line, separator)
    elif " = " in line or ("=" in line and unquote(line.split()[0]) not in known):
        cells = [line]
    else:  # typed with blanks, which a taxon's name or a group's may hold too
        first, *rest = line.split(None, 1)
        cells = [first, *rest] if first in known else line.rsplit(None, 1)
    return [cell if cell in known else unquote(cell) for cell in map(str.strip, cells)]


def _groups(rows: Rows, known: Collection[str]) -> tuple[dict[str, frozenset[str]], list[str]]:
    """Groups whose taxa are all absent are empty. Their names may differ in case."""
    width = max(len(cells) for _, cells in rows)
    table = [cells + [""] * (width - len(cells)) for _, cells in rows]
    matches = [match_names(set(column) - {""}, known) for column in zip(*table, strict=True)]
    own = max(range(width), key=lambda column: len(matches[column]))
    if not matches[own]:
        raise InputError(
            f"line {rows[0][0]}: neither this line nor any other names a taxon. The taxa are "
            f"{list_names(known, 5)}. Write a taxon and its group on each line."
        )
    first = next(row for row, cells in enumerate(table) if cells[own] in matches[own])
    headings = [
        row
        for row, cells in enumerate(table[:first])
        if _TAXON_HEADING.fullmatch(cells[own]) or any(map(_GROUP_HEADING.fullmatch, cells))
    ]
    body = table[headings[-1] + 1 :] if headings else table
    others = [k for k in range(width) if k != own and any(cells[k] for cells in table[first:])]
    if len(others) > 1 and headings:
        others = [k for k in others if _GROUP_HEADING.fullmatch(table[headings[-1]][k])] or others
    if len(others) > 1:
        raise InputError(
            f"line {rows[first][0]}: the table has {len(others) + 1} columns. Give the one with "
            "the groups the heading 'clade', or keep only the taxa and their groups."
        )
    spelling: dict[str, str] = {}
    members: dict[str, set[str]] = {}
    absent = []
    for cells in body:
        if others and cells[own] and (group := cells[others[0]]) not in ("", "NA"):
            taxa = members.setdefault(spelling.setdefault(group.casefold(), group), set())
            if cells[own] in matches[own]:
                taxa.add(matches[own][cells[own]])
            else:
                absent.append(cells[own])
    return {group: frozenset(taxa) for group, taxa in members.items()}, absent


def _hypothesis(
    statement: str, groups: dict[str, frozenset[str]], known: Collection[str]
) -> tuple[str, frozenset[str]]:
    name, _, members = (part.strip() for part in statement.partition("="))
    terms = [unquote(term) for term in filter(None, map(str.strip, _TERM.findall(members)))]
    if not (name and terms):
        raise InputError("a hypothesis needs a name and its members, as in 'Name = A + B'.")
    folded = {group.casefold(): taxa for group, taxa in groups.items()}
    if name.casefold() in folded:
        raise InputError(f"'{name}' already names a group or a hypothesis. Choose another name.")
    taxa = match_names([term for term in terms if term.casefold() not in folded], known)
    if unknown := [term for term in terms if term.casefold() not in folded and term not in taxa]:
        raise InputError(
            f"'{unknown[0]}' is neither a group nor a taxon. {_choices(list(groups))}"
            "Correct it, and join the members with +."
        )
    sets = (folded[term.casefold()] if term not in taxa else {taxa[term]} for term in terms)
    return unquote(name), frozenset[str]().union(*sets)


def _choices(groups: Sequence[str]) -> str:
    return f"The groups are {list_names(groups)}. " if groups else ""
