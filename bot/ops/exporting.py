"""Stored messages and training pairs as JSON Lines."""

import json
from collections.abc import Iterator, Sequence

from sociolect.bot.message import Message
from sociolect.bot.transcripts.building import build_transcripts


def message_line(message: Message) -> str:
    """In the format that `sociolect import` reads."""
    record = {
        "conversation": message.conversation,
        "id": message.id,
        "author": message.author_name,
        "author_id": message.author if message.author != message.author_name else None,
        "group": message.group,
        "text": message.text,
        "time": message.time,
        "reply_to": message.reply_to,
        "source": message.source,
        "own": True if message.own else None,
    }
    return (
        json.dumps({key: value for key, value in record.items() if value is not None}, ensure_ascii=False)
        + "\n"
    )


def pair_lines(conversation: Sequence[Message]) -> Iterator[str]:
    """A burst is named by its message nearest the other side: the prompt's last, the reply's first."""
    ids = {message.key: message.id for message in conversation}
    for transcript in build_transcripts(conversation):
        for prompt, reply in transcript.pairs():
            record = {
                "prompt_id": ids[prompt.keys[-1]],
                "reply_id": ids[reply.keys[0]],
                "prompt": prompt.text,
                "reply": reply.text,
                "group": reply.group,
            }
            yield json.dumps(record, ensure_ascii=False) + "\n"
