"""Times as exports and spreadsheets write them: ISO 8601, numbers, and any country's dates and clocks."""

import re
from collections.abc import Hashable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from sociolect.engines import SociolectError

DateOrder = Literal["dmy", "mdy", "ymd"]

_EPOCH = datetime(1970, 1, 1)
_ENOUGH_DAYS = 64  # past the end of a month, so that a two-digit year in front shows itself
_BUDDHIST_ERA = 543  # Thai phones count years from here
_ERAS = {"R": 2018, "令和": 2018, "H": 1988, "平成": 1988, "民國": 1911}  # the year before each began

# Written without dots, spaces or case. A "day" word runs from late morning, a "night" word past midnight.
_PERIODS = {
    word: period
    for period, words in {
        "am": "am 上午 早上 清晨 凌晨 午前 오전 vorm morgens öö πμ ص قبلازظهر sa pg de dop dp ap fm дп пробл"
        " पूर्वाह्न सुबह לפנה״צ damanhã damadrugada delamañana delamadrugada inthemorning pagi ก่อนเที่ยง",
        "pm": "pm 下午 傍晚 午後 오후 nachm abends ös μμ م بعدازظهر ch ptg du odp ip em пп слоб"
        " अपराह्न शाम אחה״צ datarde delatarde intheafternoon intheevening sore หลังเที่ยง",
        "day": "中午 mittags दोपहर meiodia delmediodía noon siang",
        "night": "晚上 nachts रात danoite meianoite delanoche atnight midnight malam",
    }.items()
    for word in words.split()
}

# How each month starts, in the languages of most exports.
_MONTHS = (
    "jan|jän|ene|gen|sty|oca|янв",
    "feb|fev|fév|lut|şub|фев",
    "mar|mär|mrz|maa|mrt|мар",
    "apr|abr|avr|kwi|nis|апр",
    "may|mai|mag|mei|maj|ма[йя]",
    "jun|juin|giu|cze|haz|июн",
    "jul|juil|lug|lip|tem|июл",
    "aug|ago|aoû|agu|agt|sie|ağu|авг",
    "sep|set|wrz|eyl|сен",
    "oct|okt|out|ott|paź|eki|окт",
    "nov|lis|kas|ноя",
    "dec|dez|dic|déc|des|gru|ara|дек",
)
_MONTH = re.compile("|".join(rf"(?<![^\W\d])({starts})" for starts in _MONTHS), re.IGNORECASE)
_MONTH_NAME = rf"(?i:{'|'.join(_MONTHS)})[^\W\d]{{0,9}}\.?"
_ERA = "|".join(_ERAS)

_SEPARATOR = r"[-./年月년월\u200e\u200f]{1,2} ?"
_YEAR = r"(?:(?:,? (?:de )?|[-/])\d{2,4}(?![\d:]|\.\d))?"
_FIELDS = rf"\d{{1,4}}{_SEPARATOR}\d{{1,2}}{_SEPARATOR}[RH]?\d{{1,4}}"
DATE = rf"(?=[\dRH令平民])(?:(?:{_ERA}) ?)?{_FIELDS}"
SPELT_DATE = rf"(?:\d{{1,2}}(?:\.? (?:de )?|[-/]){_MONTH_NAME}|{_MONTH_NAME} \d{{1,2}}){_YEAR}"
CLOCK = r"\d{1,2}(?:[:.]|\sh\s)\d\d(?:(?:[:.]|\smin\s)\d\d)?"


class Moment(NamedTuple):
    time: str | None  # as in `Message`
    instant: float | None


NO_TIME = Moment(None, None)


def from_iso(text: str) -> Moment:
    return from_datetime(datetime.fromisoformat(text))


def from_datetime(when: datetime) -> Moment:
    return Moment(when.isoformat(), when.timestamp() if when.tzinfo else (when - _EPOCH).total_seconds())


def from_epoch(stamp: float) -> Moment:
    """Seconds, or a thousandth, millionth or billionth of one: whichever gives a year before 5000."""
    for per_second in (1, 1e3, 1e6, 1e9):
        if 0 <= (seconds := stamp / per_second) < 1e11:
            return Moment(datetime.fromtimestamp(seconds, UTC).isoformat()[:-6] + "Z", seconds)
    raise ValueError(f"{stamp} is not a time")


def from_local(day: str, clock: str, order: DateOrder) -> Moment | None:
    """None unless both the date and the clock time exist."""
    if (midnight := _read_date(day, order)) and (elapsed := _read_clock(clock)):
        return Moment(f"{midnight[0]}T{elapsed[0]}", midnight[1] + elapsed[1])
    return None


@lru_cache(maxsize=1024)
def _read_date(text: str, order: DateOrder) -> tuple[str, float] | None:
    if era := re.search(rf"({_ERA}) ?(\d+)", text):
        text = f"{text[: era.start()]}{_ERAS[era[1]] + int(era[2])}{text[era.end() :]}"
    fields = re.findall(r"\d+", _spelt_date(text) or text)
    if len(fields) != 3:
        return None
    named = dict(zip("ymd" if len(fields[0]) == 4 else order, map(int, fields), strict=True))
    year = named["y"] + 2000 if named["y"] < 70 else named["y"] + 1900 if named["y"] < 100 else named["y"]
    try:
        day = date(year - _BUDDHIST_ERA if year > 2500 else year, named["m"], named["d"])
    except ValueError:
        return None
    return (day.isoformat(), (day - _EPOCH.date()).total_seconds()) if day.year >= _EPOCH.year else None


@lru_cache(maxsize=1024)
def _spelt_date(text: str) -> str | None:
    """A date with a month's name, as a year-first one."""
    months = [found.lastindex for found in _MONTH.finditer(text)]  # the last, since "martes" comes first
    numbers = re.findall(r"\d+", text)
    if not months or len(numbers) != 2:
        return None
    year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
    return f"{year if len(year) == 4 else f'20{year}'}-{months[-1]}-{day}"


def lacks_only_a_year(day: str) -> bool:
    """Old Android phones left it out of this year's dates."""
    return _read_date(f"{day} 2000", "dmy") is not None


@lru_cache(maxsize=1 << 17)  # every second of a day
def _read_clock(text: str) -> tuple[str, int] | None:
    """A time of day, with whatever words stand around it."""
    if not (found := re.search(CLOCK, text)):
        return None
    hour, minute, second = [*map(int, re.findall(r"\d+", found[0])), 0][:3]
    words = (re.sub(r"[\s\d.,،日일\-\u200e\u200f]", "", side).lower() for side in text.split(found[0], 1))
    match next(filter(None, map(_PERIODS.get, words)), None):
        case "am" | "night" if hour == 12:
            hour = 0
        case "pm" if hour < 12:
            hour += 12
        case "day" if hour < 6:
            hour += 12
        case "night" if 6 <= hour < 12:
            hour += 12
    if hour > 23 or minute > 59 or second > 59:
        return None
    return f"{hour:02}:{minute:02}:{second:02}", hour * 3600 + minute * 60 + second


class DateSurvey:
    """Works out whether one file writes the day or the month first, from its dates."""

    def __init__(self, may_run_backwards: bool = False) -> None:
        self.is_settled = False  # the rest of the file need not be surveyed
        self._may_run_backwards = may_run_backwards
        self._days: dict[str, None] = {}  # in order of appearance
        self._steps: set[tuple[str, str]] = set()  # from one message's date to the next one's
        self._drift = 0  # how many more times the clock goes forward than back within a day
        self._last: dict[Hashable, tuple[str, str]] = {}

    def add(self, day: str, clock: str, *, in_order: bool = True, chat: Hashable = None) -> None:
        if day not in self._days:
            self._days[day] = None
            if len(self._days) == _ENOUGH_DAYS:
                self.is_settled = (self._impossible("dmy") == 0) != (self._impossible("mdy") == 0)
        if not in_order:
            return
        last_day, last_clock = self._last.get(chat, (day, clock))
        self._last[chat] = day, clock
        if day != last_day:
            self._steps.add((last_day, day))
        elif self._may_run_backwards and (before := _read_clock(last_clock)) and (now := _read_clock(clock)):
            self._drift += (now > before) - (now < before)

    def order(self, given: DateOrder | None) -> DateOrder:
        """The order that the dates prove; failing that, the one given; failing that, the one in sequence."""
        if given == "ymd" and not self._impossible("ymd"):
            return given
        either: list[DateOrder] = ["dmy", "mdy"]
        fewest = min(map(self._impossible, either))
        possible = [order for order in either if self._impossible(order) == fewest]
        if given in possible:
            return given
        if all(_read_date(day, possible[0]) == _read_date(day, possible[-1]) for day in self._days):
            fits = not fewest and self._in_sequence(possible[0])
            return "ymd" if not fits and self._is_year_first() else possible[0]
        if len(in_sequence := list(filter(self._in_sequence, possible))) == 1:
            return in_sequence[0]
        example = next(day for day in self._days if _read_date(day, "dmy") != _read_date(day, "mdy"))
        raise SociolectError(
            f"dates such as {example} are ambiguous: either the day or the month could come first."
            " Import it again with --date-order (in Discord, date_order) set to dmy or mdy."
        )

    def _is_year_first(self) -> bool:
        return not self._impossible("ymd") and self._in_sequence("ymd")

    def _impossible(self, order: DateOrder) -> int:
        return sum(_read_date(day, order) is None for day in self._days)

    def _in_sequence(self, order: DateOrder) -> bool:
        steps = [(_read_date(before, order), _read_date(after, order)) for before, after in self._steps]
        rises = {after > before for before, after in steps if before and after and before != after}
        forwards = False not in rises and self._drift >= 0
        backwards = True not in rises and self._drift <= 0 and self._may_run_backwards
        return forwards or backwards


# A spreadsheet's cells

_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_SPREADSHEET_DAYS = range(25_569, 73_051)  # 1970 to 2099
_NUMBER = re.compile(r"\d{5,}(?:[.,]\d+)?|\d{1,3}([,. '’\u00a0\u202f])\d{3}(?:\1\d{3}){2,}")
_ZONE = re.compile(r"(?:\s?(?:Z|UTC|GMT)|(?:\s?(?:UTC|GMT)|\s|(?<=:\d\d))([+-]\d\d)(?::?(\d\d))?)$")
_ZONE_HINT = re.compile(r":.*[-+ZUG]")  # several times quicker to rule out
_DATE = re.compile(rf"(?<![\d:]){DATE}(?![\d:])")
_CLOCK = re.compile(r"(?<![\d.])\d{1,2}:\d\d(?::\d\d)?(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?")
_ONLY_A_CLOCK = re.compile(rf"[^\d]{{0,6}}{CLOCK}(?:[.,]\d+)?[^\d]{{0,8}}(?:(?<=[+-])\d\d:?\d\d)?")


class Parts(NamedTuple):
    day: str
    clock: str
    offset: str  # as ISO 8601 writes it, or empty


def join_cells(stamp: str, day: str, clock: str) -> str:
    """One time from a row's cells, whichever of them hold its date and its clock. Empty without a date."""
    if stamp and _is_only_a_clock(stamp):
        stamp, clock = "", stamp
    elif stamp and (":" in stamp or not clock or _NUMBER.fullmatch(stamp)):
        return stamp
    if clock and _DATE.search(clock):
        return clock
    text = f"{stamp or day} {clock}".strip()
    return "" if _is_only_a_clock(text) else text


def _is_only_a_clock(cell: str) -> bool:
    return _ONLY_A_CLOCK.fullmatch(cell) is not None and not _DATE.search(cell)


def from_cell(cell: str) -> Moment | None:
    """The time, if no order of day and month has to be known for it."""
    try:
        if number := _NUMBER.fullmatch(cell):
            return _from_number(cell.replace(number[1], "") if number[1] else cell.replace(",", "."))
        return from_iso(cell)
    except ValueError:
        return None


def _from_number(text: str) -> Moment:
    if len(text) in (8, 14) and text.isdecimal():
        return from_iso(f"{text[:8]}T{text[8:] or '00'}")
    if int(number := float(text[:30])) in _SPREADSHEET_DAYS:
        return from_datetime(_SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400)))
    return from_epoch(number)


def split_cell(cell: str) -> Parts | None:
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


def from_parts(parts: Parts, order: DateOrder) -> Moment | None:
    moment = from_local(parts.day, parts.clock, order)
    return from_cell(f"{moment.time}{parts.offset}") if moment and parts.offset else moment
