"""Everything that goes out to Discord, and the translation of what comes in."""

import asyncio
import copy
import logging
import re
import secrets
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import aiohttp
import discord

from sociolect.bot.app import App
from sociolect.bot.chat.outgoing import MAX_LENGTH, make_postable
from sociolect.bot.chat.ports import DEFAULT_NAME, Place, Post
from sociolect.bot.guard import Verdict
from sociolect.bot.message import Message
from sociolect.engines.logs import describe

logger = logging.getLogger(__name__)

UNDELIVERED = (discord.HTTPException, aiohttp.ClientError, OSError)
_PASSING = (discord.DiscordServerError, aiohttp.ClientError, OSError)
_TYPING_SECONDS = 9  # it shows for ten
_BARE_LINK = re.compile(r"(?<!<)https?://[^\s<>”]*[^\s<>”.,:;!?]")
_WEBHOOK_NAME = "Sociolect voices"
_WEBHOOK_RETRY_SECONDS = 600  # a channel holds only 15, so asking again at once is no use
_ECHO_SECONDS = 2  # for a post that was saved to come back over the gateway
_MAX_USERNAME = 80
_NOT_IN_A_USERNAME = re.compile(r"discord|clyde|```|[@#:]", re.IGNORECASE)
_PAGE = MAX_LENGTH - 200  # room for the code fence, and for what the filter adds


def place_of(server: str, channel: discord.abc.Snowflake) -> Place:
    """A thread has a conversation of its own and its parent's settings."""
    parent = channel.parent_id if isinstance(channel, discord.Thread) else channel.id
    return Place(server, str(parent), str(channel.id))


def as_message(message: discord.Message, *, own: bool = False) -> Message:
    answered = message.reference.message_id if message.reference else None
    created = message.created_at  # worked out anew each time
    return Message(
        conversation=str(message.channel.id),
        id=str(message.id),
        author=str(message.author.id),
        author_name=message.author.display_name,
        text=message.content,
        time=created.isoformat().replace("+00:00", "Z"),
        instant=created.timestamp(),
        reply_to=str(answered) if answered else None,
        source="discord",
        own=own,
    )


class Webhooks:
    """The bot's own webhook in each channel, found or made when a voice first speaks there."""

    def __init__(self) -> None:
        self._known: dict[int, discord.Webhook] = {}
        self._retry_at: dict[int, float] = {}
        self._looking: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def get(self, channel: discord.abc.Snowflake | None) -> discord.Webhook | None:
        """A thread uses its parent's."""
        channel = channel.parent if isinstance(channel, discord.Thread) else channel
        if not isinstance(channel, discord.TextChannel | discord.ForumChannel | discord.VoiceChannel):
            return None
        me = channel.guild.me
        if not channel.permissions_for(me).manage_webhooks:
            return None
        async with self._looking.setdefault(channel.id, asyncio.Lock()):
            if channel.id not in self._known and time.monotonic() >= self._retry_at.get(channel.id, 0):
                self._retry_at[channel.id] = time.monotonic() + _WEBHOOK_RETRY_SECONDS
                ours = (
                    each
                    for each in await channel.webhooks()
                    if each.token and each.name == _WEBHOOK_NAME and each.user and each.user.id == me.id
                )
                self._known[channel.id] = next(ours, None) or await channel.create_webhook(name=_WEBHOOK_NAME)
                del self._retry_at[channel.id]
            return self._known.get(channel.id)

    def forget(self, webhook: discord.Webhook) -> None:
        self._known.pop(webhook.channel_id or 0, None)


class ChannelOutlet:
    def __init__(
        self, bot: discord.Client, server: str, channel: int, webhooks: Webhooks | None = None
    ) -> None:
        self._bot = bot
        self._channel = bot.get_partial_messageable(channel, guild_id=int(server))
        self._webhooks = webhooks

    @property
    def name(self) -> str:
        guild = self._channel.guild
        me = (guild and guild.me) or self._bot.user
        return me.display_name if me else DEFAULT_NAME

    def is_me(self, id: str) -> bool:
        """Discord offers the bot's own role beside the bot, under the same name."""
        guild = self._channel.guild
        return any(me and me.id == int(id) for me in (self._bot.user, guild and guild.self_role))

    def name_of(self, id: str) -> str | None:
        if (guild := self._channel.guild) is None:
            return None
        if member := guild.get_member(int(id)):
            return member.display_name
        if role := guild.get_role(int(id)):
            return role.name
        # A reply could repeat the name of a channel that its readers may not see.
        channel = guild.get_channel(int(id))
        return (
            f"#{channel.name}"
            if channel and channel.permissions_for(guild.default_role).view_channel
            else None
        )

    def is_forum(self, channel: str) -> bool:
        guild = self._channel.guild
        return guild is not None and isinstance(guild.get_channel(int(channel)), discord.ForumChannel)

    def may_post(self) -> bool:
        """As far as the cache knows. Discord blocks an address that is refused too often."""
        channel, permissions = self._access()
        if permissions is None:
            return True
        if isinstance(channel, discord.Thread):
            return permissions.send_messages_in_threads and (permissions.manage_threads or not channel.locked)
        return permissions.send_messages

    @asynccontextmanager
    async def typing(self) -> AsyncIterator[None]:
        """In the background, so that the engine does not wait on Discord."""
        first, renewals = asyncio.create_task(self._type()), asyncio.create_task(self._keep_typing())
        try:
            yield
            await asyncio.wait([first], timeout=1)  # coming after the post, it would show for ten seconds
        finally:
            first.cancel()
            renewals.cancel()

    async def post(self, post: Post) -> Message | None:
        if not self.may_post():
            return None
        text = f"> {literal(post.question)}\n{post.text}" if post.question else post.text
        posted = await self._post_as(f"{post.voice} (bot)", text) if post.voice else None
        if posted is None:
            if post.voice:
                gap = "\n" if post.question else " "  # a quote must begin its line
                text = f"**{literal(post.voice)} (bot):**{gap}{text}"
            posted = await self._post_as_bot(make_postable(text), post.reply_to)
        me = self._bot.user
        if posted is None or me is None:
            return None
        return replace(posted, author=str(me.id), author_name=post.voice or self.name, text=post.text)

    async def alert(self, verdict: Verdict, message: str | None) -> None:
        if verdict.alert_channel:
            link = "/".join(filter(None, (self._channel.jump_url, message)))
            moderators = ChannelOutlet(self._bot, str(self._channel.guild_id), int(verdict.alert_channel))
            await moderators.post(Post(verdict.alert(link)))

    async def _post_as(self, username: str, text: str) -> Message | None:
        """Through a webhook. None if nothing was posted."""
        if not self._webhooks or len(username) > _MAX_USERNAME or _NOT_IN_A_USERNAME.search(username):
            return None
        channel, _ = self._access()
        try:
            with cancellable(self._bot):
                webhook = await self._webhooks.get(channel)
            if webhook is None:
                return None
            try:
                thread = channel if isinstance(channel, discord.Thread) else discord.utils.MISSING
                posted = await _send_once(self._bot, webhook, thread, username, make_postable(text))
            except UNDELIVERED:
                self._webhooks.forget(webhook)  # it may have been deleted
                raise
            if posted.channel.id == self._channel.id:
                return as_message(posted, own=True)
            self._webhooks.forget(webhook)  # an admin has moved it to another channel
            await webhook.delete_message(posted.id)
        except UNDELIVERED as error:
            logger.warning("Could not use a webhook in channel %s: %s", self._channel.id, reason(error))
        return None

    async def _post_as_bot(self, text: str, reply_to: str | None) -> Message | None:
        # Discord takes one nonce for one post, however often it is tried.
        options: dict[str, Any] = {"nonce": secrets.randbits(64)}
        _, permissions = self._access()
        if reply_to and permissions is not None and permissions.read_message_history:
            options["reference"] = discord.MessageReference(
                message_id=int(reply_to), channel_id=self._channel.id, fail_if_not_exists=False
            )
        try:
            try:
                return await self._send(text, options)
            except _PASSING:  # discord.py gives up at once on a 503, and on most broken connections
                await asyncio.sleep(1)
                return await self._send(text, options)
        except UNDELIVERED as error:
            logger.warning("Could not post in channel %s: %s", self._channel.id, reason(error))
            return None

    async def _send(self, text: str, options: dict[str, Any]) -> Message:
        with cancellable(self._bot):
            posted = await self._channel.send(
                text, allowed_mentions=discord.AllowedMentions.none(), suppress_embeds=True, **options
            )
        return as_message(posted, own=True)

    async def _type(self) -> None:
        if self.may_post():
            with suppress(*UNDELIVERED), cancellable(self._bot):
                await self._channel.typing()

    async def _keep_typing(self) -> None:
        while True:
            await asyncio.sleep(_TYPING_SECONDS)
            await self._type()

    def _access(self) -> tuple[discord.abc.Snowflake, discord.Permissions] | tuple[None, None]:
        guild = self._channel.guild
        if guild and guild.me and (channel := guild.get_channel_or_thread(self._channel.id)):
            with suppress(discord.ClientException):  # a thread whose parent is not cached
                return channel, channel.permissions_for(guild.me)
        return None, None


async def _send_once(
    bot: discord.Client, webhook: discord.Webhook, thread: discord.Thread, username: str, text: str
) -> discord.Message:
    """A webhook takes no nonce, and a request that fails may have posted. The gateway tells which."""

    async def forbid_retry(response: aiohttp.ClientResponse) -> None:
        if response.status >= 500:  # which discord.py would send four more times
            response.raise_for_status()

    def is_this_post(message: discord.Message) -> bool:
        where = thread.id if thread else webhook.channel_id
        return (message.webhook_id, message.channel.id, message.author.name) == (webhook.id, where, username)

    connector, sender = bot.http.connector or None, copy.copy(webhook)
    echo = asyncio.create_task(bot.wait_for("message", check=is_this_post))
    try:
        async with aiohttp.ClientSession(
            connector=connector, connector_owner=connector is None, raise_for_status=forbid_retry
        ) as sender.session:
            return await sender.send(
                text,
                username=username,
                thread=thread,
                allowed_mentions=discord.AllowedMentions.none(),
                suppress_embeds=True,
                wait=True,
            )
    except _PASSING:
        await asyncio.sleep(_ECHO_SECONDS)
        if echo.done():
            return echo.result()
        raise
    finally:
        echo.cancel()


@contextmanager
def cancellable(bot: discord.Client) -> Iterator[None]:
    """Cancelled while it waits out a global rate limit, discord.py would never send another request."""
    try:
        yield
    except asyncio.CancelledError:
        if resumed := bot.http._global_over:
            resumed.set()
        raise


def reason(error: Exception) -> str:
    """Why a request failed, without the body of Discord's answer, which may quote it."""
    if isinstance(error, discord.HTTPException):
        return f"Discord answered {error.status}, with error code {error.code}"
    return describe(error)


async def announce(app: App, bot: discord.Client, server: str, channel: int, text: str) -> bool:
    """Post a notice for everyone in a channel."""
    text = await app.outgoing.apply(server, text)
    return await ChannelOutlet(bot, server, channel).post(Post(text)) is not None


async def answer(
    app: App,
    interaction: discord.Interaction[Any],
    text: str,
    *,
    view: discord.ui.View | None = None,
    files: Sequence[discord.File] = (),
    censor: bool = True,
) -> None:
    """Fill in the private answer to a deferred interaction."""
    # An edit takes no flag against previews, but Discord shows none for a link in angle brackets.
    text = _BARE_LINK.sub(r"<\g<0>>", text)
    text = await app.outgoing.apply(str(interaction.guild_id), text) if censor else make_postable(text)
    await interaction.edit_original_response(
        content=text, view=view, attachments=files, allowed_mentions=discord.AllowedMentions.none()
    )


async def answer_at_length(
    app: App, interaction: discord.Interaction[Any], text: str, *, censor: bool = True
) -> None:
    """Answer privately with plain text of any length."""
    first, *rest = pages(text)
    await answer(app, interaction, first, censor=censor)
    for page in rest:
        await follow_up(app, interaction, page, censor=censor)


async def follow_up(
    app: App, interaction: discord.Interaction[Any], text: str, *, censor: bool = True
) -> None:
    await interaction.followup.send(
        await app.outgoing.apply(str(interaction.guild_id), text) if censor else make_postable(text),
        ephemeral=True,
        allowed_mentions=discord.AllowedMentions.none(),
        suppress_embeds=True,
    )


async def direct_message(app: App, bot: discord.Client, server: str, user: int, text: str) -> None:
    text = await app.outgoing.apply(server, text)
    with cancellable(bot):
        channel = await bot.create_dm(discord.Object(user))
        await channel.send(text, allowed_mentions=discord.AllowedMentions.none(), suppress_embeds=True)


def pages(text: str) -> Iterator[str]:
    """Plain text as code blocks that each fit a message, so that nothing in it is read as markup."""
    page = ""
    for line in text.replace("`", "'").splitlines():
        if page and len(page) + len(line) >= _PAGE:
            yield f"```\n{page}```"
            page = ""
        page += line[:_PAGE] + "\n"
    yield f"```\n{page}```"


def literal(text: str) -> str:
    """Someone's text, to be shown inside a line of ours."""
    return discord.utils.escape_markdown(" ".join(text.split()), ignore_links=False).replace("[", "\\[")
