"""The options that name shards, and `sociolect split`."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

import click

from sociolect.bot.cli.shared import config_option, settings_and_errors
from sociolect.bot.folders import Folders
from sociolect.bot.ops import backup
from sociolect.bot.ops.shards import Shards
from sociolect.bot.wording import counted
from sociolect.engines import SociolectError


def shard_options(command: Callable[..., None]) -> Callable[..., None]:
    count = click.option(
        "--shard-count",
        type=click.IntRange(1, 2**16),
        metavar="N",
        help="How many shards there are, over all processes.  [default: 1]",
    )
    ids = click.option("--shard-ids", metavar="IDS", help="Which of them, as in 0,1.  [default: all]")
    return count(ids(command))


def chosen_shards(count: int | None, ids: str | None) -> Shards:
    if ids is None:
        return Shards(count or 1, tuple(range(count or 1)))
    if count is None:
        raise SociolectError("--shard-ids needs --shard-count, the number of shards over all processes.")
    if not re.fullmatch(r" *\d{1,9} *(, *\d{1,9} *)*", ids):
        raise SociolectError("--shard-ids takes numbers with commas between them, as in 0,1.")
    return Shards(count, tuple(sorted(set(map(int, ids.split(","))))))


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@shard_options
@config_option
def split(folder: Path, shard_count: int | None, shard_ids: str | None) -> None:
    """Copy some shards' servers to a new data folder, for another machine. Stop the bot first."""
    with settings_and_errors() as settings:
        if shard_ids is None:
            raise SociolectError("Say which shards to copy, as in --shard-count 2 --shard-ids 1.")
        shards = chosen_shards(shard_count, shard_ids)
        copied = asyncio.run(backup.split(Folders(settings.data_dir), folder, shards))
    click.echo(f"Copied {counted(copied, 'server')}, for {shards}, to {folder}.")
    click.echo(f"Once every shard has its copy, delete {settings.data_dir}: no erasing reaches it.", err=True)
