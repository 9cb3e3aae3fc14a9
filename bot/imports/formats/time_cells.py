"""The many ways in which a spreadsheet's cell spells a time."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.times import DATE, DateOrder, Moment

_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = range(25_569, 73_051)  # 1970 to 2099
_NUMBER = re.compile(r"\d{5,}(?:[.,]\d+)?|\d{1,3}([,. '’\u00a0\u202f])\d{3}(?:\1\d{3}){2,}")
_ZONE = re.compile(r"(?:\s?(?:Z|UTC|GMT)|(?:\s?(?:UTC|GMT)|\s|(?<=:\d\d))([+-]\d\d)(?::?(\d\d))?)$")
_ZONE_HINT = re.compile(r":.*[-+ZUG]")  # several times quicker to rule out
_DATE = re.compile(rf"(?<![\d:]){DATE}(?![\d:])")
_CLOCK = re.compile(r"(?<![\d.])\d{1,2}:\d\d(?::\d\d)?(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?")

# How each month starts in English, German, Spanish, Portuguese, French, Italian and Dutch.
_MONTHS = (
    "jan|jän|ene|gen",
    "feb|fev|fév",
    "mar|mär|mrz|maa|mrt",
    "apr|abr|avr",
    "may|mai|mag|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|ago|aoû",
    "sep|set",
    "oct|okt|out|ott",
    "nov",
    "dec|dez|dic|déc",
)
_MONTH = re.compile("|".join(rf"(?<![^\W\d])({starts})" for starts in _MONTHS), re.IGNORECASE)


class Parts(NamedTuple):
    day: str
    clock: str
    offset: str  # as ISO 8601 writes it, or empty


def join(cells: list[str]) -> str:
    """One time from a date's cell and a clock's. Empty where there is no date."""
    text = " ".join(cells).strip()
    if len(cells) == 2 and _DATE.search(cells[1]):
        return cells[1].strip()
    return "" if len(text) <= len("10:00:00 a. m.") and _CLOCK.fullmatch(text) else text


def absolute(cell: str) -> Moment | None:
    """The time, if no order of day and month has to be known for it."""
    try:
        if number := _NUMBER.fullmatch(cell):
            return _from_number(cell.replace(number[1], "") if number[1] else cell.replace(",", "."))
        return times.from_iso(cell)
    except ValueError:
        return None


def _from_number(text: str) -> Moment:
    if len(text) in (8, 14) and text.isdecimal():
        return times.from_iso(f"{text[:8]}T{text[8:] or '00'}")
    if int(number := float(text[:30])) in _SPREADSHEET_DAYS:
        return times.from_datetime(_SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400)))
    return times.from_epoch(number)


def split(cell: str) -> Parts | None:
    """Take apart a time written for people. A month's name is turned into a year-first date."""
    if len(cell) > 80:
        return None
    offset = ""
    if _ZONE_HINT.search(cell) and (zone := _ZONE.search(cell)):
        cell, offset = cell[: zone.start()], f"{zone[1]}:{zone[2] or '00'}" if zone[1] else "Z"
    if found := _DATE.search(cell):
        day, clock = found[0], cell[: found.start()] + cell[found.end() :]
        return Parts(day, clock if any(map(str.isdecimal, clock)) else "0:00", offset)
    found = _CLOCK.search(cell)
    spelt = _spelt_date(cell.replace(found[0], " ") if found else cell)
    return Parts(spelt, found[0] if found else "0:00", offset) if spelt else None


def local(parts: Parts, order: DateOrder) -> Moment | None:
    moment = times.from_local(parts.day, parts.clock, order)
    return absolute(f"{moment.time}{parts.offset}") if moment and parts.offset else moment


@lru_cache(maxsize=1024)
def _spelt_date(text: str) -> str | None:
    months = [found.lastindex for found in _MONTH.finditer(text)]  # the last, since "martes" comes first
    numbers = re.findall(r"\d+", text)
    if not months or len(numbers) != 2:
        return None
    year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
    return f"{year if len(year) == 4 else f'20{year}'}-{months[-1]}-{day}"
