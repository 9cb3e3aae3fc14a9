"""The whole bot under load from a stand-in for Discord, measured from outside.

python -m benchmarks.load soak [--seconds 1800]    is memory flat over the last two thirds?
python -m benchmarks.load flood [--seconds 60]     does one server's flood slow another's replies?
python -m benchmarks.load overload [--seconds 60]  are commands acknowledged at ten times the soak's load?
"""

import argparse
import asyncio
import gc
import gzip
import json
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np
import psutil

from sociolect.bot.chat.outgoing import BUSY
from sociolect.bot.folders import Folders
from sociolect.bot.store import channels, servers
from sociolect.bot.store.database import Database
from tests.loopback import ADMIN, MENTION, Discord
from tests.shared import SHARED

GUILDS = {str(10**18 + id): [str(2 * 10**17 + 5 * id + n) for n in range(5)] for id in range(200)}
EVERY_CHANNEL = [id for ids in GUILDS.values() for id in ids]
MESSAGES_A_SECOND = 200
MENTIONS_A_SECOND = {"glba": 0.1, "mrdf": 1.0}  # in the soak, over all servers
FLOOD_A_SECOND = 20
COMMANDS = ("style", "why", "channel", "privacy show", "status")  # two a second
REDELIVERED = 0.01
FLAT = 0.02  # of memory


@dataclass
class Crowd:
    """Sends at random moments, on its own schedule, however the bot is coping."""

    discord: Discord
    bot: psutil.Process
    texts: list[str]
    engines: dict[str, list[str]]  # with the servers that use each
    random: Random = field(default_factory=lambda: Random(0))
    sent: list[str] = field(default_factory=list)  # message ids
    commands: dict[str, float] = field(default_factory=dict)  # when each token was sent

    def servers(self, engine: str) -> list[list[str]]:
        return [GUILDS[server] for server in self.engines[engine]]

    async def repeat(self, seconds: float, rate: float, act) -> None:
        end = (due := time.monotonic()) + seconds
        while (due := due + self.random.expovariate(rate)) < end:
            await asyncio.sleep(max(due - time.monotonic(), 0))
            await act()

    async def talk(self, seconds: float, times: float = 1) -> None:
        def mentioning(engine: str):
            return lambda: self.mention(self.random.choice(self.random.choice(self.servers(engine))))

        await asyncio.gather(
            self.repeat(seconds, times * MESSAGES_A_SECOND, self.chatter),
            self.repeat(seconds, 2, self.command),
            *(self.repeat(seconds, times * MENTIONS_A_SECOND[it], mentioning(it)) for it in self.engines),
        )

    async def chatter(self) -> None:
        author = str(3 * 10**17 + self.random.randrange(20_000))
        await self._send(author, self.random.choice(self.texts), self.random.choice(EVERY_CHANNEL))

    async def mention(self, channel: str, text: str | None = None) -> None:
        """From a new person each time, so that the limit for one person sheds none of it."""
        author = str(4 * 10**17 + self.random.randrange(10**12))
        await self._send(author, f"{MENTION} {text or self.random.choice(self.texts)}", channel)

    async def command(self) -> None:
        sent, channel = time.monotonic(), self.random.choice(EVERY_CHANNEL)
        self.commands[await self.discord.invoke(ADMIN, self.random.choice(COMMANDS), channel=channel)] = sent

    async def reply_time(self, channel: str, text: str) -> float:
        """Until the first post, or infinity if that says that the bot is busy."""
        posts, seen, start = self.discord.posts, len(self.discord.posts), time.monotonic()
        await self.mention(channel, text)
        [post, *_] = await self.discord.until(
            lambda: [post for post in posts[seen:] if post["channel"] == channel], seconds=1800
        )
        return np.inf if post["content"] == BUSY else post["at"] - start

    def acknowledged_in_time(self) -> bool:
        waits = [self.discord.acknowledged.get(token, np.inf) - at for token, at in self.commands.items()]
        print(f"Commands: {len(waits)}, acknowledged in {np.median(waits):.3f} s, {max(waits):.3f} s at most")
        return max(waits) < 1

    async def _send(self, author: str, text: str, channel: str) -> None:
        message = await self.discord.send(author, text, channel)
        self.sent.append(message["id"])
        if self.random.random() < REDELIVERED:
            await self.discord.dispatch("MESSAGE_CREATE", message)


async def soak(crowd: Crowd, seconds: float) -> bool:
    talking, memory = asyncio.create_task(crowd.talk(seconds)), []
    for _ in range(30):
        await asyncio.sleep(seconds / 30)
        used = crowd.bot.memory_info()
        memory.append((used.rss - getattr(used, "shared", 0)) / 1e6)  # mapped files come and go as cache
        print(f"{memory[-1]:.0f}", end=" ", flush=True)
    await talking
    growth = 20 * np.polyfit(range(20), memory[10:], 1)[0] / memory[10]
    print(f"MB\nGrowth over the last two thirds, by a fitted line: {growth:+.1%}")
    return crowd.acknowledged_in_time() and growth < FLAT


async def flood(crowd: Crowd, seconds: float) -> bool:
    """Quiet servers are asked the same questions, alone and beside each engine's flood, in fresh channels."""
    questions = crowd.random.sample([text for text in crowd.texts if text.endswith("?")], 100)
    unused = {engine: iter(crowd.servers(engine)[1:]) for engine in crowd.engines}

    async def usual(engine: str, count: int | None = None) -> list[float]:
        ids, times, end = next(unused[engine]), [], time.monotonic() + seconds / 3
        await crowd.reply_time(ids[0], "hello")  # loads its model
        while len(times) < count if count else len(times) < 30 and time.monotonic() < end:
            times.append(await crowd.reply_time(ids[len(times) % len(ids)], questions[len(times)]))
        return times

    alone, met = {engine: await usual(engine) for engine in crowd.engines}, True
    for flooded in crowd.engines:
        ids = crowd.servers(flooded)[0]
        flooding = asyncio.create_task(
            crowd.repeat(np.inf, FLOOD_A_SECOND, lambda ids=ids: crowd.mention(crowd.random.choice(ids)))
        )
        await asyncio.sleep(seconds / 10)
        for engine in crowd.engines:
            before, during = np.median(alone[engine]), np.median(await usual(engine, len(alone[engine])))
            print(f"{engine}: {before:.2f} s alone, {during:.2f} s beside a flood of {flooded}", flush=True)
            met &= during <= 2 * before
        flooding.cancel()
        for id in ids:  # abandons the flood's backlog
            await crowd.discord.command(ADMIN, "engine", "", channel=id, name="off")
    return met


async def overload(crowd: Crowd, seconds: float) -> bool:
    await crowd.talk(seconds, times=10)
    await asyncio.sleep(3)
    return crowd.acknowledged_in_time()


def share_out(engines: list[str], glba_servers: int | None) -> dict[str, list[str]]:
    ids = list(GUILDS)
    if glba_servers:
        return {"glba": ids[:glba_servers], "mrdf": ids[glba_servers:]}
    return {engine: ids[number :: len(engines)] for number, engine in enumerate(engines)}


async def build(data: Path, texts: list[str], engines: dict[str, list[str]], rows: int) -> None:
    """Servers with every channel on, and a month's log."""
    db = await Database.open(Folders(data).database)
    for engine, its_servers in engines.items():
        for server in its_servers:
            await servers.ensure(db, server)
            for id in GUILDS[server]:
                await channels.update(db, server, id, engine=engine)
    places, now = [(server, id) for server in GUILDS for id in GUILDS[server]], time.time()
    async with db.transaction() as connection:
        await connection.execute("PRAGMA cache_size = -500000")
        await connection.executemany(
            "INSERT INTO messages (server, conversation, id, author, author_name, text, instant, source)"
            " VALUES (?, ?, ?, ?, 'someone', ?, ?, 'discord')",
            (
                (*places[n % len(places)], 10**17 + n, 3 * 10**17 + n % 20_000, texts[n % len(texts)], at)
                for n, at in enumerate(np.linspace(now - 30 * 86400, now, rows).tolist())
            ),
        )
    await db.close()


async def measure(data: Path, texts: list[str], options: argparse.Namespace) -> bool:
    engines = share_out(options.engines, options.glba_servers)
    await build(data, texts, engines, options.rows)
    settings = {"SOCIOLECT_DATA_DIR": str(data), "SOCIOLECT_ENGINES__GLBA__BACKBONE": options.backbone}
    if options.mode == "flood":  # or the wait for the rest of a burst would hide a slower reply
        settings["SOCIOLECT_CHAT__BURST_SECONDS"] = "0"
    async with Discord(GUILDS, requests_a_second=50, latency=0.05) as discord:
        process = await discord.serve(script=options.script, **settings)
        log = asyncio.create_task(process.stderr.read())
        crowd = Crowd(discord, psutil.Process(process.pid), texts, engines)
        for engine in engines:
            for id in crowd.servers(engine)[0][:2]:  # the first post may only say that it is loading
                await crowd.reply_time(id, "hello")
        gc.freeze()
        gc.set_threshold(100_000)  # a pause of the stand-in's would count against the bot
        run, seconds = MODES[options.mode]
        cpu, start, _ = sum(crowd.bot.cpu_times()[:2]), time.monotonic(), psutil.cpu_percent()
        met = await run(crowd, options.seconds or seconds)
        cores = (sum(crowd.bot.cpu_times()[:2]) - cpu) / (time.monotonic() - start)
        others = psutil.cpu_percent() / 100 * os.cpu_count() - cores
        await asyncio.sleep(1)
        process.terminate()
        warnings = (await log).decode().splitlines()[:-1]
        await process.wait()
    with closing(sqlite3.connect(Folders(data).database)) as db:
        logged = {id for (id,) in db.execute("SELECT id FROM messages WHERE key > ?", (options.rows,))}
    busy = sum(post["content"] == BUSY for post in discord.posts)
    print(f"Messages: {len(crowd.sent):,}, of which {len(logged.intersection(crowd.sent)):,} were logged")
    print(f"Posts: {len(discord.posts):,}, of which {busy:,} said that it was busy")
    print(f"The bot used {cores:.2f} of {os.cpu_count()} cores, and everything else {others:.2f}.")
    print(f"Requests over Discord's limit: {discord.counts['too fast']}. Lines logged: {len(warnings)}")
    print(*warnings[:20], sep="\n")
    return met and (options.mode == "flood" or logged.issuperset(crowd.sent))


MODES = {"soak": (soak, 1800), "flood": (flood, 60), "overload": (overload, 60)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--engines", nargs="+", choices=MENTIONS_A_SECOND, default=list(MENTIONS_A_SECOND))
    parser.add_argument("--glba-servers", type=int, help="in place of half; the rest use MRDF")
    parser.add_argument("--backbone", default="small")
    parser.add_argument("--rows", type=int, default=100_000, help="in the log at the start")
    parser.add_argument("--corpus", type=Path, default=SHARED / "corpora/irc.train.jsonl.gz")
    parser.add_argument("--script", default="", help="to run in place of `sociolect run`, such as a profiler")
    options = parser.parse_args()
    with gzip.open(options.corpus) as lines:
        texts = [text for line in lines if (text := json.loads(line)["text"].strip())]
    with tempfile.TemporaryDirectory() as folder:
        met = asyncio.run(measure(Path(folder, "data"), texts, options))
    sys.exit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
