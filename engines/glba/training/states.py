"""Runs the backbone over passages, which is the slow part of training, and keeps the states for next time."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from sociolect.engines.glba.backbones.formats import TURN_TOKENS, PromptFormat
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model.head import CONTEXT_STATES
from sociolect.engines.glba.training.passages import Message, Passage

CACHE_BYTES = 512 << 20
_BATCH_TOKENS = 256


@dataclass(frozen=True, slots=True)
class Reading:
    """A message as the backbone read it."""

    message: Message
    prompted: bool  # whether it answers anything
    context: Tensor  # (at most CONTEXT_STATES, width)
    states: Tensor  # (tokens, width): the state from which each token was to be predicted
    tokens: Tensor  # its ending included, unless the message was too long to read to its end


class StateCache:
    """A file of 16-bit states for each passage, named by a hash of the backbone and the tokens."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        self._folder, self._fingerprint = folder / "states", fingerprint
        self._folder.mkdir(parents=True, exist_ok=True)

    def get(self, tokens: Sequence[int]) -> Tensor | None:
        path = self._path(tokens)
        try:
            states = load(path.read_bytes())["states"]
            os.utime(path)
        except (OSError, SafetensorError):  # absent, or cut short by a crash
            return None
        return states

    def put(self, tokens: Sequence[int], states: Tensor) -> None:
        with suppress(
            OSError
        ):  # a full disk should cost the next run its head start, not this one its result
            self._path(tokens).write_bytes(save({"states": states}))

    def trim(self, most_bytes: int = CACHE_BYTES) -> None:
        """Delete what has gone longest unused."""
        for path in sorted(self._folder.glob("*"), key=lambda it: -it.stat().st_mtime_ns):
            most_bytes -= path.stat().st_size
            if most_bytes < 0:
                path.unlink()

    def _path(self, tokens: Sequence[int]) -> Path:
        return self._folder / hashlib.sha256(f"{self._fingerprint}{list(tokens)}".encode()).hexdigest()[:32]


class _Layout:
    """A passage as tokens, and where its targets are among them."""

    def __init__(self, prompt_format: PromptFormat, passage: Passage) -> None:
        self.passage = passage
        self.tokens: list[int] = []
        self.spans: dict[int, tuple[int, int]] = {}
        for at, line in enumerate(passage.lines):
            if at not in passage.targets:
                self.tokens += prompt_format.turn(line)
                continue
            [words] = prompt_format.encode([line.text])
            cue = prompt_format.cue(passage.targets[at].group)
            start = len(self.tokens) + len(cue)
            self.spans[at] = start, start + min(len(words) + 1, TURN_TOKENS)
            self.tokens += cue + words[:TURN_TOKENS] + prompt_format.ending
        self.key = (*prompt_format.opening, *self.tokens)
        self.lead = tuple(self.tokens[: min(self.spans.values())[0] - 1])
        self.body = self.tokens[len(self.lead) : max(self.spans.values())[1] - 1]

    def readings(self, states: Tensor) -> Iterator[Reading]:
        for at, (start, end) in self.spans.items():
            context, tokens = states[:start][-CONTEXT_STATES:], torch.tensor(self.tokens[start:end])
            yield Reading(self.passage.targets[at], at > 0, context, states[start - 1 : end - 1], tokens)


def read_passages(
    lm: LanguageModel, passages: Iterable[Passage], cache: StateCache | None = None
) -> Iterator[list[Reading]]:
    """Yield readings a second or so of work at a time, so that the caller can stop when it must."""
    batch: list[_Layout] = []
    for passage in passages:
        batch.append(_Layout(lm.format, passage))
        if sum(len(layout.tokens) for layout in batch) >= _BATCH_TOKENS:
            yield _read(lm, batch, cache)
            batch = []
    if batch:
        yield _read(lm, batch, cache)


def _read(lm: LanguageModel, layouts: Sequence[_Layout], cache: StateCache | None) -> list[Reading]:
    distinct = {layout.key: layout for layout in layouts}
    states = {key: found for key in distinct if cache and (found := cache.get(key)) is not None}
    if unread := [layout for key, layout in distinct.items() if key not in states]:
        # Several answers to one prompt share its reading.
        leads = list(dict.fromkeys(layout.lead for layout in unread))
        pasts = dict(zip(leads, lm.backbone.forward([(lm.opening, lead) for lead in leads]), strict=True))
        bodies = lm.backbone.forward([(pasts[layout.lead], layout.body) for layout in unread])
        for layout, body in zip(unread, bodies, strict=True):
            states[layout.key] = torch.cat([pasts[layout.lead].states, body.states]).to("cpu", torch.float16)
            if cache:
                cache.put(layout.key, states[layout.key])
    return [reading for layout in layouts for reading in layout.readings(states[layout.key])]
