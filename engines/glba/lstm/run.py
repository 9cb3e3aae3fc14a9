"""A training run's folder: its plan, its vocabulary and pairs, and its latest checkpoint."""

import os
import pickle
import shutil
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel
from safetensors.torch import load_file, save_file
from torch import Tensor

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.lstm.recipe import Recipe


class Blueprint(BaseModel):
    """All that it takes to build the network."""

    recipe: Recipe
    vocabulary: int
    groups: list[str]


class Plan(Blueprint):
    seed: int
    asked: dict[str, Any] = {}  # the settings that the recipe came from
    last_key: int = 0  # of the newest message
    digest: str = ""  # of the messages up to that one
    held_out: float = 0.0  # messages with a lot up to this are for validation
    unseen: float = 0.0  # and those from there up to this are left for the head


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.training, self.validation = folder / "training", folder / "validation"
        self._vectors = folder / "vectors.safetensors"
        self._plan, self._checkpoint = folder / "plan.json", folder / "checkpoint.pt"

    def plan(self) -> Plan | None:
        """None unless the run was prepared to the end."""
        try:
            return Plan.model_validate_json(self._plan.read_bytes())
        except (OSError, ValueError):
            return None

    def write_plan(self, plan: Plan) -> None:
        self._plan.write_text(plan.model_dump_json(indent=1), encoding="utf-8")

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def vectors(self) -> dict[str, Tensor] | None:
        """The frozen word vectors, and the tokens that they are for."""
        return load_file(self._vectors) if self._vectors.exists() else None

    def write_vectors(self, vectors: dict[str, Tensor]) -> None:
        save_file(vectors, self._vectors)

    @property
    def has_checkpoint(self) -> bool:
        return self._checkpoint.exists()

    def checkpoint(self) -> dict[str, Any]:
        try:
            return dict(torch.load(self._checkpoint, map_location="cpu", weights_only=True))
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise SociolectError(
                "The checkpoint of the unfinished run is damaged. `sociolect train --fresh` starts again."
            ) from error

    def write_checkpoint(self, contents: dict[str, Any]) -> None:
        unfinished = self._checkpoint.with_suffix(".part")
        with unfinished.open("wb") as file:
            torch.save(contents, file)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(self._checkpoint)
