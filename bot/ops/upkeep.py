"""What a running bot does unasked: expiring data, freeing memory and training on schedule."""

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.store import log, messages, servers, versions
from sociolect.engines.registry import engine_names

_HOUR = 3600
_DAY = 24 * _HOUR
_DELETION_DAYS = 30  # for which neither a late event nor an older export brings a deleted message back


async def every_minute(app: App, now: float) -> None:
    await app.router.tick(now)
    await app.models.unload_unused()
    app.models.log_notices()
    await privacy.scrub(app, now)


async def every_hour(app: App, now: float) -> None:
    """Each process sees to the servers on its own shards."""
    await privacy.finish_withdrawals(app)
    await _expire(app, now)
    # A replacement that failed or was cut short is still owed.
    for server in filter(app.shards.own, {version.server for version in await versions.tainted(app.db)}):
        await privacy.replace_tainted(app, server)
    if app.settings.training.every_hours:
        for server in filter(app.shards.own, await servers.present(app.db)):
            if await _training_is_due(app, server, now) and not app.trainer.is_training(server):
                app.trainer.start(server, engine_names())


async def _expire(app: App, now: float) -> None:
    limits = app.settings.privacy
    for server in filter(app.shards.own, await servers.left_before(app.db, now - limits.grace_days * _DAY)):
        await privacy.erase_server(app, server)
    await log.expire_deletions(app.db, now - _DELETION_DAYS * _DAY)
    if limits.retention_days:
        for server in filter(app.shards.own, await servers.listed(app.db)):
            await log.expire(app.db, server, now - limits.retention_days * _DAY)


async def _training_is_due(app: App, server: str, now: float) -> bool:
    schedule = app.settings.training
    last = await versions.latest_job(app.db, server)
    if last and now - last.started_at < schedule.every_hours * _HOUR:
        return False
    new = await messages.count_learnable(
        app.db, server, schedule.use_discord_logs, last.last_key if last else 0
    )
    return sum(new.values()) >= schedule.min_new_messages
