"""Events on their way into the log. While it can't be written, as on a full disk, they wait in order."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from sociolect.bot.chat.limits import RateLimit
from sociolect.bot.store.database import StorageError

logger = logging.getLogger(__name__)

T = TypeVar("T")

_MOST = 20_000
_RETRY_SECONDS = 5.0
_DRAIN_SECONDS = 15.0


class Backlog:
    def __init__(self) -> None:
        self.size = 0
        self._complaints = RateLimit(1, 60)
        self._emptied = asyncio.Event()

    async def apply(self, order: asyncio.Lock, event: Callable[[], Awaitable[T]]) -> T | None:
        """Apply an event after the earlier ones under the same lock. It must be safe to try again."""
        if self.size >= _MOST:
            self._complain(f"{_MOST:,} events are waiting to be logged, so further ones are lost.")
            return None
        self.size += 1
        try:
            async with order:
                while True:
                    try:
                        return await event()
                    except StorageError as error:
                        self._complain(f"{error} Until then, messages wait in memory, unanswered.")
                        await asyncio.sleep(_RETRY_SECONDS)
        finally:
            self.size -= 1
            if not self.size:
                self._emptied.set()

    async def drain(self) -> None:
        """For stopping, once no more events come."""
        self._emptied.clear()
        try:
            if self.size:
                await asyncio.wait_for(self._emptied.wait(), _DRAIN_SECONDS)
        except TimeoutError:
            logger.error("Stopping with %d events that could not be logged.", self.size)

    def _complain(self, complaint: str) -> None:
        if self._complaints.take(complaint):
            logger.error("%s", complaint)
