"""What a worker thread holds: one backbone and its starter, shared by every server that uses them."""

from pathlib import Path

from sociolect.engines.conversation import Reply
from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.lstm.recipe import UNTRAINED
from sociolect.engines.glba.reader import Reader, Steps, Task
from sociolect.engines.glba.replying import compose
from sociolect.engines.glba.request import Request
from sociolect.engines.glba.throttle import Throttle
from sociolect.engines.glba.training.starter import ensure_starter
from sociolect.engines.glba.version import Repertoire, Version
from sociolect.engines.learning import Progress


class Speaker:
    def __init__(self, backbone: str, folder: Path, progress: Progress) -> None:
        self.reader = Reader(backbone)
        self.throttle = Throttle()
        self._starter = ensure_starter(self.reader, folder, progress)

    def repertoire(self, version: Path | None) -> Repertoire:
        return Repertoire(self._starter, load_version(self.reader, version) if version else None)

    def load(self, version: Path | None) -> Task[Repertoire]:
        def steps() -> Steps[Repertoire]:
            yield from ()  # it has nothing to read
            return self.repertoire(version)

        return Task(steps())

    def answer(self, repertoire: Repertoire, request: Request, crowd: int = 1) -> Task[Reply]:
        return Task(compose(self.reader, repertoire, request, crowd))


def load_lstm(preset: str, folder: Path | None) -> tuple[Reader, Repertoire]:
    """An LSTM is no other server's, and has no starter."""
    if folder is None:
        raise SociolectError(UNTRAINED)
    reader = Reader(preset, version=folder)
    version = load_version(reader, folder)
    return reader, Repertoire(version, version)


def load_version(reader: Reader, folder: Path) -> Version:
    version = Version.load(folder, reader.backbone.device)
    if version.description.fingerprint != reader.fingerprint:
        raise SociolectError(
            f"The weights of {reader.name} have changed since this version was trained. Train again."
        )
    return version
