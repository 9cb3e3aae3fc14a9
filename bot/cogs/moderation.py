"""For moderators: `/blocklist` is what the bot must never post, and `/alerts` says when the guard acts."""

from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.chat.outgoing import BLOCKED
from sociolect.bot.cogs.base import AdminCog, server_of
from sociolect.bot.cogs.sending import answer_at_length
from sociolect.bot.store import servers
from sociolect.engines import SociolectError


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


class AlertsCog(AdminCog):
    @app_commands.command()
    @app_commands.guild_only()
    @app_commands.default_permissions(manage_guild=True)
    @app_commands.describe(channel="One that only moderators can read. Leave it out to stop the alerts")
    async def alerts(
        self, interaction: discord.Interaction[Any], channel: discord.TextChannel | None = None
    ) -> None:
        """Get a link in a channel when a message to me looks like abuse or a crisis."""
        if channel is None:
            await servers.set_alert_channel(self.app.db, server_of(interaction), None)
            await self.tell(interaction, "Alerts are off. To turn them on, name a channel.")
            return
        if not self.app.settings.guard.enabled:
            raise SociolectError("Whoever runs me has turned the guard off, so there would be no alerts.")
        mine = channel.permissions_for(channel.guild.me)
        if not (mine.view_channel and mine.send_messages):
            raise SociolectError(f"I need View Channel and Send Messages in {channel.mention}.")
        await servers.set_alert_channel(self.app.db, server_of(interaction), str(channel.id))
        lines = [
            f"When I answer abuse or a crisis, {channel.mention} gets a link to the message and its kind. "
            f"Members are told so in {self.slash('privacy show')}."
        ]
        if channel.permissions_for(channel.guild.default_role).view_channel:
            lines.append("**Everyone can read that channel.** A private one is kinder in a crisis.")
        await self.tell(interaction, "\n".join(lines))
