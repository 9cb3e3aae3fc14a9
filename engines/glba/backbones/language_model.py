"""A loaded backbone with its prompt_format, and the means of sharing it among many replies at once."""

import json
from collections import OrderedDict
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch import Tensor

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba import shipped
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.base import Backbone, KVCache, Segment
from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.glba.lstm.backbone import LstmBackbone
from sociolect.engines.glba.lstm.recipe import UNTRAINED, is_lstm
from sociolect.engines.glba.lstm.script import LstmFormat
from sociolect.engines.glba.model.description import NETWORK, damaged
from sociolect.engines.text import hub

T = TypeVar("T")
Steps = Generator[list[Segment], list[KVCache], T]
"""Work that pauses whenever it needs tokens read, so that one pass over the weights can serve many."""

_KEPT_TOKENS = 1200  # 100 MB with the default backbone
_TOGETHER = 8


class Task(Generic[T]):
    """Steps under way."""

    result: T

    def __init__(self, steps: Steps[T]) -> None:
        self._steps = steps
        self.wants: list[Segment] = []
        self.advance(None)

    def advance(self, pasts: list[KVCache] | None) -> None:
        try:
            self.wants = next(self._steps) if pasts is None else self._steps.send(pasts)
        except StopIteration as stop:
            self.wants, self.result = [], stop.value


class LanguageModel:
    def __init__(self, name: str, *, adapted: bool = True, version: Path | None = None) -> None:
        """Load a backbone by name or folder, with the shipped adapter if it was made for this one.

        An LSTM is one server's own, and comes from the folder of the `version` that it belongs to.
        """
        self.name, self.pretrained, self.adapted = name, not is_lstm(name), False
        if self.pretrained:
            self._load_pretrained(adapted)
        elif version:
            self._load_lstm(version)
        else:
            raise SociolectError(UNTRAINED)
        self._recent: OrderedDict[tuple[int, ...], KVCache] = OrderedDict()

    def _load_pretrained(self, adapted: bool) -> None:
        name, folder = self.name, hub.fetch(self.name)
        self.name = hub.lasting_name(name)
        self.fingerprint = hub.fingerprint(folder.glob("model*.safetensors"))
        adapter = Adapter.load(shipped.adapter_file(), self.fingerprint) if adapted else None
        self.adapted = adapter is not None
        if adapter:
            self.fingerprint += f"+{hub.fingerprint([shipped.adapter_file()])}"
        try:
            self._start(PromptFormat(folder), _open(folder, adapter))
        except Exception as error:  # each of four libraries has its own errors for a file it cannot use
            raise SociolectError(
                f"{name} could not be loaded as a causal transformer ({str(error).partition(chr(10))[0]}). "
                "Download it again, or choose another `backbone` under [engines.glba]."
            ) from error

    def _load_lstm(self, version: Path) -> None:
        try:
            self.fingerprint = hub.fingerprint([version / NETWORK])
            backbone = LstmBackbone(version)
            self._start(LstmFormat(version, backbone.blueprint.groups), backbone)
        except Exception as error:  # likewise
            raise damaged(version) from error

    def _start(self, prompt_format: PromptFormat, backbone: Backbone) -> None:
        self.format, self.backbone = prompt_format, backbone
        [self.opening] = backbone.forward([(None, prompt_format.opening)])
        self.vocabulary = backbone.logits(self.opening.states[-1:]).shape[1]

    def prompt(self, tokens: Sequence[int]) -> Steps[KVCache]:
        """Read what follows the opening. A channel's next prompt extends its last, so little is new."""
        key = tuple(tokens)
        known = max((it for it in self._recent if it == key[: len(it)]), key=len, default=())
        past = self._recent.pop(known, self.opening)
        if known != key:
            [past] = yield [(past, key[len(known) :])]
        self._recent[key] = past
        while sum(map(len, self._recent)) > _KEPT_TOKENS:
            self._recent.popitem(last=False)
        return past

    def newest_states(self, past: KVCache, count: int) -> Tensor:
        """At most this many states from the end of a past, and none from the opening."""
        parts = []
        while past.parent:
            parts.append(past.states)
            past = past.parent
        return torch.cat(parts[::-1])[-count:]

    def read_for(self, tasks: Sequence[Task[T]]) -> list[list[KVCache]]:
        """What each task wants, from one pass of the backbone."""
        pasts = iter(self.backbone.forward([reading for task in tasks for reading in task.wants]))
        return [[next(pasts) for _ in task.wants] for task in tasks]

    def run(self, work: Sequence[Steps[T]]) -> list[T]:
        """Do all the work, several pieces at a time."""
        tasks: list[Task[T]] = []
        while (active := [task for task in tasks if task.wants]) or len(tasks) < len(work):
            if len(active) < _TOGETHER and len(tasks) < len(work):
                tasks.append(Task(work[len(tasks)]))
                continue
            for task, pasts in zip(active, self.read_for(active), strict=True):
                task.advance(pasts)
        return [task.result for task in tasks]


def _open(folder: Path, adapter: Adapter | None) -> Backbone:
    from sociolect.engines.glba.backbones import int8  # Numba takes memory that the LSTM has no use for

    config, gpu = json.loads((folder / "config.json").read_bytes()), torch.cuda.is_available()
    if int8.suits(config) and not gpu:
        return int8.Int8Backbone(folder, config, adapter)
    from sociolect.engines.glba.backbones.plain import PlainBackbone  # transformers is slow to import

    return PlainBackbone(folder, torch.device("cuda" if gpu else "cpu"), adapter)
