"""Whom each message addresses, and which earlier one it answers.

A reply link settles it, and between two people so does a change of speaker. In a group, recent lines by
other people collect points, and the best is taken if it has enough.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sociolect.bot.message import Message

_BURST_SECONDS = 5 * 60
_ENOUGH_POINTS = 3.0
_NEARBY = 5  # how many lines back to look for anyone at all,
_EXCHANGE = 20  # for someone the author is talking with,
_REACH = 100  # and for someone they name
_LINES_EACH = 5  # how many of one person's latest lines may be answered
_SHORT = 20  # characters; a shorter line is more often a reaction than a subject
_LONG = 50  # characters; a longer one usually has something to say

# \w alone would break Indic words at their vowel signs.
_SPACED_WORD = re.compile(r"[0-9_a-zß-\u0dff\u10a0-\u137f\u1e00-\u1fff]{3,}")
# Thai, Lao, Burmese, Khmer, katakana, Chinese characters and Korean, by overlapping pairs of characters
_UNSPACED_WORD = re.compile(r"(?=([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u30a0-\u9fff\uac00-\ud7af]{2}))")
_QUESTION = re.compile(r"[?？؟]")


_LONGEST_NAME = 40
_MOST_ADDRESSEES = 10

# Discord writes <@123> or <@!123> for a person, <@&123> for a role and <#123> for a channel.
_MENTION = re.compile(r"<(?:@!?(?P<author>\d{1,20})|(?:@&|#)\d{1,20})>")
_BEFORE_PUNCTUATION = re.compile(rf"([^:,;>：，、\n]{{1,{_LONGEST_NAME}}})[:,;>：，、](?![/)(]|\d)")
# A stranger's handle, or WhatsApp's name between isolate marks or phone number; but not "@home" or "@5pm".
_HANDLE = re.compile(
    r"@(?:\u2068(?P<name>[^\u2069]{1,80})\u2069|[A-Za-z_][\w.]{4,}+|here\b|\d{7,}+)", re.ASCII
)
_AFTER_ADDRESS = re.compile(r"(?:\s*+[:,;：，、](?![)(]|[DPp3]\b))?\s*+")  # spares a smiley
_HONORIFIC = re.compile(r"(?:さん|ちゃん|くん|君|様|님|씨)$")
_CALL = re.compile(r"(\S{3})\S{0,20} ?[:,]")
_FIRST_NAME = re.compile(r"[^\W\d_]{2,}")
_LETTER_OF_SPACED_SCRIPT = re.compile(r"[^\W\u0e00-\u109f\u1780-\u17ff\u3000-\U0010ffff]")
_WORD = re.compile(r"[^\s.,:;!?()<>@'\"。、！？\u2068\u2069\ufeff]+")


@dataclass(slots=True)
class ParsedMessage:
    """A message, with what has been read from it."""

    number: int  # its place in the sitting
    message: Message
    text: str  # as it will be learnt; empty if it is left out
    addressee: str | None  # whom it plainly speaks to
    named: set[str]  # who else comes up in it

    # Filled in by `pair`:
    answers: int | None = None  # the number of someone else's line
    continues: bool = False  # it carries on its author's burst
    listener: str | None = None  # the addressee, or else the best guess
    rare_words: set[str] = field(default_factory=set)


def pair(lines: Sequence[ParsedMessage], earlier: Sequence[ParsedMessage]) -> None:
    """Fill in what each line answers. `earlier` is the stretch just before, already paired."""
    room = _Room(lines, earlier)
    by_id = {line.message.id: line for line in earlier}
    for line in lines:
        message = line.message
        previous = room.previous()
        if message.reply_to is not None:
            prompt = by_id.get(message.reply_to)
        elif previous and _carries_on(previous, line):
            line.continues, line.listener, prompt = True, previous.listener, None
        else:
            prompt = room.likeliest_prompt(line)

        if prompt and prompt.message.author != message.author:
            line.answers, line.listener = prompt.number, prompt.message.author
            if message.reply_to is not None:
                line.addressee = line.listener
        line.listener = line.listener or line.addressee
        by_id[message.id] = line
        room.hear(line)


def _carries_on(previous: ParsedMessage, line: ParsedMessage) -> bool:
    return (
        previous.message.author == line.message.author
        and bool(previous.text)
        and line.addressee is None
        and _seconds_between(previous, line) <= _BURST_SECONDS
    )


def _seconds_between(earlier: ParsedMessage, later: ParsedMessage) -> float:
    if earlier.message.instant is None or later.message.instant is None:
        return 0
    return later.message.instant - earlier.message.instant


class _Room:
    """Who has been saying what to whom, over one stretch of a sitting."""

    def __init__(self, lines: Sequence[ParsedMessage], earlier: Sequence[ParsedMessage]) -> None:
        around = [*earlier[-_REACH:], *lines]
        speakers = len({line.message.author for line in around})
        naming = sum(bool(line.addressee or line.message.reply_to) for line in around) / len(around)
        self._one_to_one = speakers <= 2
        # People start naming each other when several subjects run at once.
        self._crowded = speakers > 30 or (speakers > 10 and naming > 0.1)

        self._heard: list[ParsedMessage] = []
        self._said: defaultdict[str, list[ParsedMessage]] = defaultdict(list)
        self._partner: dict[str, str] = {}  # whom each person last spoke to
        self._caller: dict[str, str] = {}  # who last spoke to each person
        self._last_answered: dict[tuple[str, str], int] = {}  # by who answered whom
        for line in earlier[-_REACH:]:
            self.hear(line)
        if not self._one_to_one:
            _find_rare_words(around)

    def hear(self, line: ParsedMessage) -> None:
        # In a group, a photo or a command draws answers that would otherwise go to the wrong line.
        if self._one_to_one and not (line.text or line.message.own):
            return
        author = line.message.author
        self._heard.append(line)
        self._said[author].append(line)
        if line.listener:
            self._partner[author] = line.listener
            self._caller[line.listener] = author
            if line.answers is not None:
                self._last_answered[author, line.listener] = line.answers

    def previous(self) -> ParsedMessage | None:
        return self._heard[-1] if self._heard else None

    def likeliest_prompt(self, line: ParsedMessage) -> ParsedMessage | None:
        if self._one_to_one:
            previous = self.previous()
            return previous if previous and line.addressee in (None, previous.message.author) else None
        for recent in self._heard[-2:]:
            if not recent.text and line.addressee in recent.named:
                return recent  # another bot, obeying "!faq ana" with "ana: ..."

        best, most = None, (_ENOUGH_POINTS, -1)
        for person, reach in self._possible_listeners(line).items():
            interest = self._interest(line, person)
            for newer, prompt in enumerate(reversed(self._said[person][-_LINES_EACH:])):
                if line.number - prompt.number > reach:
                    break
                points = interest + self._fit(prompt, line) - newer / 2
                if points < most[0]:
                    continue  # out of the running already
                points -= self._staleness(prompt, line)
                if (points, prompt.number) > most:
                    best, most = prompt, (points, prompt.number)
        return best

    def _possible_listeners(self, line: ParsedMessage) -> dict[str, int]:
        """Whom the line may answer, and how many lines back to look for each."""
        if line.addressee:
            return {line.addressee: _REACH}
        me = line.message.author
        reaches = {nearby.message.author: _NEARBY for nearby in self._heard[-_NEARBY:]}
        reaches[self._partner.get(me, me)] = reaches[self._caller.get(me, me)] = _EXCHANGE
        reaches.update(dict.fromkeys(line.named, _REACH))
        reaches.pop(me, None)
        return reaches

    def _interest(self, line: ParsedMessage, them: str) -> int:
        """Points for the line being meant for this person."""
        me = line.message.author
        if line.addressee:
            return 10
        if them in line.named:
            return 8
        if self._crowded and not self._said[me]:
            return -2  # a newcomer to a crowd brings a subject of their own
        acquainted = (me, them) in self._last_answered
        return acquainted + (self._partner.get(me) == them) + (len(line.text) < _SHORT)

    def _fit(self, prompt: ParsedMessage, line: ParsedMessage) -> int:
        """Points for the prompt calling for this answer from this person."""
        me = line.message.author
        points = bool(_QUESTION.search(prompt.text)) + (len(prompt.text) >= _SHORT)
        points += 2 * min(2, len(prompt.rare_words & line.rare_words))
        if line.addressee and len(prompt.text) > _LONG:
            points += 1
        if line.number - prompt.number == 1 and not self._crowded:
            points += 6

        if prompt.message.own and prompt.listener == me and self._spoke_last(me) < prompt.number:
            return points + 12  # better to lose a pair than to pin an answer to the bot on someone else
        if prompt.addressee == me or me in prompt.named:
            return points + 5
        if prompt.listener == me:
            return points + 3
        if prompt.addressee:
            return points - 3
        return points - 1 if prompt.listener else points

    def _staleness(self, prompt: ParsedMessage, line: ParsedMessage) -> float:
        """Points lost because the talk has moved on, or has not had time to."""
        me = line.message.author
        distance, seconds = line.number - prompt.number, _seconds_between(prompt, line)
        points = (distance - 1).bit_length() + seconds // (300 if self._crowded else 1200)
        if self._spoke_last(me) > prompt.number:
            points += 2
        if self._last_answered.get((me, prompt.message.author), -1) >= prompt.number:
            points += 2
        if self._crowded and distance <= 2 and seconds < 5 and len(line.text) > _LONG:
            points += 1  # it was already being typed
        return points

    def _spoke_last(self, person: str) -> int:
        said = self._said[person]
        return said[-1].number if said else -1


def _find_rare_words(lines: Sequence[ParsedMessage]) -> None:
    """Counting within the stretch tells subjects from filler with no word list, in any language."""
    counts: Counter[str] = Counter()
    for line in lines:
        opening = line.text[:300].casefold()
        line.rare_words = set(_SPACED_WORD.findall(opening))
        if not opening.isascii():
            line.rare_words.update(_UNSPACED_WORD.findall(opening))
        counts.update(line.rare_words)
    most = max(4, len(lines) // 50)
    common = {word for word, count in counts.items() if count > most}
    for line in lines:
        line.rare_words -= common


class Roster:
    """The people in one chat and the names they go by. A shared name means whoever was added last."""

    def __init__(self, people: Iterable[tuple[str, str]] = ()) -> None:
        self._names: dict[str, str] = {}  # by author
        self._by_name: dict[str, str] = {}
        self._by_first_name: dict[str, str] = {}  # "ana" for "Ana García" and for "ana_92"
        self._by_start: dict[str, str] = {}  # for names cut short or mistyped
        for author, name in people:
            self.add(author, name)

    def add(self, author: str, name: str) -> None:
        self._names[author] = name
        name = name.casefold()
        self._by_name[name] = self._by_start[name[:3]] = author
        if first := _FIRST_NAME.search(name):
            self._by_first_name[first[0]] = author

    def strip_address(self, text: str) -> str:
        """The text without a leading "name:" or "@name", and without raw Discord mentions."""
        return self.split_address(text)[1]

    def split_address(self, text: str) -> tuple[str | None, str]:
        """Whom the text is plainly addressed to, if anyone, and what it says to them.

        A Discord mention gives its user id, whether or not that person is on the roster.
        """
        text = text.lstrip("\ufeff").strip()
        addressee = None
        for _ in range(_MOST_ADDRESSEES):
            address = self._leading_address(text)
            if address is None:
                break
            addressee = addressee or address[0]
            text = text[address[1] :]
            if gap := _AFTER_ADDRESS.match(text):
                text = text[gap.end() :]
        if mentions := list(_MENTION.finditer(text)):
            if mentions[-1].end() == len(text):
                addressee = addressee or mentions[-1]["author"]
            text = re.sub(" {2,}", " ", _MENTION.sub(self._spell_out, text)).strip()
        return addressee, text

    def named_in(self, text: str) -> set[str]:
        """Everyone whose name comes up. This is only a hint, as a name may also be a word."""
        words = _WORD.findall(text.casefold())
        named = [self._by_name[word] for word in self._by_name.keys() & words]
        # A first name alone is too often a word, except where one calls someone: first or last.
        called = [self._by_first_name.get(word) for word in words[:1] + words[-1:]]
        if not named and (head := _CALL.match(text)):
            called.append(self._by_start.get(head[1].casefold()))
        return set(filter(None, (*named, *called, *_MENTION.findall(text))))

    def _find(self, name: str) -> str | None:
        return self._by_name.get(name) or self._by_first_name.get(name)

    def _leading_address(self, text: str) -> tuple[str | None, int] | None:
        """The addressee, and where their name ends."""
        if mention := _MENTION.match(text):
            return mention["author"], mention.end()
        if text.startswith("@"):
            return self._leading_handle(text)
        if head := _BEFORE_PUNCTUATION.match(text):
            name = head[1].rstrip().casefold()
            if author := self._find(name) or self._find(_HONORIFIC.sub("", name)):
                return author, head.end() - 1
        return None

    def _leading_handle(self, text: str) -> tuple[str | None, int] | None:
        # Names hold spaces, and some scripts put none after them, so try the longest first.
        for end in range(min(len(text), _LONGEST_NAME + 1), 1, -1):
            if not _LETTER_OF_SPACED_SCRIPT.match(text, end) and (
                author := self._find(text[1:end].casefold())
            ):
                return author, end
        handle = _HANDLE.match(text)
        if handle is None:
            return None
        return self._find((handle["name"] or "").casefold()), handle.end()

    def _spell_out(self, mention: re.Match[str]) -> str:
        ends_message = mention.end() == len(mention.string)
        return "" if ends_message else self._names.get(mention["author"], "")
