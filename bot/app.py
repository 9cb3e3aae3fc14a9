"""The parts of a running Sociolect, wired together for the cogs and the terminal alike."""

import asyncio
import time
from contextlib import ExitStack
from typing import Self

from sociolect.bot.chat.outgoing import OutgoingFilter
from sociolect.bot.chat.router import Router
from sociolect.bot.chat.services import Services
from sociolect.bot.folders import Folders
from sociolect.bot.models import Models
from sociolect.bot.processes import Seat
from sociolect.bot.settings import Settings
from sociolect.bot.shards import UNSHARDED, Shards
from sociolect.bot.store.database import Database
from sociolect.bot.training.trainer import Trainer
from sociolect.engines import SociolectError


class App:
    def __init__(self, settings: Settings, db: Database, seat: Seat | None) -> None:
        self.settings = settings
        self.db = db
        self.seat = seat
        self.shards = seat.shards if seat else UNSHARDED
        self.started_at = time.time()
        self.folders = Folders(settings.data_dir)
        self.models = Models(settings, db)
        self.outgoing = OutgoingFilter(db, settings.chat)
        self.router = Router(Services(settings, db, self.models, self.outgoing, serving=seat is not None))
        self.trainer = Trainer(settings, db, yields=seat is not None)

    @classmethod
    async def open(cls, settings: Settings, *, serving: bool = False, shards: Shards = UNSHARDED) -> Self:
        """`serving` says that this process is the one bot for these shards, and answers while it trains."""
        with ExitStack() as undo:
            try:
                # Before the database, which must not be migrated under a bot that is still running.
                if seat := await asyncio.to_thread(Seat, settings.data_dir, shards) if serving else None:
                    undo.callback(seat.leave)
                db = await Database.open(Folders(settings.data_dir).database)
            except OSError as error:
                raise SociolectError(
                    f"The data folder {settings.data_dir} can't be used: {error.strerror}. Change data_dir."
                ) from error
            undo.pop_all()
        return cls(settings, db, seat)

    async def close(self) -> None:
        await self.router.close()
        await self.trainer.close()
        await self.models.close()
        await self.db.close()
        if self.seat:
            self.seat.leave()
