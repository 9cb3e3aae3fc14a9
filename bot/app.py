"""The parts of a running Sociolect, wired together for the cogs and the terminal alike."""

import asyncio
import logging
import time
from contextlib import ExitStack
from typing import Self

from sociolect.bot.chat.router import Router
from sociolect.bot.folders import Folders
from sociolect.bot.guard import Guard
from sociolect.bot.models import Models
from sociolect.bot.ops.shards import UNSHARDED, ShardLock, Shards
from sociolect.bot.settings import Settings
from sociolect.bot.store.database import Database
from sociolect.bot.training.trainer import Trainer
from sociolect.engines import SociolectError
from sociolect.engines.text.encoder import SharedEncoder

logger = logging.getLogger(__name__)


class App:
    def __init__(self, settings: Settings, db: Database, shard_lock: ShardLock | None) -> None:
        self.settings = settings
        self.db = db
        self.shard_lock = shard_lock
        self.shards = shard_lock.shards if shard_lock else UNSHARDED
        self.started_at = time.time()
        self.rewritten_at = 0.0  # when this process last rewrote the database
        self.folders = Folders(settings.data_dir)
        self.encoder = SharedEncoder(patient=shard_lock is None) if settings.encoder.enabled else None
        self.guard = Guard(settings, db, self.encoder)
        self.models = Models(settings, db, self.encoder, self.guard)
        self.models.patient = shard_lock is None
        self.router = Router(settings, db, self.models, self.guard, serving=shard_lock is not None)
        self.outgoing = self.router.services.filter
        self.trainer = Trainer(settings, db, self.guard, self.encoder, yields=shard_lock is not None)

    @classmethod
    async def open(cls, settings: Settings, *, serving: bool = False, shards: Shards = UNSHARDED) -> Self:
        """`serving` says that this process is the one bot for these shards, and answers while it trains."""
        with ExitStack() as undo:
            try:
                # Before the database, which must not be migrated under a bot that is still running.
                if (
                    shard_lock := await asyncio.to_thread(ShardLock, settings.data_dir, shards)
                    if serving
                    else None
                ):
                    undo.callback(shard_lock.leave)
                db = await Database.open(Folders(settings.data_dir).database)
            except OSError as error:
                raise SociolectError(
                    f"The data folder {settings.data_dir} can't be used: {error.strerror}. Change data_dir."
                ) from error
            undo.pop_all()
        app = cls(settings, db, shard_lock)
        if serving and app.encoder:
            app.encoder.start()
        elif serving:
            logger.info(app.encoder_notice)
        return app

    @property
    def encoder_notice(self) -> str | None:
        """What an admin should know while there is no sentence encoder."""
        problem = self.encoder.problem if self.encoder else "is turned off"
        return problem and (
            f"The sentence encoder {problem}, so the guard is weaker, "
            "and memory and MRDF work from words alone."
        )

    async def close(self) -> None:
        await self.router.close()
        await self.trainer.close()
        await self.models.close()
        if self.encoder:
            await self.encoder.close()
        await self.db.close()
        if self.shard_lock:
            self.shard_lock.leave()
