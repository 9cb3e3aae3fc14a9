"""What every room shares."""

from contextlib import AbstractAsyncContextManager, nullcontext

from sociolect.bot.chat.limits import Limits
from sociolect.bot.chat.line import Line
from sociolect.bot.chat.outgoing import OutgoingFilter
from sociolect.bot.chat.ports import Outlet
from sociolect.bot.chat.tally import Tally
from sociolect.bot.models import Models
from sociolect.bot.settings import Settings
from sociolect.bot.store.database import Database
from sociolect.bot.store.log import BatchedLog


class Services:
    def __init__(
        self, settings: Settings, db: Database, models: Models, outgoing: OutgoingFilter, *, serving: bool
    ) -> None:
        self.settings = settings
        self.db = db
        self.models = models
        self.outgoing = outgoing
        self.journal = BatchedLog(db)
        self.lines: dict[str, Line] = {}  # by engine
        # Someone in a terminal has the bot to themselves.
        self.limits = Limits(settings.chat.turns_per_minute if serving else 0)
        self.tally = Tally()

    def line(self, engine: str) -> Line:
        if engine not in self.lines:
            self.lines[engine] = Line(self.models.engine(engine).at_once)
        return self.lines[engine]

    def typing(self, outlet: Outlet, wanted: bool = True) -> AbstractAsyncContextManager[None]:
        return outlet.typing() if wanted and self.limits.may_type() else nullcontext()
