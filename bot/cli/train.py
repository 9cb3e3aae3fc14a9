"""`sociolect train`."""

import click

from sociolect.bot.app import App
from sociolect.bot.cli.progress import follow
from sociolect.bot.cli.shared import engine_option, with_app


@click.command()
@engine_option
@click.option(
    "--backbone",
    metavar="NAME",
    help="What to train glba on: small, large, multilingual, pretrained (the configured model), lstm, "
    "lstm:paper, lstm:talks-like-you, a Hugging Face model or a local folder. The server remembers it.",
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 10**6, min_open=True),
    metavar="N",
    help="The time budget.  [default: training.minutes]",
)
@click.option("--fresh", is_flag=True, help="Discard an unfinished lstm run, rather than resume it.")
@with_app
async def train(
    app: App, server: str, engine: str, backbone: str | None, minutes: float | None, fresh: bool
) -> None:
    """Train a new version, and switch to it if it is better."""
    job = app.trainer.start(server, [engine], minutes=minutes, backbone=backbone, fresh=fresh)
    await follow(job, app.trainer)
