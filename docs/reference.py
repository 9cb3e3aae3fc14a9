"""Writes the parts of the manual that come from the code: `make docs`, or with --check, `make lint`.

A page marks one with `<!-- generated: NAME -->` and `<!-- end -->`. NAME is in PARTS, or is a script.
"""

import inspect
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from discord import app_commands
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from sociolect.bot.cli import main as terminal
from sociolect.bot.cogs import COGS
from sociolect.bot.cogs.base import AdminCog
from sociolect.bot.settings import Settings
from sociolect.engines.registry import OPTIONAL_ENGINES, engine_class, engine_names

DOCS = Path(__file__).parent
_MARKED = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SHARED_OPTIONS = {"server", "config", "engine"}  # the page gives these once
_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def slash_commands(*, admin: bool) -> str:
    rows = []
    for kind in COGS:
        if issubclass(kind, AdminCog) != admin:
            continue
        cog = kind.__new__(kind)  # which binds its commands, and needs no bot
        for command in cog.walk_app_commands():
            if isinstance(command, app_commands.Command):
                usage = " ".join([f"/{command.qualified_name}", *map(_slash_option, command.parameters)])
                rows.append((f"`{usage}`", command.description))
    return _table(("Command", "Does"), rows)


def _slash_option(option: app_commands.Parameter) -> str:
    values = "|".join(str(choice.value) for choice in option.choices)
    if option.max_value is not None:
        unit = " characters" if option.type.name == "string" else ""
        values = f"{option.min_value:g}-{option.max_value:g}{unit}"
    usage = f"{option.display_name}:{values}" if values else option.display_name
    return usage if option.required else f"[{usage}]"


def terminal_commands() -> str:
    return _table(("Command", "Does"), _terminal_rows(click.Context(terminal, info_name="")))


def _terminal_rows(parent: click.Context) -> Iterator[tuple[str, str]]:
    assert isinstance(parent.command, click.Group)
    for name, command in parent.command.commands.items():
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from _terminal_rows(context)
            continue
        arguments = [piece for it in command.params for piece in it.get_usage_pieces(context)]
        shown = [
            it for it in command.params if isinstance(it, click.Option) and it.name not in _SHARED_OPTIONS
        ]
        options = [f"[{record[0]}]" for it in shown if (record := it.get_help_record(context))]
        usage = " ".join([context.command_path, *arguments, *options]).replace(" INTEGER RANGE", " N")
        summary = inspect.cleandoc(command.help or "").partition("\n\n")[0]
        yield f"`{usage}`", " ".join(summary.split())


def settings() -> str:
    return _table(("Setting", "Default", "Meaning"), _settings_of(Settings, ""))


def _settings_of(model: type[BaseModel], prefix: str) -> Iterator[tuple[str, ...]]:
    for name, field in model.model_fields.items():
        if name == "engines":
            for engine in (*engine_names(), *OPTIONAL_ENGINES):
                yield from _settings_of(engine_class(engine).Options, f"engines.{engine}.")
        elif isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            if field.description:  # a table with a page of its own
                yield f"`[{prefix}{name}]`", "", field.description
            else:
                yield from _settings_of(field.annotation, f"{prefix}{name}.")
        elif field.description:
            allowed = _allowed(field)
            meaning = f"{field.description} ({allowed})" if allowed else field.description
            yield f"`{prefix}{name}`", _as_toml(field.default), meaning
        else:
            sys.exit(f"The setting {prefix}{name} has no description.")


def _as_toml(value: Any) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return "" if value is None else f"`{json.dumps(value, default=str)}`"


def _allowed(field: FieldInfo) -> str:
    choices = [_as_toml(it) for it in getattr(field.annotation, "__args__", ()) if isinstance(it, str)]
    bounds = [
        f"{sign}{getattr(rule, name):,}"
        for rule in field.metadata
        for name, sign in _BOUNDS.items()
        if hasattr(rule, name)
    ]
    return ", ".join(choices + bounds)


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    first, *rest = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows))
    return f"| {first} |\n{'|---' * len(header)}|\n" + "".join(f"| {line} |\n" for line in rest)


PARTS: dict[str, Callable[[], str]] = {
    "members": partial(slash_commands, admin=False),
    "admins": partial(slash_commands, admin=True),
    "terminal": terminal_commands,
    "settings": settings,
}


def _filled(marked: re.Match[str]) -> str:
    opening, name, closing = marked.groups()
    if name in PARTS:
        return opening + PARTS[name]() + closing
    return f"{opening}```python\n{(DOCS / name).read_text('utf-8')}```\n{closing}"


def main() -> None:
    for page in sorted(DOCS.glob("*.md")):
        written = page.read_text("utf-8")
        if (current := _MARKED.sub(_filled, written)) != written:
            if "--check" in sys.argv:
                sys.exit(f"docs/{page.name} is out of date. Run `make docs`.")
            page.write_text(current, "utf-8")


if __name__ == "__main__":
    main()
