"""`sociolect export`."""

import shutil
import sys
import tempfile

import click

from sociolect.bot.app import App
from sociolect.bot.cli.shared import with_app
from sociolect.bot.ops.exporting import message_line, pair_lines
from sociolect.bot.store import messages
from sociolect.bot.transcripts.building import conversations, left_out


@click.command()
@click.option("--pairs", is_flag=True, help="Print the prompts and replies that training would use.")
@with_app
async def export(app: App, server: str, pairs: bool) -> None:
    """Print the stored messages as JSON Lines."""
    # Through a file with no name: a paused reader would otherwise keep erased rows alive in the database.
    with tempfile.TemporaryFile(dir=app.folders.root) as spool:
        if pairs:
            use_logs = app.settings.training.use_discord_logs
            async for conversation in conversations(app.db, server, use_logs):
                spool.writelines(line.encode() for line in pair_lines(conversation))
            if note := await left_out(app.db, server, use_logs):
                click.echo(note, err=True)
        else:
            async for message in messages.stored(app.db, server):
                spool.write(message_line(message).encode())
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
    sys.stdout.buffer.flush()
