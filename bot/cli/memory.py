"""`sociolect memory`."""

import click

from sociolect.bot.app import App
from sociolect.bot.cli.shared import with_app
from sociolect.bot.memory import switches
from sociolect.bot.wording import printable


@click.command()
@click.argument("action", type=click.Choice(["show", "on", "off"], case_sensitive=False), default="show")
@click.option("--import", "number", type=int, metavar="N", help="Only this import.")
@click.option("--voice", metavar="GROUP", help="Only this voice or group.")
@with_app
async def memory(app: App, server: str, action: str, number: int | None, voice: str | None) -> None:
    """Show what the voices may recall, or turn that on or off."""
    if action == "show":
        text = await switches.overview(app.db, server)
    else:
        text = await switches.switch(app.db, server, action == "on", number, voice)
    click.echo(printable(text))
