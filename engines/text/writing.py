"""Writing systems: plain forms of a text, its words and sentences, and which language it is in."""

import re
import threading
import unicodedata
from collections.abc import Collection
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

_UNSPACED_LETTERS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff"
UNSPACED = re.compile(f"[{_UNSPACED_LETTERS}]")
"""A letter of Thai, Lao, Burmese, Khmer, Japanese or Chinese, which put no spaces between words."""

# In Japanese, a change between kanji, katakana and hiragana is usually the edge of a word.
_WORD = re.compile(
    f"[\u3005\u3400-\u9fff]+|[\u30a0-\u30ff]+|[\u3040-\u309f]+|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+"
    f"|[^\\s{_UNSPACED_LETTERS}]+"
)
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa]")
_ACCENTS = range(0x300, 0x370)  # combining marks that people leave out when typing fast
_DRAWN_OUT = re.compile(r"(\D)\1{2,}")  # "heyyy"
_STOPS = ("FULL STOP", "QUESTION MARK", "EXCLAMATION MARK", "DANDA")

# The detector knows many more, but a short message is too easily taken for a rare neighbour of its language.
LANGUAGES = frozenset({
    "ar", "bg", "bn", "cs", "da", "de", "el", "en", "es", "fa", "fi", "fr", "he", "hi", "hu", "id",
    "it", "ja", "ko", "nl", "no", "pl", "pt", "ro", "ru", "sv", "th", "tr", "uk", "vi", "zh",
})  # fmt: skip
_NOT_PROSE = re.compile(r"https?://\S+|<[^<>\s]+>|:\w+:|@\S+")  # links, mentions and emoji by name
_CLEAR_LEAD = 1.25  # times as likely as the next language
_OUTSIDER_LEAD = 8.0  # by which a language that wasn't asked for rules out those that were
_detecting = threading.Lock()


def plain(text: str) -> str:
    """The text without case, accents, punctuation or drawn-out letters, its characters decomposed."""
    # Going through upper case makes dotless and dotted i one letter. NFKD opens up syllable blocks.
    letters = _DRAWN_OUT.sub(r"\1", unicodedata.normalize("NFKD", text).upper().casefold())
    return " ".join("".join(map(_plain_character, letters)).split() or letters.split())  # ":)" is something


@lru_cache(maxsize=8192)
def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if ord(character) in _ACCENTS or category == "Cf":
        return ""
    return " " if category[0] == "P" or category in ("Sm", "Sk", "Cc") else character


def words(text: str) -> list[str]:
    """The plain words in order. Where a script has no spaces, a word is a run of one kind of letter."""
    return _WORD.findall(unicodedata.normalize("NFC", plain(text)))


def spelled_words(text: str) -> list[str]:
    """The words in lower case, with their accents and apostrophes: as a model of the language knows them."""
    lowered = unicodedata.normalize("NFKC", text).lower().replace("’", "'")
    spaced = "".join(each if each == "'" or _plain_character(each) != " " else " " for each in lowered)
    return [bare for word in _WORD.findall(spaced) if (bare := word.strip("'"))]


def terms(text: str) -> list[str]:
    """What to match by: the plain words, or pairs of neighbouring letters where a script has no spaces."""
    found = []
    for word in words(text):
        if len(word) > 2 and UNSPACED.match(word):
            found += [left + right for left, right in pairwise(word)]
        else:
            found.append(word)
    return found


def sentences(text: str) -> list[str]:
    """Cut after line breaks and whatever Unicode names as ending a sentence."""
    marked = (f"{character}\n" if _is_stop(character) else character for character in text)
    return [line.strip() for line in "".join(marked).splitlines() if any(map(str.isalnum, line))]


def is_question(sentence: str) -> bool:
    return sentence.rstrip().endswith(("?", "？", "؟"))


@lru_cache(maxsize=8192)
def _is_stop(character: str) -> bool:
    return any(stop in unicodedata.name(character, "") for stop in _STOPS)


def language_of(text: str, among: Collection[str] | None = None) -> str | None:
    """The ISO 639-1 code of the text's language: one of `among`, or else of `LANGUAGES`.

    None if the text is too short to tell, or is clearly in another language. Naming the few that matter
    makes it much surer. The first call blocks for about a second, to load the detector.
    """
    wanted = LANGUAGES if among is None else among
    prose = unicodedata.normalize("NFKC", _NOT_PROSE.sub(" ", text[:1000])).lower().strip()
    if not any(map(str.isalpha, prose)) or (prose.isascii() and len(prose) < 5):  # "gg" is everybody's
        return None
    if "ja" in wanted and (_KANA.search(prose) or ("zh" not in wanted and re.search("[一-鿿]", prose))):
        return "ja"
    with _detecting:
        ranked: list[tuple[str, float]] = _detector().rank(f" {prose} ")
    best, runner_up, *_ = *(each for each in ranked if each[0] in wanted), ("", 0.0), ("", 0.0)
    if best[1] < _CLEAR_LEAD * runner_up[1] or best[1] * _OUTSIDER_LEAD < ranked[0][1]:
        return None
    return best[0]


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    detector = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    detector.set_languages(LANGUAGES)
    return detector
