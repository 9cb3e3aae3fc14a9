"""Taking an import back, from the models too."""

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.store import imports
from sociolect.bot.training.job import Job


async def undo(app: App, server: str, key: int) -> tuple[imports.Undone, Job | None]:
    """Also returns the job, if one is needed, that replaces the versions that learnt from it."""
    extent = await imports.extent(app.db, server, key)
    await privacy.before_withdrawal(app, server, extent.first_key, extent.discord_only)
    undone = await imports.delete(app.db, server, extent)
    return undone, await privacy.after_withdrawal(app, server, extent.first_key, extent.discord_only)
