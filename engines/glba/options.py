"""The `[engines.glba]` table."""

from typing import Any

from pydantic import Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError

from sociolect.engines.engine import EngineOptions
from sociolect.engines.glba.model.description import Description
from sociolect.engines.glba.profiles import AUTO, SMALL, named
from sociolect.engines.glba.profiles.recipe import Decoding, Recipe, is_lstm

PRETRAINED = "pretrained"  # as a backbone's name, the one that the operator has chosen


class GlbaOptions(EngineOptions):
    backbone: str = Field(
        AUTO,
        min_length=1,
        description="`small`, `large`, `multilingual`, a model's name on huggingface.co, a folder, or "
        "`lstm`, which needs no language model. `auto` is `large` where it fits, and otherwise `small`",
    )
    decoding: Decoding | None = Field(
        None, description="`sample`, `beam` or `greedy` for every server, in place of each version's own"
    )
    lstm: dict[str, Any] = Field(
        {}, description="Changes to the LSTM's preset, in a table `[engines.glba.lstm]`: see docs/lstm.md"
    )

    @property
    def configured(self) -> str:
        return AUTO if self.backbone == PRETRAINED else self.backbone

    @property
    def pretrained(self) -> str:
        return AUTO if is_lstm(self.backbone) else self.configured

    def to_train(self, asked: str | None, current: Description | None) -> str:
        """A server keeps a backbone that someone chose for it, and otherwise moves to the configured one."""
        if asked:
            return self.pretrained if asked == PRETRAINED else asked
        if current is None:
            return self.configured
        # The first release didn't record a choice, but had only one backbone that needed none.
        chosen = named(current.backbone).family != SMALL if current.chosen is None else current.chosen
        return current.backbone if chosen else self.configured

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
