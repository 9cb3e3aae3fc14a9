"""Prompt formats: how a conversation is laid out as tokens. A released format never changes."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from sociolect.engines.conversation import Style
from sociolect.engines.text.prompt import BURST, INTRODUCTION, Line, header, one_line

TOKENIZER = "tokenizer.json"
TURN_TOKENS = 72  # of a longer turn, the beginning and the end are read
_BEGINNING = 24


class PromptFormat(ABC):
    named = False  # whether it shows who is speaking, and notes
    turns: int | None = None  # how many it reads, if it is a fixed number
    opening: list[int]
    ending: list[int]  # closes a turn
    _gap = " "  # before a turn's text
    _between = " "  # the messages of one turn

    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        self.enders: set[int] = set()
        self._choose_markup(folder)

        # From here on, a special token's name in a message is spelt out like any other text.
        tokenizer.encode_special_tokens = True
        self.pieces: list[str] = tokenizer.decode_batch(
            [[token] for token in range(tokenizer.get_vocab_size())]
        )
        self.enders.add(self.ending[0])
        self.unspeakable = set(tokenizer.get_added_tokens_decoder()) - self.enders
        self.enders |= {token for token, piece in enumerate(self.pieces) if "\n" in piece}

    @abstractmethod
    def _choose_markup(self, folder: Path) -> None:
        """Set `opening` and `ending`. Special tokens can be written here, and only here."""

    @abstractmethod
    def header(self, line: Line) -> list[int]:
        """What comes before a turn's text."""

    def cue(self, style: Style) -> list[int]:
        """What comes just before a reply."""
        return self.header(Line(True, "", style.name))

    def encode(self, texts: Iterable[str]) -> list[list[int]]:
        """Each text as one line, so that nothing in it can pass for another speaker's turn."""
        lines = [self._gap + one_line(text, self._between) for text in texts]
        return [it.ids for it in self._tokenizer.encode_batch_fast(lines, add_special_tokens=False)]

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def turn(self, line: Line) -> list[int]:
        """A whole turn as context, markup included."""
        [tokens] = self.encode([line.text])
        return self.header(line) + _shortened(tokens) + self.ending

    def log(self, lines: Sequence[Line]) -> list[int]:
        """What follows the opening: as many of the lines as this format reads."""
        return [token for line in lines for token in self.turn(line)]

    def prompt(self, lines: Sequence[Line], style: Style) -> list[int]:
        """The log, and on to the first word of the bot's reply."""
        return self.log(lines) + self.cue(style)

    def aside(self, notes: Sequence[str]) -> list[int]:
        """Notes as lines of their own. Only a `named` format is shown any."""
        return self._tokens("".join(f"{note}\n" for note in notes))

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)


class PairFormat(PromptFormat):
    """`pair-1`: two sides and no names. ChatML models get their roles, and others an A/B transcript."""

    _PERSONA = (
        "You are texting with a close friend. You have your own life, tastes and opinions. "
        "You reply casually, in one short sentence."
    )
    _EXAMPLE = "Text messages between two friends.\n\nA: hey, you around?\nB: yep, what's up?\n"

    def _choose_markup(self, folder: Path) -> None:
        start, end, settings = "<|im_start|>", "<|im_end|>", folder / "tokenizer_config.json"
        if settings.exists() and json.loads(settings.read_bytes()).get("eos_token") == end:
            self.opening = self._tokens(f"{start}system\n{self._PERSONA}{end}\n")
            self._headers = self._tokens(f"{start}user\n"), self._tokens(f"{start}assistant\n")
            self.ending, self._gap = self._tokens(f"{end}\n"), ""
        else:
            self.opening = list(self._tokenizer.encode(self._EXAMPLE).ids)
            self._headers = self._tokens("A:"), self._tokens("B:")
            self.ending = self._tokens("\n")[-1:]

    def header(self, line: Line) -> list[int]:
        return self._headers[line.own]

    def log(self, lines: Sequence[Line]) -> list[int]:
        """At most eight turns and 900 characters. Old ones go several at a time."""
        kept: list[Line] = []

        def within(share: float) -> bool:
            return len(kept) <= share * 8 and sum(min(len(it.text), 300) for it in kept) <= share * 900

        for line in lines:
            kept.append(line)
            if not within(1):
                while len(kept) > 3 and not within(2 / 3):
                    del kept[0]
        return super().log(kept)


class LogFormat(PromptFormat):
    """`log-1`: the log of named speakers, as plain text."""

    named = True
    _between = BURST

    def _choose_markup(self, folder: Path) -> None:
        self.opening, self.ending = list(self._tokenizer.encode(INTRODUCTION).ids), self._tokens("\n")[-1:]

    def header(self, line: Line) -> list[int]:
        return self._tokens(header(line))

    def turn(self, line: Line) -> list[int]:
        # With its line break, which some vocabularies join to a full stop.
        return self.header(line) + _shortened(self._tokens(f" {one_line(line.text, BURST)}\n"))

    def _tokens(self, text: str) -> list[int]:
        """Some models' markup, such as <think>, is an added token without being a special one."""
        tokens = super()._tokens(text)
        if self._tokenizer.encode_special_tokens and not self.unspeakable.isdisjoint(tokens):
            return super()._tokens(text.replace("<", "‹"))
        return tokens


class TemplateFormat(LogFormat):
    """`template-1`: the log as one user's message in the model's own chat template, if it has one."""

    _TASK = "Continue this chat with the bot's next message, in the chat's language. "
    _before_reply: Sequence[int] = ()

    def _choose_markup(self, folder: Path) -> None:
        super()._choose_markup(folder)
        settings = folder / "tokenizer_config.json"
        in_settings = settings.exists() and "chat_template" in json.loads(settings.read_bytes())
        if not in_settings and not (folder / "chat_template.jinja").exists():
            return
        from transformers import AutoTokenizer  # slow to import

        tokenizer, place = AutoTokenizer.from_pretrained(folder), "{log}"
        rendered = tokenizer.apply_chat_template(
            [{"role": "user", "content": self._TASK + INTRODUCTION + place}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        self.opening, self._before_reply = map(self._tokens, str(rendered).split(place))
        if tokenizer.eos_token_id is not None:
            self.enders.add(tokenizer.eos_token_id)

    def cue(self, style: Style) -> list[int]:
        return [*self._before_reply, *super().cue(style)]


FORMATS: dict[str, type[PromptFormat]] = {
    "pair-1": PairFormat,
    "log-1": LogFormat,
    "template-1": TemplateFormat,
}


def _shortened(tokens: list[int]) -> list[int]:
    return tokens if len(tokens) <= TURN_TOKENS else tokens[:_BEGINNING] + tokens[_BEGINNING - TURN_TOKENS :]
