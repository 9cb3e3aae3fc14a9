"""The terminal commands: a thin layer over the same app as the cogs."""

import click

from sociolect.bot.cli import (
    backup,
    chat,
    check,
    demo,
    export,
    forget,
    imports,
    memory,
    reply,
    run,
    score,
    sharding,
    status,
    teach,
    train,
)
from sociolect.bot.cli.shared import config_option


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="sociolect")
@config_option
def main() -> None:
    """A Discord bot that talks the way a group of people talks."""


for command in (
    demo.demo,
    chat.chat,
    run.run,
    reply.reply,
    imports.import_,
    imports.imports,
    export.export,
    teach.teach,
    train.train,
    memory.memory,
    score.score,
    forget.forget,
    check.check,
    status.status,
    backup.backup,
    sharding.split,
):
    main.add_command(command)
