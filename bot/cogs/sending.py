"""Everything that goes out to Discord, and the translation of what comes in."""

import asyncio
import logging
import re
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import aiohttp
import discord

from sociolect.bot.app import App
from sociolect.bot.chat.outgoing import MAX_LENGTH, make_postable
from sociolect.bot.chat.ports import Place
from sociolect.bot.message import Message
from sociolect.engines.logs import describe

logger = logging.getLogger(__name__)

UNDELIVERED = (discord.HTTPException, aiohttp.ClientError, OSError)
_PASSING = (discord.DiscordServerError, aiohttp.ClientError, OSError)
_TYPING_SECONDS = 9  # it shows for ten
_BARE_LINK = re.compile(r"(?<!<)https?://[^\s<>”]+")
_PAGE = MAX_LENGTH - 200  # room for the code fence, and for what the filter adds


def place_of(server: str, channel: discord.abc.Snowflake) -> Place:
    """A thread has a conversation of its own and its parent's settings."""
    parent = channel.parent_id if isinstance(channel, discord.Thread) else channel.id
    return Place(server, str(parent), str(channel.id))


def as_message(message: discord.Message, *, own: bool = False) -> Message:
    answered = message.reference.message_id if message.reference else None
    return Message(
        conversation=str(message.channel.id),
        id=str(message.id),
        author=str(message.author.id),
        author_name=message.author.display_name,
        text=message.content,
        time=message.created_at.isoformat().replace("+00:00", "Z"),
        instant=message.created_at.timestamp(),
        reply_to=str(answered) if answered else None,
        source="discord",
        own=own,
    )


class ChannelOutlet:
    def __init__(self, bot: discord.Client, server: str, channel: int) -> None:
        self._bot = bot
        self._channel = bot.get_partial_messageable(channel, guild_id=int(server))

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

    async def post(self, text: str, reply_to: str | None = None) -> Message | None:
        if not self.may_post():
            return None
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
    return await ChannelOutlet(bot, server, channel).post(text) is not None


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
