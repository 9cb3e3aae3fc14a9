"""Keeps to the case of a group that nearly always writes in one, where the backbone would slip on a name."""

import re
from collections.abc import Iterable
from typing import Literal

Case = Literal["lower", "upper"] | None

_NEARLY_ALWAYS = 0.9
_LEFT_ALONE = re.compile(r"(<a?:\w+:\d+>|:\w+:|[:;=][DP]\b|\b[xX]D\b)")  # emoji spelt in letters


def usual_case(texts: Iterable[str]) -> Case:
    cased = [text for text in (_LEFT_ALONE.sub("", text) for text in texts) if text.lower() != text.upper()]
    if sum(map(str.islower, cased)) > _NEARLY_ALWAYS * len(cased):
        return "lower"
    return "upper" if sum(map(str.isupper, cased)) > _NEARLY_ALWAYS * len(cased) else None


def in_case(text: str, case: Case) -> str:
    if case is None:
        return text
    change = str.lower if case == "lower" else str.upper
    return "".join(part if at % 2 else change(part) for at, part in enumerate(_LEFT_ALONE.split(text)))
