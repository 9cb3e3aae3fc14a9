"""Taking data back: one person's, one import's or a whole server's.

Any member can ask for it, as often as they like, so each step costs only what their own messages call for.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sociolect.bot.app import App
from sociolect.bot.folders import erase
from sociolect.bot.store import erasing, imports, memories, people, servers, versions
from sociolect.bot.training.job import Job

# Rewriting the database holds up every server's log, so a running bot does it at once only to a small one.
_SMALL_DATABASE = 4 * 10**6
_FIRST_REWRITE_ALLOWANCE = 25  # times that size, if it has had no rewrite lately
_REWRITE_WAIT_PER_BYTE = 60 / 10**6
_LONGEST_REWRITE_WAIT = 24 * 3600


@dataclass(frozen=True, slots=True)
class Forgotten:
    erased: people.Holdings
    replacement: Job | None  # training the versions that take over from those that knew them


async def opt_out(app: App, server: str, author: str) -> None:
    await people.set_opted_out(app.db, server, author, True)
    await app.router.drop_lines(server, [author])


async def forget(app: App, server: str, authors: Sequence[str]) -> Forgotten:
    """Erase one person, given any of their author ids."""
    authors = await people.authors_of(app.db, server, authors)
    held = await people.holdings(app.db, server, authors)
    if not (held.messages or held.lessons):
        await erasing.erase_person(app.db, server, authors, time.time())
        await app.router.drop_lines(server, authors)  # a question put with `/ask` is heard, though not stored
        await _scrub_soon(app)
        return Forgotten(held, None)
    async with _withdrawing(app, server, held.first_key, not held.imported, lessons=held.lessons > 0):
        await erasing.erase_person(app.db, server, authors, time.time())
    return Forgotten(held, await replace_tainted(app, server))


async def undo_import(app: App, server: str, key: int) -> tuple[imports.Undone, Job | None]:
    """Also returns the job, if one is needed, that replaces the versions that learnt from it."""
    extent = await imports.extent(app.db, server, key)
    async with _withdrawing(app, server, extent.first_key, extent.discord_only):
        undone = await erasing.erase_import(app.db, server, extent)
    return undone, await replace_tainted(app, server)


async def erase_server(app: App, server: str) -> None:
    await asyncio.to_thread(_note, app.folders.withdrawals / server)
    await app.trainer.cancel(server)
    await _drop_from_memory(app, server)
    await asyncio.to_thread(erase, app.folders.server(server))
    await servers.erase(app.db, server)
    await _remove_traces(app, server, learnt=True)


async def finish_withdrawals(app: App) -> None:
    """Remove the traces that a crash or a full disk left."""
    for note in await asyncio.to_thread(list, app.folders.withdrawals.glob("*")):
        await _remove_traces(app, note.name, learnt=True)


async def replace_tainted(app: App, server: str) -> Job | None:
    """Delete the tainted versions that are spare, and have those that serve replaced."""
    tainted = [version for version in await versions.tainted(app.db) if version.server == server]
    for engine in {version.engine for version in tainted}:
        await app.trainer.version_store.prune(server, engine)
    serving = [version.engine for version in tainted if version.active]
    return app.trainer.include(server, serving) if serving else None


async def scrub(app: App, now: float) -> bool:
    """Clear deleted rows out of the database's files. False if a read elsewhere keeps them in the WAL.

    SQLite zeroes what it deletes, but not the copies left by moving rows between pages. Only a rewrite does.
    """
    await memories.purge_terms(app.db, now)
    with suppress(FileNotFoundError):  # nothing was erased since the last one
        since = (await asyncio.to_thread(app.folders.rewrite_due.stat)).st_mtime
        size = await app.db.size()
        wait = min(size * _REWRITE_WAIT_PER_BYTE, _LONGEST_REWRITE_WAIT)
        small = _SMALL_DATABASE * (_FIRST_REWRITE_ALLOWANCE if now >= app.rewritten_at + wait else 1)
        if app.shard_lock is None or size < small or now >= since + wait:
            app.rewritten_at = now
            await asyncio.to_thread(app.folders.rewrite_due.touch)  # a failure waits as long again
            await app.db.rewrite()
            await asyncio.to_thread(app.folders.rewrite_due.unlink)
    return await app.db.checkpoint()


@asynccontextmanager
async def _withdrawing(
    app: App, server: str, first_key: int | None, discord_only: bool, *, lessons: bool = False
) -> AsyncIterator[None]:
    """Around the deletion of messages, the oldest of which has `first_key`, remove all that came of them."""
    # Noted and marked beforehand, so that a crash can't leave a trace that nothing points to.
    await asyncio.to_thread(_note, app.folders.withdrawals / server)
    read = await versions.taint(app.db, server, first_key, discord_only)
    await app.router.forget(server)  # or a reply on its way could put their words back in the log
    yield
    read |= await versions.taint(app.db, server, first_key, discord_only)  # a job may have begun meanwhile
    # An engine may also cache what it is given outside training.
    cached = lessons or not (discord_only or app.trainer.is_training(server))
    await _remove_traces(app, server, learnt=read or cached)


async def _remove_traces(app: App, server: str, *, learnt: bool) -> None:
    await servers.revise(app.db, server)
    await _drop_from_memory(app, server)
    if learnt:
        async with app.trainer.starting_over(server):
            await asyncio.to_thread(erase, app.folders.caches(server))
            await erasing.erase_reports(app.db, server)
        await app.trainer.sweep()
    await memories.purge_terms(app.db, time.time(), at_once=True)
    await _scrub_soon(app)
    await asyncio.to_thread((app.folders.withdrawals / server).unlink, missing_ok=True)


async def _drop_from_memory(app: App, server: str) -> None:
    await app.router.forget(server)
    await app.models.unload(server)
    if app.encoder:
        app.encoder.forget()


async def _scrub_soon(app: App) -> None:
    await asyncio.to_thread(_note, app.folders.rewrite_due)
    await scrub(app, time.time())


def _note(note: Path) -> None:
    """An existing note keeps its date."""
    note.parent.mkdir(mode=0o700, exist_ok=True)
    with suppress(FileExistsError):
        note.touch(mode=0o600, exist_ok=False)
