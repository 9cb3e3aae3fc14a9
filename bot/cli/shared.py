"""What the terminal commands share: options, opening the app, errors and signals."""

import asyncio
import errno
import functools
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import click

from sociolect.bot.app import App
from sociolect.bot.cli.progress import AboveProgress
from sociolect.bot.folders import check_server_id
from sociolect.bot.settings import Settings, load_settings
from sociolect.bot.store import servers
from sociolect.engines import SociolectError
from sociolect.engines.registry import DEFAULT_ENGINE, OPTIONAL_ENGINES, engine_names

P = ParamSpec("P")


def _remember_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path:
        context.meta["config"] = path


# Taken before the command's name or after it.
config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    expose_value=False,
    callback=_remember_config,
    help="The settings file.  [default: ./bot.toml]",
)
engine_option = click.option(
    "--engine",
    type=click.Choice([*engine_names(), *OPTIONAL_ENGINES], case_sensitive=False),
    default=DEFAULT_ENGINE,
    show_default=True,
    help="glba writes in a group's style; mrdf says what it was taught; llm asks your own model server.",
)


@contextmanager
def settings_and_errors() -> Iterator[Settings]:
    """Load the settings, and turn what a person can mend into one message and a non-zero exit."""
    os.umask(0o077)
    try:
        yield load_settings(click.get_current_context().meta.get("config"))
    except SociolectError as error:
        raise click.ClickException(str(error)) from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise click.ClickException("The disk is full. Make room, and try again.") from error


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Ctrl-C or SIGTERM cancels the running task, and ends the process once that has cleaned up."""
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task
    received: list[int] = []

    # Not the loop's own kind of handler, which would wait for an import that blocks it.
    def stop(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one doesn't wait
        task.cancel()
        loop.call_soon_threadsafe(lambda: None)  # wakes it

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        if received:  # rather than exit, which would wait for a thread that is reading stdin
            signal.raise_signal(received[0])
        for number, handler in before.items():
            signal.signal(number, handler)


def with_app(command: Callable[Concatenate[App, str, P], Awaitable[None]]) -> Callable[..., None]:
    """Make a click callback of `async def command(app, server, ...)`, adding --server and --config."""

    async def opened(settings: Settings, server: str, options: Any) -> None:
        with _stopping_cleanly():
            app = await App.open(settings)
            try:
                await servers.ensure(app.db, server)
                await command(app, server, **options)  # type: ignore[call-arg]
            finally:
                await app.close()

    @click.option("--server", default="local", show_default=True, metavar="ID", help="Whose data to use.")
    @config_option
    @functools.wraps(command)
    def callback(server: str, **options: Any) -> None:
        logger, handler = logging.getLogger("sociolect"), AboveProgress()
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        click.get_current_context().call_on_close(lambda: logger.removeHandler(handler))
        with settings_and_errors() as settings:
            asyncio.run(opened(settings, check_server_id(server), options))

    return callback
