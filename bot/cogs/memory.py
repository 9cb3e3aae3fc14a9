"""`/memory`: what the voices may recall."""

from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.cogs.base import AdminCog, server_of
from sociolect.bot.cogs.sending import answer_at_length
from sociolect.bot.memory import switches
from sociolect.bot.store import groups

_OPTIONS = {"number": "Only this import, by its number in the list", "voice": "Only this voice or group"}


@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
class MemoryCog(AdminCog, commands.GroupCog, group_name="memory"):
    """Choose what I may recall of what people have said."""

    @app_commands.command()
    async def show(self, interaction: discord.Interaction[Any]) -> None:
        """Show what is recalled, and what is not."""
        await answer_at_length(
            self.app, interaction, await switches.overview(self.app.db, server_of(interaction))
        )

    @app_commands.command()
    @app_commands.rename(number="import")
    @app_commands.describe(**_OPTIONS)
    async def on(
        self, interaction: discord.Interaction[Any], number: int | None = None, voice: str | None = None
    ) -> None:
        """Let me recall what was said, to anyone in this server."""
        text = await switches.switch(self.app.db, server_of(interaction), True, number, voice)
        await answer_at_length(self.app, interaction, text)

    @app_commands.command()
    @app_commands.rename(number="import")
    @app_commands.describe(**_OPTIONS)
    async def off(
        self, interaction: discord.Interaction[Any], number: int | None = None, voice: str | None = None
    ) -> None:
        """Stop recalling an import, a voice or, with neither, anything."""
        text = await switches.switch(self.app.db, server_of(interaction), False, number, voice)
        await answer_at_length(self.app, interaction, text)

    @on.autocomplete("voice")
    @off.autocomplete("voice")
    async def _voices(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        return [each for each in await self.group_choices(interaction, typed) if each.value != groups.DEFAULT]
