"""`/import`: chat exports from other apps."""

import asyncio
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot import privacy
from sociolect.bot.app import App
from sociolect.bot.cogs.base import AdminCog, server_of
from sociolect.bot.cogs.sending import UNDELIVERED, answer_at_length
from sociolect.bot.imports import Wishes, regroup, report
from sociolect.bot.imports.formats import limits
from sociolect.bot.imports.formats.times import DateOrder
from sociolect.bot.imports.grouping import VOICE_MESSAGES
from sociolect.bot.imports.service import Summary
from sociolect.bot.imports.uploads import Upload, import_upload
from sociolect.bot.store import imports
from sociolect.bot.store.groups import normalise
from sociolect.engines import SociolectError

_VOICES = f"Make each person with {VOICE_MESSAGES} or more messages a voice of their own"
_AT_ONCE = 2  # across servers, since each holds its file in memory


@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
class ImportsCog(AdminCog, commands.GroupCog, group_name="import"):
    """Bring in chats from other apps, to learn from."""

    def __init__(self, bot: commands.Bot, app: App) -> None:
        super().__init__(bot, app)
        self._running: set[str] = set()  # servers

    @app_commands.command()
    @app_commands.describe(
        file="An export from WhatsApp, Telegram, LINE and others, or a CSV. Zip it if it is over 10 MB",
        voices=_VOICES,
        groups="Put authors in groups, as in: Ana=pirate; Bo Lind=bard",
        date_order="How to read a date such as 01/02/24, where the file doesn't show it",
    )
    async def upload(
        self,
        interaction: discord.Interaction[Any],
        file: discord.Attachment,
        voices: bool = False,
        groups: str = "",
        date_order: DateOrder | None = None,
    ) -> None:
        """Import a chat export. Ask the people in it first."""
        server = server_of(interaction)
        wishes = Wishes.parse(filter(str.strip, groups.split(";")), voices)
        if file.size > limits.UPLOAD_BYTES:
            raise SociolectError(
                f"I take uploads of up to {limits.UPLOAD_BYTES >> 20} MB. Export it without media, or zip it."
            )
        if server in self._running or len(self._running) >= _AT_ONCE:
            raise SociolectError("I'm busy with another import. Try again in a minute.")
        upload = Upload(
            db_path=self.app.db.path, server=server, name=file.filename, wishes=wishes, date_order=date_order
        )
        self._running.add(server)
        try:
            summary = await _fetch_and_import(file, upload)
        finally:
            self._running.remove(server)
        text = await report.imported(self.app, server, summary, report.in_discord(self.app.settings))
        await answer_at_length(self.app, interaction, "\n".join([*report.warnings(summary), text]))

    @app_commands.command(name="list")
    async def list_imports(self, interaction: discord.Interaction[Any]) -> None:
        """Show each import's number and what it holds."""
        listed = await imports.listed(self.app.db, server_of(interaction))
        await answer_at_length(self.app, interaction, report.listing(listed))

    @app_commands.command()
    @app_commands.describe(number="Its number in the list")
    async def undo(self, interaction: discord.Interaction[Any], number: int) -> None:
        """Delete what an import added, and replace the models that learnt from it."""
        undone, replacement = await privacy.undo_import(self.app, server_of(interaction), number)
        replacing = "\nThe models that learnt from it are being replaced." if replacement else ""
        await answer_at_length(self.app, interaction, report.undone(number, undone) + replacing)

    @app_commands.command()
    @app_commands.describe(
        author="A name from an imported chat", group="A group, new or not; default for none", voices=_VOICES
    )
    async def group(
        self, interaction: discord.Interaction[Any], author: str = "", group: str = "", voices: bool = False
    ) -> None:
        """Put an imported author in a group, or give everyone their own voice."""
        if bool(author) != bool(group) or not (author or voices):
            raise SociolectError("Give both an author and a group, or set voices to True.")
        wishes = Wishes({author.strip(): normalise(group)} if author else {}, voices)
        grouping = await asyncio.to_thread(regroup, self.app.db.path, server_of(interaction), wishes)
        await answer_at_length(
            self.app, interaction, report.regrouped(grouping, report.in_discord(self.app.settings))
        )

    @group.autocomplete("group")
    async def _groups(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[str]]:
        return await self.group_choices(interaction, typed)


async def _fetch_and_import(file: discord.Attachment, upload: Upload) -> Summary:
    try:
        content = await file.read()
    except UNDELIVERED as error:
        raise SociolectError("I couldn't fetch that file from Discord. Upload it again.") from error
    return await import_upload(upload, content)
