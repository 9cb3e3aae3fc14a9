"""`sociolect import` and `sociolect imports`."""

import asyncio
from pathlib import Path

import click
from tqdm import tqdm

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.cli.progress import follow
from sociolect.bot.cli.shared import with_app
from sociolect.bot.imports import Wishes, import_paths, regroup, report
from sociolect.bot.imports.formats.times import DateOrder
from sociolect.bot.imports.grouping import VOICE_MESSAGES
from sociolect.bot.store import imports as stored

_voices_option = click.option(
    "--voices",
    is_flag=True,
    help=f"Make each person with {VOICE_MESSAGES} or more messages a voice of their own.",
)


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--date-order",
    type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
    help="How to read a date such as 01/02/24, where the file doesn't show it.",
)
@click.option("--group", "groups", metavar="AUTHOR=G", multiple=True, help="Put an author in a group.")
@_voices_option
@with_app
async def import_(
    app: App,
    server: str,
    paths: tuple[Path, ...],
    date_order: DateOrder | None,
    groups: tuple[str, ...],
    voices: bool,
) -> None:
    """Store chat exports: files, zips or folders.

    Reads WhatsApp, Telegram, LINE, Signal, Messenger, Instagram, DiscordChatExporter, Discord's data
    package, Slack, CSV and JSON Lines. Importing a chat again adds only what is new.
    """
    wishes, task = Wishes.parse(groups, voices), asyncio.current_task()
    with tqdm(desc="reading", unit=" messages", unit_scale=True, leave=False, delay=1, disable=None) as bar:

        def progress(read: int) -> None:
            if task and task.cancelling():  # Ctrl-C, which asyncio would deliver only after the commit
                raise asyncio.CancelledError
            bar.update(read - bar.n)

        summary = import_paths(app.db.path, server, paths, wishes, date_order, progress)
    for warning in report.warnings(summary):
        click.echo(warning, err=True)
    click.echo(await report.imported(app, server, summary, report.in_terminal(app.settings, server)))


class _ListsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = any(arg in self.commands or arg in ctx.help_option_names for arg in args)
        has_only_options = not args or args[0].startswith("-")
        return super().parse_args(ctx, ["list", *args] if has_only_options and not is_named else args)


@click.group(cls=_ListsByDefault)
def imports() -> None:
    """List imports, undo one, or put their authors in groups."""


@imports.command("list")
@with_app
async def list_imports(app: App, server: str) -> None:
    """Show each import's number and what it holds."""
    click.echo(report.listing(await stored.listed(app.db, server)))


@imports.command()
@click.argument("number", type=int)
@with_app
async def undo(app: App, server: str, number: int) -> None:
    """Delete what an import added, and replace the models that learnt from it."""
    undone, replacement = await privacy.undo_import(app, server, number)
    click.echo(report.undone(number, undone))
    if replacement:
        click.echo("Replacing the versions that learnt from it.", err=True)
        await follow(replacement)


@imports.command()
@click.argument("assignments", metavar="[AUTHOR=G]...", nargs=-1)
@_voices_option
@with_app
async def group(app: App, server: str, assignments: tuple[str, ...], voices: bool) -> None:
    """Put imported authors in groups. AUTHOR=default takes one out."""
    if not (assignments or voices):
        raise click.UsageError("Give AUTHOR=G, or --voices.")
    grouping = regroup(app.db.path, server, Wishes.parse(assignments, voices))
    click.echo(report.regrouped(grouping, report.in_terminal(app.settings, server)))
