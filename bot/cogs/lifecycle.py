"""Joining and leaving servers, upkeep on a timer, and closing the app."""

import logging
from collections.abc import Awaitable

import discord
from discord.ext import commands, tasks

from sociolect.bot import upkeep
from sociolect.bot.cogs.base import Cog, now
from sociolect.bot.store import channels, servers
from sociolect.engines import SociolectError

logger = logging.getLogger(__name__)


class LifecycleCog(Cog):
    async def cog_load(self) -> None:
        self._upkeep.start()
        if self.bot.is_ready():
            self.spawn(self.on_ready())

    async def cog_unload(self) -> None:
        self._upkeep.cancel()
        await super().cog_unload()
        await self.app.close()

    @commands.Cog.listener()
    async def on_ready(self) -> None:
        await self._notice_departures()
        for engine, server in (await channels.engines_in_use(self.app.db)).items():
            self.spawn(
                _logging_failure(self.app.models.get(server, engine))
            )  # or the first reply waits for it

    @commands.Cog.listener()
    async def on_guild_join(self, guild: discord.Guild) -> None:
        await servers.mark_present(self.app.db, str(guild.id))

    @commands.Cog.listener()
    async def on_guild_remove(self, guild: discord.Guild) -> None:
        await servers.mark_left(self.app.db, str(guild.id), now())

    async def _notice_departures(self) -> None:
        """Catch up on the servers that removed the bot, or took it back, while it was offline."""
        joined = {str(guild.id) for guild in self.bot.guilds}  # those in an outage are listed too
        for server in joined:
            await servers.mark_present(self.app.db, server)
        # Only a server with a channel was ever Discord's; another may be the terminal's alone.
        for server in set(await channels.servers(self.app.db)) - joined:
            if self._is_on_our_shards(int(server)):
                await servers.mark_left(self.app.db, server, now())

    def _is_on_our_shards(self, guild: int) -> bool:
        shards = getattr(self.bot, "shard_ids", None) or [self.bot.shard_id]
        return shards == [None] or (guild >> 22) % (self.bot.shard_count or 1) in shards

    @tasks.loop(minutes=1)
    async def _upkeep(self) -> None:
        await _logging_failure(upkeep.every_minute(self.app, now()))
        if self._upkeep.current_loop % 60 == 1 and self.bot.is_ready():
            await _logging_failure(upkeep.every_hour(self.app, now()))


async def _logging_failure(work: Awaitable[object]) -> None:
    try:
        await work
    except SociolectError as error:
        logger.error("%s", error)
    except Exception:
        logger.exception("Background work failed")
