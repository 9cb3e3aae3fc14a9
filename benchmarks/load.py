"""The whole bot, with both engines, under 200 messages a second from a stand-in for Discord. For Linux.

python -m benchmarks.load [--seconds 300] [--data FOLDER]

It first finds how many mentions each engine can answer, then sends that many, and then ten times that.
"""

import argparse
import asyncio
import gc
import gzip
import json
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import numpy as np

from sociolect.bot.chat.notices import BUSY
from sociolect.bot.folders import Folders
from sociolect.bot.settings import Settings
from sociolect.bot.store import channels, servers
from sociolect.bot.store.database import Database
from tests.loopback import ADMIN, MENTION, Discord

GUILDS = {str(10**18 + id): [str(2 * 10**17 + 5 * id + n) for n in range(5)] for id in range(200)}
ENGINE = {server: ("glba", "mrdf")[number % 2] for number, server in enumerate(GUILDS)}
CHANNELS = {
    name: [id for it in GUILDS if ENGINE[it] == name for id in GUILDS[it]] for name in ("glba", "mrdf")
}
EVERY_CHANNEL = [id for ids in GUILDS.values() for id in ids]
ROWS = 1_000_000
MESSAGES_A_SECOND = 200
COMMANDS_A_SECOND = 2
COMMANDS = ("style", "why", "channel", "privacy show", "status")
REDELIVERED = 0.01
TOO_MANY = {"glba": 15.0, "mrdf": 40.0}  # mentions a second, for finding the capacity
SETTLE_SECONDS = Settings().chat.max_wait_seconds + 5


@dataclass
class Phase:
    start: float
    end: float = 0.0
    sent: list[str] = field(default_factory=list)  # message ids
    mentions: Counter[str] = field(default_factory=Counter)  # by engine
    commands: dict[str, float] = field(default_factory=dict)  # when each token was sent


async def build(data: Path, texts: list[str]) -> None:
    """Servers with every channel on, and a month's log."""
    db = await Database.open(Folders(data).database)
    for server, ids in GUILDS.items():
        await servers.ensure(db, server)
        for id in ids:
            await channels.update(db, server, id, engine=ENGINE[server])
    places, now = [(server, id) for server in GUILDS for id in GUILDS[server]], time.time()
    rows = (
        (*places[n % len(places)], str(10**17 + n), str(3 * 10**17 + n % 20_000), texts[n % len(texts)], at)
        for n, at in enumerate(np.linspace(now - 30 * 86400, now, ROWS).tolist())
    )
    async with db.transaction() as connection:
        await connection.execute("PRAGMA cache_size = -500000")
        await connection.executemany(
            "INSERT INTO messages (server, conversation, id, author, author_name, text, instant, source)"
            " VALUES (?, ?, ?, ?, 'someone', ?, ?, 'discord')",
            rows,
        )
    await db.close()


class Crowd:
    """Sends at random moments, on its own schedule, however the bot is coping."""

    def __init__(self, discord: Discord, texts: list[str]) -> None:
        self.phases: list[Phase] = []
        self._discord, self._texts, self._random = discord, texts, Random(0)

    async def talk(self, seconds: float, mentions: dict[str, float]) -> Phase:
        chatter = max(MESSAGES_A_SECOND - sum(mentions.values()), 0)
        rates = mentions | {"chatter": chatter, "command": COMMANDS_A_SECOND}
        self.phases.append(phase := Phase(due := time.monotonic()))
        while (due := due + self._random.expovariate(sum(rates.values()))) < phase.start + seconds:
            await asyncio.sleep(due - time.monotonic())
            await self._act(phase, *self._random.choices(list(rates), list(rates.values())))
        phase.end = time.monotonic()
        return phase

    async def _act(self, phase: Phase, kind: str) -> None:
        random, discord = self._random, self._discord
        channel, text = random.choice(CHANNELS.get(kind, EVERY_CHANNEL)), random.choice(self._texts)
        if kind == "command":
            sent = time.monotonic()
            phase.commands[await discord.invoke(ADMIN, random.choice(COMMANDS), channel=channel)] = sent
            return
        if kind == "chatter":
            author = 3 * 10**17 + random.randrange(20_000)
        else:  # from a new person each time, so that the limit for one person sheds none of it
            author, text = 4 * 10**17 + random.randrange(10**12), f"{MENTION} {text}"
            phase.mentions[kind] += 1
        message = await discord.send(str(author), text, channel)
        phase.sent.append(message["id"])
        if random.random() < REDELIVERED:
            await discord.dispatch("MESSAGE_CREATE", message)


def turns_between(readings: Path, start: float, end: float) -> list[tuple[str, str, float | None]]:
    """The server, fate and reply time of each turn that was settled between two instants."""
    turns = map(json.loads, (readings / "turns.jsonl").read_text().splitlines())
    return [tuple(turn) for at, *turn in turns if start <= at < end]


async def find_capacity(crowd: Crowd, seconds: float, readings: Path) -> dict[str, float]:
    """Answers a second, with both engines swamped at once and the chatter going on."""
    phase = await crowd.talk(seconds, TOO_MANY)
    since = phase.start + seconds / 4
    turns = turns_between(readings, since, phase.end)
    answered = Counter(ENGINE[server] for server, fate, _ in turns if fate == "answered")
    return {engine: answered[engine] / (phase.end - since) for engine in TOO_MANY}


def report(phase: Phase, discord: Discord, logged: Counter[str], readings: Path) -> bool:
    """Print a phase's figures, and say whether they meet the targets."""
    loop = json.loads((readings / "loop.json").read_text())
    start, end = phase.start - loop["started"], phase.end - loop["started"]
    lags = 1000 * np.array(loop["lags"][int(start / loop["tick"]) : int(end / loop["tick"])])
    fifths = np.array_split(loop["memory"][int(start) : int(end)], 5)
    waits = [1000 * (discord.acknowledged.get(token, np.inf) - at) for token, at in phase.commands.items()]
    completed = sum(bool(discord.answers[token]) for token in phase.commands)
    once = sum(logged[id] == 1 for id in phase.sent)
    posts = [post["content"] for post in discord.posts if phase.start <= post["at"] < phase.end]
    print(f"  Messages: {len(phase.sent):,} in {end - start:.0f} s, of which {once:,} were logged once")
    print(
        "  Loop lag: median {:.1f} ms, p99 {:.1f} ms, most {:.0f} ms".format(
            *np.percentile(lags, [50, 99, 100])
        )
    )
    print(f"  Commands: {len(waits)}, {completed} completed, acknowledged in", end=" ")
    print(f"{np.median(waits):.0f} ms (median) and {max(waits):.0f} ms (most)")
    print(f"  Memory by fifths: {', '.join(f'{np.mean(fifth):.0f}' for fifth in fifths)} MB")
    print(f"  Posts: {len(posts):,}, of which {posts.count(BUSY):,} said that it was busy")
    for engine, mentions in sorted(phase.mentions.items()):
        turns = [
            turn for turn in turns_between(readings, phase.start, phase.end) if ENGINE[turn[0]] == engine
        ]
        times = [seconds for _, _, seconds in turns if seconds is not None] or [np.nan]
        answers = Counter(server for server, fate, _ in turns if fate == "answered")
        shares = [answers[server] for server in GUILDS if ENGINE[server] == engine]
        print(f"  {engine}: {mentions:,} mentions, {dict(Counter(fate for _, fate, _ in turns))}")
        print("    Reply time: median {:.1f} s, p95 {:.1f} s".format(*np.percentile(times, [50, 95])))
        print(f"    Answers to one server: {min(shares)} to {max(shares)}")
    return once == len(phase.sent) and np.percentile(lags, 99) < 50 and max(waits) < 1000


async def measure(data: Path, readings: Path, texts: list[str], seconds: float) -> bool:
    if not Folders(data).database.exists():
        await build(data, texts)
    with closing(sqlite3.connect(Folders(data).database)) as db:
        [(rows, last_key)] = db.execute("SELECT count(*), max(key) FROM messages")
    print(f"{len(GUILDS)} servers, {len(EVERY_CHANNEL):,} channels, {rows:,} rows", flush=True)
    async with Discord(GUILDS, requests_a_second=50, latency=0.05) as discord:
        probe = str(Path(__file__).with_name("load_probe.py"))
        bot = await discord.serve(script=probe, SOCIOLECT_DATA_DIR=str(data), READINGS=str(readings))
        log = asyncio.create_task(bot.stderr.read())
        for ids in CHANNELS.values():
            await discord.send(ADMIN, f"{MENTION} hello", ids[0])
        await discord.until(lambda: len(turns_between(readings, 0, np.inf)) == len(CHANNELS), seconds=1800)
        gc.disable()  # a pause of the stand-in's would count against the bot
        crowd = Crowd(discord, texts)
        capacity = await find_capacity(crowd, min(seconds, 40), readings)
        print(
            "Capacity:",
            ", ".join(f"{name} {rate:.2f} a second" for name, rate in capacity.items()),
            flush=True,
        )
        await crowd.talk(min(seconds, SETTLE_SECONDS), {})
        phases = {
            times: await crowd.talk(seconds, {name: times * rate for name, rate in capacity.items()})
            for times in (1, 10)
        }
        await asyncio.sleep(min(seconds, SETTLE_SECONDS))
        bot.terminate()
        warnings = (await log).decode().splitlines()[:-1]
        await bot.wait()
    with closing(sqlite3.connect(Folders(data).database)) as db:
        logged = Counter(id for (id,) in db.execute("SELECT id FROM messages WHERE key > ?", (last_key,)))
    met = []
    for times, phase in phases.items():
        print(f"At {times} times the capacity")
        met.append(report(phase, discord, logged, readings))
    mentions = len(CHANNELS) + sum(phase.mentions.total() for phase in crowd.phases)
    print(f"In all: {mentions:,} mentions, {len(turns_between(readings, 0, np.inf)):,} answered or dropped")
    print(f"Requests over Discord's limit: {discord.counts['too fast']}. Lines logged: {len(warnings)}")
    print(*warnings[:20], sep="\n")
    return all(met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=300, help="of each phase")
    parser.add_argument("--data", type=Path, help="a folder in which to keep the log for another run")
    parser.add_argument("--corpus", type=Path, default=Path("../shared/corpora/irc.train.jsonl.gz"))
    options = parser.parse_args()
    with gzip.open(options.corpus) as lines:
        texts = [text for line in lines if (text := json.loads(line)["text"].strip())]
    with tempfile.TemporaryDirectory() as folder:
        met = asyncio.run(measure(options.data or Path(folder, "data"), Path(folder), texts, options.seconds))
    sys.exit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
