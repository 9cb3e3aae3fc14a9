"""The one way out for a post: the filter that it passes, and the bot's own notices."""

import asyncio
import re
import time
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import AbstractAsyncContextManager, nullcontext

from sociolect.bot.chat.ports import Outlet, Place, Post
from sociolect.bot.chat.scheduler import Limits, Metrics
from sociolect.bot.message import Message
from sociolect.bot.settings import ChatSettings, Settings
from sociolect.bot.store import servers
from sociolect.bot.store.database import Database
from sociolect.bot.wording import slash
from sociolect.engines import Unavailable
from sociolect.engines.logs import get_logger, log_failure

logger = get_logger(__name__)

MAX_LENGTH = 2000  # Discord's limit, in code points
BLOCKED = "▇▇▇"

WAVE = "👋"  # the answer to a mention with nothing in it, in any language
OFF = "I'm switched off in this channel. Anyone with Manage Server can switch me on with {engine}."
LOADING = "I'm still loading, which can take some minutes the first time. I'll answer when I'm ready."
BUSY = "I have too much to answer just now. Ask me again in a minute."
SLOW_DOWN = "That's more than I can keep up with from one person. Give me a minute."
NO_SCENE = "Nobody found anything to say about that."
FAILURE = "Sorry, I can't answer just now. Whoever runs me will find the reason in my log."

_OUTAGE_SECONDS = 30 * 60  # after which a channel is told again that its engine is still down
_MAX_PAUSE = 5.0

_PING = re.compile(r"@(?=everyone|here)|(?<=<)@(?=[!&]?\d)")
_MARKDOWN = "*_~|`\\"
# Accents, strokes and other marks that belong to no one script, unlike the vowel signs of Hindi or Thai.
_MARK = re.compile(
    "[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f]"
)
_THAI_AND_NEIGHBOURS = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]")


def logging_notice(settings: Settings, *, forum: bool) -> str:
    days = settings.privacy.retention_days
    return (
        f"I'm on in {'every post of this forum' if forum else 'this channel and its threads'}: "
        f"mention me to chat, and pick a voice with {slash(settings, 'style')}. "
        f"Messages here are now logged{f' for {days:g} days' if days else ''}"
        f"{', and I learn from them' if settings.training.use_discord_logs else ''}. "
        f"Use {slash(settings, 'privacy')} to see or erase yours, or to opt out. "
        f"{settings.privacy.policy_url}"
    )


class OutgoingFilter:
    """Link previews are turned off, and pings a second time, by the flags in `cogs.sending`."""

    def __init__(self, db: Database, settings: ChatSettings) -> None:
        self._db = db
        self._settings = settings

    async def apply(self, server: str, text: str) -> str:
        return make_postable(text, [*self._settings.blocklist, *await servers.blocklist(self._db, server)])


class Outbox:
    """Posts in one conversation, and keeps its notices and typing within their limits."""

    def __init__(
        self,
        place: Place,
        outlet: Outlet,
        filter: OutgoingFilter,
        limits: Limits,
        metrics: Metrics,
        settings: ChatSettings,
    ) -> None:
        self.place = place
        self.outlet = outlet
        self._filter = filter
        self._limits = limits
        self._metrics = metrics
        self._settings = settings
        self._outage: tuple[str, float] | None = None  # what the channel was last told of one, and when

    async def post(self, post: Post) -> Message | None:
        async def clean(text: str) -> str:
            return text and await self._filter.apply(self.place.server, text)

        if not (text := await clean(post.text)):
            return None
        voice = post.voice and await clean(post.voice)
        return await self.outlet.post(Post(text, post.reply_to, voice, await clean(post.question)))

    async def notify(
        self, notice: str, reply_to: str | None, *, once_a_minute_for: str | None = None
    ) -> None:
        subject = (notice, self.place.server, once_a_minute_for) if once_a_minute_for else ()
        if self._limits.may_notify(*subject):
            await self.post(Post(notice, reply_to))

    async def refuse(self, notice: str, reply_to: str | None = None, author: str = "") -> None:
        """Say why a turn gets no answer. One person, or one busy channel, is told once a minute."""
        if notice == SLOW_DOWN:
            self._metrics.count(self.place.server, "limited")
            await self.notify(notice, reply_to, once_a_minute_for=author)
        elif notice == BUSY:
            self._metrics.count(self.place.server, "shed")
            await self.notify(notice, reply_to, once_a_minute_for=self.place.conversation)
        else:
            self._metrics.count(self.place.server, "failed")
            await self.notify(notice, reply_to)

    async def report_outage(self, error: Unavailable, reply_to: str | None) -> None:
        """Once, and not to each turn that it costs."""
        self._metrics.count(self.place.server, "failed")
        told, at = self._outage or ("", 0.0)
        if told != str(error) or time.monotonic() - at > _OUTAGE_SECONDS:
            self._outage = str(error), time.monotonic()
            log_failure(logger, f"The engine can't answer in channel {self.place.conversation}", error)
            await self.notify(str(error), reply_to)

    def end_outage(self) -> None:
        self._outage = None

    def typing(self, wanted: bool = True) -> AbstractAsyncContextManager[None]:
        return self.outlet.typing() if wanted and self._limits.may_type() else nullcontext()

    async def pause(self, text: str, since: float | None = None) -> None:
        """Take as long as typing the text would, counting from `since` on the monotonic clock."""
        seconds = min(len(text) / self._settings.typing_speed, _MAX_PAUSE)
        if (left := seconds - (0 if since is None else time.monotonic() - since)) > 0:
            async with self.typing():
                await asyncio.sleep(left)


def make_postable(text: str, blocked: Collection[str] = ()) -> str:
    """Hide blocked phrases, defuse mentions and cut to length."""
    text = _PING.sub("@\u200b", _censor(text.strip(), blocked))
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 1] + "…"


def _censor(text: str, blocked: Collection[str]) -> str:
    if not blocked:
        return text
    hidden: set[int] = set()
    for bare in (False, True) if _MARK.search(unicodedata.normalize("NFD", text)) else (False,):
        folded, origins = _fold(text, bare)
        for phrase in blocked:
            for start, end in _occurrences(_fold(phrase, bare)[0].strip(), folded):
                first, last = origins[start], origins[end - 1] + 1
                while _MARK.match(text, last):
                    last += 1
                if not bare or _is_decorated(text[first:last]):
                    hidden.update(range(first, last))
    return "".join(
        character if index not in hidden else "" if index - 1 in hidden else BLOCKED
        for index, character in enumerate(text)
    )


def _is_decorated(word: str) -> bool:
    """Whether its marks are no spelling. An accent makes another word: “ano” must not hide “año”."""
    letters = unicodedata.normalize("NFC", word)
    marked = [_MARK.search(unicodedata.normalize("NFD", letter)) for letter in letters if letter.isalpha()]
    return bool(_MARK.search(letters)) or (len(marked) > 1 and all(marked))


def _fold(text: str, bare: bool) -> tuple[str, list[int]]:
    """The text as a reader takes it, whatever its case, width or markup, and where each character was."""
    characters: list[str] = []
    origins: list[int] = []
    for index, original in enumerate(text):
        if original in _MARKDOWN or unicodedata.category(original) == "Cf":
            continue
        for character in " " if original.isspace() else unicodedata.normalize("NFKD", original).casefold():
            if bare and _MARK.match(character):
                continue
            if character != " " or characters[-1:] != [" "]:
                characters.append(character)
                origins.append(index)
    return "".join(characters), origins


def _occurrences(phrase: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        end = start + len(phrase)
        if not (_inside_word(text, start) or _inside_word(text, end)):
            yield start, end
        start = text.find(phrase, start + 1)


def _inside_word(text: str, position: int) -> bool:
    """Never so in a script without spaces, where a phrase is blocked wherever it stands."""
    return 0 < position < len(text) and all(
        (character.isalnum() or unicodedata.combining(character))
        and unicodedata.east_asian_width(character) != "W"
        and not _THAI_AND_NEIGHBOURS.match(character)
        for character in text[position - 1 : position + 1]
    )
