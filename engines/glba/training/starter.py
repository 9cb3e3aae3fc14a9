"""The head that serves until a server has trained: shipped for the default backbone, trained for any other.

`python -m sociolect.engines.glba.training.starter FOLDER` makes the shipped one again.
"""

import argparse
import json
import logging
import shutil
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from tqdm import tqdm

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.description import FORMAT, Description
from sociolect.engines.glba.engine import DEFAULT_BACKBONE
from sociolect.engines.glba.reader import Reader
from sociolect.engines.glba.script import Line
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.passages import Message, Passage, lot_of
from sociolect.engines.glba.training.states import StateCache
from sociolect.engines.glba.training.teaching import Syllabus, teach
from sociolect.engines.glba.version import PLAIN, Version
from sociolect.engines.learning import Progress

log = logging.getLogger(__name__)

_GROUPS = ("male", "female", "pirate", "bard")
_PLAIN_GROUPS = ("male", "female")


def find_starter(reader: Reader, folder: Path) -> Version | None:
    """The starter for this backbone, if there is one yet. `folder` is the engine's."""
    shipped = _data() / "head"
    if Description.read(shipped).fingerprint == reader.fingerprint:
        return Version.load(shipped, reader.backbone.device)
    try:
        return Version.load(_place(reader, folder), reader.backbone.device)
    except SociolectError:  # absent or damaged, and either way it can be made again
        return None


def ensure_starter(reader: Reader, folder: Path, progress: Progress) -> Version:
    if found := find_starter(reader, folder):
        return found
    log.info("Training the starter styles for %s. This happens once, and takes some minutes.", reader.name)
    version, place = train_starter(reader, progress), _place(reader, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        made = Path(scratch) / "starter"
        made.mkdir()
        version.save(made)
        if not find_starter(reader, folder):  # another process may have finished first
            shutil.rmtree(place, ignore_errors=True)
            made.rename(place)
    return Version.load(place, reader.backbone.device)


def train_starter(reader: Reader, progress: Progress, cache: StateCache | None = None) -> Version:
    passages = list(_passages())
    messages = [message for passage in passages for message in passage.targets.values()]
    return teach(
        reader, Syllabus(messages, passages, (*_GROUPS, PLAIN)), Clock(progress), cache, seed=0
    ).version


def _passages() -> Iterator[Passage]:
    for path in sorted(_data().glob("*.jsonl")):
        for number, exchange in enumerate(map(json.loads, path.read_text(encoding="utf-8").splitlines())):
            context = exchange["context"]
            lines = [Line((len(context) - at) % 2 == 0, text) for at, text in enumerate(context)]
            replies = {group: exchange[group] for group in _GROUPS} | {
                PLAIN: exchange[_PLAIN_GROUPS[number % 2]]
            }
            for group, reply in replies.items():
                # One lot for the whole exchange: its replies are too alike to be on both sides of a split.
                message = Message(reply, group, lot_of(context))
                yield Passage((*lines, Line(True, reply)), {len(lines): message})


def _data() -> Path:
    return Path(str(files("sociolect.engines.glba") / "starter"))


def _place(reader: Reader, folder: Path) -> Path:
    return folder / f"starter-{FORMAT}-{reader.fingerprint}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the starter head on the default backbone.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with tqdm(total=100) as bar:
        version = train_starter(Reader(DEFAULT_BACKBONE), lambda _, done: bar.update(int(100 * done) - bar.n))
    version.save(folder)


if __name__ == "__main__":
    main()
