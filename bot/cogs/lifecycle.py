"""The running bot: joining and leaving servers, upkeep on a timer, `/status`, and closing the app."""

import asyncio
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands, tasks

from sociolect.bot.cogs.base import AdminCog, Cog, now, server_of
from sociolect.bot.ops import status, upkeep
from sociolect.bot.ops.shards import UNSHARDED, Shards
from sociolect.bot.store import channels, servers
from sociolect.engines.logs import get_logger, logging_failure

logger = get_logger(__name__)


def shards_of(bot: discord.Client) -> Shards:
    ids = getattr(bot, "shard_ids", None) or ([] if bot.shard_id is None else [bot.shard_id])
    return Shards(bot.shard_count or 1, tuple(sorted(ids))) if ids else UNSHARDED


class LifecycleCog(Cog):
    async def cog_load(self) -> None:
        self._timers = [self._upkeep.start(), self._leave_note.start()]
        if self.bot.is_ready():
            self.spawn(self._catch_up())

    async def cog_unload(self) -> None:
        for timer in self._timers:
            timer.cancel()
        await asyncio.wait(self._timers)
        await super().cog_unload()
        await self.app.close()

    @commands.Cog.listener()
    async def on_ready(self) -> None:
        self.spawn(self._catch_up())

    @commands.Cog.listener()
    async def on_guild_join(self, guild: discord.Guild) -> None:
        self.track()
        await servers.mark_present(self.app.db, str(guild.id))

    @commands.Cog.listener()
    async def on_guild_remove(self, guild: discord.Guild) -> None:
        self.track()
        await servers.mark_left(self.app.db, str(guild.id), now())

    async def _catch_up(self) -> None:
        joined = {str(guild.id) for guild in self.bot.guilds}  # those in an outage are listed too
        with logging_failure(logger, "Could not catch up on the servers"):
            in_use = await channels.engines_in_use(self.app.db)
            for engine, server in {engine: server for server, engine in in_use if server in joined}.items():
                self.spawn(self._preload(server, engine))
            await self._notice_departures(joined)

    async def _preload(self, server: str, engine: str) -> None:
        """Most of the work is shared by all servers, and the first reply would wait for it."""
        with logging_failure(logger, f"Could not load {engine}"):
            await self.app.models.get(server, engine)

    async def _notice_departures(self, joined: set[str]) -> None:
        """Some servers may have removed the bot, or taken it back, while it was offline."""
        for server in joined:
            await servers.mark_present(self.app.db, server)
        for server in filter(self.app.shards.own, set(await servers.on_discord(self.app.db)) - joined):
            await servers.mark_left(self.app.db, server, now())

    @tasks.loop(minutes=1)
    async def _upkeep(self) -> None:
        with logging_failure(logger, "Upkeep failed"):
            await upkeep.every_minute(self.app, now())
        if self._upkeep.current_loop % 60 == 1 and self.bot.is_ready():
            with logging_failure(logger, "Hourly upkeep failed"):
                await upkeep.every_hour(self.app, now())

    @tasks.loop(seconds=5)
    async def _leave_note(self) -> None:
        await status.leave_note(self.app, len(self.bot.guilds))


class StatusCog(AdminCog):
    @app_commands.command(name="status")
    @app_commands.guild_only()
    @app_commands.default_permissions(manage_guild=True)
    async def show(self, interaction: discord.Interaction[Any]) -> None:
        """Show my queue, reply times, versions and use of the disk, for this server."""
        await self.tell(interaction, "\n".join(await status.for_admins(self.app, server_of(interaction))))
