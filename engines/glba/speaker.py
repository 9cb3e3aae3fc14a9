"""What a worker thread holds: one backbone and its starter, shared by every server that uses them."""

from pathlib import Path

from sociolect.engines.conversation import Reply
from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.language_model import LanguageModel, Steps, Task
from sociolect.engines.glba.generation.generate import compose
from sociolect.engines.glba.generation.throttle import Throttle
from sociolect.engines.glba.lstm.recipe import UNTRAINED
from sociolect.engines.glba.model.version import LoadedVersions, Version
from sociolect.engines.glba.request import Request
from sociolect.engines.glba.training.starter import ensure_starter
from sociolect.engines.learning import Progress


class Speaker:
    def __init__(self, backbone: str, folder: Path, progress: Progress) -> None:
        self.lm = LanguageModel(backbone)
        self.throttle = Throttle()
        self._starter = ensure_starter(self.lm, folder, progress)

    def versions(self, version: Path | None) -> LoadedVersions:
        return LoadedVersions(self._starter, load_version(self.lm, version) if version else None)

    def load(self, version: Path | None) -> Task[LoadedVersions]:
        def steps() -> Steps[LoadedVersions]:
            yield from ()  # it has nothing to read
            return self.versions(version)

        return Task(steps())

    def answer(self, versions: LoadedVersions, request: Request, crowd: int = 1) -> Task[Reply]:
        return Task(compose(self.lm, versions, request, crowd))


def load_lstm(preset: str, folder: Path | None) -> tuple[LanguageModel, LoadedVersions]:
    """An LSTM is no other server's, and has no starter."""
    if folder is None:
        raise SociolectError(UNTRAINED)
    lm = LanguageModel(preset, version=folder)
    version = load_version(lm, folder)
    return lm, LoadedVersions(version, version)


def load_version(lm: LanguageModel, folder: Path) -> Version:
    version = Version.load(folder, lm.backbone.device)
    if version.description.fingerprint != lm.fingerprint:
        raise SociolectError(
            f"The weights of {lm.name} have changed since this version was trained. Train again."
        )
    return version
