"""Files of calibrations and of dates: plain lines, tables with a header, and treePL's settings.

A plain line names taxa and then gives a time, as IQ-TREE's and LSD's date files do.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from heterotree.data.taxon_match import match_names
from heterotree.errors import InputError
from heterotree.formats.files import naming, split_lines
from heterotree.formats.statements import QUOTED, unquote
from heterotree.formats.tables import QUOTED_NAME, plain_name, split_row
from heterotree.formats.times import OPEN, Span, TimeReader, find_ends, has_calendar_dates

ROOT = "root"

_Lines = list[tuple[str, str]]  # each line's place and text

_PART = re.compile(rf" *(?:{QUOTED_NAME}) *(?=[,;\t]|$)|[^,;\t]+")
_WORD = re.compile(rf"{QUOTED}|\S+")
_SEPARATOR = re.compile(r"[\s,;]+|:\s+|(?=[<>=])")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//)(?!\S*[\t,;]).*|^\s*#.*")
_BESIDE_EMPTY = re.compile(r"([\t,;]) *(?:\1 *[\d.]+|[\d.]+ *\1)[\s,;]*$")
_SETTING = re.compile(r"(\w+)\s*=\s*(.*)")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u00a0", "''\"\" ")
_COLUMNS = {
    "low": r"(age|date)?(min|minimum|lower)(age|date|bound)?|youngest(age)?|earliest(date)?",
    "high": r"(age|date)?(max|maximum|upper)(age|date|bound)?|oldest(age)?|latest(date)?",
    "both": r"(fix|fixed|node|tip)?ages?|(collection|sampling|sample|num)?(date|year)s?|time",
    "taxa": r"(taxa|taxon|tips?|species|strain|sample|sequence|left|right)(name)?[ab\d]?",
    "name": r"mrca|name|id|label|node|clade|accession",  # taxa too, if no column above has them
}


@dataclass(frozen=True)
class Calibration:
    """Limits on the time of the common ancestor of `names`. `place` says where they were given."""

    names: tuple[str, ...]
    low: float
    high: float
    place: str


@dataclass(frozen=True)
class Calibrations:
    """`settings` are the other lines of a treePL file."""

    entries: list[Calibration]
    settings: dict[str, str] = field(default_factory=dict)


class KnownNames:
    """Finds the taxa and node labels that a file means, in time that does not grow with them."""

    def __init__(self, names: Collection[str]) -> None:
        self._names, self._alike = set(names), defaultdict(set)
        for name in names:
            for view in (name, *name.split()[:1]):
                self._alike[_outline(view)].add(name)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        found = match_names([name], self._alike.get(_outline(name), ())).get(name)
        return found or (ROOT if name.lower() == ROOT else None)

    def split(self, text: str) -> tuple[str, ...]:
        """The names in `text`, in the tree's spelling if it has them."""
        text = text.strip()
        if found := self.find(text) or self.find(plain_name(text)):
            return (found,)
        if inner := re.fullmatch(r"(?:mrca\s*)?\((.*)\)", text, re.IGNORECASE):
            text = inner[1]
        elif re.fullmatch(r'"[^"]*"', text):  # a spreadsheet's cell with several names
            text = text[1:-1]
        names: list[str] = []
        for part in filter(None, map(str.strip, _PART.findall(text))):
            words = [unquote(word) for word in _WORD.findall(part)]
            several = not self.find(plain_name(part)) and any(map(self.find, words))
            names += words if several else [plain_name(part)]
        return tuple(self.find(name) or name for name in names)

    def has_all(self, names: Collection[str]) -> bool:
        return bool(names) and all(map(self.find, names))


def parse_calibrations(text: str, known: KnownNames, dates: bool) -> Calibrations:
    """Times are ages before the present or, with `dates`, count forward."""
    times = TimeReader(dates, whole_years=dates and has_calendar_dates(text))
    lines = [
        (f"line {number}", line)
        for number, raw in enumerate(split_lines(text.translate(_QUOTES)), 1)
        if (line := _COMMENT.sub("", raw)).strip(' \t,;"')
    ]
    if any(re.match(r"\s*mrca\s*=", line, re.IGNORECASE) for _, line in lines):
        if dates:
            raise InputError("treePL's settings give ages. Give the file with --calibrations.")
        return _treepl(lines, known, times)
    for index, (_, line) in enumerate(lines[:10]):
        if header := _header(line):
            before = [each for each in lines[:index] if _readings(each[1], known, True)]
            rows = _table(*header, lines[index + 1 :], known, times)
            return Calibrations([*_plain(before, known, times), *rows])
    if lines and lines[0][1].strip().isdigit():  # LSD's files start with a count
        del lines[0]
    return Calibrations(list(_plain(lines, known, times)))


def _outline(name: str) -> str:
    return re.sub(r"\W", "_", unicodedata.normalize("NFC", name))


def make_calibration(names: tuple[str, ...], span: Span, place: str) -> Calibration:
    if not names:
        raise InputError("it names no taxon. Name a tip, two taxa that span the clade, or root.")
    if span[0] > span[1]:
        raise InputError(f"the minimum {span[0]:g} exceeds the maximum {span[1]:g}. Swap them.")
    return Calibration(names, *span, place)


@dataclass(frozen=True)
class _Reading:
    """One way to cut a line into names and a time. Tabs cut harder than blanks, and commas less."""

    names: tuple[str, ...]
    time: str
    strength: int


def _readings(line: str, known: KnownNames, only_known: bool) -> list[_Reading]:
    line, found = line.strip().rstrip(",;\t "), []
    for cut in _SEPARATOR.finditer(line, max(len(line) - 100, 1)):
        time = line[cut.end() :].replace('"', "")
        strength = 2 if {"\t", ";"} & set(cut[0]) else int("," not in cut[0])
        if strength == 0:  # commas part the cells here
            time = re.sub(r"(?<=\d),(?=[\d.])", ":", time)
        if find_ends(time):
            names = known.split(line[: cut.start()])
            if known.has_all(names) or not only_known:
                found.append(_Reading(names, time, strength))
    return found


def _plain(lines: _Lines, known: KnownNames, times: TimeReader) -> Iterator[Calibration]:
    for place, line in lines:
        with naming(place):
            found = _readings(line, known, True) or _readings(line, known, False)[:1]
            if not found:
                example = "A 2019-03-14" if times.dates else "A,B 60-70"
                raise InputError(
                    f"'{line.strip()[:80]}' is not taxa followed by a time, as in '{example}'. "
                    "Correct it, or put # before a comment."
                )
            best = [each for each in found if each.strength == max(r.strength for r in found)]
            names, time = best[0].names, best[0].time
            if names != best[-1].names:
                raise InputError(
                    f"the time may be '{time}' or '{best[-1].time}', since a taxon's name "
                    "is a number. Put commas between the taxa, and write a range as 60:70."
                )
            alone = re.fullmatch(r"[\d.]+", time) and (len(names) > 1 or names == (ROOT,))
            if alone and _BESIDE_EMPTY.search(line):
                raise InputError(
                    f"beside an empty cell, {time} may be exact, a minimum or a maximum. Write "
                    f"={time}, >{time} or <{time}, or add a header with columns taxa, min and max."
                )
            yield make_calibration(names, times.span(time, best[0].strength == 2), place)


def _cells(line: str, delimiter: str) -> list[str]:
    return split_row(" ".join(line.split()) if delimiter == " " else line, delimiter)


def _header(line: str) -> tuple[str, list[str], list[str]] | None:
    """The delimiter, and each column's role and heading, if `line` heads a table."""
    delimiter = next((mark for mark in "\t;," if mark in line), " ")
    headings = _cells(line[:10_000], delimiter)
    words = [re.sub(r"\(.*\)|\[.*\]|[\W_]|(?<=[ _])m(a|ya)$", "", h.lower()) for h in headings]
    roles = [next((r for r, p in _COLUMNS.items() if re.fullmatch(p, w)), "") for w in words]
    if not {"low", "high", "both"} & set(roles) or any(map(find_ends, headings)):
        return None
    if "taxa" not in roles:
        if "name" not in roles and (roles[0] or delimiter == " "):
            return None
        roles[roles.index("name") if "name" in roles else 0] = "taxa"
    return delimiter, roles, headings


def _table(
    delimiter: str,
    roles: list[str],
    headings: list[str],
    lines: _Lines,
    known: KnownNames,
    times: TimeReader,
) -> Iterator[Calibration]:
    # A table of samples may have a host's age, or the year, beside the date.
    spare = "age" if times.dates else "date"
    usable = [k for k, r in enumerate(roles) if r == "both" and spare not in headings[k].lower()]
    usable = [k for k in usable if "date" in headings[k].lower()] or usable
    usable += [k for k, role in enumerate(roles) if role in ("low", "high")]
    if not usable:
        option = "--calibrations" if times.dates else "--dates"
        raise InputError(f"its header says that it holds {spare}s. Give it with {option}.")
    for place, line in lines:
        with naming(place):
            cells = _cells(line, delimiter)
            if any(cells[len(roles) :]) or (delimiter == " " and len(cells) < len(roles)):
                raise InputError(
                    f"it has {len(cells)} cells, and the header {len(roles)}. Put quotes round a "
                    "cell with several taxa, and write NA for a missing value."
                )
            if cells == headings:
                continue
            cells += [""] * (len(roles) - len(cells))
            low, high = OPEN
            for column in usable:
                if re.fullmatch(r"\d+(\s\d{3})+([.,]\d+)?", cells[column]):
                    raise InputError(f"'{cells[column]}' may be one number or two. Drop the blank.")
                span = times.span(cells[column], decimal_commas=True)
                low = low if roles[column] == "high" else max(low, span[0])
                high = high if roles[column] == "low" else min(high, span[1])
            taxa = (cell for cell, role in zip(cells, roles, strict=False) if role == "taxa")
            names = tuple(name for cell in taxa for name in known.split(cell))
            if not names and "name" in roles:
                names = known.split(cells[roles.index("name")])
            yield make_calibration(names, (low, high), place)


def _treepl(lines: _Lines, known: KnownNames, times: TimeReader) -> Calibrations:
    clades: dict[str, tuple[str, ...]] = {}
    limits, settings = [], {}
    for place, line in lines:
        setting = _SETTING.fullmatch(line.strip())
        key, value = (setting[1].lower(), setting[2]) if setting else (line.strip(), "")
        name, rest = [*value.split(maxsplit=1), "", ""][:2]
        if key == "mrca" and name in clades:
            raise InputError(f"{place}: '{name}' is defined twice. Give each mrca its own name.")
        if key == "mrca":
            clades[name] = known.split(rest)
        elif key in ("min", "max"):
            limits.append((place, key, name, rest))
        elif setting or re.fullmatch(r"\w+|\[.*", key):
            settings[key] = value
        else:
            raise InputError(f"{place}: '{key[:80]}' is no treePL setting. Put # before a comment.")
    entries = []
    for place, key, name, rest in limits:
        with naming(place):
            if name not in clades or not rest:
                raise InputError(f"{key} needs the name from an mrca line, and then an age.")
            low, high = times.span(rest)
            span = (low, OPEN[1]) if key == "min" else (OPEN[0], high)
            entries.append(make_calibration(clades[name], span, place))
    return Calibrations(entries, settings)
