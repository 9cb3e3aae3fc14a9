"""`sociolect train`."""

import click

from sociolect.bot.app import App
from sociolect.bot.cli.shared import engine_option, follow, with_app


@click.command()
@engine_option
@click.option("--backbone", metavar="NAME", help="A Hugging Face model or a local folder to train glba on.")
@click.option(
    "--minutes",
    type=click.FloatRange(0, 10**6, min_open=True),
    metavar="N",
    help="The time budget.  [default: training.minutes]",
)
@with_app
async def train(app: App, server: str, engine: str, backbone: str | None, minutes: float | None) -> None:
    """Train a new version, and switch to it if it is better."""
    await follow(app.trainer.start(server, [engine], minutes=minutes, backbone=backbone))
