"""A profile, loaded: its backbone and prompt format, and a cache of the prompts that it has read."""

import json
from collections import OrderedDict
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import torch
from safetensors import safe_open
from torch import Tensor

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.base import Backbone, KVCache, Segment
from sociolect.engines.glba.backbones.formats import FORMATS, PromptFormat
from sociolect.engines.glba.backbones.lstm import open_lstm
from sociolect.engines.glba.profiles import Profile
from sociolect.engines.text import hub

T = TypeVar("T")
Steps = Generator[list[Segment], list[KVCache], T]
"""Work that pauses whenever it needs tokens read, so that one pass over the weights can serve many."""

_TOGETHER = 8
_CHUNK = 128  # tokens of a prompt in one pass, which every other reply has to wait for


class LanguageModel:
    format: PromptFormat
    backbone: Backbone

    def __init__(self, profile: Profile, version: Path | None = None, *, adapted: bool = True) -> None:
        """A backbone that isn't pretrained comes from the folder of the `version` that it belongs to."""
        self.profile, self.adapted = profile, False
        if profile.pretrained:
            self._open_pretrained(adapted)
        else:
            self.format, self.backbone, self.fingerprint = open_lstm(version)
        [self.opening] = self.backbone.forward([(None, self.format.opening)])
        self.vocabulary = self.backbone.logits(self.opening.states[-1:]).shape[1]
        self.critic = _read_critic(profile.critic, self.fingerprint)
        self._prefixes: OrderedDict[tuple[object, tuple[int, ...]], KVCache] = OrderedDict()

    def _open_pretrained(self, adapted: bool) -> None:
        profile = self.profile
        folder = hub.fetch(profile.model, profile.revision)
        self.fingerprint = hub.fingerprint(folder.glob("model*.safetensors"))
        if adapter := Adapter.load(profile.adapter, self.fingerprint) if adapted else None:
            self.adapted = True
            self.fingerprint += f"+{hub.fingerprint([profile.adapter])}"
        try:
            self.format = FORMATS[profile.format](folder)
            self.backbone = _open(folder, adapter)
        except SociolectError:
            raise
        except Exception as error:  # each of four libraries has its own errors for a file it cannot use
            cause = str(error).partition("\n")[0]
            raise SociolectError(
                f"{profile.model} could not be loaded as a causal transformer ({cause}). "
                "Download it again, or choose another `backbone` under [engines.glba]."
            ) from error

    def prefill(self, tokens: Sequence[int], owner: object = None, chunk: int = _CHUNK) -> Steps[KVCache]:
        """Read what follows the opening. A channel's next prompt extends its last, so little is new.

        What is read for one `owner` is never used for another.
        """
        key = tuple(tokens)
        known = (it for whose, it in self._prefixes if whose is owner and it == key[: len(it)])
        done = len(longest := max(known, key=len, default=()))
        past = self._prefixes.get((owner, longest), self.opening)
        self._keep(owner, longest, past)
        while done < len(key):
            size = chunk if len(key) - done > 1.25 * chunk else len(key) - done
            [past] = yield [(past, key[done : done + size])]
            done += size
            self._keep(owner, key[:done], past)
        return past

    def forget(self, owner: object) -> None:
        for key in [key for key in self._prefixes if key[0] is owner]:
            del self._prefixes[key]

    def _keep(self, owner: object, key: tuple[int, ...], past: KVCache) -> None:
        """A prefix is always newer than its continuations, so dropping the oldest really frees it."""
        while past.parent:
            prefix = owner, key[: past.length - self.opening.length]
            self._prefixes[prefix] = past
            self._prefixes.move_to_end(prefix)
            past = past.parent
        room = self.profile.cache_mb * 1e6 / max(self.backbone.token_bytes, 1000)
        room -= sum(len(it.states) for it in self._prefixes.values())
        while room < 0:
            room += len(self._prefixes.popitem(last=False)[1].states)

    def newest_states(self, past: KVCache, count: int) -> Tensor:
        """At most this many states from the end of a past, and none from the opening."""
        parts: list[Tensor] = []
        while past.parent and sum(map(len, parts)) < count:
            parts.append(past.states)
            past = past.parent
        return torch.cat(parts[::-1])[-count:]

    def read_for(self, tasks: "Sequence[Task[T]]") -> list[list[KVCache]]:
        """What each task wants, from one pass of the backbone."""
        pasts = iter(self.backbone.forward([segment for task in tasks for segment in task.wants]))
        return [[next(pasts) for _ in task.wants] for task in tasks]

    def run(self, work: Sequence[Steps[T]]) -> list[T]:
        """Do all the work, several pieces at a time."""
        tasks: list[Task[T]] = []
        while (active := [task for task in tasks if task.wants]) or len(tasks) < len(work):
            if len(active) < _TOGETHER and len(tasks) < len(work):
                tasks.append(Task(self, work[len(tasks)]))
                continue
            for task, pasts in zip(active, self.read_for(active), strict=True):
                task.advance(pasts)
        return [task.result for task in tasks]


class Task(Generic[T]):
    """Steps under way."""

    result: T

    def __init__(self, lm: LanguageModel, steps: Steps[T]) -> None:
        self.lm, self._steps = lm, steps
        self.wants: list[Segment] = []
        self.advance(None)

    def advance(self, pasts: list[KVCache] | None) -> None:
        try:
            self.wants = next(self._steps) if pasts is None else self._steps.send(pasts)
        except StopIteration as stop:
            self.wants, self.result = [], stop.value


def _read_critic(path: Path, fingerprint: str) -> Tensor | None:
    if not path.exists():
        return None
    with safe_open(path, "pt") as file:
        return file.get_tensor("weights") if file.metadata()["suits"] == fingerprint else None


def _open(folder: Path, adapter: Adapter | None) -> Backbone:
    from sociolect.engines.glba.backbones import int8  # Numba takes memory that the LSTM has no use for

    config, gpu = json.loads((folder / "config.json").read_bytes()), torch.cuda.is_available()
    if int8.suits(config) and not gpu:
        return int8.Int8Backbone(folder, config, adapter)
    from sociolect.engines.glba.backbones.plain import PlainBackbone  # transformers is slow to import

    return PlainBackbone(folder, torch.device("cuda" if gpu else "cpu"), adapter)
