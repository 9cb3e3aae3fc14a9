"""`/engine` and `/channel`: whether and how the bot talks in a channel."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.app import App
from sociolect.bot.chat.ports import Place
from sociolect.bot.cogs.base import AdminCog, now, place_in
from sociolect.bot.cogs.sending import ChannelOutlet, literal
from sociolect.bot.store import channels, groups
from sociolect.engines import SociolectError
from sociolect.engines.registry import engine_names

_OFF = "off"
_ANSWERABLE_SECONDS = 14 * 60  # an interaction can be answered for 15 minutes


def _choices(engines: Sequence[str]) -> list[app_commands.Choice[str]]:
    return [app_commands.Choice(name=name, value=name) for name in (*engines, _OFF)]


class ChannelCog(AdminCog):
    def __init__(self, bot: commands.Bot, app: App) -> None:
        super().__init__(bot, app)
        app_commands.choices(name=_choices(app.settings.offered_engines))(self.engine)

    @app_commands.command()
    @app_commands.guild_only()
    @app_commands.default_permissions(manage_guild=True)
    @app_commands.describe(
        name="glba writes in a group's style; mrdf says what it was taught, in any language"
    )
    @app_commands.choices(name=_choices(engine_names()))
    async def engine(self, interaction: discord.Interaction[Any], name: str) -> None:
        """Choose this channel's engine, or switch me off here."""
        place = place_in(interaction)
        before = (await channels.get(self.app.db, place.server, place.channel)).engine
        if name not in (_OFF, before) and (before is None or await self.app.models.disclosure(name)):
            await self._announce_logging(place, name)
        await channels.update(self.app.db, place.server, place.channel, engine=None if name == _OFF else name)
        await self.app.router.hush(place.server, place.channel)
        if name == _OFF:
            await self.tell(interaction, "I'm off here: nothing more is logged or answered.")
            return
        chosen = f"This channel uses **{name}**."
        await self.tell(interaction, f"{chosen} Loading it, which can take some minutes the first time…")
        with suppress(TimeoutError):  # the load goes on
            async with asyncio.timeout(_ANSWERABLE_SECONDS):
                model = await self.app.models.get(place.server, name)
                await self.tell(interaction, f"{chosen} Mention me to chat. {model.notice()}")

    async def _announce_logging(self, place: Place, engine: str) -> None:
        """Nobody is logged without having been told. A forum's other posts are told as they are used."""
        here = ChannelOutlet(self.bot, place.server, int(place.conversation))
        if place.channel == place.conversation:
            audiences = [(place, here, "here", "Send Messages")]
        else:
            audiences = [(place, here, "here", "Send Messages in Threads")]
            if not here.is_forum(place.channel):
                parent = ChannelOutlet(self.bot, place.server, int(place.channel))
                whole = Place(place.server, place.channel, place.channel)
                audiences.insert(0, (whole, parent, f"in <#{place.channel}>", "Send Messages"))
        # One that is known to fail goes first, so that no notice is left that isn't true.
        for each, outlet, where, permission in sorted(audiences, key=lambda audience: audience[1].may_post()):
            if not await self.app.router.announce_logging(each, outlet, engine):
                raise SociolectError(f"I can't post {where}. Give me View Channel and {permission} first.")

    @app_commands.command()
    @app_commands.guild_only()
    @app_commands.default_permissions(manage_guild=True)
    @app_commands.describe(
        style="The style for members who have chosen none; default is the server's common voice",
        strength="How strongly styles show: 0 not at all, 1 as usual, 2 the most",
        chime_in="The chance, in percent, that I answer a message not meant for me",
        cues="Whether I post fillers such as “err…”, and apologise when I have no answer",
        speak_first="Whether I may greet newcomers and break a silence, if my engine can",
        mute="Keep quiet for this many minutes; 0 unmutes",
        clear_context="Start the conversation afresh",
    )
    async def channel(
        self,
        interaction: discord.Interaction[Any],
        style: str | None = None,
        strength: app_commands.Range[float, 0.0, 2.0] | None = None,
        chime_in: app_commands.Range[float, 0.0, 100.0] | None = None,
        cues: bool | None = None,
        speak_first: bool | None = None,
        mute: app_commands.Range[int, 0, 43200] | None = None,
        clear_context: bool = False,
    ) -> None:
        """Show or change how I talk in this channel."""
        place = place_in(interaction)
        changes = channels.Changes()
        if style is not None:
            changes["style"] = await groups.choose(self.app.db, place.server, style)
        if strength is not None:
            changes["strength"] = strength
        if chime_in is not None:
            changes["chime_in"] = chime_in / 100
        if cues is not None:
            changes["cues"] = cues
        if speak_first is not None:
            changes["speak_first"] = speak_first
        if mute is not None:
            changes["muted_until"] = now() + 60 * mute if mute else 0
        await channels.update(self.app.db, place.server, place.channel, **changes)
        if mute:
            await self.app.router.hush(place.server, place.channel)
        if clear_context:
            await self.app.router.clear_context(place)
        described = _describe(
            await channels.get(self.app.db, place.server, place.channel), self.slash("engine")
        )
        await self.tell(interaction, described + ("\nContext cleared." if clear_context else ""))

    @channel.autocomplete("style")
    async def _groups(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        return await self.group_choices(interaction, typed)


def _describe(channel: channels.Channel, engine_command: str) -> str:
    lines = [
        f"Engine: **{channel.engine}**"
        if channel.engine
        else f"Engine: **off** (choose one with {engine_command})",
        f"Default style: **{literal(channel.style) if channel.style else 'the common voice'}**",
        f"Style strength: **{channel.strength:g}**",
        f"Chance to chime in: **{channel.chime_in * 100:g}%**",
        f"Cues: **{'on' if channel.cues else 'off'}**",
        f"Speaking first: **{'on' if channel.speak_first else 'off'}**",
    ]
    if channel.muted_until > now():
        lines.append(f"Muted until <t:{int(channel.muted_until)}:f>")
    return "\n".join(lines)
