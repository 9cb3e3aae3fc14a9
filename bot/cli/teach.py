"""`sociolect teach`."""

import asyncio
from pathlib import Path

import click

from sociolect.bot.app import App
from sociolect.bot.cli.shared import with_app
from sociolect.bot.imports.lessons import MOST_BYTES, Sheet, read_sheet
from sociolect.bot.store import lessons
from sociolect.bot.wording import printable
from sociolect.engines import SociolectError
from sociolect.engines.mrdf.dialogues import read_corpus


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path), required=False)
@click.option("--starter", is_flag=True, help="Go back to the starter, in place of DIR.")
@click.option("--no-starter", is_flag=True, help="Turn the starter's small talk off.")
@with_app
async def teach(app: App, server: str, folder: Path | None, starter: bool, no_starter: bool) -> None:
    """Give MRDF the dialogues.txt and knowledge.txt in DIR, in place of its starter.

    Name a CSV of questions and answers instead, and it adds them as /teach upload does.
    """
    if starter == bool(folder or no_starter):
        raise SociolectError(
            "Name the folder that holds dialogues.txt and knowledge.txt, or a CSV, or give --starter."
        )
    if folder and _is_sheet(folder):
        await _add_sheet(app, server, folder)
    elif folder or starter:
        await _replace_corpus(app, server, folder)
    if starter or no_starter:
        await lessons.set_starter(app.db, server, starter)
    if no_starter:
        click.echo("MRDF's starter is off.")


def _is_sheet(path: Path) -> bool:
    return path.is_file() and path.name.lower() not in ("dialogues.txt", "knowledge.txt")


async def _add_sheet(app: App, server: str, file: Path) -> None:
    sheet = await asyncio.to_thread(_read_sheet, file)
    counts = await lessons.add_many(app.db, server, None, sheet.lessons)
    click.echo(printable("\n".join([sheet.summary(*counts), *sheet.skipped, *sheet.notes])))


def _read_sheet(file: Path) -> Sheet:
    try:
        with file.open("rb") as stream:
            return read_sheet(stream.read(MOST_BYTES + 1))
    except OSError as error:
        raise SociolectError(f"{file} can't be read: {error.strerror}.") from error


async def _replace_corpus(app: App, server: str, folder: Path | None) -> None:
    corpus = await asyncio.to_thread(read_corpus, folder) if folder else ()
    await lessons.replace_corpus(app.db, server, corpus)
    exchanges = sum(bool(lesson.prompt) for lesson in corpus)
    tagged = sum(bool(lesson.tag) for lesson in corpus)
    counts = (
        f"Exchanges: {exchanges:,}; tagged lines: {tagged:,}; sentences: {len(corpus) - exchanges - tagged:,}"
    )
    click.echo(f"Taught MRDF. {counts}." if corpus else "MRDF is back on its starter.")
