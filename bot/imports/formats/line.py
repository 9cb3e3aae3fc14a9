"""LINE's text export from a phone: a line for each day, then `time<TAB>name<TAB>text`."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import islice, pairwise

from sociolect.bot.imports.formats import notices, times
from sociolect.bot.imports.formats.files import File, Lookahead
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.limits import MESSAGE_CHARACTERS
from sociolect.bot.imports.formats.times import CLOCK, DATE, SPELT_DATE, DateOrder, DateSurvey
from sociolect.engines import SociolectError

_LONGEST_QUOTED = 1000  # lines
_WEEKDAY = r"[^\d\t:]{0,20}"
_DAY = re.compile(rf"(?P<before>{_WEEKDAY}?)(?P<day>{DATE}|{SPELT_DATE})(?P<after>{_WEEKDAY})")
_MESSAGE = re.compile(rf"(?P<clock>[^\d\t]{{0,4}}{CLOCK}[^\d\t]{{0,6}})\t(?:(?P<name>[^\t\n]*)\t)?")
_INSIDE_QUOTES = re.compile(r'(?:[^"]|"")*+("?)\s*')
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# "[Sticker]" and "[写真]" in any language, but not the "[sighs]" that people type.
_PLACEHOLDER = re.compile(
    r"\[(?:GIF|(?![A-Z]+\])[^\W\d_a-z][^\[\]\n]{0,30})\]\Z|☎\ufe0f? ?\w|Missed call\Z"
    r"|\[(?:Location|Notes?|Albums?|Contact|File|Poll|位置情報|ノート|アルバム|連絡先|投票|位置訊息|位置|記事本|相簿"
    r"|ตำแหน่งที่ตั้ง|โน้ต|อัลบั้ม|위치|노트|앨범)\]"
)
_UNSENT = re.compile(
    r"(?:.{1,40} )?unsent a message\.|.{0,40}(?:メッセージの送信を取り消しました|已收回訊息|ยกเลิกข้อความ)。?"
)
_MEMBERSHIP = re.compile(
    r" (?:joined|left|invited .+ to|removed .+ from) the (?:group|chat)\."
    r"|が.*(?:参加|退出|退会|招待)しました。?"
)


def _recognises(file: File) -> bool:
    lines = islice(filter(str.strip, file.opening[:4096].splitlines()), 8)
    return any(_DAY.fullmatch(day) and _MESSAGE.match(message) for day, message in pairwise(lines))


def _messages(file: File) -> Iterator[tuple[re.Match[str], re.Match[str], str]]:
    """Each message's day, the start of its first line, and its text."""
    lines = Lookahead(file.lines())
    day = start = None
    text, previous = "", "\n"
    for line in lines:
        found = _MESSAGE.match(line) if day else None
        heading = None if found else _day(line, previous, lines)
        previous = line
        if (found or heading) and day and start:
            yield day, start, text
        if found:
            start, text = found, _unquoted(line[found.end() :], lines)
        elif heading:
            day, start = heading, None
        elif len(text) <= 2 * MESSAGE_CHARACTERS:  # it will be dropped as too long anyway
            text += line
    if day and start:
        yield day, start, text


def _day(line: str, previous: str, lines: Lookahead) -> re.Match[str] | None:
    """A heading, which a date typed on a line of its own is not."""
    day = _DAY.fullmatch(line.strip())
    if day and (previous.isspace() or day["before"] or day["after"]):
        following = next(filter(str.strip, lines.peek(3)), "")
        return day if _MESSAGE.match(following) else None
    return None


def _unquoted(first: str, lines: Lookahead) -> str:
    """A text of several lines is quoted as in CSV, by most versions of the app. One line never is."""
    opened = _INSIDE_QUOTES.fullmatch(first, 1) if first.startswith('"') else None
    if not opened or opened[1]:
        return first
    for count, line in enumerate(lines.peek(_LONGEST_QUOTED), start=1):
        inside = _INSIDE_QUOTES.fullmatch(line)
        if not inside:
            break
        if inside[1]:
            return "".join([first, *islice(lines, count)]).rstrip()[1:-1].replace('""', '"')
    return first


def _date_order(file: File, given: DateOrder | None) -> DateOrder:
    survey = DateSurvey()
    for day, start, _ in _messages(file):
        survey.add(day["day"], start["clock"])
        given = given or _order_by_weekday(day)
        if survey.is_settled:
            break
    return survey.order(given)


def _order_by_weekday(day: re.Match[str]) -> DateOrder | None:
    """“Tue, 06/01/2026” can only be in January."""
    either: tuple[DateOrder, ...] = ("dmy", "mdy")
    named = (day["before"] + day["after"]).strip(" ,(（").lower()[:3]
    fitting = [
        order
        for order in either
        if (moment := times.from_local(day["day"], "0:00", order))
        and _WEEKDAYS[date.fromisoformat(str(moment.time)[:10]).weekday()] == named
    ]
    return fitting[0] if len(fitting) == 1 else None


def _read(file: File, given: DateOrder | None) -> Iterator[Entry | Dropped]:
    order, chat = _date_order(file, given), UnnamedChat(file.name)
    for day, start, body in _messages(file):
        name, text = tidy_name(start["name"] or ""), tidy(body)
        if (moment := times.from_local(day["day"], start["clock"], order)) is None:
            raise SociolectError(f"“{day['day']} {start['clock']}” is not a time. Export the chat again.")
        if not name or _MEMBERSHIP.fullmatch(notices.after_own_name(text, name) or ""):
            yield Dropped.NOTICE
        elif _PLACEHOLDER.match(text) or notices.section_of(text, "call"):
            yield Dropped.MEDIA
        elif _UNSENT.fullmatch(text) and not text.startswith("I "):
            yield Dropped.DELETED
        else:
            yield Entry(chat, name, text, moment)


FORMAT = Format("LINE", _recognises, _read)
