"""Notices a language that the backbone handles badly, and says which backbone does better on it."""

import re
from collections.abc import Iterable, Sequence

from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.glba.lstm.recipe import LSTM, is_lstm
from sociolect.engines.glba.training.passages import Message
from sociolect.engines.glba.training.starter import starter_chat

_SAMPLED = 1000
_STRAINED = 1.4  # times the tokens that English takes
_NOT_WORDS = re.compile(r"<a?:\w+:\d+>|[\d\s!-&(-/:-@\[-`{-~\u2000-\u2bff\ufe0f\U0001f000-\U0001faff]+")


def is_strained(prompt_format: PromptFormat, messages: Sequence[Message]) -> bool:
    """A tokenizer cuts finest the languages that its model saw least of."""

    def tokens_a_byte(texts: Iterable[str]) -> float:
        words = [" " + _NOT_WORDS.sub(" ", text).strip().lower() for text in texts]
        return sum(map(len, prompt_format.encode(words))) / max(
            len("".join(words).encode(errors="ignore")), 1
        )

    english = tokens_a_byte(exchange.lines[-1].text for exchange in starter_chat())
    return tokens_a_byte(it.text for it in messages[:: len(messages) // _SAMPLED + 1]) > _STRAINED * english


def recommendation(backbone: str, bits: float, other: str, other_bits: float) -> str:
    """The figures are held-out bits per character, which unlike perplexity compare across vocabularies."""
    figures = (
        f"Held-out bits per character: {backbone} {bits:.2f}, {other} {other_bits:.2f} (lower is better)."
    )
    if bits <= other_bits:
        return f"{figures} Keep {backbone}."
    choice = LSTM if is_lstm(other) else "pretrained"
    return (
        f"{figures} I recommend {other}: retrain with backbone {choice} in Discord, "
        f"or `sociolect train --backbone {other}`."
    )
