"""`sociolect run`."""

import asyncio
import ctypes
import gc
import logging
import sys
from typing import Any

import click

from sociolect.bot.cli.sharding import chosen_shards, shard_options
from sociolect.bot.cli.shared import config_option, settings_and_errors
from sociolect.bot.ops.invite import WHERE_TO_GET_A_TOKEN, read_token
from sociolect.engines import SociolectError
from sociolect.engines.logs import drop_exception_messages, report_crash

_M_MMAP_THRESHOLD = -3  # from malloc.h


@click.command()
@shard_options
@config_option
def run(shard_count: int | None, shard_ids: str | None) -> None:
    """Connect to Discord, with the token in DISCORD_TOKEN."""
    with settings_and_errors() as settings:
        shards = chosen_shards(shard_count, shard_ids)
        if not (token := read_token()):
            raise SociolectError(f"Set DISCORD_TOKEN to your bot's token. {WHERE_TO_GET_A_TOKEN}")
        from sociolect.bot.cogs import standalone  # the other commands start without discord.py

        _start_logging()
        _tune_interpreter()
        with asyncio.Runner() as runner:
            runner.get_loop().set_exception_handler(_log_stray_failure)
            runner.run(standalone.run(settings, token, shards))


def _start_logging() -> None:
    """The process is ours, so other libraries' tracebacks are kept from quoting anyone too."""
    handler = logging.StreamHandler()
    handler.addFilter(drop_exception_messages)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", handlers=[handler])
    logging.getLogger("sociolect").setLevel(logging.INFO)
    sys.excepthook = report_crash


def _tune_interpreter() -> None:
    gc.callbacks.append(_LibraryFreezer())
    # By default a growing backlog is walked again and again, which takes a third of the event loop's time.
    gc.set_threshold(10_000, 10, 20)
    # GLBA's thread gives up the GIL at every tensor operation, and a busy loop would keep it for 5 ms.
    sys.setswitchinterval(0.0001)
    # asyncio takes 256 KB for each read and shrinks it. Taken from glibc's heap, that fragments the heap.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 256 * 1024)


class _LibraryFreezer:
    """Takes big libraries out of the collector's sight once they are imported.

    A full collection would walk all of PyTorch's objects, holding the event loop for a third of a second. And
    Python makes one only when garbage may be a quarter of all that it tracks, so memory would climb on.
    """

    def __init__(self) -> None:
        self._modules = 0

    def __call__(self, phase: str, info: dict[str, int]) -> None:
        if phase == "stop" and info["generation"] == 2 and len(sys.modules) > self._modules + 100:
            self._modules = len(sys.modules)
            gc.freeze()


def _log_stray_failure(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio's own report would show a callback's arguments and a task's result."""
    what = context["message"].partition("(")[0]
    logging.getLogger("asyncio").error("%s", what, exc_info=context.get("exception"))
