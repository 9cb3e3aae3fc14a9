"""`/teach`: lessons for MRDF, and the questions that still need one."""

import asyncio
import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import discord
from discord import app_commands
from discord.ext import commands

from sociolect.bot.cogs.base import MAX_CHOICES, AdminCog, Buttons, Refused, report, server_of
from sociolect.bot.cogs.sending import UNDELIVERED, answer, answer_at_length, literal
from sociolect.bot.imports.lessons import (
    LONGEST_ANSWER,
    LONGEST_QUESTION,
    MOST_BYTES,
    read_sheet,
    write_sheet,
)
from sociolect.bot.ops.unanswered import Topic, unanswered
from sociolect.bot.store import lessons
from sociolect.bot.wording import counted
from sociolect.engines import Lesson, SociolectError

_ENGINE = "mrdf"
_MOST_TOPICS = 10
_MOST_PROBLEMS = 8  # shown in the answer; a longer list comes as a file
_MAX_CHOICE_NAME = 100  # Discord's limit


@app_commands.guild_only()
@app_commands.default_permissions(manage_guild=True)
class TeachCog(AdminCog, commands.GroupCog, group_name="teach"):
    """Teach the MRDF engine what to say."""

    @app_commands.command()
    @app_commands.describe(
        text="What the bot may say, word for word",
        prompt="What it answers. Without one, it is said wherever it fits",
    )
    async def add(
        self,
        interaction: discord.Interaction[Any],
        text: app_commands.Range[str, 1, LONGEST_ANSWER],
        prompt: app_commands.Range[str, 1, LONGEST_QUESTION] | None = None,
    ) -> None:
        """Teach a sentence, or the answer to a prompt."""
        await self.learn(interaction, text, prompt or "")

    async def learn(self, interaction: discord.Interaction[Any], text: str, prompt: str) -> None:
        lesson = Lesson((" ".join(text.split()),), " ".join(prompt.split()))
        if not lesson.replies[0]:
            raise SociolectError("Give me some text to say.")
        number = await lessons.add(self.app.db, server_of(interaction), str(interaction.user.id), lesson)
        await self.tell(interaction, f"Learnt, for channels on MRDF. {literal(_describe(number, lesson))}")

    @app_commands.command()
    @app_commands.describe(
        file="A CSV with the columns question and answer. Repeat an answer to add wordings"
    )
    async def upload(self, interaction: discord.Interaction[Any], file: discord.Attachment) -> None:
        """Teach many answers from a spreadsheet."""
        if file.size > MOST_BYTES:
            raise SociolectError(f"A file of lessons can be {MOST_BYTES >> 20} MB at most.")
        try:
            content = await file.read()
        except UNDELIVERED as error:
            raise SociolectError("I couldn't fetch that file from Discord. Upload it again.") from error
        sheet = await asyncio.to_thread(read_sheet, content)
        counts = await lessons.add_many(
            self.app.db, server_of(interaction), str(interaction.user.id), sheet.lessons
        )
        problems, files = [*sheet.skipped, *sheet.notes], []
        lines = [sheet.summary(*counts), *map(literal, problems[:_MOST_PROBLEMS])]
        if problems[_MOST_PROBLEMS:]:
            lines.append("The file below lists them all.")
            files = [discord.File(io.BytesIO("\n".join(problems).encode()), "problems.txt")]
        await answer(self.app, interaction, "\n".join(lines), files=files)
        if counts[0]:  # so that whoever asks first doesn't wait for them to be encoded
            await self.app.models.get(server_of(interaction), _ENGINE)

    @app_commands.command()
    async def download(self, interaction: discord.Interaction[Any]) -> None:
        """Get the lessons added here as a spreadsheet."""
        added = await lessons.added(self.app.db, server_of(interaction))
        file = discord.File(io.BytesIO(write_sheet(reversed(added.values()))), "lessons.csv")
        text = f"{counted(len(added), 'lesson')}. Edit and send it back with {self.slash('teach upload')}."
        await answer(self.app, interaction, text, files=[file])

    @app_commands.command(name="unanswered")
    async def list_unanswered(self, interaction: discord.Interaction[Any]) -> None:
        """Show what I was asked and couldn't answer, the most frequent first."""
        server = server_of(interaction)
        misses = await lessons.misses(self.app.db, server, _ENGINE)
        readable = {id for id in {miss.conversation for miss in misses} if await _may_read(interaction, id)}
        misses = [miss for miss in misses if miss.conversation in readable]
        topics = []
        if misses:
            model = await self.app.models.get(server, _ENGINE)
            topics = await unanswered(misses, model, self.app.encoder, _MOST_TOPICS)
        if not topics:
            await self.tell(interaction, "No unanswered questions in the channels that you can read.")
            return
        lines = [_describe_topic(number, topic) for number, topic in enumerate(topics, start=1)]
        text = "\n".join(["I was asked these and had no answer:", *lines])
        await answer(self.app, interaction, text, view=_TeachButtons(self, topics))

    @app_commands.command()
    @app_commands.describe(enabled="False leaves only what this server has taught, and its chat")
    async def starter(self, interaction: discord.Interaction[Any], enabled: bool) -> None:
        """Turn the built-in small talk on or off."""
        await lessons.set_starter(self.app.db, server_of(interaction), enabled)
        if not enabled:
            text = "Small talk is off. I'll answer only from this server's lessons and chat."
        elif (await lessons.load(self.app.db, server_of(interaction))).corpus:
            text = "Small talk is allowed, but the files that my operator taught take its place."
        else:
            text = "Small talk is on. Your lessons still come first."
        await self.tell(interaction, text)

    @app_commands.command(name="list")
    async def list_lessons(self, interaction: discord.Interaction[Any]) -> None:
        """Show what was added here, newest first."""
        added = await lessons.added(self.app.db, server_of(interaction))
        lines = [_describe(number, lesson) for number, lesson in added.items()]
        if lines:
            await answer_at_length(self.app, interaction, "\n".join(lines))
        else:
            await self.tell(interaction, f"Nothing yet. Try {self.slash('teach add')}.")

    @app_commands.command()
    @app_commands.describe(number="Its number in the list")
    async def remove(self, interaction: discord.Interaction[Any], number: int) -> None:
        """Remove a lesson."""
        if not await lessons.remove(self.app.db, server_of(interaction), number):
            raise SociolectError(
                f"There is no lesson {number}. {self.slash('teach list')} shows the numbers."
            )
        await self.tell(interaction, f"Removed lesson {number}.")

    @remove.autocomplete("number")
    async def _lessons(
        self, interaction: discord.Interaction[Any], typed: str
    ) -> list[app_commands.Choice[int]]:
        if not self.may_use(interaction):  # autocompletion skips the cog's check
            return []
        added = await lessons.added(self.app.db, server_of(interaction))
        names = {number: _describe(number, lesson) for number, lesson in added.items()}
        return [
            app_commands.Choice(name=name[:_MAX_CHOICE_NAME], value=number)
            for number, name in names.items()
            if str(typed).casefold() in name.casefold()
        ][:MAX_CHOICES]


class _TeachButtons(Buttons):
    def __init__(self, cog: TeachCog, topics: Sequence[Topic]) -> None:
        super().__init__(cog, *(_TeachButton(cog, *each) for each in enumerate(topics, start=1)))

    async def interaction_check(self, interaction: discord.Interaction[Any], /) -> bool:
        return True  # a form can't open once the click is deferred


class _TeachButton(discord.ui.Button[Any]):
    def __init__(self, cog: TeachCog, number: int, topic: Topic) -> None:
        super().__init__(label=f"Teach {number}")
        self._cog = cog
        self._topic = topic

    async def callback(self, interaction: discord.Interaction[Any]) -> None:
        await interaction.response.send_modal(_AnswerForm(self._cog, self._topic))


class _AnswerForm(discord.ui.Modal):
    """Only the question as the admin leaves it is stored, and none of the other wordings."""

    def __init__(self, cog: TeachCog, topic: Topic) -> None:
        super().__init__(title="Teach the answer", timeout=900)
        self._cog = cog
        self._turns = [miss.turn for miss in topic.misses]
        self._question: discord.ui.TextInput[Any] = discord.ui.TextInput(
            custom_id="question", default=topic.texts[0][:LONGEST_QUESTION], max_length=LONGEST_QUESTION
        )
        self._answer: discord.ui.TextInput[Any] = discord.ui.TextInput(
            custom_id="answer", style=discord.TextStyle.paragraph, max_length=LONGEST_ANSWER
        )
        self.add_item(discord.ui.Label(text="Question", component=self._question))
        self.add_item(discord.ui.Label(text="Answer", component=self._answer))

    async def on_submit(self, interaction: discord.Interaction[Any], /) -> None:
        self._cog.track(interaction)
        await interaction.response.defer(ephemeral=True, thinking=True)
        if not self._cog.may_use(interaction):
            raise Refused("You need the Manage Server permission for this.")
        await self._cog.learn(interaction, self._answer.value, self._question.value)
        await lessons.dismiss(self._cog.app.db, server_of(interaction), self._turns)

    async def on_error(self, interaction: discord.Interaction[Any], error: Exception, /) -> None:  # type: ignore[override]
        await report(self._cog.app, interaction, error)


async def _may_read(interaction: discord.Interaction[Any], conversation: str) -> bool:
    """Whether this member could scroll back to it. Where Discord can't say, they couldn't."""
    guild, member = interaction.guild, interaction.user
    if guild and isinstance(member, discord.Member):
        with suppress(discord.ClientException, *UNDELIVERED):
            # An archived thread isn't cached.
            channel = guild.get_channel_or_thread(int(conversation)) or await guild.fetch_channel(
                int(conversation)
            )
            allowed = channel.permissions_for(member)
            if not (allowed.view_channel and allowed.read_message_history):
                return False
            if isinstance(channel, discord.Thread) and channel.is_private() and not allowed.manage_threads:
                await channel.fetch_member(member.id)  # raises unless they are in it
            return True
    return False


def _describe_topic(number: int, topic: Topic) -> str:
    first, *others = topic.texts
    also = f", also as “{_shortened(others[0], 55)}”" if others else ""
    more = f" and {counted(len(others) - 1, 'other way')}" if others[1:] else ""
    return f"{number}. **{_shortened(first, 75)}** ({counted(len(topic.misses), 'time')}{also}{more})"


def _shortened(text: str, most: int) -> str:
    """Safe to show, and short enough with its escapes for the whole list to fit one message."""
    shown = literal(text)
    return shown if len(shown) <= most else shown[: most - 1].rstrip("\\") + "…"


def _describe(number: int, lesson: Lesson) -> str:
    said = " ".join(lesson.replies)
    return f"Lesson {number}: {lesson.prompt} → {said}" if lesson.prompt else f"Lesson {number}: {said}"
