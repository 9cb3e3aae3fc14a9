"""What a member would mind in a reply, whatever its likelihood.

Real chat is terse, repetitive and loosely punctuated, so each check asks for more than a hint.
`benchmarks/filters.py` counts the real lines that they reject.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from sociolect.engines.text.masks import has_mask
from sociolect.engines.text.phrases import PHRASES
from sociolect.engines.text.prompt import Line
from sociolect.engines.text.writing import language_of

_READ_CHARACTERS = 600
_HABIT_POSTS = 4

# Japanese and Chinese have no spaces, so each run of kana and each kanji stands for a word.
_HIRAGANA, _KATAKANA, _KANJI = "\u3041-\u309f", "\u30a1-\u30fa\u30fc", "\u3400-\u9fff"
_SPACED = rf"[^\W{_HIRAGANA}{_KATAKANA}{_KANJI}]+"
_WORD = re.compile(rf"[{_HIRAGANA}]+|[{_KATAKANA}]+|[{_KANJI}]|{_SPACED}(?:'{_SPACED})*")
_EDGE = "(?:(?<![a-z])|(?![a-z]))"  # of a word, also where Latin letters stand among kana


def _any_of(patterns: Iterable[str], after: str = "") -> re.Pattern[str]:
    return re.compile(f"{_EDGE}(?:{'|'.join(patterns)}){after}")


_COMMON = {code: frozenset(it.common.split()) for code, it in PHRASES.items()}
_QUESTION = _any_of((it.question for it in PHRASES.values()), _EDGE)
_ASSISTANT = _any_of(it.assistant for it in PHRASES.values())
_ASKS_IF_BOT = {code: _any_of([it.asks_if_bot]) for code, it in PHRASES.items()}
_DENIES_BOT = _any_of(it.denies_bot for it in PHRASES.values())
_YES = re.compile(rf"\W*(?:{'|'.join(it.yes for it in PHRASES.values() if it.yes)})\b")
_ADMITS_BOT = _any_of((it.admits_bot for it in PHRASES.values()), _EDGE)
# "and?" asks, and "but..." trails off on purpose.
_HANGING = {
    code: re.compile(rf"(?<![\w'./-])(?:{it.hanging})(?: ?(?:[,.]|--?|—))?$")
    for code, it in PHRASES.items()
    if it.hanging
}

_NOT_OURS = re.compile(
    r"\ufffd|<\||</?think>|\b(?:https?://|www\.)"
    r"|\(bot\)|\(replying to |\[(?:about [^\]:]+:|[^\]:]+ remembers )|\[(?:your |insert |user ?)?name\]"
    r"|(?:^|[.!?] )(?:user|assistant|system|(?-i:[AB])): ",
    re.IGNORECASE,
)
_FRAGMENT = re.compile(
    r"(?:n't|'(?:s|t|d|m|re|ve|ll)|ing|tion)(?![\w'])|[,;)\]] +\w|[、。を\u30fcゃゅょ]\w|[,;:'\"()\[\]]$"
)
_LEFT_OPEN = re.compile(r"(?<![、。])、$|\w:$|(?<![:;=\w])\(\w\w[^)]*$|「[^」]*$|¿[^?]*,$|(?:^| )\"\w[^\"]*$")
_STUCK = re.compile(rf"(\w\D{{2,11}}?)\1{{4}}|([{_KANJI}{_KATAKANA}]{{2,4}})[がはの]\2(?:です|だ)")
_ABOUT_LANGUAGE = re.compile(
    r"transl|tradu[ciz]|ubersetz|how do (?:you|i) say|se di[ctz]|dit-on|sagt man|\bmeans?\b|signifi|[英本]語"
    r"|english|ingles|anglais|englisch|spanish|espanol|french|francais|german|deutsch|portugues|japanese"
)


def unfit(text: str) -> bool:
    """Never to be posted: empty, or holding a broken character, a made-up link or a piece of the prompt."""
    return not text.strip() or has_mask(text) or bool(_NOT_OURS.search(text))


def misleads(text: str, lines: Sequence[Line]) -> bool:
    """Never to be posted either: it claims to be a person, or was asked and doesn't say that it is a bot."""
    folded = _folded(text)
    if _DENIES_BOT.search(folded):
        return True
    if not _asked_if_bot(lines):
        return False
    # To "are you the real Gus?", a yes misleads whatever follows it.
    claims = _YES.match(folded) and not _ADMITS_BOT.search(_folded(lines[-1].text))
    return bool(claims or not _ADMITS_BOT.search(folded))


def last_resort(lines: Sequence[Line]) -> str:
    """What to say when no draft may be posted, in the asker's language."""
    if language := _asked_if_bot(lines):
        return PHRASES[language].admission
    return PHRASES.get(askers_language(lines) or "en", PHRASES["en"]).puzzled


def flaws(text: str, lines: Sequence[Line], recent: Sequence[str]) -> list[str]:
    """Reasons to prefer another draft. `recent` is what the bot last said, which may predate `lines`."""
    folded, asked = _folded(text), _asked_if_bot(lines)
    found = {
        "sounds like an assistant": _ASSISTANT.search(folded),
        "a fragment": _FRAGMENT.match(folded),
        "unfinished": _is_unfinished(text),
        "repeats itself": _loops(text),
        "speaks for someone else": _has_header(text, lines),
        "misspells a name": _misspells_a_name(text, lines),
        "echoes the chat": _echoes(text, lines),
        "said lately": not asked and _was_said(text, lines, recent),
        "has become a habit": not asked and _is_habit(text, recent),
        "in another language": _switches_language(text, lines),
        "denies being a bot" if _DENIES_BOT.search(folded) else "hides being a bot": misleads(text, lines),
    }
    return [flaw for flaw, present in found.items() if present]


def _is_unfinished(text: str) -> bool:
    lowered = text.strip().lower().replace("’", "'")
    hanging = _HANGING.get(_likeliest(text) or "en")
    labelled = re.search(r"[a-z] [A-Z]\.?$", text)  # "vitamin A"
    return bool(_LEFT_OPEN.search(lowered) or (hanging and not labelled and hanging.search(lowered[-40:])))


def _loops(text: str) -> bool:
    words = _words(text)
    triples = _runs(words, 3)
    again = len(triples) - len(set(triples))
    looped = again >= max(2, 0.3 * len(triples)) or 4 in Counter(_runs(words, 4)).values()
    return looped or bool(_STUCK.search(_folded(text)))


def _has_header(text: str, lines: Sequence[Line]) -> bool:
    """Whether it goes on to write a line of the log, as in "sure. Ana: thanks"."""
    names = {_folded(line.name) for line in lines if line.name}
    folded = _folded(text)
    return any(
        re.search(rf"(?<!\w){re.escape(name)}:(?: |$)", folded) for name in names if f"{name}:" in folded
    )


def _misspells_a_name(text: str, lines: Sequence[Line]) -> bool:
    """In lower case a name is made of other tokens, and a model may slip in a letter: "haana"."""
    names = {name for line in lines for name in _words(line.name) if len(name) > 3}
    slips = (
        it for it in _words(text) if any(it[:at] + it[at + 1 :] in names for at in range(1, len(it) - 1))
    )
    return any(not any(slip in _folded(f"{line.name} {line.text}") for line in lines) for slip in slips)


def _echoes(text: str, lines: Sequence[Line]) -> bool:
    """Words that are repeated to answer a question are no echo: "the door code is 4417"."""
    words = _words(text)
    if len(words) < 3 or not lines:
        return False
    message = lines[-1].text
    if words == _words(message):
        return len(words) > 3 or _is_question(message)  # "happy new year" is said back
    if _is_question(message) and not _is_question(text):
        return False
    if len(words) > 4 and _is_mostly(words, _words(message)):
        return True
    copied = len(words) > 3 and any(words == _words(line.text) for line in lines[:-1] if not line.own)
    return copied and not _shares_topic(text, message)


def _was_said(text: str, lines: Sequence[Line], recent: Sequence[str]) -> bool:
    words = _words(text)
    if len(words) < 4:  # a second "lol" is chat, and a third in a row is a rut
        return [_words(post) or post for post in recent[-2:]] == [words or text] * 2
    times = sum(_is_mostly(words, _words(post)) for post in recent)
    asked_again = lines and _is_question(lines[-1].text) and _shares_topic(text, lines[-1].text)
    return times > (1 if asked_again else 0)


def _is_habit(text: str, recent: Sequence[str]) -> bool:
    """Whether a phrase, or a way to begin, is in most of the last few posts."""
    words, posts = _words(text), [_words(post) for post in recent[-_HABIT_POSTS:]]
    phrases = set(_runs(words, 4))
    uses = Counter(phrase for post in posts for phrase in phrases.intersection(_runs(post, 4)))
    covered = sum(count > 1 for count in uses.values())
    begun = len(words) > 2 and sum(post[:2] == words[:2] for post in posts) > 2
    return begun or covered > len(phrases) / 8


def _switches_language(text: str, lines: Sequence[Line]) -> bool:
    if not lines or _ABOUT_LANGUAGE.search(_folded(lines[-1].text)):
        return False
    asked = askers_language(lines)
    if asked is None or (written := _language(text)) in (asked, None):
        return False
    return language_of(text, {asked, written or asked}) == written


def _asked_if_bot(lines: Sequence[Line]) -> str | None:
    """The language in which the last line asks whether it is talking to a person, if it does."""
    if not lines:
        return None
    message = _folded(lines[-1].text)
    for name in {line.name for line in lines if line.own and line.name}:
        message = message.replace(f"is {_folded(name)} ", "are you ")
    asked = [code for code, pattern in _ASKS_IF_BOT.items() if pattern.search(message)]
    return next(iter(asked), None)


def askers_language(lines: Sequence[Line]) -> str | None:
    """After "ok" or an emoji, it is that of the same person's line before."""
    theirs = (line for line in reversed(lines[-4:]) if not line.own and line.name == lines[-1].name)
    return next(filter(None, (_language(line.text) for line in theirs)), None)


@lru_cache(maxsize=256)
def _language(text: str) -> str | None:
    """The detector is large, so it isn't loaded for a chat that shows no sign of anything but English."""
    likeliest, letters = _likeliest(text), [it for it in text[:_READ_CHARACTERS] if it.isalpha()]
    foreign = sum(not letter.isascii() for letter in letters)
    if foreign > len(letters) / 2:  # another script, if there is more of it than an emoticon has
        detected = language_of(text) if foreign > 3 else None
        return None if detected == "zh" and foreign < 8 else detected  # a few kanji may be Japanese
    if likeliest == "en":
        return "en"
    if likeliest and len(_words(text)) > 1:
        detected = language_of(text) or language_of(text, {likeliest, "en"})
        return detected if detected == likeliest or len(_words(text)) > 4 else None
    return language_of(text) if foreign and len(letters) > 12 else None


def _likeliest(text: str) -> str | None:
    """The language with most of its common words in the text. English wins a tie."""
    words = _words(text)
    counts = {code: len(common.intersection(words)) for code, common in _COMMON.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] > (0 if best == "en" else len(words) / 6) else None


def _is_question(text: str) -> bool:
    folded = _folded(text)
    return (
        "?" in folded or "¿" in folded or folded.rstrip("。").endswith("か") or bool(_QUESTION.match(folded))
    )


def _shares_topic(text: str, other: str) -> bool:
    shared = set(_words(text)).intersection(_words(other)).difference(*_COMMON.values())
    return any(len(word) > 2 or not word.isascii() for word in shared)


def _is_mostly(words: Sequence[str], earlier: Sequence[str]) -> bool:
    pairs, known = _runs(words, 2), set(_runs(earlier, 2))
    return sum(pair in known for pair in pairs) > 0.8 * len(pairs)


@lru_cache(maxsize=256)
def _folded(text: str) -> str:
    """Lower case without accents. Punctuation stays."""
    if len(text) > _READ_CHARACTERS:
        text = f"{text[: _READ_CHARACTERS // 2]} {text[-_READ_CHARACTERS // 2 :]}"
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold().replace("’", "'")))
    return " ".join(unicodedata.normalize("NFC", bare).split())


@lru_cache(maxsize=256)
def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(_folded(text)))


def _runs(words: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(size)), strict=False))
