"""Cuts transcripts into short threads of talk, laid out as the bot will meet them."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

from sociolect.engines.glba.backbones.formats import Line
from sociolect.engines.learning import Transcript, Utterance
from sociolect.engines.text.masks import has_mask

_THREAD_TURNS = 6
_LEAD_TURNS = 2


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


def passages_of(transcripts: Iterable[Transcript]) -> Iterator[Passage]:
    """Each thread twice, with the bot on either side, so that every message is a target once."""
    for transcript in transcripts:
        for lead, thread in _threads(transcript.utterances):
            for side in (0, 1):
                messages = {at: message_of(thread[at]) for at in range(lead + side, len(thread), 2)}
                if targets := {at: message for at, message in messages.items() if message}:
                    last = max(targets)
                    lines = (Line((last - at) % 2 == 0, thread[at].text) for at in range(last + 1))
                    yield Passage(tuple(lines), targets)


def in_reading_order(passages: Iterable[Passage], messages: Iterable[Message]) -> list[Passage]:
    """Shuffled alike in every run, with groups taking turns, as there may be time for only the first."""
    sizes = Counter(message.group for message in messages)
    queues = defaultdict(list)
    for passage in sorted(passages, key=lambda it: lot_of(it.targets[max(it.targets)].lot)):
        queues[min((it.group for it in passage.targets.values()), key=sizes.__getitem__)].append(passage)
    return [passage for passage in chain.from_iterable(zip_longest(*queues.values())) if passage]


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
