"""Everything that one training run learnt, in memory and on disk."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load, save
from torch import Tensor

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.model.counts import Counts
from sociolect.engines.glba.model.description import WEIGHTS, Description, Group, damaged
from sociolect.engines.glba.model.head import Head
from sociolect.engines.glba.profiles.recipe import Decoding

# The starter's everyone includes a pirate and a bard, so it keeps a group by this name for plain talk.
PLAIN = ""


@dataclass(frozen=True, slots=True, eq=False)
class Version:
    description: Description
    unit_of: Tensor  # (vocabulary,)
    counts: Counts
    head: Head
    runs: NDArray[np.uint8]  # for `copies.is_copied`

    @property
    def units(self) -> int:
        return len(self.counts.single)

    @property
    def is_starter(self) -> bool:
        return PLAIN in self.description.groups

    def index(self, group: str | None) -> int | None:
        """The head's number for a group; for an unknown one, that of plain talk, if it has any."""
        names = list(self.description.groups)
        return next((names.index(name) for name in (group, PLAIN) if name in names), None)

    def group(self, group: str | None) -> Group:
        groups = self.description.groups
        return groups.get(group or PLAIN) or groups.get(PLAIN, self.description.everyone)

    def save(self, folder: Path) -> None:
        tensors = {
            "unit_of": self.unit_of,
            "runs": torch.from_numpy(self.runs),
            **{f"counts.{name}": tensor for name, tensor in asdict(self.counts).items()},
            **self.head.state_dict(prefix="head."),
        }
        narrow = {torch.float32: torch.float16, torch.int64: torch.int32}
        tensors = {name: it.to("cpu", narrow.get(it.dtype)).contiguous() for name, it in tensors.items()}
        # Rare units' chances would round to nothing, and triples' keys overflow.
        whole = ("single", "pair_chance", "triples", "triple_chance")
        tensors |= {f"counts.{name}": getattr(self.counts, name).cpu() for name in whole}
        (folder / WEIGHTS).write_bytes(save(tensors))
        self.description.write(folder)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Version":
        description = Description.read(folder)
        wide = {torch.float16: torch.float32, torch.int32: torch.int64}
        stored = load((folder / WEIGHTS).read_bytes())

        def part(prefix: str) -> dict[str, Tensor]:
            names = [name for name in stored if name.startswith(prefix)]
            return {
                it.removeprefix(prefix): stored[it].to(device, wide.get(stored[it].dtype)) for it in names
            }

        try:
            counts, width = Counts(**part("counts.")), len(stored["head.common.mean"])
            head = Head(width, len(counts.single), len(description.groups), description.gated)
            head.load_state_dict(part("head."), assign=True)
            unit_of = stored["unit_of"].to(device, torch.int64)
            return cls(description, unit_of, counts, head.requires_grad_(False), stored["runs"].numpy())
        except (KeyError, TypeError, RuntimeError) as error:
            raise damaged(folder) from error


def load_version(lm: LanguageModel, folder: Path) -> Version:
    """Refuses one that was fitted on other weights."""
    version = Version.load(folder, lm.backbone.device)
    if version.description.fingerprint != lm.fingerprint:
        raise SociolectError(
            f"The weights of {lm.profile.model} have changed since this version was trained. Train again."
        )
    return version


@dataclass(frozen=True, slots=True)
class LoadedVersions:
    """A server's own version takes over from the starter group by group."""

    starter: Version
    own: Version | None = None
    decoding: Decoding | None = None  # the operator's choice, in place of the versions'

    def version_for(self, group: str | None) -> Version:
        untaught = self.own and group not in self.own.description.groups
        keeps_starter = group and untaught and group in self.starter.description.groups
        return self.starter if self.own is None or keeps_starter else self.own
