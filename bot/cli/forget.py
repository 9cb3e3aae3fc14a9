"""`sociolect forget`."""

import click

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.cli.progress import follow
from sociolect.bot.cli.shared import with_app
from sociolect.bot.store import people
from sociolect.bot.wording import counted

_STILL_READ = (
    "Another program is reading the database, so copies stay in its write-ahead log until that ends and the "
    "bot is next running."
)


@click.command()
@click.argument("author", nargs=-1, required=True)
@with_app
async def forget(app: App, server: str, author: tuple[str, ...]) -> None:
    """Erase one person, given their name or id, and replace the models that learnt from them.

    If several people have that name, they are listed and nobody is erased. Someone with an id in each of
    several apps is erased by giving them all.
    """
    await privacy.finish_withdrawals(app)  # an earlier try that was killed may have left no row to find
    authors = [id_ for who in author for id_ in await people.identify(app.db, server, who)]
    forgotten = await privacy.forget(app, server, authors)
    click.echo(f"Erased {counted(forgotten.erased.messages, 'message')}, and all else held of {author[0]}.")
    if not await app.db.checkpoint():
        click.echo(_STILL_READ, err=True)
    if forgotten.replacement:
        click.echo("Replacing the versions that learnt from them.", err=True)
        await follow(forgotten.replacement)
