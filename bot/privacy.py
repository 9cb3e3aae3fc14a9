"""Taking data back: one person's, one import's or a whole server's."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sociolect.bot.app import App
from sociolect.bot.folders import erase
from sociolect.bot.store import people, servers, versions
from sociolect.bot.training.job import Job

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Forgotten:
    erased: people.Holdings
    replacement: Job | None  # training the versions that take over from those that knew them


async def forget(app: App, server: str, authors: Sequence[str]) -> Forgotten:
    """Erase one person, known by one or more author ids."""
    held = await people.holdings(app.db, server, authors)
    discord_only = not held.imported
    if held.messages or held.lessons:
        await before_withdrawal(app, server, held.first_key, discord_only)
    if held.messages:
        await app.router.forget(server)  # or a reply on its way could put their words back in the log
    for author in authors:
        await people.erase(app.db, server, author, time.time())
    if not (held.messages or held.lessons):
        await finish_withdrawals(app)  # this may be a second try, after a crash
        return Forgotten(held, None)
    return Forgotten(held, await after_withdrawal(app, server, held.first_key, discord_only))


async def before_withdrawal(app: App, server: str, first_key: int | None, discord_only: bool) -> None:
    """Note what will have to go with the messages, so that a crash can't leave it behind unmarked."""
    await asyncio.to_thread(_note_withdrawal, app.folders.withdrawals / server)
    if first_key is not None:
        await versions.taint(app.db, server, first_key, discord_only)


async def after_withdrawal(app: App, server: str, first_key: int | None, discord_only: bool) -> Job | None:
    """Remove every trace of messages just deleted, the oldest of which had `first_key`.

    Returns the job, if one is needed, that replaces the active versions that learnt from them.
    """
    if first_key is not None:
        await versions.taint(app.db, server, first_key, discord_only)
    await _remove_traces(app, server)
    return await replace_tainted(app, server)


async def finish_withdrawals(app: App) -> None:
    """Remove the traces that a crash, a full disk or a long read elsewhere left."""
    for note in await asyncio.to_thread(list, app.folders.withdrawals.glob("*")):
        await _remove_traces(app, note.name)


async def replace_tainted(app: App, server: str) -> Job | None:
    """Delete the tainted versions that are spare, and start replacing those that serve."""
    tainted = [version for version in await versions.tainted(app.db) if version.server == server]
    for engine in {version.engine for version in tainted}:
        await app.trainer.version_store.prune(server, engine)
    serving = [version.engine for version in tainted if version.active]
    return app.trainer.start(server, serving) if serving and not app.trainer.is_training(server) else None


async def erase_server(app: App, server: str) -> None:
    await before_withdrawal(app, server, None, False)
    await _stop_using(app, server)
    await asyncio.to_thread(erase, app.folders.server(server))
    await servers.erase(app.db, server)
    await _remove_traces(app, server)


def _note_withdrawal(note: Path) -> None:
    note.parent.mkdir(mode=0o700, exist_ok=True)
    note.touch(mode=0o600)


async def _remove_traces(app: App, server: str) -> None:
    await _stop_using(app, server)
    await servers.revise(app.db, server)
    await asyncio.to_thread(erase, app.folders.caches(server))
    await app.trainer.sweep()
    if await app.db.scrub():
        await asyncio.to_thread((app.folders.withdrawals / server).unlink, missing_ok=True)
    else:
        logger.warning("Another process is reading the database, so erased rows stay in its WAL for now.")


async def _stop_using(app: App, server: str) -> None:
    await app.trainer.forget(server)
    await app.router.forget(server)
    await app.models.unload(server)
    if app.encoder:
        app.encoder.forget()
