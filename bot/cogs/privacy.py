"""`/privacy`: a member's control over their own data."""

import asyncio
import gzip
import io
import json
import logging
from dataclasses import asdict
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot import privacy
from sociolect.bot.cogs.base import Buttons, Cog, server_of
from sociolect.bot.cogs.sending import answer, literal
from sociolect.bot.ops.exporting import message_line
from sociolect.bot.store import messages, people, servers
from sociolect.bot.wording import counted

# Who asked is logged, so that the operator can honour it again after restoring a backup.
logger = logging.getLogger(__name__)


@app_commands.guild_only()
class PrivacyCog(Cog, commands.GroupCog, group_name="privacy"):
    """See, take or erase what I hold of you in this server."""

    @app_commands.command()
    async def show(self, interaction: discord.Interaction[Any]) -> None:
        """What I hold of you, and what it is used for."""
        server, user, settings = server_of(interaction), str(interaction.user.id), self.app.settings
        member = await people.member(self.app.db, server, user)
        held = await self._holdings(interaction)
        days = settings.privacy.retention_days
        learning = settings.training.use_discord_logs and not member.opted_out
        lines = [
            f"Messages stored: **{held.messages:,}**. Lessons you taught: **{held.lessons:,}**.",
            "You have **opted out**: nothing new is logged."
            if member.opted_out
            else f"Your messages are logged where I'm on{f', and kept for {days:g} days' if days else ''}.",
            "I **learn** from what is logged, and may repeat one in the channel where you wrote it."
            if learning
            else "I do **not** learn from what is logged.",
            f"Reply style: **{literal(member.style or 'none')}**. "
            f"Style you teach: **{literal(member.teaches or 'none')}**.",
            f"Of your messages, **{held.imported:,}** came from imported chats. Unless you opt out, I learn "
            "from those, and may repeat or recall one anywhere in this server."
            if held.imported
            else "If you are in a chat imported from another app, an admin can link its voice to you or undo "
            "the import, and my operator can erase you from it.",
        ]
        lines += filter(None, [await self.app.models.disclosure(name) for name in settings.offered_engines])
        if settings.guard.enabled and (alerts := await servers.alert_channel(self.app.db, server)):
            lines.append(
                f"If a message to me looks like abuse or a crisis, I post a link to it in <#{alerts}>. "
                "I keep no record of that."
            )
        if settings.privacy.policy_url:
            lines.append(f"Privacy policy, and where to report a problem: {settings.privacy.policy_url}")
        await self.tell(interaction, "\n".join(lines))

    @app_commands.command()
    async def export(self, interaction: discord.Interaction[Any]) -> None:
        """Get a copy of what I hold of you."""
        server, user = server_of(interaction), str(interaction.user.id)
        authors = await people.authors_of(self.app.db, server, [user])
        lines = [message_line(message) async for message in messages.stored(self.app.db, server, *authors)]
        name, content = "messages.jsonl", "".join(lines).encode()
        if len(content) > interaction.filesize_limit // 2:
            name, content = f"{name}.gz", await asyncio.to_thread(gzip.compress, content)
        choices = asdict(await people.member(self.app.db, server, user))
        choices["lessons"] = await people.lessons(self.app.db, server, user)
        files = [
            discord.File(io.BytesIO(content), name),
            discord.File(
                io.BytesIO(json.dumps(choices, ensure_ascii=False, indent=1).encode()), "choices.json"
            ),
        ]
        await answer(
            self.app, interaction, f"{counted(len(lines), 'message')}, and your choices.", files=files
        )

    @app_commands.command()
    async def forget(self, interaction: discord.Interaction[Any]) -> None:
        """Erase all that I hold of you."""
        held = await self._holdings(interaction)
        await answer(
            self.app,
            interaction,
            f"This erases your {counted(held.messages, 'message')}, lessons and styles in this server, "
            "and replaces every model that learnt from you. It can't be undone.",
            view=ConfirmForget(self),
        )

    @app_commands.command()
    async def optout(self, interaction: discord.Interaction[Any]) -> None:
        """Stop me logging your messages and learning from them."""
        await privacy.opt_out(self.app, server_of(interaction), str(interaction.user.id))
        logger.info("Member %s of server %s opted out.", interaction.user.id, interaction.guild_id)
        await self.tell(
            interaction,
            "I no longer log, train on or repeat your messages, though I still answer when you mention me. "
            f"To erase what is stored and already learnt, use {self.slash('privacy forget')}.",
        )

    @app_commands.command()
    async def optin(self, interaction: discord.Interaction[Any]) -> None:
        """Let me log your messages again."""
        await people.set_opted_out(self.app.db, server_of(interaction), str(interaction.user.id), False)
        await self.tell(interaction, "Your messages are logged again in the channels where I'm on.")

    async def _holdings(self, interaction: discord.Interaction[Any]) -> people.Holdings:
        server = server_of(interaction)
        authors = await people.authors_of(self.app.db, server, [str(interaction.user.id)])
        return await people.holdings(self.app.db, server, authors)


class ConfirmForget(Buttons):
    @discord.ui.button(label="Confirm", style=discord.ButtonStyle.danger)
    async def confirm(self, interaction: discord.Interaction[Any], _: discord.ui.Button[Any]) -> None:
        self.stop()
        server, user = server_of(interaction), str(interaction.user.id)
        forgotten = await privacy.forget(self.app, server, [user])
        logger.info("Member %s of server %s was forgotten.", user, server)
        erased = counted(forgotten.erased.messages, "message")
        lines = [f"Erased {erased}, and all else that I held of you here."]
        if forgotten.replacement:
            lines.append("A model that learnt from you is being replaced, and will then be deleted.")
        if not (await people.member(self.app.db, server, user)).opted_out:
            lines.append(f"New messages are still logged, unless you use {self.cog.slash('privacy optout')}.")
        await answer(self.app, interaction, " ".join(lines))

    @discord.ui.button(label="Cancel")
    async def cancel(self, interaction: discord.Interaction[Any], _: discord.ui.Button[Any]) -> None:
        self.stop()
        await answer(self.app, interaction, "Nothing was erased.")
