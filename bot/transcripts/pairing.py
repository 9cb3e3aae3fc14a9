"""Decides which earlier line each line answers.

A reply link settles it, and between two people so does a change of speaker. In a group, recent lines by
other people collect points, and the best is taken if it has enough. docs/pairs.md gives the results.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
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


@dataclass(slots=True)
class Line:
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


def pair(lines: Sequence[Line], earlier: Sequence[Line]) -> None:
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


def _carries_on(previous: Line, line: Line) -> bool:
    return (
        previous.message.author == line.message.author
        and bool(previous.text)
        and line.addressee is None
        and _seconds_between(previous, line) <= _BURST_SECONDS
    )


def _seconds_between(earlier: Line, later: Line) -> float:
    if earlier.message.instant is None or later.message.instant is None:
        return 0
    return later.message.instant - earlier.message.instant


class _Room:
    """Who has been saying what to whom, over one stretch of a sitting."""

    def __init__(self, lines: Sequence[Line], earlier: Sequence[Line]) -> None:
        around = [*earlier[-_REACH:], *lines]
        speakers = len({line.message.author for line in around})
        naming = sum(bool(line.addressee or line.message.reply_to) for line in around) / len(around)
        self._one_to_one = speakers <= 2
        # People start naming each other when several subjects run at once.
        self._crowded = speakers > 30 or (speakers > 10 and naming > 0.1)

        self._heard: list[Line] = []
        self._said: defaultdict[str, list[Line]] = defaultdict(list)
        self._partner: dict[str, str] = {}  # whom each person last spoke to
        self._caller: dict[str, str] = {}  # who last spoke to each person
        self._last_answered: dict[tuple[str, str], int] = {}  # by who answered whom
        for line in earlier[-_REACH:]:
            self.hear(line)
        if not self._one_to_one:
            _find_rare_words(around)

    def hear(self, line: Line) -> None:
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

    def previous(self) -> Line | None:
        return self._heard[-1] if self._heard else None

    def likeliest_prompt(self, line: Line) -> Line | None:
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

    def _possible_listeners(self, line: Line) -> dict[str, int]:
        """Whom the line may answer, and how many lines back to look for each."""
        if line.addressee:
            return {line.addressee: _REACH}
        me = line.message.author
        reaches = {nearby.message.author: _NEARBY for nearby in self._heard[-_NEARBY:]}
        reaches[self._partner.get(me, me)] = reaches[self._caller.get(me, me)] = _EXCHANGE
        reaches.update(dict.fromkeys(line.named, _REACH))
        reaches.pop(me, None)
        return reaches

    def _interest(self, line: Line, them: str) -> int:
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

    def _fit(self, prompt: Line, line: Line) -> int:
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

    def _staleness(self, prompt: Line, line: Line) -> float:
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


def _find_rare_words(lines: Sequence[Line]) -> None:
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
