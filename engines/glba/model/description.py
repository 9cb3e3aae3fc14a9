"""The JSON half of a version. Reading it needs no torch."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict
from safetensors import SafetensorError, safe_open

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.lstm.recipe import Decoding, is_lstm
from sociolect.engines.glba.model.casing import Case

FORMAT = 1
WEIGHTS = "head.safetensors"
NETWORK = "network.safetensors"  # only on the LSTM
_FILE = "version.json"
_REMEDY = "Train again, or roll back to an earlier version."


class Group(BaseModel):
    model_config = ConfigDict(frozen=True)

    messages: int
    length: float  # of its median message, in tokens
    case: Case = None  # if it nearly always writes in one
    boost: float = 0.0  # how far beyond real life its lean is taken at strength 1
    telling_words: tuple[str, ...] = ()

    @property
    def usual_length(self) -> float:
        """The length to aim for: its own, within what still reads as a reply."""
        return min(max(self.length, 5), 20)


class Description(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    backbone: str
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

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


def damaged(folder: Path) -> SociolectError:
    return SociolectError(f"The GLBA version in {folder} is damaged. {_REMEDY}")
