"""What is said about imports, in the same words in the terminal and in Discord."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sociolect.bot.app import App
from sociolect.bot.imports.formats.format import Dropped
from sociolect.bot.imports.grouping import VOICE_MESSAGES, Grouping
from sociolect.bot.imports.reading import abridge
from sociolect.bot.imports.service import Summary
from sociolect.bot.settings import Settings
from sociolect.bot.store.imports import Import, Undone, latest_texts
from sociolect.bot.wording import counted, printable, slash
from sociolect.engines import SociolectError
from sociolect.engines.registry import DEFAULT_ENGINE, engine_class

_NAMES_SHOWN = 10
_REPEATS_SHOWN = 3
_SAMPLE = 20_000  # messages, in which to look for repeats and for the language


@dataclass(frozen=True, slots=True)
class Commands:
    """How the next steps are spelt where the reader is."""

    train: str
    group: str
    undo: str
    style: str
    memory_off: str  # up to the import's number


def in_discord(settings: Settings) -> Commands:
    names = ("retrain start", "import group", "import undo", "style", "memory off")
    train, group, undo, style, memory = (slash(settings, name).strip("`") for name in names)
    return Commands(train, group, undo, style, f"{memory} import:")


def in_terminal(settings: Settings, server: str) -> Commands:
    option = "" if server == "local" else f" --server {server}"
    train, group, undo = (f"sociolect {name}{option}" for name in ("train", "imports group", "imports undo"))
    return Commands(train, group, undo, in_discord(settings).style, f"sociolect memory off{option} --import ")


def warnings(summary: Summary) -> list[str]:
    return [f"Warning: skipped {fault}" for fault in abridge(summary.faults)]


async def imported(app: App, server: str, summary: Summary, commands: Commands) -> str:
    texts = await latest_texts(app.db, server, summary.key, _SAMPLE) if summary.key else []
    findings = [*_findings(summary, commands), *await asyncio.to_thread(_repeats, texts)]
    advice = _advice(summary, commands, app.settings.training.use_discord_logs)
    return "\n".join([*findings, "", *await _engines_advice(app, texts), *advice]).strip()


async def _engines_advice(app: App, texts: Sequence[str]) -> list[str]:
    """Such as that its backbone is weak in the chat's language."""
    if not texts:
        return []
    try:
        await asyncio.to_thread(engine_class, DEFAULT_ENGINE)  # whose import would hold up the loop
        advice = await asyncio.to_thread(app.models.engine(DEFAULT_ENGINE).advice, texts)
    except SociolectError as error:  # the import is stored by now, so its report must still come
        advice = str(error)
    return [advice] if advice else []


def regrouped(grouping: Grouping, commands: Commands) -> str:
    lines = list(_groups(grouping, commands))
    if grouping.grouped or grouping.voices:
        lines += ["Ask these people first, if you haven't.", f"Next: `{commands.train}` learns the groups."]
    return "\n".join(lines)


def listing(imports: Sequence[Import]) -> str:
    lines = (
        f"Import {one.key}, on {datetime.fromtimestamp(one.created_at, UTC):%Y-%m-%d}, from {one.formats}:"
        f" {counted(one.messages, 'message')}{_span(one.first_day, one.last_day)}."
        + (f" {_people(one.people, 4)}." if one.people else "")
        for one in imports
    )
    return "\n".join(lines) or "Nothing has been imported."


def undone(key: int, result: Undone) -> str:
    voices = f" and the voices left with none ({_some(result.voices)})" if result.voices else ""
    return f"Undid import {key}: deleted {counted(result.messages, 'message')}{voices}."


def _findings(summary: Summary, commands: Commands) -> Iterator[str]:
    found = summary.found
    if summary.added:
        yield f"Imported {counted(summary.added, 'message')} from {summary.formats}, as import {summary.key}."
    else:
        yield f"Nothing new to import from {summary.formats}."
    if found.messages:
        span = _span(found.first_day, found.last_day)
        yield f"Found: {counted(found.messages, 'message')} in {counted(found.chats, 'chat')}{span}."
        yield f"People: {_people(found.people, _NAMES_SHOWN)}."
    if known := found.messages - summary.added - summary.dropped.get(Dropped.ID_TAKEN, 0):
        yield f"Already stored: {known:,}."
    if summary.dropped:
        reasons = sorted(summary.dropped.items(), key=lambda item: -item[1])
        yield f"Left out: {'; '.join(f'{count:,} {reason}' for reason, count in reasons)}."
    yield from _groups(summary.grouping, commands)


def _repeats(texts: Sequence[str]) -> list[str]:
    """A notice in a wording that no reader knows shows up as a long line that keeps coming back."""
    counts = Counter(text for text in texts if len(text.encode()) >= 16 and any(map(str.isalpha, text[:16])))
    often = [
        f"“{_one_line(text, 60)}” ({count:,})"
        for text, count in counts.most_common(_REPEATS_SHOWN)
        if count >= 3
    ]
    among = f" of the last {_SAMPLE:,}" if len(texts) == _SAMPLE else ""
    advice = "If the app wrote one, undo the import and remove those lines from the file."
    return [f"Most repeated{among}: {', '.join(often)}. {advice}"] if often else []


def _groups(grouping: Grouping, commands: Commands) -> Iterator[str]:
    if grouping.grouped:
        yield f"Groups: {_some([f'{author} → {group}' for author, group in grouping.grouped.items()])}."
    if grouping.voices is not None:
        yield f"Voices: {_some(grouping.voices) or 'none'}."
    if grouping.too_quiet:
        people = counted(grouping.too_quiet, "person", "people")
        yield f"No voice for {people} with fewer than {VOICE_MESSAGES} messages."
    if grouping.placed:
        people = counted(grouping.placed, "person", "people")
        yield f"No voice for {people} in another group. The group “default” takes someone out of theirs."
    if grouping.members:
        members = counted(grouping.members, "Discord member")
        how = f"only by their own choice, with `{commands.style}`"
        yield f"No voice for {members}: a member becomes one {how}."


def _advice(summary: Summary, commands: Commands, use_discord_logs: bool) -> Iterator[str]:
    found, grouping = summary.found, summary.grouping
    yield from summary.notes
    unusable = 0 if use_discord_logs else found.from_discord
    if unusable:
        yield (
            f"{counted(unusable, 'message')} came through Discord's API. Discord forbids training on those"
            " without its permission, so they are left out of training unless `training.use_discord_logs`"
            " is true."
        )
    if not (summary.added or grouping.grouped or grouping.voices):
        return
    if found.messages > found.from_discord:
        yield "An import counts as published to the whole server: MRDF may quote it in any channel."
    if summary.added and found.messages > found.from_discord:
        yield (
            "While memory is on, voices can disclose what was said in this chat to everyone in the server."
            f" To turn it off for this import: `{commands.memory_off}{summary.key}`."
        )
    yield "Ask the people in it whether they agree, if you haven't."
    if found.messages > unusable:
        yield f"Next: `{commands.train}` learns from it."
        if not (grouping.grouped or grouping.voices):
            yield f"Before that, `{commands.group}` can put people in groups or make them voices."
    if summary.added:
        yield f"`{commands.undo} {summary.key}` takes it back."


def _people(people: Sequence[tuple[str, int]], shown: int) -> str:
    return _some([f"{_one_line(name, 40)} ({count:,})" for name, count in people], shown)


def _one_line(text: str, width: int) -> str:
    return printable(" ".join(text[:width].split())) + "…" * (len(text) > width)


def _some(names: Sequence[str], shown: int = _NAMES_SHOWN) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def _span(first: str | None, last: str | None) -> str:
    return "" if first is None else f", on {first}" if first == last else f", {first} to {last}"
