"""What the bot and its training process tell each other, one JSON document a line."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from sociolect.bot.settings import Settings
from sociolect.engines import TrainingReport


class Order(BaseModel):
    settings: Settings
    server: str
    engine: str
    output: Path
    current: Path | None
    backbone: str | None
    seconds: float
    fresh: bool = False
    last_key: int | None = None  # of the newest message to read


class Update(BaseModel):
    """Progress, a line for the operator's log, or the end: a report or an error."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    stage: str = ""
    done: float = 0.0
    log: tuple[int, str] | None = None
    report: TrainingReport | None = None
    error: str | None = None
    too_little_data: bool = False
