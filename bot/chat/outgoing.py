"""The one filter that every post passes."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from sociolect.bot.settings import ChatSettings
from sociolect.bot.store import servers
from sociolect.bot.store.database import Database

MAX_LENGTH = 2000  # Discord's limit, in code points
BLOCKED = "▇▇▇"

_PING = re.compile(r"@(?=everyone|here)|(?<=<)@(?=[!&]?\d)")
_MARKDOWN = "*_~|`\\"
_THAI_AND_NEIGHBOURS = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]")


class OutgoingFilter:
    """Link previews are turned off, and pings a second time, by the flags in `cogs.sending`."""

    def __init__(self, db: Database, settings: ChatSettings) -> None:
        self._db = db
        self._settings = settings

    async def apply(self, server: str, text: str) -> str:
        return make_postable(text, [*self._settings.blocklist, *await servers.blocklist(self._db, server)])


def make_postable(text: str, blocked: Iterable[str] = ()) -> str:
    """Hide blocked phrases, defuse mentions and cut to length."""
    text = _PING.sub("@\u200b", _censor(text.strip(), blocked))
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 1] + "…"


def _censor(text: str, blocked: Iterable[str]) -> str:
    folded, origins = _fold(text)
    hidden: set[int] = set()
    for phrase in blocked:
        for start, end in _occurrences(_fold(phrase)[0].strip(), folded):
            hidden.update(range(origins[start], origins[end - 1] + 1))
    return "".join(
        character if index not in hidden else "" if index - 1 in hidden else BLOCKED
        for index, character in enumerate(text)
    )


def _fold(text: str) -> tuple[str, list[int]]:
    """The text as a reader takes it, whatever its case, width or markup, and where each character was."""
    characters: list[str] = []
    origins: list[int] = []
    for index, original in enumerate(text):
        if original in _MARKDOWN or unicodedata.category(original) == "Cf":
            continue
        for character in " " if original.isspace() else unicodedata.normalize("NFKD", original).casefold():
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
