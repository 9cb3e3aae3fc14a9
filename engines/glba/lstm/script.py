"""Lays a query and its reply out as tokens for the network."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from sociolect.engines.glba.backbones.formats import Line, PromptFormat
from sociolect.engines.glba.lstm.vocabulary import END

CUE = -1  # "now reply", in no group's voice. The groups' cues count down from it


class LstmFormat(PromptFormat):
    def __init__(self, folder: Path, groups: Sequence[str]) -> None:
        self._cues: dict[str | None, int] = {name: CUE - 1 - number for number, name in enumerate(groups)}
        super().__init__(folder)

    def cue(self, group: str | None) -> list[int]:
        return [self._cues.get(group, CUE)]

    def prompt(self, lines: Iterable[Line], group: str | None = None) -> list[int]:
        """The network answers one turn, as published."""
        return super().prompt(list(lines)[-1:], group)

    def _choose_markup(self, tokenizer: Tokenizer, folder: Path) -> None:
        self.opening, self.ending, self._gap = [END], [END], ""
        self._headers = {False: [], True: []}
