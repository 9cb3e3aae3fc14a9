"""Putting messages in the store, training the parrot on them, and looking for them in the data folder."""

import asyncio
import itertools
import json
import subprocess
import time
from contextlib import aclosing
from pathlib import Path

from sociolect.bot.message import Message
from sociolect.bot.store.log import BatchedLog
from sociolect.engines import Reply, Style, Turn

# Model-written. On each line quill murmurs and Mo shouts.
EXCHANGES = [
    line.split(" | ") for line in (Path(__file__).parent / "bot/two_friends.txt").read_text().splitlines()
]

_ids = itertools.count()


def write_chat(path, size=80):
    """quill and Mo's exchanges as an export of so many messages, each time through as another chat."""
    with Path(path).open("w") as file:
        for number in range(size):
            round_, exchange = divmod(number // 2, len(EXCHANGES))
            author, text = ("quill", "Mo")[number % 2], EXCHANGES[exchange][number % 2]
            record = {"conversation": f"{Path(path).stem} {round_}", "id": str(number)}
            print(json.dumps(record | {"author": author, "group": author, "text": text}), file=file)


async def store(app, *lines, server="local", source="import", conversation="chat"):
    """Each line is `author: text`."""
    for line in lines:
        author, text = line.split(": ", 1)
        message = Message(
            conversation, str(next(_ids)), author, author, text, instant=time.time(), source=source
        )
        await BatchedLog(app.db).add(server, message)


async def train(app, server="local"):
    job = app.trainer.start(server, ["parrot"])
    await job.wait()
    return job.summary()


async def learnt(app, server="local"):
    return (await app.models.get(server, "parrot")).learnt


async def replies(app, server, engine, text, group=None):
    conversation = (await app.models.get(server, engine)).converse("test", seed=0)
    conversation.hear(Turn("someone", text, answer_in=Style(group)))
    async with aclosing(conversation.respond()) as stream:
        return [output.text async for output in stream if isinstance(output, Reply)]


async def under_way(job):
    while "process" not in job.stage:
        assert not job.ended, job.summary()
        await asyncio.sleep(0.02)
    return int(job.stage.split()[-1])


def files_holding(folder, words):
    # In another process: closing a database's file in this one would release SQLite's locks on it.
    found = subprocess.run(["grep", "-rlF", words, folder], capture_output=True, text=True)
    assert found.returncode < 2, found.stderr
    return found.stdout.splitlines()
