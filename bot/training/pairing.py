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
_ENOUGH_POINTS = 2
_NEARBY = 5  # lines back that anyone may be answering; further takes a name, or an exchange under way
_REACH = 100  # lines back, at most
_LINES_EACH = 3  # how many of one person's latest lines may be answered
_REACTION = 20  # characters; a line shorter than this seldom opens a subject

_SPACED_WORD = re.compile(r"[^\W\u0e00-\U0010ffff]{4,}")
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
        and line.addressee in (None, previous.listener)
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

    def previous(self) -> Line | None:
        return self._heard[-1] if self._heard else None

    def likeliest_prompt(self, line: Line) -> Line | None:
        if self._one_to_one:
            previous = self.previous()
            return previous if previous and line.addressee in (None, previous.message.author) else None
        ranked = [
            (self._points(prompt, line, newer), prompt.number, prompt)
            for person in self._possible_listeners(line)
            for newer, prompt in enumerate(reversed(self._said[person][-_LINES_EACH:]))
            if line.number - prompt.number <= _REACH
        ]
        points, _, prompt = max(ranked, default=(0, 0, None))
        return prompt if points >= _ENOUGH_POINTS else None

    def _possible_listeners(self, line: Line) -> set[str]:
        author = line.message.author
        if line.addressee:
            return {line.addressee}
        people = {nearby.message.author for nearby in self._heard[-_NEARBY:]} | line.named
        people.update((self._partner.get(author, author), self._caller.get(author, author)))
        return people - {author}

    def _points(self, prompt: Line, line: Line, newer: int) -> float:
        """How likely `line` is to answer `prompt`, whose author has written `newer` lines since."""
        me, them = line.message.author, prompt.message.author
        distance = line.number - prompt.number
        points = 0.0

        # Am I speaking to them?
        if line.addressee:
            points += 10
        elif them in line.named:
            points += 6
        else:
            points += self._partner.get(me) == them
            points += len(line.text) < _REACTION and distance <= _NEARBY
        if distance == 1 and not self._crowded:
            points += 5

        # Were they speaking to me?
        if prompt.message.own and prompt.listener == me:
            points += 9  # when in doubt, lose a pair and keep an answer to the bot out of it
        elif prompt.addressee == me or me in prompt.named:
            points += 5
        elif prompt.listener == me:
            points += 2
        elif prompt.addressee:
            points -= 3

        # Does it call for this answer?
        points += _QUESTION.search(prompt.text) is not None
        points += 2 * (not line.rare_words.isdisjoint(prompt.rare_words))
        points -= prompt.continues

        # Has the talk moved on?
        mine = self._said[me]
        if mine and mine[-1].number > prompt.number:
            points -= 7 if prompt.message.own else 2
        points -= newer + (distance - 1).bit_length()
        return points - _seconds_between(prompt, line) // 1200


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
