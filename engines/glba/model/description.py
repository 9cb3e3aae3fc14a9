"""The JSON half of a version. Reading it needs no torch."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba import profiles
from sociolect.engines.glba.model.casing import Case
from sociolect.engines.glba.profiles.recipe import NETWORK, Decoding, is_lstm

FORMAT = 1
WEIGHTS = "head.safetensors"
_FILE = "version.json"
_REMEDY = "Train again, or roll back to an earlier version."


class Group(BaseModel):
    model_config = ConfigDict(frozen=True)

    messages: int
    length: float  # of its median message, in tokens
    case: Case = None  # if it nearly always writes in one
    boost: float = 0.0  # how far beyond real life its lean is taken at strength 1
    telling_words: tuple[str, ...] = ()
    bursts: float = 0.0  # the share of its turns that are several messages

    @property
    def usual_length(self) -> float:
        """The length to aim for: its own, within what still reads as a reply."""
        return min(max(self.length, 5), 20)


class Description(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    backbone: str
    profile: str | None = None
    chosen: bool | None = None  # whether someone asked for this backbone
    fingerprint: str  # of the backbone's weights
    gated: bool = True
    decoding: Decoding = "sample"
    bits_per_character: float | None = None  # on the messages that its training held out
    everyone: Group
    groups: dict[str, Group]  # in the head's order

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Also checks that the weights are all there."""
        try:
            fields = json.loads((folder / _FILE).read_bytes())
            if fields["format"] != FORMAT:
                raise SociolectError(
                    f"The GLBA version in {folder} has format {fields['format']}, and this release reads "
                    f"format {FORMAT}. {_REMEDY}"
                )
            description = cls.model_validate(fields)
            for name in (WEIGHTS, NETWORK) if is_lstm(description.backbone) else (WEIGHTS,):
                with safe_open(folder / name, "numpy"):
                    pass
            return description
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise damaged(folder) from error

    @classmethod
    def read_if_sound(cls, folder: Path | None) -> Self | None:
        """For training, which is the remedy for a damaged version."""
        try:
            return cls.read(folder) if folder else None
        except SociolectError:
            return None

    def resolved_profile(self) -> profiles.Profile:
        return profiles.recorded(self.profile, self.backbone, self.fingerprint)

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def damaged(folder: Path) -> SociolectError:
    return SociolectError(f"The GLBA version in {folder} is damaged. {_REMEDY}")
