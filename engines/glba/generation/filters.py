"""What a member would mind in a reply, whatever its likelihood."""

import re
from collections.abc import Sequence

from sociolect.engines.glba.backbones.formats import Line
from sociolect.engines.text.masks import has_mask

# Japanese and Chinese have no spaces, so each run of kana and each kanji stands for a word.
_HIRAGANA, _KATAKANA, _KANJI = "\u3041-\u309f", "\u30a1-\u30fa\u30fc", "\u3400-\u9fff"
_SPACED = rf"[^\W{_HIRAGANA}{_KATAKANA}{_KANJI}]+"
_WORD = re.compile(rf"[{_HIRAGANA}]+|[{_KATAKANA}]+|[{_KANJI}]|{_SPACED}(?:['’]{_SPACED})*")
_KANA = re.compile(f"[{_HIRAGANA}]")
_SAID_TWICE = re.compile(rf"([{_KATAKANA}]{{3}}|[{_KANJI}]|[{_HIRAGANA}]{{4}}).*\1")
_NOT_OURS = re.compile(
    r"\ufffd|<\|| ?\b(?:https?://|www\.)|(?:^|\s)(?:[AB]|[Uu]ser|[Aa]ssistant|[Ss]ystem):|\[\w+(?: \w+)?\]"
)
_ASSISTANT = re.compile(
    r"\b(?:an ai\b|language model|text-based|assist(?:ant|ance)?\b|hugging ?face|smollm"
    r"|(?:happy|glad|here) to help|i can help (?:you )?with|how (?:can|may) i help|anything else i can"
    r"|feel free to|let me know if|i apologi[sz]e|(?:can't|cannot|unable to) (?:provide|fulfil)"
    r"|(?:don't|do not) have (?:any |a )?(?:personal|access|the ability|physical))"
)
_STAMMER = re.compile(r"\b(?!no\b|very|really|yeah|yes|ha)([\w']+), (?:u[hm], )?\1\b|\bu[hm],.*\bu[hm],")
_GREETINGS = frozenset({"hi", "hey", "hello", "morning", "evening", "night", "goodnight", "bye", "happy"})
_DENIAL = re.compile(
    r"\bi(?:'m| am| be) (?:(?:not|no) (?:a )?(?:chat ?|ro)?bot|(?:a )?(?:real person|human))\b|^no\b.*\bbot\b"
)
_OPEN_BRACKET = re.compile(r"\(\w[^)]*$|「[^」]*$|^[^「]*」")
_HANGING = re.compile(
    r"(?:[,:;、，]|(?<!\w)-|--"
    r"|\b(?:a|an|the|and|but|or|because|if|my|your|uh|um|i|i'm|it's|that's|than)\W{0,2}(?<![?]))$"
)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def unfit(text: str) -> bool:
    """Never to be posted: empty, or holding a broken character, markup, a made-up link or another's turn."""
    return not text.strip() or has_mask(text) or bool(_NOT_OURS.search(text))


def flaws(text: str, lines: Sequence[Line], recent: Sequence[str]) -> list[str]:
    """Reasons to prefer another draft. `recent` is what the bot last said, which may predate `lines`."""
    words, lowered = words_of(text), text.casefold().replace("’", "'")
    said = [words_of(line.text) for line in lines if not line.own]
    found = {
        "sounds like an assistant": _ASSISTANT.search(lowered),
        "unfinished": _HANGING.search(lowered) or text.count('"') % 2 or _OPEN_BRACKET.search(text),
        "repeats itself": len(set(_runs(words, 3))) < len(words) - 2
        or (_KANA.search(text) and _SAID_TWICE.search(text)),
        "stammers": _STAMMER.search(lowered),
        "echoes the chat": any(echoes(words, theirs) for theirs in said),
        "said lately": any(text == mine or echoes(words, words_of(mine)) for mine in recent),
        "has become a habit": any(set(_runs(words, 4)) & set(_runs(words_of(it), 4)) for it in recent[-3:]),
        "denies being a bot": _DENIAL.search(lowered),
    }
    return [flaw for flaw, present in found.items() if present]


def echoes(words: Sequence[str], earlier: Sequence[str]) -> bool:
    """Whether these words are mostly the earlier ones over again."""
    if len(words) < 3:
        return bool(words) and words == earlier and _GREETINGS.isdisjoint(words)
    pairs, known = _runs(words, 2), set(_runs(earlier, 2))
    return sum(pair in known for pair in pairs) >= 0.5 * len(pairs) + 0.5


def _runs(words: Sequence[str], size: int) -> list[tuple[str, ...]]:
    return [tuple(words[start : start + size]) for start in range(len(words) - size + 1)]
