"""What a server's engines may learn from, and what is left out."""

from collections.abc import AsyncIterator

from sociolect.bot.message import Message
from sociolect.bot.store import messages
from sociolect.bot.store.database import Database
from sociolect.bot.transcripts.building import build_transcripts
from sociolect.bot.wording import counted
from sociolect.engines import Transcript


async def conversations(
    db: Database, server: str, use_logs: bool, last_key: int | None = None
) -> AsyncIterator[list[Message]]:
    conversation: list[Message] = []
    async for message in messages.learnable(db, server, use_logs, last_key):
        if conversation and message.conversation != conversation[0].conversation:
            yield conversation
            conversation = []
        conversation.append(message)
    if conversation:
        yield conversation


async def read_transcripts(
    db: Database, server: str, use_logs: bool, last_key: int | None = None
) -> list[Transcript]:
    """Slow for a large server, so only for a process that is not answering anyone."""
    return [
        transcript
        async for conversation in conversations(db, server, use_logs, last_key)
        for transcript in build_transcripts(conversation)
    ]


async def left_out(db: Database, server: str, use_logs: bool) -> str | None:
    """Say how many messages Discord's policy keeps from training, if any."""
    count = 0 if use_logs else await messages.count_from_discord(db, server)
    if not count:
        return None
    return (
        f"Left out {counted(count, 'message')} from Discord or the bot's own log: "
        "Discord forbids training on those without its permission. An operator who has it can set "
        "`training.use_discord_logs = true` in bot.toml."
    )
