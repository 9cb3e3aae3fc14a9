"""WhatsApp's text export, from Android or iOS, in any language."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple, get_args

from sociolect.bot.imports.formats import notices, times
from sociolect.bot.imports.formats.files import File, Lookahead
from sociolect.bot.imports.formats.format import Dropped, Entry, Format, UnnamedChat, tidy, tidy_name
from sociolect.bot.imports.formats.limits import MESSAGE_CHARACTERS
from sociolect.bot.imports.formats.times import CLOCK, DATE, SPELT_DATE, DateOrder, DateSurvey, Moment
from sociolect.engines import SociolectError

_LTR, _RTL = "\u200e", "\u200f"  # iOS puts the mark of its own language before whatever the app wrote
_MARKS = "[\u200e\u200f\ufeff]*"
_LONGEST_NAME = 200
_TITLE_LINES = 20  # that someone may have typed above the export
_SURVEYED_LINES = 1000
_LONGEST_PASTE = 200  # lines

_TIME = rf"(?P<clock>[^\d\]:]{{0,16}}{CLOCK}[^\d\]:]{{0,18}}?)"
_HEADERS = [
    _MARKS + layout.replace("STAMP", stamp.replace("DAY", day))
    for day in (DATE, rf"(?:[^\W\d]{{2,10}}\.?, )?{SPELT_DATE}")
    for layout in (rf"(?P<ios>\[){_MARKS}STAMP\]\s", r"(?P<ios>)STAMP\s[-–—]\s", r"STAMP(?P<ios>:)\s")
    for stamp in (rf"(?P<day>DAY)(?![\d:]){_TIME}", rf"(?=\d){_TIME}(?<!\d)(?P<day>DAY)")
]
_MAY_BE_HEADER = re.compile(r"\D{0,24}\d.{0,30}?(?:[:.]|h\s?)\d\d.{0,40}?[-–—:\]]\s")
_NAME_WITHOUT_SPACE = re.compile(r"([^\s:\"“„«「]{1,25}(?:\s[^\s:\"“„«「]{1,25}){0,3}):(?!//|(?<=\d:)\d)")
_IN_QUOTES = re.compile(r"\s[‘‚][^‘’]*$")
_COMMUNITY = re.compile(r"(?:\S+\s){3}(?:comm?uni|komunit|społeczno|сообществ|toplulu)\w*\s?$", re.IGNORECASE)

_FILE_NAME = (
    r"[^\n]{1,200}?\.(?i:jpe?g|png|gif|webp|heic|was|mp4|mov|3gp|mkv|opus|ogg|mp3|m4a|aac|amr|wav"
    r"|pdf|vcf|ics|txt|csv|rtf|epub|docx?|xlsx?|pptx?|od[tsp]|zip|rar|apk)"
)
_PLACE = re.compile(
    r"[^\n]{1,200}(?:\n[^\n]{1,200}){0,2}(?:[:：]\s?|\n)https?://(?:(?:\w+\.)?foursquare\.com/v/"
    r"|maps\.(?:google|apple)\.com/\?(?:q|ll)=-?[\d.]+,)\S+\Z"
)
_MEDIA = re.compile(
    rf"""<[^\W\d][^<>\n]*>$                        # <Media omitted>
    | {_FILE_NAME}\ ?[(（][^()\n]+[)）]$           # IMG-1.jpg (Datei angehängt)
    | [^\n]{{1,200}}?\ \(file\ attached\)$
    | \S+\ ?[:：]\s?https?://maps\.google\.com/\?q=[-\d]\S+$
    | (?:null|\[Call\])\Z""",
    re.VERBOSE | re.MULTILINE,
)
_MAY_HAVE_SHAPE = re.compile(r"[<\[(（=]")  # several times quicker to rule out
_ATTACHED = re.compile(rf"<[^<>\n:：]{{1,30}}[:：] ?{_FILE_NAME}>")
_DOCUMENT = re.compile(rf"{_FILE_NAME}(?: • \d+ \w+)? |[^\n]{{1,200}} • \d+ \w+ ")
_LEADING_TAG = re.compile(r"<([^<>\n]{2,60})>|\[([^\[\]\n]{2,40})\]")
_POLL = re.compile(
    r"([^\W\d]+)\s?[:：]\n(?:.*\n)+?([^\W\d]+)\s?[:：].*[(（][^()\n]{0,20}\d[^()\n]{0,20}[)）]$", re.MULTILINE
)
_TRAILING_TAG = re.compile(r"(?:\s|(?=[\u200e\u200f]))([\u200e\u200f]?)<([^<>:：\n]{2,60})>\Z")
_EDITED = re.compile(
    "edited|edit[aóo]|bearbeitet|modifi|bewerkt|diedit|düzenlen|edytow|измен|редакт|редаг|muok|rediger"
    "|uprav|szerkeszt|chỉnh sửa|επεξεργ|تعديل|נערכה|एडिट|แก้ไข|编辑|編輯|編集|수정|편집",
    re.IGNORECASE,
)
_ENCRYPTED = re.compile(
    r"WhatsApp, |end-to-end|encr[iy]pt|krypt|enkrip|criptogr|criptat|crittogr|"
    "cifr|xifr|chiffr|verschlüssel|versleutel|szyfr|šifr|şifre|шифр"
    "|salat|titkos|mã hóa|κρυπτ|مشفرة|מוצפנ|एन्क्रिप्|เข้ารหัส|加密|暗号化|암호화"
)
_DEED = re.compile(
    r" (?:left|joined using .+|was added|is a contact|is now an admin|(?:added|removed) (?:you|[+~A-Z].*)"
    r"|created (?:this group|group .+)|pinned a message|turned (?:on|off) disappearing messages.*"
    r"|(?:changed|deleted) (?:the|this|their) (?:group|subject|settings|phone number).*)\.?"
)
_TO_THE_OWNER = re.compile(
    r"Your security code with .+ changed.*|You(?:'re| are) (?:now|no longer) an admin\.?"
    r"|You (?:blocked|unblocked) this (?:contact|person)\.?|Disappearing messages were turned .+"
    r"|You created (?:this group|group [“\"].+)\.?"
    r"|(?:Deine Sicherheitsnummer für|Cambió tu código de seguridad con|Tu código de seguridad con"
    r"|Seu código de segurança com|Votre code de sécurité avec|Il tuo codice di sicurezza con) [^?!]+\."
)


# Lines to messages


class _Layout(NamedTuple):
    """How one phone starts a message."""

    header: re.Pattern[str]
    dates: tuple[str, bool]  # their separator, and whether they give the century


def _header_of(line: str) -> re.Match[str] | None:
    if not _MAY_BE_HEADER.match(line):
        return None
    return next(filter(None, (re.match(header, line) for header in _HEADERS)), None)


def _first_header(file: File) -> re.Match[str] | None:
    lines = filter(str.strip, file.opening[:16_384].splitlines())
    found = map(_header_of, islice(lines, 1 if file.is_named_as_table else _TITLE_LINES))
    return next(filter(None, found), None)


def _layout(start: re.Match[str]) -> _Layout:
    return _Layout(start.re, _style_of(start["day"]))


@lru_cache(maxsize=1024)
def _style_of(day: str) -> tuple[str, bool]:
    separator = re.search("[-./]", day) if re.fullmatch(DATE, day) else None
    return (separator[0], bool(re.search(r"\d{4}", day))) if separator else ("", True)


def _date_order(file: File, layout: _Layout, given: DateOrder | None) -> DateOrder:
    survey = DateSurvey()
    surveyed = "\n"  # how the lines of the last day surveyed start
    for line in file.lines():
        found = None if line.startswith(surveyed) else layout.header.match(line)
        if found and _style_of(found["day"]) == layout.dates:
            _, colon, body = found.string[found.end() :].partition(": ")
            typed = bool(colon) and not body.startswith((_LTR, _RTL))  # notices may be out of order
            survey.add(found["day"], found["clock"], in_order=typed)
            surveyed = line[: found.end("day") + 1] if typed else surveyed
            if survey.is_settled:
                break
    return survey.order(given)


def _messages(
    file: File, layout: _Layout, given: DateOrder | None
) -> Iterator[tuple[Moment, re.Match[str], str]]:
    """Each message's time, its header, and all that follows the header, the author's name included."""
    order = _date_order(file, layout, given)
    orders = {layout: order}
    lines = Lookahead(file.lines())
    start, moment, content, is_pasted = None, times.NO_TIME, "", False
    for line in lines:
        found = layout.header.match(line)
        if not found or _style_of(found["day"]) != layout.dates:
            found = _header_of(line) if start and not is_pasted else None
            if found and _starts_an_export(found, moment, layout, lines):
                if (layout := _layout(found)) not in orders:
                    is_short = len(list(lines.peek(_TITLE_LINES))) < _TITLE_LINES  # not worth a refusal
                    orders[layout] = _date_order(file, layout, given or (order if is_short else None))
                order = orders[layout]
            elif found:
                found, is_pasted = None, True
        sent = times.from_local(found["day"], found["clock"], order) if found else None
        if found and (sent or times.lacks_only_a_year(found["day"])):
            if start:
                yield moment, start, content
            start, content, is_pasted = found, line[found.end() :], False
            moment = sent or Moment(None, moment.instant)
        elif len(content) <= 2 * MESSAGE_CHARACTERS:  # it will be dropped as too long anyway
            content += line
    if start is None:
        raise SociolectError("its dates are not Gregorian. Change the phone's calendar, and export it again.")
    yield moment, start, content


def _starts_an_export(found: re.Match[str], last: Moment, layout: _Layout, lines: Lookahead) -> bool:
    """Whether a header from another kind of phone begins a second export, or was pasted into a message.

    What is pasted was said earlier, and the chat soon goes on in its own layout.
    """
    readings = [times.from_local(found["day"], found["clock"], order) for order in get_args(DateOrder)[:2]]
    instants = [reading.instant or 0 for reading in readings if reading]
    if not instants:
        return False
    if last.instant is not None and min(instants) >= last.instant + 60:
        return True
    others = 0
    for header in filter(None, map(_header_of, lines.peek(_LONGEST_PASTE))):
        if _layout(header) == layout:
            return False
        others += 1
    return others > 0


# Messages to what people typed


class _Chat:
    """What a chat's first stretch shows about who is in it, and about how the app's own lines look."""

    def __init__(self, file: File, header: re.Pattern[str]) -> None:
        starts = list(filter(None, map(header.match, file.opening.splitlines()[:_SURVEYED_LINES])))
        self.is_ios = bool(starts and starts[0]["ios"])
        halves = [(found, *found.string[found.end() :].partition(": ")) for found in starts]
        self.names = Counter(name for _, name, colon, _ in halves if colon and _person(name))
        nameless = [name for _, name, colon, _ in halves if not colon]
        self._check_it_is_one(nameless, len(starts))
        unspaced = filter(None, (_NAME_WITHOUT_SPACE.match(line) for line in nameless if line[-1:] != ":"))
        self.names.update(found[1] for found in unspaced if _person(found[1]))
        said = [(tidy(body), name, found["day"]) for found, name, _, body in halves if name in self.names]
        self._stock = notices.stock_lines(said)
        openers = [body.lstrip(" ")[:1] for *_, body in halves]
        is_rtl = openers[:1] == [_RTL] or any(
            _RTL in found[0] or (body.startswith(_RTL) and notices.by_wording(tidy(body), True))
            for found, *_, body in halves
        )
        self._marks = (_LTR, _RTL) if is_rtl else (_LTR,)
        # Old and copied exports have no marks, and are judged by wording.
        self._is_marked = any(opener in self._marks for opener in openers)
        self._welcome = self._group = None  # the notice on encryption, and the group that it is put down to
        for place, (text, name, _) in enumerate(said[:3] if self.is_ios else []):
            if not self._welcome and _is_welcome(text) and (place == 0 or len(text) > 100):
                self._welcome, self._group = text, name if len(self.names) > 2 and place == 0 else None

    def _check_it_is_one(self, nameless: list[str], headers: int) -> None:
        """iOS names an author on nearly every line, and other programs' logs have the same headers."""
        strays = sum(":" not in line and not line.startswith(("- ", _LTR, _RTL)) for line in nameless)
        if self.is_ios and strays > max(2, headers * 0.8):
            raise SociolectError("its lines have times but no “Name: text”, so it is not a WhatsApp export.")

    def split(self, content: str) -> tuple[str | None, str]:
        """The author, if there is one, and the body."""
        name, colon, body = content.partition(": ")
        if name in self.names and ":" not in name:
            return _person(name), body
        line = content.partition("\n")[0]
        if line.endswith(":") and line[:-1] in self.names:  # an empty body, whose space an editor has cut
            return _person(line[:-1]), content[len(line) :]
        is_spaced = bool(colon) and len(name) < len(line)
        short = re.split("[:：]", line, maxsplit=1)[0]  # some exports leave out the space
        if short != line and (short in self.names or (not is_spaced and _NAME_WITHOUT_SPACE.match(line))):
            return _person(short), content[len(short) + 1 :].lstrip()
        return _person(name) if is_spaced else None, body

    def judge(self, name: str, body: str, start: re.Match[str]) -> Dropped | str:
        """What the person typed, or what the app wrote in their name."""
        body, is_ios = body.strip(), bool(start["ios"])
        if body.endswith(">"):
            body = _without_edit_tag(body)
        text = tidy(body)
        if text.startswith(("<", "[")) and (dropped := _by_tag(text)):
            return dropped
        if "://" in text and _PLACE.match(text):
            return Dropped.MEDIA
        if is_ios and text != body and (dropped := self._by_mark(body, text, start.string)):
            self._is_marked = True
            return dropped
        if is_ios and self._is_marked:
            return Dropped.DELETED if notices.section_of(text, "deleted") else text
        if dropped := _by_shape(text) or notices.by_wording(text, is_ios):
            return dropped
        if text in self._stock:
            return Dropped.NOTICE
        return (is_ios and self._unmarked(name, text)) or text

    def _by_mark(self, body: str, text: str, line: str) -> Dropped | None:
        """iOS marks the whole line of an attachment, and the placeholder after any caption."""
        is_flagged = line.startswith(self._marks) and any(mark in body for mark in self._marks)
        if is_flagged or (_LTR in body and body.endswith((">", " omitted"))):
            return Dropped.MEDIA
        if body.startswith(self._marks):
            return _by_shape(text) or notices.by_wording(text) or Dropped.NOTICE
        return None

    def _unmarked(self, name: str, text: str) -> Dropped | None:
        if "." in text or "•" in text:
            document = _DOCUMENT.match(text)
            if document and notices.section_of(text[document.end() :], "omitted"):
                return Dropped.MEDIA
            if text.endswith(">") and _ATTACHED.search(text[-250:]):
                return Dropped.MEDIA
        rest = notices.after_own_name(text, name)
        if text == self._welcome or _TO_THE_OWNER.fullmatch(text) or (rest and _is_deed(rest)):
            return Dropped.NOTICE
        if f" {name} " in f"{text.rstrip('.')} " and not text[0].islower() and _is_deed(text):
            return Dropped.NOTICE  # "Ana added Bo" is put down to Bo
        if name == self._group and (_is_deed(text) or any(other in text for other in self.names)):
            return Dropped.NOTICE
        return None


def _is_welcome(text: str) -> bool:
    """A chat opens with a sentence or two on encryption."""
    is_formal = text.endswith((".", "。", "।")) or not text.isascii()
    return is_formal and len(text.encode()) > 40 and not text[0].islower() and bool(_ENCRYPTED.search(text))


def _is_deed(text: str) -> bool:
    return len(text) <= notices.LONGEST and (
        notices.is_deed(text)
        or any(_DEED.fullmatch(text, space.start()) for space in re.finditer(" ", text[:30]))
    )


@lru_cache(maxsize=4096)
def _person(name: str) -> str | None:
    """None where what stands before the colon is the first half of a notice.

    Those start with a dash, stop within a quoted group name, or lead up to a community's name.
    """
    if (
        len(name) > _LONGEST_NAME
        or name.startswith("- ")
        or _COMMUNITY.search(name)
        or _IN_QUOTES.search(name)
    ):
        return None
    return None if sum(map(name.count, '"“”„«»「」')) % 2 else tidy_name(name) or "Unknown"


def _by_tag(text: str) -> Dropped | None:
    """The newer layout starts a message with “[Forwarded]”, or with “<image omitted>” before its caption."""
    if not (tag := _LEADING_TAG.match(text)):
        return None
    if tag[2]:
        return Dropped.FORWARDED if notices.section_of(tag[2], "forwarded") else None
    is_media = tag[1].endswith((" omitted", " message")) or notices.section_of(tag[1], "omitted")
    return Dropped.MEDIA if is_media else None


def _by_shape(text: str) -> Dropped | None:
    """Attachments, locations and polls look the same in every language."""
    if text.startswith("EVENT:") and "\nEvent " in text:
        return Dropped.MEDIA
    if text != "null" and not _MAY_HAVE_SHAPE.search(text):
        return None
    poll = _POLL.match(text)
    is_poll = poll and not any(map(str.islower, poll[1] + poll[2]))
    return Dropped.MEDIA if is_poll or _MEDIA.match(text) else None


def _without_edit_tag(text: str) -> str:
    """In a language not listed, the tag is still a sentence, unlike the `<grin>` that people type."""
    if not (tag := _TRAILING_TAG.search(text, max(1, len(text) - 64))):
        return text
    marked, words = tag[1], tag[2]
    is_sentence = words.count(" ") >= 2 and words == words.capitalize() != words.lower()
    is_edit = marked or (_EDITED.search(words) and (" " in words or not words.isascii())) or is_sentence
    return text[: tag.start()] if is_edit else text


def _read(file: File, given: DateOrder | None) -> Iterator[Entry | Dropped]:
    if (first := _first_header(file)) is None:
        return
    chat, place = _Chat(file, first.re), UnnamedChat(file.name)
    for moment, start, content in _messages(file, _layout(first), given):
        name, body = chat.split(content)
        if name is None:
            yield Dropped.NOTICE
        elif isinstance(text := chat.judge(name, body, start), Dropped):
            yield text
        else:
            yield Entry(place, name, text, moment)


FORMAT = Format("WhatsApp", lambda file: _first_header(file) is not None, _read)
