"""Building a server's index: words for every line, then vectors for as long as there is time."""

import asyncio
import time
from collections.abc import Iterator

from sociolect.bot.message import Message
from sociolect.bot.settings import Settings
from sociolect.bot.store import memories
from sociolect.bot.store.database import Database
from sociolect.bot.store.memories import Entry
from sociolect.bot.transcripts.cleaning import is_quotable
from sociolect.bot.wording import counted, slash
from sociolect.engines import Encoder, Progress
from sociolect.engines.text import retrieval, writing

_MESSAGES = 4000  # to a transaction
_LINES = 64  # to a call of the encoder
_PACKED = 8192
_LONGEST = 2000  # characters of a message that are indexed
_ANSWER_SECONDS = 3 * 3600
_WORDS_SHARE = 0.1  # of the progress shown
_STAGE = "Building the memory"


async def build_index(
    db: Database, settings: Settings, server: str, encoder: Encoder | None, seconds: float, progress: Progress
) -> list[str]:
    """Go on from where the last call stopped, for about so long at most. Returns notes for the report."""
    if not await memories.is_on(db, server):
        return []
    deadline, use_logs = time.monotonic() + seconds, settings.training.use_discord_logs
    progress(_STAGE, 0.0)
    while behind := await memories.is_behind(db, server, use_logs):
        done = await memories.add_next(db, server, use_logs, _MESSAGES, _entries)
        progress(_STAGE, _WORDS_SHARE * done)
        if done < 1 and time.monotonic() > deadline:
            break
    lines, waiting = await memories.counts(db, server)
    if encoder and waiting and not behind:
        waiting -= await _encode(db, server, encoder, waiting, deadline, progress)
    while await memories.pack(db, server, _PACKED):
        pass
    return [
        *_coverage(lines, waiting if encoder else None, behind),
        *await _old_imports(db, settings, server),
    ]


async def catch_up(db: Database, server: str, use_logs: bool) -> None:
    """One short step between trainings, so that what is new or edited can be found by its words."""
    if await memories.is_behind(db, server, use_logs):
        await memories.add_next(db, server, use_logs, _MESSAGES, _entries)
    await memories.pack(db, server, _PACKED)


async def _encode(
    db: Database, server: str, encoder: Encoder, waiting: int, deadline: float, progress: Progress
) -> int:
    """The newest lines first, as they are the likeliest to be true still. Counts those done."""
    started, done, before = time.monotonic(), 0, 2**63 - 1
    while lines := await memories.to_encode(db, server, before, _LINES):
        vectors = await encoder.encode([retrieval.passage(question, text) for *_, question, text in lines])
        if vectors is None:
            break
        stored = retrieval.quantise(vectors)
        await memories.add_vectors(
            db, [(vector, *line[:2]) for vector, line in zip(stored, lines, strict=True)]
        )
        done, before, now = done + len(lines), lines[-1][0], time.monotonic()
        if now >= deadline:
            break
        share = max(done / waiting, (now - started) / (deadline - started))
        progress(_STAGE, _WORDS_SHARE + (1 - _WORDS_SHARE) * min(share, 1))
    return done


def _coverage(lines: int, waiting: int | None, behind: bool) -> list[str]:
    if not lines:
        return []
    held = f"Memory holds {counted(lines, 'line')}"
    if behind:
        return [f"{held} so far. Train again to go on."]
    if waiting is None:
        return [f"{held}, found by their words alone, as the sentence encoder is off."]
    if waiting > 0:
        return [f"{held}, {waiting:,} of them found by their words alone so far. Train again to go on."]
    return [f"{held}."]


async def _old_imports(db: Database, settings: Settings, server: str) -> list[str]:
    old = [key for key, on in (await memories.import_switches(db, server)).items() if on is None]
    if not old:
        return []
    option = "" if server == "local" else f" --server {server}"
    return [
        f"Imports made before I had a memory are not recalled: {', '.join(map(str, old))}. Recalling one "
        "tells anyone in this server what was said in it. To allow that, use "
        f"{slash(settings, f'memory on import:{old[0]}')} or "
        f"`sociolect memory on --import {old[0]}{option}`, and train again."
    ]


async def _entries(messages: list[Message], wanted: set[int], sample: list[list[str]]) -> list[Entry]:
    return await asyncio.to_thread(_read, messages, wanted, sample)


def _read(messages: list[Message], wanted: set[int], sample: list[list[str]]) -> list[Entry]:
    lines: list[tuple[Message, int | None, list[str]]] = []
    for message, question in _with_questions(messages):
        if message.key not in wanted or message.own or not is_quotable(message.text):
            continue
        text = message.text[:_LONGEST]
        terms = retrieval.index_terms(text)
        if question and _needs_its_question(text) and is_quotable(question.text):
            terms = list(dict.fromkeys(retrieval.index_terms(question.text[:_LONGEST]) + terms))
            lines.append((message, question.key, terms))
        elif len(terms) > 1 and retrieval.telling(terms):
            lines.append((message, None, terms))
    prior = retrieval.Priors([*sample, *(terms for *_, terms in lines)])
    return [Entry(message, answers, terms, prior(message.text, terms)) for message, answers, terms in lines]


def _with_questions(messages: list[Message]) -> Iterator[tuple[Message, Message | None]]:
    """Each message, with the question of someone else's that it replies to or directly follows."""
    by_id = {(message.conversation, message.id): message for message in messages}
    previous: dict[str, Message] = {}
    for message in sorted(messages, key=lambda message: (message.instant or 0, message.key)):
        if message.reply_to:
            asked = by_id.get((message.conversation, message.reply_to))
        elif (asked := previous.get(message.conversation)) and (
            (message.instant or 0) - (asked.instant or 0) > _ANSWER_SECONDS
        ):
            asked = None
        previous[message.conversation] = message
        if asked and (asked.own or asked.author == message.author or not retrieval.is_question(asked.text)):
            asked = None
        yield message, asked


def _needs_its_question(text: str) -> bool:
    words = writing.words(text)
    stands_alone = len(words) > 6 or len(text) > 60 or (len(words) > 3 and "my" in words)
    return not (stands_alone or retrieval.is_question(text))
