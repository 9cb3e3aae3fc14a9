"""`/style`: how the bot answers a member and, as a separate choice, what their messages teach."""

import asyncio
from contextlib import suppress
from typing import Any

import discord
from discord import app_commands

from sociolect.bot.chat.summoning import style_warning
from sociolect.bot.cogs.base import Buttons, Cog, place_in, server_of
from sociolect.bot.cogs.sending import answer, literal
from sociolect.bot.store import channels, groups, people
from sociolect.engines import SociolectError

_MAX_LISTED = 30
_LOAD_SECONDS = 10


class StyleCog(Cog):
    @app_commands.command()
    @app_commands.guild_only()
    @app_commands.describe(group="The group I should talk like, or default for the channel's style")
    async def style(self, interaction: discord.Interaction[Any], group: str | None = None) -> None:
        """Set or show the style I answer you in."""
        if group is not None:
            chosen = await groups.choose(self.app.db, server_of(interaction), group)
            await people.set_style(self.app.db, server_of(interaction), str(interaction.user.id), chosen)
        await _show(self, interaction)

    @style.autocomplete("group")
    async def _groups(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        return await self.group_choices(interaction, typed)


async def _show(cog: Cog, interaction: discord.Interaction[Any]) -> None:
    app, server, user = cog.app, server_of(interaction), str(interaction.user.id)
    member = await people.member(app.db, server, user)
    channel = await channels.get(app.db, server, place_in(interaction).channel)
    known = await groups.listed(app.db, server)
    if member.style:
        lines = [f"I answer you as **{literal(member.style)}**."]
    elif channel.style:
        lines = [f"You have no style set, so here I answer you as **{literal(channel.style)}**."]
    else:
        lines = ["You have no style set, so I answer you in this server's common voice."]
    if style := member.style or channel.style:
        with suppress(TimeoutError, SociolectError):  # a model that is slow or broken can't say
            async with asyncio.timeout(_LOAD_SECONDS):
                if warning := await style_warning(app.router, place_in(interaction), style):
                    lines.append(warning)
    more = ", and more" if len(known) > _MAX_LISTED else ""
    lines.append(f"Styles here: {', '.join(literal(group.name) for group in known[:_MAX_LISTED])}{more}.")
    if member.teaches:
        lines.append(f"Your messages here, past and future, teach **{literal(member.teaches)}**.")
        if member.opted_out:
            lines.append(f"They won't count until you use {cog.slash('privacy optin')}.")
        elif not app.settings.training.use_discord_logs:
            lines.append("They won't count while my operator has `training.use_discord_logs` off.")
    else:
        lines.append("Your messages teach no group's style.")
    # A person's own voice is theirs alone to teach.
    teachable = {group.name for group in known if group.owner in (None, user)} - {member.teaches}
    own_voice = next((group.name for group in known if group.owner == user), None)
    view = Teaching(cog, member.style if member.style in teachable else None, own_voice, member.teaches)
    await answer(app, interaction, "\n".join(lines), view=view)


class Teaching(Buttons):
    def __init__(self, cog: Cog, offered: str | None, own_voice: str | None, taught: str | None) -> None:
        super().__init__(cog)
        self._offered = offered
        self._own_voice = own_voice
        if offered is None:
            self.remove_item(self.teach)
        if own_voice is not None and own_voice == taught:
            self.remove_item(self.teach_own_voice)
        if taught is None:
            self.remove_item(self.stop_teaching)

    @discord.ui.button(label="Teach this style", style=discord.ButtonStyle.primary)
    async def teach(self, interaction: discord.Interaction[Any], _: discord.ui.Button[Any]) -> None:
        await self._teach(interaction, self._offered)

    @discord.ui.button(label="Teach a voice of my own")
    async def teach_own_voice(self, interaction: discord.Interaction[Any], _: discord.ui.Button[Any]) -> None:
        await self._teach(interaction, self._own_voice or await self._create_voice(interaction))

    @discord.ui.button(label="Stop teaching")
    async def stop_teaching(self, interaction: discord.Interaction[Any], _: discord.ui.Button[Any]) -> None:
        await self._teach(interaction, None)

    async def _create_voice(self, interaction: discord.Interaction[Any]) -> str:
        user = interaction.user
        for name in (user.display_name, user.name, f"{user.name} {user.id}"):
            if await groups.add(self.app.db, server_of(interaction), name, owner=str(user.id)):
                return name
        raise SociolectError("Your name is taken by other groups. Ask an admin to remove one.")

    async def _teach(self, interaction: discord.Interaction[Any], name: str | None) -> None:
        server = server_of(interaction)
        group = await groups.choose(self.app.db, server, name) if name else None  # it may be gone by now
        await people.set_teaches(self.app.db, server, str(interaction.user.id), group)
        self.stop()
        await _show(self.cog, interaction)
