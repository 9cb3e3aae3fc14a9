"""Reads what a server may learn from, and turns it into the transcripts that engines are given."""

from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from operator import attrgetter

from sociolect.bot.message import Message
from sociolect.bot.store import messages
from sociolect.bot.store.database import Database
from sociolect.bot.transcripts.cleaning import SpamFilter, is_command, mask
from sociolect.bot.transcripts.pairing import ParsedMessage, Roster, pair
from sociolect.bot.wording import counted
from sociolect.engines import Transcript, Utterance

_SILENCE_SECONDS = 3 * 60 * 60  # any longer ends a sitting
_STRETCH = 300  # messages to a transcript
_LONGEST_BURST = 10  # messages


async def conversations(
    db: Database, server: str, use_logs: bool, last_key: int | None = None
) -> AsyncIterator[list[Message]]:
    conversation: list[Message] = []
    async for message in messages.learnable(db, server, use_logs, last_key):
        if conversation and message.conversation != conversation[0].conversation:
            yield conversation
            conversation = []
        conversation.append(message)
    if conversation:
        yield conversation


async def read_transcripts(
    db: Database, server: str, use_logs: bool, last_key: int | None = None
) -> list[Transcript]:
    """Slow for a large server, so only for a process that is not answering anyone."""
    return [
        transcript
        async for conversation in conversations(db, server, use_logs, last_key)
        for transcript in build_transcripts(conversation)
    ]


async def left_out(db: Database, server: str, use_logs: bool) -> str | None:
    """Say how many messages Discord's policy keeps from training, if any."""
    count = 0 if use_logs else await messages.count_from_discord(db, server)
    if not count:
        return None
    return (
        f"Left out {counted(count, 'message')} from Discord or the bot's own log: "
        "Discord forbids training on those without its permission. An operator who has it can set "
        "`training.use_discord_logs = true` in bot.toml."
    )


def build_transcripts(messages: Iterable[Message]) -> Iterator[Transcript]:
    """Clean and pair messages, which must come grouped by conversation and in time order.

    Pass the bot's own posts too: they are left out, but show who was answering the bot. A long sitting
    is cut into several transcripts, and a prompt whose answer falls after a cut is repeated there.
    """
    for _, conversation in groupby(messages, key=attrgetter("conversation")):
        roster = Roster()
        for _, sitting in groupby(conversation, key=_SittingCounter()):
            yield from _transcribe(sitting, roster)


def without(transcripts: Iterable[Transcript], keys: Collection[tuple[int, ...]]) -> Iterator[Transcript]:
    """Leave out the utterances with these keys. Those that answered them stay, unpaired."""
    for transcript in transcripts:
        positions: dict[int | None, int] = {}
        kept: list[Utterance] = []
        for position, said in enumerate(transcript.utterances):
            if said.keys not in keys:
                positions[position] = len(kept)
                answers = positions.get(said.answers)
                kept.append(said if answers == said.answers else replace(said, answers=answers))
        if kept:
            yield Transcript(transcript.id, tuple(kept))


class _SittingCounter:
    """Numbers the sittings of one conversation, when called with each message in turn."""

    def __init__(self) -> None:
        self._sitting = 0
        self._latest: float | None = None

    def __call__(self, message: Message) -> int:
        if message.instant is not None:
            if self._latest is not None and message.instant - self._latest > _SILENCE_SECONDS:
                self._sitting += 1
            self._latest = message.instant
        return self._sitting


def _transcribe(sitting: Iterable[Message], roster: Roster) -> Iterator[Transcript]:
    spam = SpamFilter()
    numbered = enumerate(message for message in sitting if message.own or not spam.is_repeat(message))
    earlier: list[ParsedMessage] = []
    earlier_utterances: dict[int, Utterance] = {}
    while stretch := list(islice(numbered, _STRETCH)):
        for _, message in stretch:  # people are often called before they first speak
            roster.add(message.author, message.author_name)
        lines = [_read(number, message, roster) for number, message in stretch]
        pair(lines, earlier)
        utterances, earlier_utterances = _utterances(lines, earlier_utterances)
        if utterances:
            first = lines[0].message
            yield Transcript(f"{first.conversation}/{first.id}", utterances)
        earlier = lines


def _read(number: int, message: Message, roster: Roster) -> ParsedMessage:
    roster.add(message.author, message.author_name)  # a shared name now means this person
    addressee, text = roster.split_address(message.text)
    return ParsedMessage(
        number,
        message,
        text="" if message.own or is_command(text) else mask(text),
        addressee=None if addressee == message.author else addressee,
        named=roster.named_in(message.text),
    )


def _utterances(
    lines: Sequence[ParsedMessage], earlier: Mapping[int, Utterance]
) -> tuple[tuple[Utterance, ...], dict[int, Utterance]]:
    """One stretch's utterances, led by the earlier ones that it answers; and its own by line number."""
    answered = {line.answers for line in lines if line.text and line.answers is not None}
    utterances: list[Utterance] = []
    positions: dict[int, int] = {}
    for number in sorted(answered & earlier.keys()):
        if not utterances or utterances[-1].keys != earlier[number].keys:
            utterances.append(replace(earlier[number], answers=None))
        positions[number] = len(utterances) - 1

    by_number: dict[int, Utterance] = {}
    for burst in _bursts(lines, answered):
        first = burst[0]
        utterance = Utterance(
            keys=tuple(line.message.key for line in burst),
            speaker=first.message.author,
            text="\n".join(line.text for line in burst),
            group=first.message.group,
            answers=None if first.answers is None else positions.get(first.answers),
            name=first.message.author_name,
        )
        positions[burst[-1].number] = len(utterances)
        by_number.update((line.number, utterance) for line in burst)
        utterances.append(utterance)
    return tuple(utterances), by_number


def _bursts(lines: Sequence[ParsedMessage], answered: set[int]) -> list[list[ParsedMessage]]:
    """A burst ends at a line that someone answers, so that a prompt ends with what was answered."""
    bursts: list[list[ParsedMessage]] = []
    for line in lines:
        if not line.text:
            continue
        burst = bursts[-1] if bursts and line.continues else []
        if (
            0 < len(burst) < _LONGEST_BURST
            and burst[-1].number not in answered
            and burst[-1].message.group == line.message.group
        ):
            burst.append(line)
        else:
            bursts.append([line])
    return bursts
