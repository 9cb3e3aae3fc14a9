"""Keeps to the case of a group that nearly always writes in one, where the backbone would slip on a name."""

import re
from collections.abc import Iterable
from typing import Literal

Case = Literal["lower", "upper"] | None

_NEARLY_ALWAYS = 0.9
_LEFT_ALONE = re.compile(r"(<a?:\w+:\d+>|:\w+:|[:;=]-?[DPO]\b|\b[xX]D+\b|\bD:)")  # emoji spelt in letters


def usual_case(texts: Iterable[str]) -> Case:
    """None for a script without case, whose few Latin words, such as "TV", say nothing about a habit."""
    written = [letters for text in texts if (letters := _letters(text))]
    cased = [text for text in written if 2 * sum(it.islower() or it.isupper() for it in text) > len(text)]
    if 2 * len(cased) <= len(written):
        return None
    if sum(map(str.islower, cased)) > _NEARLY_ALWAYS * len(cased):
        return "lower"
    return "upper" if sum(map(str.isupper, cased)) > _NEARLY_ALWAYS * len(cased) else None


def in_case(text: str, case: Case) -> str:
    if case is None:
        return text
    change = _lower if case == "lower" else str.upper
    return "".join(part if at % 2 else change(part) for at, part in enumerate(_LEFT_ALONE.split(text)))


def _letters(text: str) -> str:
    """Without "ß", which people who write in capitals leave as it is."""
    return "".join(filter(str.isalpha, _LEFT_ALONE.sub("", text).replace("ß", "")))


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # Python would leave a second dot on it
