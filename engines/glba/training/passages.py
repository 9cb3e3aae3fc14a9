"""Cuts transcripts into short threads of talk, laid out as the bot will meet them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.learning import Transcript, Utterance
from sociolect.engines.text.masks import has_mask
from sociolect.engines.text.prompt import Line

_THREAD_TURNS = 6
_LEAD_TURNS = 2
_REPLY_CHARACTERS, _HEADER_CHARACTERS = 200, 20


@dataclass(frozen=True, slots=True)
class Message:
    """Something to learn from."""

    text: str
    group: str | None
    lot: float  # from 0 to 1 and the same in every run: decides whether it is held out


@dataclass(frozen=True, slots=True)
class Passage:
    lines: tuple[Line, ...]
    targets: dict[int, Message]  # by position in `lines`; always in the bot's role, and the last line is one


@dataclass(frozen=True, slots=True)
class Answer:
    """A message with the one turn that it answers, which is all that the LSTM reads."""

    query: str  # empty if it answers nothing
    message: Message
    key: int

    @property
    def passage(self) -> Passage:
        lines = ((Line(False, self.query),) if self.query else ()) + (Line(True, self.message.text),)
        return Passage(lines, {len(lines) - 1: self.message})


def lot_of(key: object) -> float:
    return int.from_bytes(hashlib.blake2b(str(key).encode(), digest_size=6).digest()) / 2**48


def message_of(utterance: Utterance) -> Message | None:
    if has_mask(utterance.text) or not utterance.text.strip():
        return None
    return Message(utterance.text, utterance.group, lot_of(utterance.keys[0]))


def messages_of(transcripts: Iterable[Transcript]) -> list[Message]:
    return [message for it in transcripts for message in map(message_of, it.utterances) if message]


def answers_of(transcripts: Iterable[Transcript], speaker: str | None = None) -> list[Answer]:
    """Everyone's messages, or one speaker's."""
    return [
        Answer("" if said.answers is None else it.utterances[said.answers].text, message, said.keys[-1])
        for it in transcripts
        for said in it.utterances
        if speaker in (None, said.speaker) and (message := message_of(said))
    ]


def passages_of(transcripts: Iterable[Transcript], prompt_format: PromptFormat) -> Iterator[Passage]:
    """Every message as a target, once, in the bot's role.

    With names, the bot can play everyone in one reading of a thread. Without, it takes each side in turn.
    """
    if prompt_format.turns == 1:
        yield from (answer.passage for answer in answers_of(transcripts))
        return
    sides = 1 if prompt_format.named else 2
    for transcript in transcripts:
        for lead, thread in _threads(transcript.utterances):
            for side in range(sides):
                messages = {at: message_of(thread[at]) for at in range(lead + side, len(thread), sides)}
                if targets := {at: message for at, message in messages.items() if message}:
                    last = max(targets)
                    lines = (
                        Line(at in targets if sides == 1 else (last - at) % 2 == 0, said.text, name_of(said))
                        for at, said in enumerate(thread[: last + 1])
                    )
                    yield Passage(tuple(lines), targets)


def name_of(utterance: Utterance) -> str:
    """Someone who has no name gets a letter, so that the two sides of a thread can be told apart."""
    return utterance.name or chr(ord("A") + int(26 * lot_of(utterance.speaker)))


def in_reading_order(passages: Iterable[Passage], messages: Iterable[Message]) -> list[Passage]:
    """There may be time for only the first, so groups take turns, and the most useful passages lead.

    The order is the same in every run, so a later one finds these read and goes on from there.
    """
    sizes = Counter(message.group for message in messages)
    queues = defaultdict(list)
    for passage in sorted(passages, key=lambda it: (_is_poor(it), lot_of(it.targets[max(it.targets)].lot))):
        queues[min((it.group for it in passage.targets.values()), key=sizes.__getitem__)].append(passage)
    return [passage for passage in chain.from_iterable(zip_longest(*queues.values())) if passage]


def _is_poor(passage: Passage) -> bool:
    """Whether most of the reading would go on context, or on speeches that no reply will resemble."""
    useful = sum(len(it.text) for it in passage.targets.values() if len(it.text) <= _REPLY_CHARACTERS)
    return useful < sum(len(line.text) + _HEADER_CHARACTERS for line in passage.lines) / 3


def history(utterances: Sequence[Utterance], position: int, turns: int) -> list[Utterance]:
    """What led up to an utterance along its own thread, oldest first."""
    earlier: list[Utterance] = []
    answered = utterances[position].answers
    while answered is not None and len(earlier) < turns:
        earlier.insert(0, utterances[answered])
        answered = utterances[answered].answers
    return earlier


def _threads(utterances: Sequence[Utterance]) -> list[tuple[int, list[Utterance]]]:
    """Chains of answers, each with the number of turns at its start that only lead in."""
    threads = []
    ending_at: dict[int | None, list[Utterance]] = {}
    for position, utterance in enumerate(utterances):
        thread = ending_at.pop(utterance.answers, None)
        if thread is None or len(thread) >= _THREAD_TURNS + _LEAD_TURNS:
            thread = history(utterances, position, _LEAD_TURNS)
            threads.append((len(thread), thread))
        thread.append(utterance)
        ending_at[position] = thread
    return threads
