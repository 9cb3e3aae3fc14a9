"""Passes what happens in a server's channels to the router."""

import discord
from discord.ext import commands

from sociolect.bot.chat.ports import Addressee, Place
from sociolect.bot.cogs.base import Cog, now
from sociolect.bot.cogs.sending import ChannelOutlet, as_message, place_of
from sociolect.bot.store import channels, log

_TYPED = (discord.MessageType.default, discord.MessageType.reply)


class ListenerCog(Cog):
    @commands.Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        if message.guild is None:
            return
        if message.type is discord.MessageType.new_member and not message.author.bot:
            await self._greet(str(message.guild.id))
        elif _typed_by_a_person(message):
            place = place_of(str(message.guild.id), message.channel)
            await self.app.router.receive(
                place, self._outlet(place), as_message(message), _addressee(message, message.guild)
            )

    # The raw events, since the plain ones fire only for messages still in the cache.
    @commands.Cog.listener()
    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        message = event.message
        if event.guild_id and message.edited_at and _typed_by_a_person(message):
            place = place_of(str(event.guild_id), message.channel)
            await self.app.router.edit(
                place, self._outlet(place), as_message(message), message.edited_at.timestamp()
            )

    @commands.Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._delete(event.guild_id, event.channel_id, {event.message_id})

    @commands.Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._delete(event.guild_id, event.channel_id, event.message_ids)

    # Deleting a channel or a thread deletes its messages, with no event for each.
    @commands.Cog.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        await log.delete_conversation(self.app.db, str(channel.guild.id), str(channel.id))

    @commands.Cog.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        await log.delete_conversation(self.app.db, str(event.guild_id), str(event.thread_id))

    @commands.Cog.listener()
    async def on_raw_typing(self, event: discord.RawTypingEvent) -> None:
        if event.guild_id:
            self.app.router.typing(self._place(event.guild_id, event.channel_id), str(event.user_id))

    # Sent only to a bot with the Server Members intent. Any other sees Discord's join notice, above.
    @commands.Cog.listener()
    async def on_member_join(self, member: discord.Member) -> None:
        if not member.bot:
            await self._greet(str(member.guild.id))

    @commands.Cog.listener()
    async def on_thread_create(self, thread: discord.Thread) -> None:
        place = place_of(str(thread.guild.id), thread)
        await self.app.router.entrance(place, self._outlet(place), now())

    async def _greet(self, server: str) -> None:
        for channel in await channels.speaking_first(self.app.db, server):
            place = Place(server, channel, channel)
            await self.app.router.entrance(place, self._outlet(place), now())

    async def _delete(self, guild: int | None, channel: int, ids: set[int]) -> None:
        if guild:
            place = self._place(guild, channel)
            await self.app.router.delete(place, self._outlet(place), [str(id) for id in ids])

    def _place(self, guild: int, channel: int) -> Place:
        return place_of(str(guild), self.bot.get_channel(channel) or discord.Object(channel))

    def _outlet(self, place: Place) -> ChannelOutlet:
        return ChannelOutlet(self.bot, place.server, int(place.conversation))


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
