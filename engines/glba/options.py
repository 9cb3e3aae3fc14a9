"""The `[engines.glba]` table."""

from typing import Any

from pydantic import Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from sociolect.engines.engine import EngineOptions
from sociolect.engines.glba.lstm.recipe import Decoding, Recipe, is_lstm
from sociolect.engines.glba.shipped import DEFAULT_BACKBONE

PRETRAINED = "pretrained"  # as a backbone's name, the one that the operator has chosen


class GlbaOptions(EngineOptions):
    backbone: str = Field(
        DEFAULT_BACKBONE,
        min_length=1,
        description="A model's name on huggingface.co, a folder, or `lstm`, which downloads nothing",
    )
    decoding: Decoding | None = Field(
        None, description="`sample`, `beam` or `greedy` for every server, in place of each version's own"
    )
    lstm: dict[str, Any] = Field(
        {}, description="Changes to the LSTM's preset, in a table `[engines.glba.lstm]`: see docs/lstm.md"
    )

    @property
    def pretrained(self) -> str:
        return DEFAULT_BACKBONE if self.backbone == PRETRAINED or is_lstm(self.backbone) else self.backbone

    @field_validator("backbone")
    @classmethod
    def _names_a_real_preset(cls, backbone: str) -> str:
        is_lstm(backbone)
        return backbone

    @field_validator("lstm")
    @classmethod
    def _changes_a_recipe(cls, changes: dict[str, Any]) -> dict[str, Any]:
        try:
            return Recipe.model_validate(changes).model_dump(exclude_unset=True)
        except ValidationError as error:
            problem = error.errors()[0]
            why = (
                "docs/lstm.md lists no such setting"
                if problem["type"] == "extra_forbidden"
                else problem["msg"]
            )
            raise PydanticCustomError(
                "lstm", "{name}: {why}", {"name": problem["loc"][0], "why": why}
            ) from error
