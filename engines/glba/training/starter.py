"""The head for untrained servers: shipped for the default backbone, and trained for any other."""

import json
import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba import shipped
from sociolect.engines.glba.backbones.formats import Line
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model.description import FORMAT, Description
from sociolect.engines.glba.model.version import PLAIN, Version
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.passages import Message, Passage, lot_of
from sociolect.engines.glba.training.teaching import Dataset, teach
from sociolect.engines.learning import Progress

log = logging.getLogger(__name__)

_GROUPS = ("male", "female", "pirate", "bard")
PLAIN_GROUPS = ("male", "female")


@dataclass(frozen=True, slots=True)
class Exchange:
    lines: tuple[Line, ...]
    replies: dict[str, str]  # by group
    lot: float  # one for all its replies, which are too alike to be on both sides of a split


def starter_chat() -> Iterator[Exchange]:
    for path in sorted(shipped.starter_folder().glob("*.jsonl")):
        for replies in map(json.loads, path.read_bytes().splitlines()):
            context = replies.pop("context")
            yield Exchange(alternating(context), replies, lot_of(context))


def alternating(texts: Sequence[str]) -> tuple[Line, ...]:
    """Turns of which the last is the other person's."""
    return tuple(Line((len(texts) - at) % 2 == 0, text) for at, text in enumerate(texts))


def find_starter(lm: LanguageModel, folder: Path) -> Version | None:
    """The starter for this backbone, if there is one yet. `folder` is the engine's."""
    if Description.read(shipped.head_folder()).fingerprint == lm.fingerprint:
        return Version.load(shipped.head_folder(), lm.backbone.device)
    try:
        return Version.load(_place(lm, folder), lm.backbone.device)
    except SociolectError:  # absent or damaged, and either way it can be made again
        return None


def ensure_starter(lm: LanguageModel, folder: Path, progress: Progress) -> Version:
    if found := find_starter(lm, folder):
        return found
    log.info("Training the starter styles for %s. This happens once, and takes some minutes.", lm.name)
    version, place = train_starter(lm, progress), _place(lm, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        made = Path(scratch) / "starter"
        made.mkdir()
        version.save(made)
        if not find_starter(lm, folder):  # another process may have finished first
            shutil.rmtree(place, ignore_errors=True)
            made.rename(place)
    return Version.load(place, lm.backbone.device)


def train_starter(lm: LanguageModel, progress: Progress) -> Version:
    return teach(lm, _dataset(), Clock(progress), cache=None, seed=0).version


def _dataset() -> Dataset:
    passages = []
    for number, exchange in enumerate(starter_chat()):
        for group, reply in (exchange.replies | {PLAIN: exchange.replies[PLAIN_GROUPS[number % 2]]}).items():
            target = {len(exchange.lines): Message(reply, group, exchange.lot)}
            passages.append(Passage((*exchange.lines, Line(True, reply)), target))
    messages = [message for passage in passages for message in passage.targets.values()]
    return Dataset(messages, passages, (*_GROUPS, PLAIN), exaggerated=False)


def _place(lm: LanguageModel, folder: Path) -> Path:
    return folder / f"starter-{FORMAT}-{lm.fingerprint}"
