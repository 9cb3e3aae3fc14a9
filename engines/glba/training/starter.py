"""The head for untrained servers, which a profile ships or else trains on first use, and loading versions."""

import logging
import shutil
import tempfile
from pathlib import Path
from weakref import WeakKeyDictionary

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model.description import FORMAT
from sociolect.engines.glba.model.version import PLAIN, LoadedVersions, Version, load_version
from sociolect.engines.glba.training.chats import exchanges
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.fitting import Dataset, fit_version
from sociolect.engines.glba.training.passages import Message, Passage, lot_of
from sociolect.engines.learning import Progress
from sociolect.engines.text.prompt import Line

log = logging.getLogger(__name__)

_GROUPS = ("male", "female", "pirate", "bard")
_PLAIN_GROUPS = ("male", "female")
_READ = 200  # exchanges, in context. All are counted
_LOADED: WeakKeyDictionary[LanguageModel, Version] = WeakKeyDictionary()


def load_versions(
    lm: LanguageModel, version: Path | None, folder: Path, progress: Progress
) -> LoadedVersions:
    """All that one server answers with. `folder` is the engine's."""
    own = load_version(lm, version) if version else None
    if own and not lm.profile.pretrained:
        return LoadedVersions(own, own)
    if lm not in _LOADED:
        _LOADED[lm] = ensure_starter(lm, folder, progress)
    return LoadedVersions(_LOADED[lm], own)


def find_starter(lm: LanguageModel, folder: Path) -> Version | None:
    for place in (lm.profile.starter, _place(lm, folder)):
        try:
            return load_version(lm, place)
        except SociolectError:  # absent or damaged, and either way it can be made again
            continue
    return None


def ensure_starter(lm: LanguageModel, folder: Path, progress: Progress) -> Version:
    if found := find_starter(lm, folder):
        return found
    log.info("Training the starter styles for %s. This happens once, and takes minutes.", lm.profile.model)
    version, place = train_starter(lm, progress), _place(lm, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        made = Path(scratch) / "starter"
        made.mkdir()
        version.save(made)
        if not find_starter(lm, folder):  # another process may have finished first
            shutil.rmtree(place, ignore_errors=True)
            made.rename(place)
    return load_version(lm, place)


def train_starter(lm: LanguageModel, progress: Progress, read: int = _READ) -> Version:
    passages: list[list[Passage]] = []
    for number, exchange in enumerate(exchanges()):
        # One lot for all its replies, which are too alike to be on both sides of a split.
        lines, lot = exchange.lines, lot_of([line.text for line in exchange.lines])
        replies = exchange.replies | {PLAIN: exchange.replies[_PLAIN_GROUPS[number % 2]]}
        passages.append(
            [
                Passage((*lines, Line(True, reply)), {len(lines): Message(reply, group, lot)})
                for group, reply in replies.items()
            ]
        )
    messages = [message for each in passages for it in each for message in it.targets.values()]
    chosen = sorted(passages, key=lambda each: lot_of(each[0].lines[-1].text))[:read]
    dataset = Dataset(messages, [it for each in chosen for it in each], (*_GROUPS, PLAIN), exaggerated=False)
    return fit_version(lm, dataset, Clock(progress), cache=None, seed=0).version


def _place(lm: LanguageModel, folder: Path) -> Path:
    # The first release had one format, and left it out of the name.
    suffix = "" if lm.profile.format == "pair-1" else f"-{lm.profile.format}"
    return folder / f"starter-{FORMAT}-{lm.fingerprint}{suffix}"
