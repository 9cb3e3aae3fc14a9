"""`sociolect check`."""

import click

from sociolect.bot.app import App
from sociolect.bot.cli.shared import with_app
from sociolect.bot.ops.invite import WHERE_TO_GET_A_TOKEN, application_id, invite_link, read_token
from sociolect.bot.store import messages, versions
from sociolect.bot.store.database import DAMAGED
from sociolect.bot.training.version_store import is_intact
from sociolect.bot.transcripts.building import left_out
from sociolect.bot.wording import counted
from sociolect.engines import SociolectError


@click.command()
@with_app
async def check(app: App, server: str) -> None:
    """Validate the settings, data and models, and print the invite link."""
    click.echo("settings: ok")
    if await app.db.value("PRAGMA integrity_check") != "ok":
        raise SociolectError(DAMAGED)
    use_logs = app.settings.training.use_discord_logs
    learnable = sum((await messages.count_learnable(app.db, server, use_logs)).values())
    click.echo(f"data: ok, in {app.folders.root}")
    click.echo(f"  Server {server} has {counted(learnable, 'message')} to learn from.")
    if note := await left_out(app.db, server, use_logs):
        click.echo(f"  {note}")
    await _verify_versions(app)
    for engine in app.settings.offered_engines:
        active = await versions.active(app.db, server, engine)
        described = app.models.engine(engine).check(await app.models.active_folder(server, engine))
        click.echo(f"{engine}: {f'version {active.number}, ' if active else ''}{described}")
        if active and active.tainted:
            click.echo(
                f"  It learnt from messages since erased. Replace it: sociolect train --engine {engine}"
            )
    if token := read_token():
        click.echo(f"invite: {invite_link(application_id(token))}")
    else:
        click.echo(f"invite: set DISCORD_TOKEN to see the link. {WHERE_TO_GET_A_TOKEN}")


async def _verify_versions(app: App) -> None:
    """Of every server, as after a restore or a move any of them may have suffered."""
    active = await app.db.all("SELECT server, engine, number FROM versions WHERE active")
    damaged = [
        f"Version {number} of {engine} is damaged. "
        f"Replace it: sociolect train --engine {engine} --server {server}"
        for server, engine, number in active
        if not is_intact(app.folders.version(server, engine, number))
    ]
    if damaged:
        raise SociolectError("\n".join(damaged))
