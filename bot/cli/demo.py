"""`sociolect demo`: from nothing to a chat with four made-up friends."""

import asyncio
from importlib.resources import as_file, files

import click

from sociolect.bot.app import App
from sociolect.bot.cli.chat import chat
from sociolect.bot.cli.progress import follow
from sociolect.bot.cli.shared import config_option, engine_option, with_app
from sociolect.bot.imports import Wishes, import_paths
from sociolect.bot.store import versions
from sociolect.bot.wording import counted

_SERVER = "demo"  # so that the friends never mix with the operator's own chats
_INTRODUCTION = """
You are talking to Gus's voice. Ask what Priya is allergic to, or what Tess does for a living.
/style priya, /style marlowe and /style tess change the voice, and /why shows what it recalled."""


@click.command()
@engine_option
@click.option(
    "--minutes",
    type=click.FloatRange(0, 10**6, min_open=True),
    default=2,
    show_default=True,
    metavar="N",
    help="How long to train, the first time.",
)
@config_option
@click.pass_context
def demo(context: click.Context, engine: str, minutes: float) -> None:
    """Import a chat between four made-up friends, train briefly, and talk to them.

    It is all kept in the server called demo, apart from your own data.
    """
    context.invoke(_prepare, server=_SERVER, engine=engine, minutes=minutes)
    click.echo(_INTRODUCTION, err=True)
    context.invoke(chat, server=_SERVER, engine=engine, style="gus")


@click.command()
@with_app
async def _prepare(app: App, server: str, engine: str, minutes: float) -> None:
    with as_file(files("sociolect.bot") / "demo" / "friends.txt") as path:
        summary = await asyncio.to_thread(
            import_paths, app.db.path, server, [path], Wishes(voices=True), "dmy"
        )
    if summary.added:
        click.echo(
            f"Imported {counted(summary.added, 'message')} of a made-up chat between friends.", err=True
        )
    if not await versions.active(app.db, server, engine):
        click.echo(
            f"Training for about {minutes:g} min, after any first download. This happens once.", err=True
        )
        await follow(app.trainer.start(server, [engine], minutes=minutes), app.trainer)
