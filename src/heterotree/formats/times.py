"""Ages and dates as people write them: 65, 60-70, >60, min=60 max=70, 2019-03-14, b(2001,2003).

A time is a span from a least to a greatest value, either of which may be infinite.
"""

import calendar
import datetime
import math
import re
from dataclasses import dataclass, field

from heterotree.errors import InputError

Span = tuple[float, float]
OPEN: Span = (-math.inf, math.inf)

MAX_TIME = 1e15

_MARKS = ("-", "/", r"\.")  # a date has the same one twice, unlike the range 6.5-10
_FULL = "|".join(rf"\d{{4}}{mark}(?:\d\d?|xx){mark}(?:\d\d?|xx)" for mark in _MARKS)
_DAY = rf"(?:{_FULL})(?:[t ]00:00(?::00)?z?)?|\d{{4}}-(?:\d\d|xx)(?![\d.])"
_SLASHED = "|".join(rf"\d\d?{mark}(?:\d\d?|[a-z]{{3}}){mark}\d\d(?:\d\d)?" for mark in _MARKS)
_NUMBER = r"[+-]?(?:\d+(?:\.\d*|,\d+)?|\.\d+)(?:e[+-]?\d+)?"
_UNIT = r"[kmg](?:a|ya|yrs?|y)|y(?:rs?|ears)|bp"
_MISSING = r"n/?a|nan|none|null|unknown|-?inf|[-?*]"
_VALUE = rf"(?:{_DAY}|{_SLASHED}|{_NUMBER}(?: ?(?:{_UNIT}))?|{_MISSING})"
_LEAST = r"(?:>=?|\u2265|min(?:imum|_?age)?\s*[=:]?)\s*"
_MOST = r"(?:<=?|\u2264|max(?:imum|_?age)?\s*[=:]?)\s*"
_LOW, _HIGH = rf"(?P<low>{_VALUE})", rf"(?P<high>{_VALUE})"
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?:(?:age|date|fix(?:ed|age)?)\s*[=:]?\s*)?(?P<both>{_VALUE})",
        rf"{_LEAST}{_LOW}(?:[\s,;]*{_MOST}{_HIGH})?",
        rf"{_MOST}{_HIGH}(?:[\s,;]*{_LEAST}{_LOW})?",
        rf"l\(\s*{_LOW}\s*\)",
        rf"u\(\s*{_HIGH}\s*\)",
        rf"b?[(\[]\s*{_LOW}\s*[,:]\s*{_HIGH}\s*[)\]]",
        rf"{_LOW}(?:\s*(?:[-:;]|,(?!\d{{3}}(?!\d))|\.\.|to)\s*|\s+){_HIGH}",
        rf"{_LOW}\s*:",
        rf":\s*{_HIGH}",
    )
]
_DASHES = str.maketrans("\u2212\u2013\u2014", "---")


def find_ends(text: str) -> tuple[str, str] | None:
    """The two ends of the time in `text`, "" where open; None if it is no time."""
    text = text.strip().removeprefix("=").lstrip().lower().translate(_DASHES)
    if len(text) > 100:
        return None
    for form in _FORMS:
        if match := form.fullmatch(text):
            ends = match.groupdict()
            return ends.get("low") or ends.get("both") or "", (
                ends.get("high") or ends.get("both") or ""
            )
    return None


def has_calendar_dates(text: str) -> bool:
    return re.search(r"(?<![\w/|.-])\d{4}-\d\d-\d\d(?![\w/|.-])", text) is not None


@dataclass
class TimeReader:
    """Reads one file's times. With `whole_years`, 2019 is some day of that year."""

    dates: bool
    whole_years: bool = False
    units: set[str] = field(default_factory=set)

    def span(self, text: str, decimal_commas: bool = False) -> Span:
        if not text.strip():
            return OPEN
        if (ends := find_ends(text)) is None:
            examples = "2019.2, 2019-03-14 or 2018:2020" if self.dates else "65, 60-70, >60 or <70"
            kind = "a date" if self.dates else "an age"
            raise InputError(f"'{text[:60]}' is not {kind}. Write it like {examples}.")
        low, high = (self._value(end, decimal_commas) for end in ends)
        if not self.dates and low[0] > high[1] and not re.search("[<>]|min", text.lower()):
            low, high = high, low  # geologists write the older end first
        return low[0], high[1]

    def _value(self, text: str, decimal_commas: bool) -> Span:
        if not text or re.fullmatch(_MISSING, text):
            return OPEN
        if re.fullmatch(_SLASHED, text):
            raise InputError(f"the date {text} can be read in several ways. Write YYYY-MM-DD.")
        if re.fullmatch(_DAY, text):
            if not self.dates:
                raise InputError(f"{text} is a date, not an age. Give the file with --dates.")
            return _calendar_span(text)
        number = re.sub(rf" ?(?:{_UNIT})$", "", text)
        if number != text:
            self._note_unit(text.removeprefix(number).strip())
        if "," in number and (not decimal_commas or re.search(r"[1-9]\d*,\d{3}$", number)):
            raise InputError(
                f"the comma in {number} can be read in several ways. Write a decimal point, "
                "no separator of thousands, and a range as 60:70."
            )
        value = float(number.replace(",", "."))
        if abs(value) > MAX_TIME:
            raise InputError(f"{number} is beyond {MAX_TIME:g}. Use a larger unit of time.")
        if value < 0 and not self.dates:
            raise InputError(
                f"the age {number} is negative. Ages count back from the present; "
                "give times that count forward with --dates."
            )
        return value, value + (self.whole_years and len(number) == 4 and number.isdigit())

    def _note_unit(self, unit: str) -> None:
        if self.dates:
            raise InputError(f"'{unit}' is a unit of age. Give the file with --calibrations.")
        self.units.add(unit[0] if unit[0] in "kmg" else "")
        if len(self.units) > 1:
            raise InputError(f"the unit '{unit}' differs from an earlier one. Use one throughout.")


def _calendar_span(text: str) -> Span:
    """In decimal years: the middle of a day, or all of a month or a year."""
    year, *rest = map(int, re.findall(r"\d+", re.split(r"xx|[t ]", text)[0]))
    try:
        first = datetime.date(year, *(*rest, 1, 1)[:2])
    except ValueError:
        raise InputError(f"there is no date {text}. Write YYYY-MM-DD, or a range as A:B.") from None
    days, before = 365 + calendar.isleap(year), first.timetuple().tm_yday - 1
    if len(rest) == 2:
        return year + (before + 0.5) / days, year + (before + 0.5) / days
    length = calendar.monthrange(year, rest[0])[1] if rest else days
    return year + before / days, year + (before + length) / days
