"""WhatsApp's text export, from Android or iOS, in any language."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from sociolect.bot.imports.formats import whatsapp_wording as wording
from sociolect.bot.imports.formats.files import File
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.limits import MESSAGE_CHARACTERS
from sociolect.bot.imports.formats.times import CLOCK, DATE, DateOrder, DateSurvey, Moment, from_local
from sociolect.engines import SociolectError

_APP_MARK = "\u200e"  # iOS puts it before whatever the app wrote itself
_MARKS = "[\u200e\u200f\ufeff]*"
_LONGEST_NAME = 200
_TITLE_LINES = 20  # that someone may have typed above the export

_TIME = rf"(?P<clock>[^\d\]:]{{0,16}}{CLOCK}[^\d\]:]{{0,18}}?)"
_STAMPS = (rf"(?P<day>{DATE})(?!\d){_TIME}", rf"(?=\d){_TIME}(?<!\d)(?P<day>{DATE})")
_HEADERS = [
    *(rf"{_MARKS}(?P<ios>\[){_MARKS}{stamp}\]\s" for stamp in _STAMPS),
    *(rf"{_MARKS}(?P<ios>){stamp}\s[-–]\s" for stamp in _STAMPS),
]


def _header_of(file: File) -> re.Pattern[str] | None:
    """How this file starts a message. A pasted line from another kind of phone is then only text."""
    lines = filter(str.strip, file.opening[:16_384].splitlines())
    for line in islice(lines, 1 if file.is_named_as_table else _TITLE_LINES):
        for header in _HEADERS:
            if found := re.match(header, line):
                return found.re
    return None


def _read(file: File, given: DateOrder | None) -> Iterator[Entry | Dropped]:
    header = _header_of(file)
    if header is None:
        return
    survey = DateSurvey()
    for found in filter(None, map(header.match, file.lines())):
        _, colon, body = found.string[found.end() :].partition(": ")
        survey.add(found["day"], found["clock"], in_order=bool(colon) and not body.startswith(_APP_MARK))
        if survey.is_settled:
            break
    chat = UnnamedChat(file.name)
    has_marks = _APP_MARK in file.opening  # old and copied exports have none, and are judged by wording
    for moment, found, rest in _messages(file, header, survey.order(given)):
        author, colon, body = found.string[found.end() :].partition(": ")
        name = _person(author) if colon and len(author) <= _LONGEST_NAME else None
        if name is None:
            yield Dropped.NOTICE
            continue
        text = wording.without_edit_tag((body + rest).rstrip())
        typed = tidy(text)
        has_marks = has_marks or _APP_MARK in text
        if found["ios"] and has_marks:
            dropped = _ios_placeholder(text, flagged=found.string.startswith(_APP_MARK))
        else:
            dropped = wording.placeholder(typed)
        yield dropped or Entry(chat, name, typed, moment)


def _messages(
    file: File, header: re.Pattern[str], order: DateOrder
) -> Iterator[tuple[Moment, re.Match[str], str]]:
    """Each message's time, its first line, and the lines that continue it."""
    current: tuple[Moment, re.Match[str]] | None = None
    rest = ""
    for line in file.lines():
        found = header.match(line)
        if found and (moment := from_local(found["day"], found["clock"], order)):
            if current:
                yield *current, rest
            current, rest = (moment, found), ""
        elif len(rest) <= 2 * MESSAGE_CHARACTERS:  # it will be dropped as too long anyway
            rest += line
    if current is None:
        raise SociolectError("its dates are not Gregorian. Change the phone's calendar, and export it again.")
    yield *current, rest


@lru_cache(maxsize=4096)
def _person(author: str) -> str | None:
    """None where what stands before the colon is the first half of a notice."""
    return None if wording.is_half_a_notice(author) else tidy_name(author) or "Unknown"


def _ios_placeholder(text: str, flagged: bool) -> Dropped | None:
    """iOS flags the whole line of an attachment, and marks the placeholder after any caption."""
    if _APP_MARK in text and (flagged or text.endswith((">", " omitted"))):
        return Dropped.MEDIA
    if text.startswith(_APP_MARK):
        return wording.placeholder(tidy(text)) or Dropped.NOTICE
    return Dropped.DELETED if wording.is_deletion(text) else None


FORMAT = Format("WhatsApp", lambda file: _header_of(file) is not None, _read)
