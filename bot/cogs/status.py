"""`/status`: how the bot is doing in this server."""

from typing import Any

import discord
from discord import app_commands

from sociolect.bot.cogs.base import AdminCog, server_of
from sociolect.bot.ops import status


class StatusCog(AdminCog):
    @app_commands.command(name="status")
    @app_commands.guild_only()
    @app_commands.default_permissions(manage_guild=True)
    async def show(self, interaction: discord.Interaction[Any]) -> None:
        """Show my queue, reply times, versions and use of the disk, for this server."""
        await self.tell(interaction, "\n".join(await status.for_admins(self.app, server_of(interaction))))
