"""Times as exports and spreadsheets write them: ISO 8601, numbers, and any country's dates and clocks."""

import re
from collections.abc import Hashable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from sociolect.engines import SociolectError

DateOrder = Literal["dmy", "mdy", "ymd"]

_EITHER: tuple[DateOrder, ...] = ("dmy", "mdy")
_EPOCH = datetime(1970, 1, 1)
_ENOUGH_DAYS = 64  # past the end of a month, so that a two-digit year in front shows itself
_BUDDHIST_ERA = 543  # Thai phones count years from here
_CENTURIES = ((49, 2000), (79, 2500), (99, 1900))  # of two-digit years: a Thai phone's 67 is 2024
_ERAS = {"R": 2018, "令和": 2018, "H": 1988, "平成": 1988, "民國": 1911}  # the year before each began

# Written without dots, spaces or case. A "day" word runs from late morning, a "night" word past midnight.
_PERIODS = {
    word: period
    for period, words in {
        "am": "am 上午 早上 清晨 凌晨 午前 오전 vorm morgens öö πμ ص قبلازظهر sa pg de dop dp ap fm дп пробл"
        " утра ранку સવારે முற்பகல் সকাল"
        " पूर्वाह्न सुबह לפנה״צ damanhã damadrugada delamañana delamadrugada inthemorning pagi ก่อนเที่ยง",
        "pm": "pm 下午 傍晚 午後 오후 nachm abends ös μμ م بعدازظهر ch ptg du odp ip em пп слоб"
        " вечера вечора petang સાંજે பிற்பகல் বিকাল"
        " अपराह्न शाम אחה״צ datarde delatarde intheafternoon intheevening sore หลังเที่ยง",
        "day": "中午 mittags दोपहर meiodia delmediodía noon siang дня",
        "night": "晚上 nachts रात danoite meianoite delanoche atnight midnight malam ночи",
    }.items()
    for word in words.split()
}

# How each month starts, in the languages of most exports.
_MONTHS = (
    "jan|jän|ene|gen|ian|sty|led|tammi|oca|янв|січ|ιαν|ינו|يناير",
    "feb|fev|fév|lut|úno|helmi|şub|фев|лют|φεβ|פבר|فبراير",
    "mar(?!ras)|mär|már|mrz|maa|mrt|bře|мар|бер|μαρ|מרץ|مارس",
    "apr|ápr|abr|avr|kwi|dub|huhti|nis|апр|кві|απρ|אפר|أبريل",
    "may|mai|mag|mei|maj|máj|kvě|touko|ма[йя]|тра|μα[ΐϊι]|מאי|مايو",
    "jun|jún|juin|giu|iun|cze|čvn|červn|kesä|haz|июн|чер|ιουν|יונ|يونيو",
    "jul|júl|juil|lug|iul|lip|čvc|červenc|heinä|tem|июл|лип|ιουλ|יול|يوليو",
    "aug|ago|aoû|agu|agt|sie|srp|elo|ağu|авг|сер|αυγ|אוג|أغسطس",
    "sep|set|szep|wrz|zář|syys|eyl|сен|вер|σεπ|ספט|سبتمبر",
    "oct|okt|out|ott|paź|říj|loka|eki|окт|жов|οκτ|אוק|أكتوبر",
    "nov|noi|lis|marras|kas|ноя|лис|νοε|נוב|نوفمبر",
    "dec|dez|dic|déc|des|gru|pro|joulu|ara|дек|гру|δεκ|דצמ|ديسمبر",
)
_MONTH = re.compile("|".join(rf"(?<![^\W\d])({starts})" for starts in _MONTHS), re.IGNORECASE)
_MONTH_NAME = rf"(?i:{'|'.join(_MONTHS)})[^\W\d]{{0,9}}\.?"
_ERA = "|".join(_ERAS)

_SEPARATOR = r"[-./年月년월\u200e\u200f]{1,2} ?"
_YEAR = r"(?:(?:,? (?:de )?|[-/])\d{2,4}(?![\d:]|\.\d))?"
_FIELDS = rf"\d{{1,4}}{_SEPARATOR}\d{{1,2}}{_SEPARATOR}[RH]?\d{{1,4}}"
DATE = rf"(?=[\dRH令平民])(?:(?:{_ERA}) ?)?{_FIELDS}"
_DAY = r"\d{1,2}(?:st|nd|rd|th|er)?"
SPELT_DATE = rf"(?:{_DAY}(?:\.? (?:de )?|[-/]){_MONTH_NAME}|(?:\d{{4}}\.? )?{_MONTH_NAME} {_DAY}){_YEAR}"
CLOCK = r"\d{1,2}(?:[:.h時时]|\sh\s)\d\d(?:(?:[:.]|\smin\s)\d\d)?"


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
    year = named["y"] + next((century for last, century in _CENTURIES if named["y"] <= last), 0)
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
    hour = 0 if hour == 24 else hour  # as some phones write the hour after midnight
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
            if len(self._days) == _ENOUGH_DAYS or (len(self._days) in (8, 24) and re.search(r"\d{4}", day)):
                fewer, more = sorted(map(self._impossible, _EITHER))
                self.is_settled = fewer == 0 and more >= 3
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
        fewest = min(map(self._impossible, _EITHER))
        possible = [order for order in _EITHER if self._impossible(order) == fewest]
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
_MIDNIGHT = re.compile(r"[ T](?:0?0:00(?::00)?|12:00(?::00)? AM)$")
_FRACTION = re.compile(r"0(?:[.,](?:\d|[6-9]\d|\d{3,20}))?")
_ZONE_HINT = re.compile(r":.*[-+ZUG]")  # several times quicker to rule out
_DATE = re.compile(rf"(?<![\d:]){DATE}(?![\d:])")
_CLOCK = re.compile(r"(?<![\d.])\d{1,2}[:h]\d\d(?::\d\d)?(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?")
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
    day = stamp or day
    if day and clock:
        day, clock = _as_date(day), _as_clock(clock)
    text = f"{day} {clock}".strip()
    return "" if _is_only_a_clock(text) else text


@lru_cache(maxsize=1024)
def _as_date(cell: str) -> str:
    """A spreadsheet may show a date with its midnight, or as a day's number."""
    if len(cell) == 5 and cell.isdecimal() and (moment := from_cell(cell)):
        return str(moment.time)[:10]
    return _MIDNIGHT.sub("", cell)


def _as_clock(cell: str) -> str:
    """And a clock time as a fraction of a day, which has more digits than the minutes in 0.30."""
    if not _FRACTION.fullmatch(cell):
        return cell
    return str(timedelta(seconds=min(86_399, round(float(cell.replace(",", ".")) * 86_400))))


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
    cell = cell.rpartition(" (")[0] if cell.endswith(" Time)") else cell  # JavaScript names the zone too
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
