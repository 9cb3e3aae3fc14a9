"""Finds engines by name: the built-in ones, and other packages' `sociolect.engines` entry points."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from sociolect.engines.engine import Engine
from sociolect.engines.errors import SociolectError

DEFAULT_ENGINE = "glba"

_GROUP = "sociolect.engines"
_BUILT_IN = {
    "glba": "sociolect.engines.glba:GlbaEngine",
    "mrdf": "sociolect.engines.mrdf:MrdfEngine",
    "llm": "sociolect.engines.llm:LlmEngine",
}
OPTIONAL_ENGINES = ("llm",)  # offered only once the operator has set them up, and never trained


@cache
def _entries() -> dict[str, EntryPoint]:
    built_in = {name: EntryPoint(name, target, _GROUP) for name, target in _BUILT_IN.items()}
    return built_in | {
        entry.name: entry for entry in entry_points(group=_GROUP) if entry.name not in built_in
    }


def engine_names() -> list[str]:
    """Those that every server has."""
    return [name for name in _entries() if name not in OPTIONAL_ENGINES]


def engine_class(name: str) -> type[Engine]:
    if name not in _entries():
        raise SociolectError(f"There is no engine called {name!r}. Choose from: {', '.join(_entries())}.")
    found: type[Engine] = _entries()[name].load()
    return found
