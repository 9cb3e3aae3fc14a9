"""How the bot is doing: its queues, reply times, versions and use of the disk."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from importlib.metadata import version
from pathlib import Path

from sociolect.bot.app import App
from sociolect.bot.chat.scheduler import Activity
from sociolect.bot.ops.shards import Note, running
from sociolect.bot.store import messages, versions
from sociolect.bot.wording import counted
from sociolect.engines.registry import engine_names


async def leave_note(app: App, servers: int) -> None:
    """For `sociolect status`, which runs in another process."""
    if app.shard_lock:
        note = Note(
            pid=os.getpid(),
            release=_release(),
            shards=app.shards,
            started_at=app.started_at,
            servers=servers,
            models=app.models.loaded,
            unlogged=app.router.backlog.size,
            activity=app.router.activity(),
        )
        await asyncio.to_thread(app.shard_lock.write, note)


async def for_admins(app: App, server: str) -> list[str]:
    """Nothing here depends on another server."""
    return [
        f"Sociolect {_release()}, up for {_since(app.started_at)}.",
        *_activity(app.router.activity(server)),
        *await _holdings(app, server),
        *app.models.notices(server),
        *filter(None, [app.encoder_notice]),
    ]


async def for_the_operator(app: App, server: str) -> list[str]:
    notes = await asyncio.to_thread(running, app.folders.root)
    lines = [] if notes else ["No bot is running on this data."]
    for note in notes:
        lines.append(
            f"Process {note.pid}: Sociolect {note.release}, {note.shards}, up for {_since(note.started_at)}"
        )
        lines += _indented(
            f"In {counted(note.servers, 'server')}, with {counted(note.models, 'model')} loaded.",
            f"Events waiting to be logged: {note.unlogged:,}",
            *_activity(note.activity),
        )
    root = app.folders.root
    database, everything, disk = await asyncio.to_thread(
        lambda: (_size(root.glob(f"{app.db.path.name}*")), _size(root.rglob("*")), shutil.disk_usage(root))
    )
    return [
        *lines,
        f"Data in {root}, of format {await app.db.value('PRAGMA user_version')}",
        *_indented(
            f"Database: {_bytes(database)}. Models and caches: {_bytes(everything - database)}. "
            f"Free on the disk: {_bytes(disk.free)}."
        ),
        f"Server {server}",
        *_indented(*await _holdings(app, server)),
    ]


def _activity(activity: Activity) -> list[str]:
    answered, shed, limited, failed = (
        activity.turns.get(fate, 0) for fate in ("answered", "shed", "limited", "failed")
    )
    times = (
        "no replies yet"
        if activity.median_seconds is None
        else f"median {activity.median_seconds:.2f} s, 95th percentile {activity.slow_seconds:.2f} s"
    )
    return [
        f"Turns waiting for an answer: {activity.waiting:,}",
        f"Reply time: {times}",
        f"Answered: {answered:,}. Dropped as too busy: {shed:,}. Over a person's limit: {limited:,}. "
        f"Failed: {failed:,}.",
    ]


async def _holdings(app: App, server: str) -> list[str]:
    active = {each.engine: each.number for each in await versions.listed(app.db, server) if each.active}
    serving = (f"{name} {active.get(name, 'starter')}" for name in engine_names())
    count, text = await messages.extent(app.db, server)
    files = await asyncio.to_thread(lambda: _size(app.folders.server(server).rglob("*")))
    return [
        f"Model versions: {', '.join(serving)}",
        f"Stored: {counted(count, 'message')} ({_bytes(text)} of text), {_bytes(files)} of models and caches",
    ]


@cache
def _release() -> str:
    return version("sociolect")


def _size(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # deleted meanwhile
            total += path.stat().st_size if path.is_file() else 0
    return total


def _bytes(size: int) -> str:
    unit, name = (10**9, "GB") if size >= 10**9 else (10**6, "MB") if size >= 10**6 else (10**3, "kB")
    return f"{size / unit:,.1f} {name}"


def _since(instant: float) -> timedelta:
    return timedelta(seconds=round(time.time() - instant))


def _indented(*lines: str) -> list[str]:
    return [f"  {line}" for line in lines]
