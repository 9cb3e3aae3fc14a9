"""The one filter that every post passes, and what the bot says when it has no reply from an engine."""

import re
import unicodedata
from collections.abc import Collection, Iterator

from sociolect.bot.settings import ChatSettings, Settings
from sociolect.bot.store import servers
from sociolect.bot.store.database import Database
from sociolect.bot.wording import slash

MAX_LENGTH = 2000  # Discord's limit, in code points
BLOCKED = "▇▇▇"

WAVE = "👋"  # the answer to a mention with nothing in it, in any language
OFF = "I'm switched off in this channel. Anyone with Manage Server can switch me on with {engine}."
LOADING = "I'm still loading, which can take some minutes the first time. I'll answer when I'm ready."
BUSY = "I have too much to answer just now. Ask me again in a minute."
SLOW_DOWN = "That's more than I can keep up with from one person. Give me a minute."
NO_SCENE = "Nobody found anything to say about that."
FAILURE = "Sorry, I can't answer just now. Whoever runs me will find the reason in my log."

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
