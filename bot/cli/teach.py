"""`sociolect teach`."""

import asyncio
from pathlib import Path

import click

from sociolect.bot.app import App
from sociolect.bot.cli.shared import with_app
from sociolect.bot.store import lessons
from sociolect.engines import SociolectError
from sociolect.engines.mrdf.dialogues import read_corpus


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path), required=False)
@click.option("--starter", is_flag=True, help="Go back to the starter, in place of DIR.")
@with_app
async def teach(app: App, server: str, folder: Path | None, starter: bool) -> None:
    """Give MRDF the dialogues.txt and knowledge.txt in DIR, in place of its starter."""
    if starter == bool(folder):
        raise SociolectError("Name the folder that holds dialogues.txt and knowledge.txt, or give --starter.")
    corpus = await asyncio.to_thread(read_corpus, folder) if folder else ()
    await lessons.replace_corpus(app.db, server, corpus)
    exchanges = sum(bool(lesson.prompt) for lesson in corpus)
    tagged = sum(bool(lesson.tag) for lesson in corpus)
    counts = (
        f"Exchanges: {exchanges:,}; tagged lines: {tagged:,}; sentences: {len(corpus) - exchanges - tagged:,}"
    )
    click.echo(f"Taught MRDF. {counts}." if corpus else "MRDF is back on its starter.")
