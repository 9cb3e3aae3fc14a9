"""The operator's settings: defaults, then `bot.toml`, then `SOCIOLECT_*` environment variables."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from sociolect.engines import EngineOptions, SociolectError
from sociolect.engines.registry import engine_class


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ChatSettings(_Table):
    blocklist: tuple[str, ...] = ()
    burst_seconds: float = Field(1.0, ge=0, le=30)
    typing_speed: float = Field(20.0, gt=0)
    follow_up_seconds: float = Field(90.0, ge=0)
    silence_minutes: float = Field(30.0, ge=1, le=720)


class TrainingSettings(_Table):
    use_discord_logs: bool = False
    minutes: float = Field(15.0, gt=0)
    keep_versions: int = Field(3, ge=1)
    every_hours: float = Field(0.0, ge=0)
    min_new_messages: int = Field(200, ge=1)


class PrivacySettings(_Table):
    retention_days: float = Field(365.0, ge=0)
    grace_days: float = Field(7.0, ge=0)
    policy_url: str = ""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SOCIOLECT_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    data_dir: Path = Path("data")
    chat: ChatSettings = ChatSettings.model_validate({})
    training: TrainingSettings = TrainingSettings.model_validate({})
    privacy: PrivacySettings = PrivacySettings.model_validate({})
    engines: dict[str, dict[str, Any]] = {}

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    def engine_options(self, engine: str) -> EngineOptions:
        options = engine_class(engine).Options
        try:
            return options.model_validate(self.engines.get(engine, {}))
        except ValidationError as error:
            raise SociolectError(_explain(error, options, f"engines.{engine}.")) from error


def load_settings(path: Path | None = None) -> Settings:
    """Read `path`, else the file that `SOCIOLECT_CONFIG` names, else `./bot.toml` if there is one."""
    named = path or os.environ.get("SOCIOLECT_CONFIG")
    path = Path(named or "bot.toml")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}
    except OSError as error:
        raise SociolectError(f"The settings file {path} can't be read: {error.strerror}.") from error
    except ValueError as error:
        raise SociolectError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    # A relative folder is beside the file, so the data is the same wherever the command is run from.
    if isinstance(folder := table.get("data_dir", "data"), str):
        table["data_dir"] = path.parent / Path(folder).expanduser()
    try:
        # Checked apart, as the constructor would take a name such as `_env_file` for an option of its own.
        if unknown := [name for name in table if name not in Settings.model_fields]:
            raise SociolectError(_no_such(unknown[0], Settings))
        settings = Settings(**table)
        for engine in settings.engines:
            settings.engine_options(engine)
    except ValidationError as error:
        raise SociolectError(f"{path}: {_explain(error, Settings)}") from error
    except (SociolectError, SettingsError) as error:
        raise SociolectError(f"{path}: {error}") from error
    return settings


def _explain(error: ValidationError, model: type[BaseModel], prefix: str = "") -> str:
    problems = []
    for problem in error.errors():
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            problems.append(_no_such(name, model, prefix))
        else:
            problems.append(f"{prefix}{name} can't be {problem['input']!r}. {problem['msg']}.")
    return " ".join(problems)


def _no_such(name: str, model: type[BaseModel], prefix: str = "") -> str:
    if "token" in name.lower():
        advice = "The token stays out of files: set DISCORD_TOKEN."
    elif close := difflib.get_close_matches(name.lower(), _names(model), n=1):
        advice = f"Did you mean {prefix}{close[0]}?"
    else:
        advice = "docs/settings.md lists them."
    return f"There is no setting {prefix}{name}. {advice}"


def _names(model: type[BaseModel]) -> list[str]:
    names = list(model.model_fields)
    for table, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            names += [f"{table}.{name}" for name in type(field.default).model_fields]
    return names
