"""`sociolect forget`."""

import click

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.cli.progress import follow
from sociolect.bot.cli.shared import with_app
from sociolect.bot.store import people
from sociolect.bot.wording import counted


@click.command()
@click.argument("author")
@with_app
async def forget(app: App, server: str, author: str) -> None:
    """Erase one person, given their name or id, and replace the models that learnt from them."""
    await privacy.finish_withdrawals(app)  # an earlier try that was killed may have left no row to find
    forgotten = await privacy.forget(app, server, await people.identify(app.db, server, author))
    click.echo(f"Erased {counted(forgotten.erased.messages, 'message')}, and all else held of {author}.")
    if forgotten.replacement:
        click.echo("Replacing the versions that learnt from them.", err=True)
        await follow(forgotten.replacement)
