"""`/retrain`: training from the server's logs and imports, and telling the admin how it went."""

import time
from contextlib import suppress
from typing import Any, Literal

import discord
from discord import app_commands

from sociolect.bot.cogs.base import AdminCog, server_of
from sociolect.bot.cogs.sending import (
    UNDELIVERED,
    announce,
    answer_at_length,
    direct_message,
    follow_up,
    pages,
)
from sociolect.bot.store import versions
from sociolect.bot.training.job import Job, Summary
from sociolect.bot.transcripts.building import left_out
from sociolect.engines import SociolectError
from sociolect.engines.registry import engine_names

_REFRESH_SECONDS = 10
_TOKEN_SECONDS = 14 * 60  # an interaction can be answered for 15 minutes


class RetrainCog(AdminCog):
    async def cog_load(self) -> None:
        # Read now, before any job of this run can be mistaken for a lost one.
        if lost := [
            job for job in await versions.awaited_jobs(self.app.db) if self.app.shards.own(job.server)
        ]:
            self.spawn(self._report_lost(lost))

    @app_commands.command()
    @app_commands.guild_only()
    @app_commands.default_permissions(manage_guild=True)
    @app_commands.describe(
        action="start is the default; rollback returns to the version before",
        backbone="large follows the talk best; small is quick; lstm learns only from this chat. Remembered",
    )
    async def retrain(
        self,
        interaction: discord.Interaction[Any],
        action: Literal["start", "status", "cancel", "rollback"] = "start",
        backbone: Literal["small", "large", "multilingual", "pretrained", "lstm"] | None = None,
    ) -> None:
        """Train me on this server's imports and logs."""
        server = server_of(interaction)
        match action:
            case "start":
                admin, channel = str(interaction.user.id), str(interaction.channel_id)
                job = self.app.trainer.start(
                    server, engine_names(), backbone=backbone, admin=admin, channel=channel
                )
                self.spawn(self._follow(interaction, job))
            case "status":
                status = await self._status(server, str(interaction.channel_id))
                await answer_at_length(self.app, interaction, status)
            case "cancel":
                cancelled = await self.app.trainer.cancel(server)
                await self.tell(
                    interaction, "Training was cancelled." if cancelled else "Nothing is training."
                )
            case "rollback":
                await self.tell(interaction, await self._roll_back(server))

    async def _status(self, server: str, channel: str) -> str:
        job, record = self.app.trainer.latest(server), await versions.latest_job(self.app.db, server)
        if job and not job.ended:
            lines = [job.status(), await self.app.trainer.show(server, job.result, channel)]
        elif record and record.summary is not None:
            summary = job.result if job and job.record == record.key else Summary.read(record.summary)
            lines = ["The last training:", await self.app.trainer.show(server, summary, channel)]
        else:
            lines = [
                "The last training has not ended, or was cut short."
                if record
                else "Nothing has been trained."
            ]
            lines.append(
                await left_out(self.app.db, server, self.app.settings.training.use_discord_logs) or ""
            )
        for engine in engine_names():
            active = await versions.active(self.app.db, server, engine)
            lines.append(f"{engine} answers with {f'version {active.number}' if active else 'its starter'}.")
        return "\n".join(filter(None, lines))

    async def _roll_back(self, server: str) -> str:
        if self.app.trainer.is_training(server):
            cancel = self.slash("retrain cancel")
            raise SociolectError(f"Training is under way. Wait for it, or use {cancel} first.")
        restored = await self.app.trainer.version_store.roll_back(server)
        lines = [f"{engine} is back to {version}." for engine, version in restored.items()]
        return "\n".join(lines) or "There is nothing to roll back: the starter answers."

    async def _follow(self, interaction: discord.Interaction[Any], job: Job) -> None:
        expires, status = time.monotonic() + _TOKEN_SECONDS, self.slash("retrain status")
        await job.wait(0.5)
        while not job.ended and time.monotonic() < expires:
            with suppress(*UNDELIVERED):
                await self.tell(
                    interaction, "\n".join([f"{job.status()} I'll tell you when it ends.", *job.notes])
                )
            await job.wait(_REFRESH_SECONDS)
        if not job.ended:
            with suppress(*UNDELIVERED):
                await self.tell(interaction, f"Training goes on, and {status} follows it. I'll message you.")
            await job.wait()
        elif time.monotonic() < expires + _REFRESH_SECONDS:
            with suppress(*UNDELIVERED):
                await self.tell(interaction, "Training has ended.")
                text = await self.app.trainer.show(job.server, job.result, str(interaction.channel_id))
                for page in pages(text):  # a new message, as an edit goes unnoticed
                    await follow_up(self.app, interaction, page)
                return
        await self._notify(
            job.server,
            interaction.user.id,
            interaction.channel_id or 0,
            privately=["Training has ended.", *pages(await self.app.trainer.show(job.server, job.result))],
            publicly=f"Training has ended. An admin can read the report with {status}.",
        )

    async def _report_lost(self, lost: list[versions.JobRecord]) -> None:
        text = (
            "Training was lost when I stopped. The model from before still answers; "
            f"{self.slash('retrain start')} tries again."
        )
        await self.bot.wait_until_ready()
        for record in lost:
            await self._notify(record.server, int(record.admin or 0), int(record.channel or 0), [text], text)
            await versions.end_job(self.app.db, record.key, text)

    async def _notify(
        self, server: str, admin: int, channel: int, privately: list[str], publicly: str
    ) -> None:
        """A report is for admins, so one who takes no direct messages gets only a pointer."""
        try:
            for text in privately:
                await direct_message(self.app, self.bot, server, admin, text)
        except UNDELIVERED:
            await announce(self.app, self.bot, server, channel, publicly)
