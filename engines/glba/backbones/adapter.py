"""A low-rank change to a backbone's matrices. It is added in as they load, so it costs nothing to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, stack

_FORMAT = "1"


@dataclass(frozen=True, slots=True)
class Adapter:
    factors: Mapping[str, Tensor]  # "<matrix>.up" and "<matrix>.down"

    def applied(self, name: str, matrix: Tensor) -> Tensor:
        if f"{name}.up" not in self.factors:
            return matrix
        return matrix.float().addmm(self.factors[f"{name}.up"].float(), self.factors[f"{name}.down"].float())

    def save(self, path: Path, backbone: str) -> None:
        factors = {name: factor.detach().half() for name, factor in self.factors.items()}
        save_file(factors, path, {"suits": f"{_FORMAT} {backbone}"})

    @classmethod
    def mean(cls, adapters: Sequence["Adapter"]) -> "Adapter":
        """Of the factors, which makes sense only if each adapter was fitted on from the one before."""
        names = adapters[0].factors
        return cls({name: stack([it.factors[name] for it in adapters]).mean(0) for name in names})

    @classmethod
    def load(cls, path: Path, backbone: str) -> "Adapter | None":
        """None unless it is in this format and was made for the backbone with this fingerprint."""
        if not path.exists():
            return None
        with safe_open(path, "pt") as file:
            return cls(load_file(path)) if file.metadata()["suits"] == f"{_FORMAT} {backbone}" else None
