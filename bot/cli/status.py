"""`sociolect status`."""

import click

from sociolect.bot.app import App
from sociolect.bot.cli.shared import with_app
from sociolect.bot.ops.status import for_the_operator


@click.command()
@with_app
async def status(app: App, server: str) -> None:
    """Show the running bots' queues and reply times, the versions, and the use of the disk."""
    click.echo("\n".join(await for_the_operator(app, server)))
