"""`sociolect run`."""

import asyncio
import logging

import click

from sociolect.bot.cli.shared import config_option, settings_and_errors
from sociolect.bot.invite import WHERE_TO_GET_A_TOKEN, read_token
from sociolect.engines import SociolectError


@click.command()
@config_option
def run() -> None:
    """Connect to Discord, with the token in DISCORD_TOKEN."""
    with settings_and_errors() as settings:
        if not (token := read_token()):
            raise SociolectError(f"Set DISCORD_TOKEN to your bot's token. {WHERE_TO_GET_A_TOKEN}")
        from sociolect.bot.cogs import standalone  # the other commands start without discord.py

        logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
        logging.getLogger("sociolect").setLevel(logging.INFO)
        asyncio.run(standalone.run(settings, token))
