"""`/blocklist`: what the bot must never post in this server."""

from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.chat.outgoing import BLOCKED
from sociolect.bot.cogs.base import AdminCog, server_of
from sociolect.bot.cogs.sending import answer_at_length
from sociolect.bot.store import servers


@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
class BlocklistCog(AdminCog, commands.GroupCog, group_name="blocklist"):
    """Words and phrases that I never post here."""

    @app_commands.command()
    @app_commands.describe(phrase="A whole word or phrase, in any case")
    async def add(
        self, interaction: discord.Interaction[Any], phrase: app_commands.Range[str, 1, 100]
    ) -> None:
        """Block a word or phrase."""
        await servers.block(self.app.db, server_of(interaction), phrase)
        await self.tell(interaction, f"Blocked. I'll post {BLOCKED} in its place.")

    @app_commands.command()
    @app_commands.describe(phrase="As the list shows it")
    async def remove(self, interaction: discord.Interaction[Any], phrase: str) -> None:
        """Allow a word or phrase again."""
        removed = await servers.unblock(self.app.db, server_of(interaction), phrase)
        await self.tell(interaction, "Unblocked." if removed else "That isn't on this server's blocklist.")

    @app_commands.command(name="list")
    async def list_phrases(self, interaction: discord.Interaction[Any]) -> None:
        """Show what is blocked."""
        phrases = await servers.blocklist(self.app.db, server_of(interaction))
        await answer_at_length(
            self.app, interaction, "\n".join(phrases) or "Nothing is blocked.", censor=False
        )
