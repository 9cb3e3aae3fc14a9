"""Finds where an event happened, even in a thread that is not cached."""

import asyncio
import logging
from collections import OrderedDict
from weakref import WeakValueDictionary

import discord

from sociolect.bot.chat.ports import Place
from sociolect.bot.cogs.sending import UNDELIVERED, cancellable, place_of, reason

logger = logging.getLogger(__name__)

_REMEMBERED = 1000


class Places:
    """An archived thread leaves the cache, and a message in it may come before the news that it is open."""

    def __init__(self, bot: discord.Client) -> None:
        self._bot = bot
        self._fetched: OrderedDict[int, Place | None] = OrderedDict()
        self._fetching: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def find(self, guild: int | None, channel: int) -> Place | None:
        """None outside a server, and for a channel that is gone."""
        if guild is None:
            return None
        known = self._bot.get_guild(guild)
        if known and channel not in self._fetching and (cached := known.get_channel_or_thread(channel)):
            return place_of(str(guild), cached)
        async with self._fetching.setdefault(channel, asyncio.Lock()):  # later events keep their order
            if channel not in self._fetched:
                try:
                    with cancellable(self._bot):
                        self._remember(channel, place_of(str(guild), await self._bot.fetch_channel(channel)))
                except (discord.NotFound, discord.Forbidden):
                    self.forget(channel)
                except UNDELIVERED as error:
                    logger.warning("Could not look up channel %s: %s", channel, reason(error))
            return self._fetched.get(channel)

    def forget(self, channel: int) -> None:
        self._remember(channel, None)

    def _remember(self, channel: int, place: Place | None) -> None:
        self._fetched[channel] = place
        if len(self._fetched) > _REMEMBERED:
            self._fetched.popitem(last=False)
