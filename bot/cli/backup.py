"""`sociolect backup`."""

import signal
from pathlib import Path

import click

from sociolect.bot.cli.shared import config_option, settings_and_errors
from sociolect.bot.folders import Folders
from sociolect.bot.ops.backup import back_up
from sociolect.bot.wording import counted


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@config_option
def backup(folder: Path) -> None:
    """Copy every server's data and models to a new folder. The bot may be running.

    To restore, stop the bot and put a copy of DIR in the data folder's place.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no partial copy stays
    with settings_and_errors() as settings:
        made = back_up(Folders(settings.data_dir), folder)
    for server, engine, number in made.damaged:
        click.echo(f"Warning: left out {engine} version {number} of server {server}, as damaged.", err=True)
    held = f"{counted(made.messages, 'message')} and {counted(made.versions, 'model version')}"
    click.echo(f"Backed up {held} to {folder}.")
    click.echo("Forgetting someone later does not reach this copy, so delete it in time.", err=True)
