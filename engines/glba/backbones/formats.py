"""Lays a conversation out as tokens, in the form that a backbone knows best."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer

_PERSONA = (
    "You are texting with a close friend. You have your own life, tastes and opinions. "
    "You reply casually, in one short sentence."
)
_EXAMPLE = "Text messages between two friends.\n\nA: hey, you around?\nB: yep, what's up?\n"
_START, _END = "<|im_start|>", "<|im_end|>"

TOKENIZER = "tokenizer.json"
TURN_TOKENS = 72  # of a longer turn, the beginning and the end are read
_BEGINNING = 24
_TURN_CHARACTERS = 8 * TURN_TOKENS


class Line(NamedTuple):
    own: bool  # in the bot's role
    text: str


class PromptFormat:
    """Chat-tuned models that use ChatML get their roles; any other model gets an A/B transcript."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self._choose_markup(tokenizer, folder)

        # From here on, a special token's name in a message is spelt out like any other text.
        tokenizer.encode_special_tokens = True
        self.pieces: list[str] = tokenizer.decode_batch(
            [[token] for token in range(tokenizer.get_vocab_size())]
        )
        self.unspeakable = set(tokenizer.get_added_tokens_decoder()) - {self.ending[0]}
        self.enders = {self.ending[0]} | {token for token, piece in enumerate(self.pieces) if "\n" in piece}

    def _choose_markup(self, tokenizer: Tokenizer, folder: Path) -> None:
        settings = folder / "tokenizer_config.json"
        chat_tuned = settings.exists() and json.loads(settings.read_bytes()).get("eos_token") == _END

        def markup(text: str) -> list[int]:
            return list(tokenizer.encode(text, add_special_tokens=False).ids)

        if chat_tuned:
            self.opening = markup(f"{_START}system\n{_PERSONA}{_END}\n")
            self._headers = {False: markup(f"{_START}user\n"), True: markup(f"{_START}assistant\n")}
            self.ending, self._gap = markup(f"{_END}\n"), ""
        else:
            self.opening = list(tokenizer.encode(_EXAMPLE).ids)
            self._headers = {False: markup("A:"), True: markup("B:")}
            self.ending, self._gap = markup("\n")[-1:], " "

    def header(self, own: bool) -> list[int]:
        return self._headers[own]

    def cue(self, group: str | None) -> list[int]:
        """What comes just before a reply. Only a backbone that was trained on the groups is told which."""
        return self.header(own=True)

    def encode(self, texts: Iterable[str]) -> list[list[int]]:
        """Each text as one line, so that nothing in it can pass for another speaker's turn."""
        lines = [self._gap + one_line(text) for text in texts]
        return [it.ids for it in self._tokenizer.encode_batch_fast(lines, add_special_tokens=False)]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def turn(self, line: Line) -> list[int]:
        """A whole turn as context, markup included."""
        [tokens] = self.encode([line.text])
        if len(tokens) > TURN_TOKENS:
            tokens = tokens[:_BEGINNING] + tokens[_BEGINNING - TURN_TOKENS :]
        return self.header(line.own) + tokens + self.ending

    def prompt(self, lines: Iterable[Line], group: str | None = None) -> list[int]:
        """What follows the opening, up to the first word of the bot's reply."""
        return [token for line in lines for token in self.turn(line)] + self.cue(group)


def one_line(text: str) -> str:
    if len(text) > 2 * _TURN_CHARACTERS:
        text = f"{text[:_TURN_CHARACTERS]} {text[-_TURN_CHARACTERS:]}"
    # Half of a surrogate pair is valid in JSON and in Python, but not to the tokenizer.
    return " ".join(re.sub("[\ud800-\udfff]", "", text).split())
