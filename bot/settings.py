"""The operator's settings: defaults, then `bot.toml`, then `SOCIOLECT_*` environment variables."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from sociolect.engines import EngineOptions, SociolectError
from sociolect.engines.registry import OPTIONAL_ENGINES, engine_class, engine_names
from sociolect.engines.text.writing import LANGUAGES


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ChatSettings(_Table):
    blocklist: tuple[str, ...] = Field((), description="Phrases never posted in any server")
    burst_seconds: float = Field(1.0, ge=0, le=30, description="How long a pause ends someone's turn")
    typing_speed: float = Field(
        20.0, gt=0, description="Characters a second, for pacing a turn's later replies"
    )
    follow_up_seconds: float = Field(
        90.0, ge=0, description="How long after a reply its partner needs no mention"
    )
    silence_minutes: float = Field(
        30.0, ge=1, le=720, description="How long a lull is a silence, where speaking first is on"
    )
    turns_per_minute: int = Field(
        20, ge=0, description="How often one person is answered in a server, at most; 0 is no limit"
    )
    max_wait_seconds: float = Field(
        20.0, gt=0, description="How long a turn may wait for a busy engine before it is dropped"
    )


class DiscordSettings(_Table):
    command_group: str = Field(
        "", description="A name to put every slash command under, as in `/sociolect style`; empty for none"
    )

    @field_validator("command_group")
    @classmethod
    def _is_a_command_name(cls, name: str) -> str:
        if name != name.lower() or not re.fullmatch(r"[-\w]{0,32}", name):
            raise PydanticCustomError("command_name", "Use up to 32 lower-case letters, digits, - or _")
        return name


class TrainingSettings(_Table):
    use_discord_logs: bool = Field(
        False,
        description="Whether to learn from messages read through Discord's API, which needs its permission",
    )
    minutes: float = Field(15.0, gt=0, description="The time budget for each engine")
    keep_versions: int = Field(
        3, ge=1, description="Versions kept for each engine of each server, the active one included"
    )
    every_hours: float = Field(
        0.0, ge=0, description="The least time between scheduled retrainings; 0 schedules none"
    )
    min_new_messages: int = Field(200, ge=1, description="How much must be new for a scheduled retraining")


class GuardSettings(_Table):
    enabled: bool = Field(True, description="Whether bait, crises and harmful replies are looked for")
    crisis_reply: str | dict[str, str] = Field(
        "",
        description="What to tell someone who may hurt themselves, in place of the built-in reply: one text, "
        "or a table of texts by language, such as `en` and `ja`",
    )

    @field_validator("crisis_reply")
    @classmethod
    def _can_be_posted(cls, reply: str | dict[str, str]) -> str | dict[str, str]:
        texts = reply if isinstance(reply, dict) else {"en": reply} if reply else {}
        if not texts.keys() <= LANGUAGES:
            raise PydanticCustomError("language", f"The languages are {', '.join(sorted(LANGUAGES))}")
        if not all(text.strip() and len(text) <= 2000 for text in texts.values()):
            raise PydanticCustomError("length", "A text must have 1 to 2,000 characters")
        return reply


class EncoderSettings(_Table):
    enabled: bool = Field(
        True,
        description="Whether to download and use the sentence encoder. Without it, the guard, memory and "
        "MRDF work from words alone",
    )


class PrivacySettings(_Table):
    retention_days: float = Field(
        365.0, ge=0, description="When logged messages are deleted; 0 is never. Imports stay"
    )
    grace_days: float = Field(7.0, ge=0, description="When a server that removed the bot is erased")
    policy_url: str = Field("", description="Linked from the logging notice and `/privacy show`")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SOCIOLECT_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    data_dir: Path = Field(
        Path("data"),
        description="The database and trained models. In a file, a relative path is relative to that file",
    )
    chat: ChatSettings = ChatSettings.model_validate({})
    discord: DiscordSettings = DiscordSettings.model_validate({})
    training: TrainingSettings = TrainingSettings.model_validate({})
    privacy: PrivacySettings = PrivacySettings.model_validate({})
    guard: GuardSettings = GuardSettings.model_validate({})
    encoder: EncoderSettings = EncoderSettings.model_validate({})
    engines: dict[str, dict[str, Any]] = Field(
        {}, description="Each engine's own settings, in a table such as `[engines.glba]`"
    )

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

    @property
    def offered_engines(self) -> list[str]:
        optional = (name for name in OPTIONAL_ENGINES if name in self.engines)
        return [*engine_names(), *(name for name in optional if self.engine_options(name).complete)]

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
