"""The parts of a running Sociolect, wired together for the cogs and the terminal alike."""

from typing import Self

from sociolect.bot.chat.outgoing import OutgoingFilter
from sociolect.bot.chat.room import Services
from sociolect.bot.chat.router import Router
from sociolect.bot.folders import Folders
from sociolect.bot.models import Models
from sociolect.bot.settings import Settings
from sociolect.bot.store.database import Database
from sociolect.bot.training.trainer import Trainer
from sociolect.engines import SociolectError


class App:
    def __init__(self, settings: Settings, db: Database, *, serving: bool) -> None:
        self.settings = settings
        self.db = db
        self.folders = Folders(settings.data_dir)
        self.models = Models(settings, db)
        self.outgoing = OutgoingFilter(db, settings.chat)
        self.router = Router(Services(db, self.models, self.outgoing, settings.chat))
        self.trainer = Trainer(settings, db, yields=serving)

    @classmethod
    async def open(cls, settings: Settings, *, serving: bool = False) -> Self:
        """`serving` says that this process answers people while it trains."""
        try:
            db = await Database.open(Folders(settings.data_dir).database)
        except OSError as error:
            raise SociolectError(
                f"The data folder {settings.data_dir} can't be used: {error.strerror}. Change data_dir."
            ) from error
        return cls(settings, db, serving=serving)

    async def close(self) -> None:
        await self.router.close()
        await self.trainer.close()
        await self.models.close()
        await self.db.close()
