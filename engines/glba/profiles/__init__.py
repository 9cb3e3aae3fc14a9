"""Profiles: all that is tied to one backbone, a folder each. It needs no torch.

A folder holds `profile.json`, and whichever of an adapter, a critic and a starter head the profile has.
A released profile never changes. A better one gets the next number, and `small` or `large` then names it.
"""

import json
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from huggingface_hub import constants
from pydantic import BaseModel, ConfigDict

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.profiles.recipe import is_lstm
from sociolect.engines.text import hub

FOLDER = Path(__file__).parent
AUTO = "auto"  # `large` where it fits, and otherwise `small`
SMALL, LARGE, MULTILINGUAL = "small", "large", "multilingual"

_GENERIC = "generic"  # for a model that has no profile of its own
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_DISK_FACTOR = 1.6  # the download, and its copy in 8 bits


class SamplingSettings(BaseModel):
    temperature: float
    sense: float  # a second say for the backbone, which knows best what was said
    cliche_cost: float  # against words that the counts alone predict
    habit_cost: float = 0.0  # against a pair of tokens, for each recent post that used it
    greedy: bool = False  # one draft always takes the likeliest word
    facts: float = 0.0  # how far a word that the backbone is sure of is shielded from the head


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str  # the folder's name
    model: str = ""  # a name on huggingface.co, a folder, or one of the LSTM's presets
    revision: str | None = None
    format: str = "template-1"
    pretrained: bool = True  # or else each version holds a backbone of its own
    languages: tuple[str, ...] = ()  # those that it chats well in, if they are known
    download_gb: float = 0.0
    memory_gb: float = 0.0  # the least that a machine should have, to answer and train at once
    cache_mb: float = 300  # for the keys and values of the channels' logs
    threads: int | None = None  # at most
    drafts: int = 8
    fewest_drafts: int = 2  # under load
    chats: tuple[tuple[str, ...], ...] = ()  # the files in `chats/` for each pass of fitting the adapter
    averaged: bool = False  # the adapter is the mean of the passes', as each leans towards its own chats
    starter_sampling: SamplingSettings
    sampling: SamplingSettings  # of a server's own voices
    starter_ranking: dict[str, float]  # weights, by the names in `ranking.Merits`
    ranking: dict[str, float]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(id=folder.name, **json.loads((folder / "profile.json").read_bytes()))

    @property
    def family(self) -> str:
        return self.id.rpartition("-")[0]

    @property
    def label(self) -> str:
        """As an owner would name it."""
        return self.family if self.revision else self.model

    @property
    def adapter(self) -> Path:
        return FOLDER / self.id / "adapter.safetensors"

    @property
    def critic(self) -> Path:
        return FOLDER / self.id / "critic.safetensors"

    @property
    def starter(self) -> Path:
        return FOLDER / self.id / "starter"

    def is_at_hand(self) -> bool:
        return not self.pretrained or hub.find(self.model, self.revision) is not None


@cache
def shipped() -> dict[str, Profile]:
    """By id, oldest first within a family."""
    folders = [path.parent for path in FOLDER.glob("*/profile.json")]
    folders.sort(key=lambda folder: (int(folder.name.rpartition("-")[2]), folder.name))
    return {folder.name: Profile.read(folder) for folder in folders}


def named(name: str) -> Profile:
    """The newest profile for a family, an id, a model's name, a folder or a preset of the LSTM."""
    newest = list(shipped().values())[::-1]
    for profile in newest:
        known = profile.id, profile.family, profile.model.casefold()
        if profile.revision and name.casefold() in known:
            return profile
    if is_lstm(name):
        return next(it for it in newest if not it.pretrained).model_copy(update={"model": name})
    generic = next(it for it in newest if it.family == _GENERIC)
    return generic.model_copy(update={"model": hub.lasting_name(name)})


def recorded(profile: str | None, model: str, fingerprint: str) -> Profile:
    """The one that a version was trained on. The first release recorded none, and had one adapter."""
    if profile is None:
        profile = "lstm-1" if is_lstm(model) else "small-1" if "+" in fingerprint else "generic-1"
    if profile not in shipped():
        raise SociolectError(
            f"This version was trained on the profile {profile}, which this release lacks. "
            "Upgrade Sociolect, or train again."
        )
    found = shipped()[profile]
    same = found.model.casefold() == model.casefold()
    return found if same else found.model_copy(update={"model": model, "revision": None})


def choose(backbone: str) -> tuple[Profile, str]:
    """The profile that a setting stands for here, and the reason if `auto` is not `large`."""
    if backbone != AUTO:
        return named(backbone), ""
    large = named(LARGE)
    if (memory := total_memory() / 1e9) < large.memory_gb:
        reason = f"it needs {large.memory_gb:g} GB of memory, and this machine has {memory:.1f} GB"
    elif not large.is_at_hand() and (free := _free_disk() / 1e9) < _DISK_FACTOR * large.download_gb:
        reason = f"it needs {_DISK_FACTOR * large.download_gb:.1f} GB of disk, and {free:.1f} GB is free"
    else:
        return large, ""
    return named(SMALL), f"Using the small model, not the large: {reason}."


def obtain(backbone: str, progress: hub.Progress | None = None) -> tuple[Profile, str]:
    """Like `choose`, and waits for the download. If that fails, `auto` makes do with a `small` at hand."""
    profile, reason = choose(backbone)
    try:
        if profile.pretrained:
            hub.fetch(profile.model, profile.revision, progress)
    except SociolectError as error:
        if backbone != AUTO or not named(SMALL).is_at_hand():
            raise
        return named(SMALL), f"Using the small model, not the large. {error}"
    return profile, reason


def total_memory() -> int:
    """The machine's, or the container's if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or "max"
            limits.append(int(Path(name).read_text()))
    return min(limits)


def _free_disk() -> int:
    folder = Path(constants.HF_HUB_CACHE).absolute()
    return shutil.disk_usage(next(it for it in (folder, *folder.parents) if it.exists())).free
