"""What other packages rely on. Once released, a line of public_surface.txt never changes."""

import dataclasses
import enum
import inspect
import re
from pathlib import Path

import sociolect.bot
from sociolect import engines

ROOT = Path(__file__).parents[2]


def describe(name, thing):
    if not inspect.isclass(thing) or thing.__module__ == "collections.abc":
        yield f"{name} = {thing}"
    elif issubclass(thing, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in thing)
    else:
        yield f"{name}({', '.join(base.__name__ for base in thing.__bases__)})"
        if dataclasses.is_dataclass(thing):  # by position, which callers may rely on
            for position, field in enumerate(inspect.signature(thing).parameters.values()):
                yield f"{name}[{position}] {field.replace(default=field.empty)}{optional(field)}"
        for member, function in vars(thing).items():
            if inspect.isfunction(function) and (member[0] != "_" or thing is engines.Engine):
                must = " (abstract)" * getattr(function, "__isabstractmethod__", False)
                awaited = "async " * inspect.iscoroutinefunction(function)
                yield f"{awaited}{name}.{member}{inspect.signature(function)}{must}"


def optional(field):
    return "" if field.default is field.empty else " (optional)"


def surface():
    lines = [line for name in engines.__all__ for line in describe(name, getattr(engines, name))]
    return [re.sub(r"\b(?:[a-z]+\.)+(?=[A-Z])", "", line) for line in lines]  # modules are not public


def test_the_engine_interface_is_as_pinned():
    pinned = Path(__file__).with_name("public_surface.txt").read_text().splitlines()
    assert set(pinned) - set(surface()) == set(), "gone or changed"
    assert set(surface()) - set(pinned) == set(), "new"


def test_the_extension_offers_only_setup():
    assert sociolect.bot.__all__ == ["setup"]


def test_the_manual_gives_every_public_name():
    page = (ROOT / "docs/extending.md").read_text()
    assert [name for name in engines.__all__ if f"`{name}`" not in page] == []
