"""Passes what happens in a server's channels to the router."""

import asyncio
from collections import OrderedDict
from contextlib import AbstractContextManager
from weakref import WeakValueDictionary

import discord
from discord.ext import commands

from sociolect.bot.app import App
from sociolect.bot.chat.ports import Addressee, Place
from sociolect.bot.cogs.base import Cog, now
from sociolect.bot.cogs.sending import (
    UNDELIVERED,
    ChannelOutlet,
    Webhooks,
    as_message,
    cancellable,
    place_of,
    reason,
)
from sociolect.bot.store import channels
from sociolect.engines.logs import get_logger, logging_failure

logger = get_logger(__name__)

_REMEMBERED = 1000
_TYPED = (discord.MessageType.default, discord.MessageType.reply)


class ListenerCog(Cog):
    def __init__(self, bot: commands.Bot, app: App) -> None:
        super().__init__(bot, app)
        self._places = Places(bot)
        self._webhooks = Webhooks()

    async def cog_unload(self) -> None:
        await self.app.router.backlog.drain()
        await super().cog_unload()

    @commands.Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        if message.guild is None:
            return
        with self._handling():
            if message.type is discord.MessageType.new_member and not message.author.bot:
                await self._greet(str(message.guild.id))
            elif _typed_by_a_person(message) and (
                place := await self._places.find(message.guild.id, message.channel.id)
            ):
                addressee = _addressee(message, message.guild)
                mentioned = {str(user.id): user.display_name for user in message.mentions}
                await self.app.router.receive(
                    place, self._outlet(place), as_message(message), addressee, mentioned
                )

    # The raw events, since the plain ones fire only for messages still in the cache.
    @commands.Cog.listener()
    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        message = event.message
        if message.edited_at and _typed_by_a_person(message):
            with self._handling():
                if place := await self._places.find(event.guild_id, event.channel_id):
                    edited_at = message.edited_at.timestamp()
                    await self.app.router.edit(place, self._outlet(place), as_message(message), edited_at)

    @commands.Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._delete(event.guild_id, event.channel_id, {event.message_id})

    @commands.Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._delete(event.guild_id, event.channel_id, event.message_ids)

    # Deleting a channel or a thread deletes its messages, with no event for each.
    @commands.Cog.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        await self._delete_conversation(place_of(str(channel.guild.id), channel))

    @commands.Cog.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        await self._delete_conversation(
            Place(str(event.guild_id), str(event.parent_id), str(event.thread_id))
        )

    @commands.Cog.listener()
    async def on_raw_thread_update(self, event: discord.RawThreadUpdateEvent) -> None:
        if event.data["thread_metadata"]["archived"]:  # a post would open it again
            with self._handling():
                await self.app.router.hush(str(event.guild_id), str(event.thread_id))

    @commands.Cog.listener()
    async def on_raw_typing(self, event: discord.RawTypingEvent) -> None:
        self.app.router.typing(str(event.guild_id), str(event.channel_id), str(event.user_id))

    # Sent only to a bot with the Server Members intent. Any other sees Discord's join notice, above.
    @commands.Cog.listener()
    async def on_member_join(self, member: discord.Member) -> None:
        if not member.bot:
            with self._handling():
                await self._greet(str(member.guild.id))

    @commands.Cog.listener()
    async def on_thread_create(self, thread: discord.Thread) -> None:
        with self._handling():
            place = place_of(str(thread.guild.id), thread)
            await self.app.router.entrance(place, self._outlet(place), now())

    def _handling(self) -> AbstractContextManager[None]:
        """A failure is logged here, as the host's handler might log the message with it."""
        self.track()
        return logging_failure(logger, "An event could not be handled")

    async def _greet(self, server: str) -> None:
        for channel in await channels.speaking_first(self.app.db, server):
            place = Place(server, channel, channel)
            await self.app.router.entrance(place, self._outlet(place), now())

    async def _delete(self, guild: int | None, channel: int, ids: set[int]) -> None:
        with self._handling():
            if place := await self._places.find(guild, channel):
                await self.app.router.delete(place, self._outlet(place), [str(id) for id in ids])

    async def _delete_conversation(self, place: Place) -> None:
        with self._handling():
            self._places.forget(int(place.conversation))
            await self.app.router.delete_conversation(place, self._outlet(place))

    def _outlet(self, place: Place) -> ChannelOutlet:
        return ChannelOutlet(self.bot, place.server, int(place.conversation), self._webhooks)


class Places:
    """Finds where an event happened.

    An archived thread leaves the cache, and a message in it may come before the news that it is open.
    """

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


def _typed_by_a_person(message: discord.Message) -> bool:
    return message.type in _TYPED and not (
        message.author.bot or message.webhook_id or message.message_snapshots
    )


def _addressee(message: discord.Message, guild: discord.Guild) -> Addressee:
    named = (
        {user.id for user in message.mentions} | set(message.raw_mentions) | set(message.raw_role_mentions)
    )
    if message.reference and isinstance(message.reference.resolved, discord.Message):
        named.add(message.reference.resolved.author.id)
    # Discord offers the bot's own role beside the bot, under the same name.
    if guild.me.id in named or (guild.self_role and guild.self_role.id in named):
        return Addressee.BOT
    return Addressee.SOMEONE_ELSE if named else Addressee.NOBODY
