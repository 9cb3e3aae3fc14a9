"""Memory: whether the right line is recalled, whether the reply then uses it, and how long both take.

python -m benchmarks.memory recall [--probes FILE...] [--among tabletop|friends] [--words-only] [--verbose]
python -m benchmarks.memory replies [--probes FILE...] [--minutes 5] [--backbone NAME]
python -m benchmarks.memory scale [--messages 1000000]

Each probe's line is said once, at a random place among 4,000 messages of the `tabletop` corpus, or of
`friends`: the model-written everyday chat that ships with the project, dealt out at random to eight people.
That is a hard case, as it gives each of them several jobs, pets and homes.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager
from itertools import cycle, islice
from pathlib import Path
from random import Random

import numpy as np

from sociolect.bot.app import App
from sociolect.bot.imports import Wishes, import_paths, read_messages
from sociolect.bot.memory.indexing import build_index
from sociolect.bot.settings import Settings
from sociolect.bot.store import memories, servers
from sociolect.engines import Style, Turn

PROBES = Path(__file__).with_name("probes")
NAMES = {f"p{n}": name for n, name in enumerate(["Ana", "Bo", "Cy", "Dev", "Elif", "Finn", "Gus", "Hana"], 1)}


def friends():
    root = Path(__file__).parents[1]
    chats = root / "engines/glba/profiles/chats"
    texts = re.findall(r"(?m)^[\d/]+, [\d:]+ - \w+: (.+)", (root / "bot/demo/friends.txt").read_text("utf-8"))
    for name in ("banter.txt", "following.txt"):
        texts += re.findall(r"(?m)^(?:\* )?\w[^:\n]*: (.+)", (chats / name).read_text("utf-8"))
    for name in ("styles-everyday.jsonl", "styles-small-talk.jsonl"):
        for record in map(json.loads, (chats / name).read_text("utf-8").splitlines()):
            texts += [*record["context"], record["male"], record["female"]]
    random, author = Random(0), None
    for text in texts:
        yield (author := random.choice([name for name in NAMES.values() if name != author])), text


def tabletop(corpora):
    for message in read_messages(corpora / "tabletop.train.jsonl.gz"):
        yield NAMES[message.author], message.text


def write_chat(path, options, size, probes):
    corpus = cycle(friends() if options.among == "friends" else tabletop(options.corpora))
    facts = list(dict.fromkeys((probe["said"]["author"], probe["said"]["text"]) for probe in probes))
    lines = list(islice(corpus, size - len(facts)))
    random = Random(0)
    for fact in facts:
        lines.insert(random.randrange(len(lines)), fact)
    with path.open("w", encoding="utf-8") as file:
        for number, (author, text) in enumerate(lines):
            record = {"conversation": "friends", "id": str(number), "author": author, "text": text}
            print(json.dumps(record), file=file)


@asynccontextmanager
async def indexed(folder, options, size, probes, stand_in=None):
    settings = Settings(data_dir=folder / f"data{size}", encoder={"enabled": not options.words_only})
    folder.mkdir(exist_ok=True)
    is_new = not settings.data_dir.exists()
    write_chat(folder / "chat.jsonl", options, size, probes)
    app = await App.open(settings)
    try:
        await servers.ensure(app.db, "local")
        if is_new:
            import_paths(app.db.path, "local", [folder / "chat.jsonl"], Wishes(voices=True))
        started = time.perf_counter()
        encoder = stand_in(app.encoder) if stand_in and app.encoder else app.encoder
        notes = await build_index(app.db, settings, "local", encoder, 10**6, lambda *_: None)
        print(f"{size:,} messages indexed in {time.perf_counter() - started:.0f} s.", *notes)
        yield app
    finally:
        await app.close()


def ask(memory, text, voice=None, speaker="Ana"):
    style = Style(voice and voice.lower(), name=voice or "Sociolect")
    return memory.recall([Turn(speaker, text, answer_in=style, name=speaker)], "benchmark")


async def recall(folder, options, probes):
    """For `not mine`, right means that the other person's line is not recalled."""
    asked, right, sizes = Counter(), Counter(), []
    async with indexed(folder, options, 4000, probes) as app:
        memory = app.models.memory("local")
        for probe in probes:
            lines = await ask(memory, probe["input"], probe["style"], probe["speaker"])
            found = probe["said"]["text"] in [line.text for line in lines]
            asked[probe["kind"]] += 1
            right[probe["kind"]] += (is_right := found != (probe["kind"] == "not mine"))
            sizes.append([len(line.text) for line in lines])
            if options.verbose and not is_right:
                print(f"{probe['input']} ({probe['said']['text']}): {[line.text[:50] for line in lines]}")
        for text, voice in zip((PROBES / "small-talk.txt").read_text().splitlines(), cycle(NAMES.values())):
            lines = await ask(memory, text, voice)
            asked["nothing for small talk"] += 1
            right["nothing for small talk"] += not lines
            if options.verbose and lines:
                print(f"{text}: {[line.text[:50] for line in lines]}")
    for kind in asked:
        print(f"{kind}: {right[kind]} of {asked[kind]}")
    lines, characters = (statistics.mean(map(measure, sizes)) for measure in (len, sum))
    print(f"Recalled for a probe: {lines:.1f} lines, {characters:.0f} characters")


async def replies(folder, options, probes):
    """Through the `sociolect` command, with memory and then without."""

    def sociolect(*arguments):
        environment = os.environ | {"SOCIOLECT_DATA_DIR": str(folder / "data")}
        command = [sys.executable, "-m", "sociolect.bot.cli", *map(str, arguments)]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment, check=True).stdout

    write_chat(folder / "chat.jsonl", options, 4000, probes)
    (folder / "probes.jsonl").write_text("".join(f"{json.dumps(probe)}\n" for probe in probes))
    sociolect("import", folder / "chat.jsonl", "--voices")
    backbone = ["--backbone", options.backbone] if options.backbone else []
    print(sociolect("train", "--minutes", options.minutes, *backbone))
    seconds = {}
    for switch in ("on", "off"):
        sociolect("memory", switch)
        result = json.loads(sociolect("eval", folder / "probes.jsonl", "--probes", "--json"))
        seconds[switch] = statistics.median(probe["seconds"] for probe in result["probes"])
        print(f"Memory {switch}: {result['kinds']}; a reply takes {seconds[switch]:.2f} s (median)")
        for probe in result["probes"] if options.verbose and switch == "on" else ():
            print("pass" if probe["passed"] else "FAIL", probe["input"], "→", probe["replies"])
    print(f"A reply with memory takes {seconds['on'] / seconds['off']:.2f} times as long")


class Blends:
    """Stands in for the encoder, which would take hours: past its first lines, it blends their vectors."""

    def __init__(self, encoder):
        self._encoder = encoder
        self._real = np.empty((0, 384), np.float32)
        self._random = np.random.default_rng(0)

    async def encode(self, texts):
        if len(self._real) < 500:
            self._real = np.vstack([self._real, await self._encoder.encode(texts)])
        return self._real[self._random.integers(len(self._real), size=(len(texts), 3))].mean(axis=1)


async def multiply(db, times):
    """Copy the messages and their rows of the index, which is far quicker than importing so many."""
    last = await db.value("SELECT max(key) FROM messages WHERE id NOT LIKE '% copy %'")
    changed = {
        "key": "key + :shift",
        "answers": "answers + :shift",
        "id": "id || ' copy ' || :copy",
        "text": "text || ' ' || :copy",  # or a search would drop it as a repeat, and have less to read
        "block": "NULL",
    }
    for copy in range(await db.value("SELECT max(key) FROM messages") // last, times):
        async with db.transaction() as connection:
            for table in ("messages", "memories"):
                columns = await db.all("SELECT name FROM pragma_table_info(?)", (table,))
                await connection.execute(
                    f"INSERT INTO {table} SELECT {', '.join(changed.get(name, name) for (name,) in columns)}"
                    f" FROM {table} WHERE key <= :last",
                    {"shift": copy * last, "copy": copy, "last": last},
                )
            await connection.execute("UPDATE memory_progress SET last_key = ?", ((copy + 1) * last,))
    while await memories.pack(db, "local", 8192):
        pass


async def scale(folder, options, probes):
    """For one voice, and across everyone. The search alone leaves out the time that the encoder takes."""
    questions = {
        "one voice": [(probe["input"], probe["style"]) for probe in probes[:20:2]],
        "everyone": [(f"who has a {thing}?", None) for thing in ("dog", "sword", "car", "sister", "map")],
    }

    async def median(app, asked, afresh):
        times = []
        for text, voice in asked:
            await ask(app.models.memory("local"), text, voice)
            if afresh and app.encoder:
                app.encoder.forget()
            started = np.array([time.perf_counter(), time.process_time()])
            await ask(app.models.memory("local"), text, voice)
            times.append([time.perf_counter(), time.process_time()] - started)
        return "{:.0f} ms, {:.0f} ms of processor time".format(*1000 * np.median(times, axis=0))

    for size in (options.messages, 10_000):
        async with indexed(folder / str(size), options, 10_000, probes, Blends) as app:
            await multiply(app.db, size // 10_000)
            print(f"Among {size:,} messages, in {await app.db.size() / 1e6:.0f} MB (medians):")
            for kind, asked in questions.items():
                print(f"  a whole recall, {kind}: {await median(app, asked, afresh=True)}")
                print(f"  the search alone, {kind}: {await median(app, asked, afresh=False)}")


def main():
    measures = {measure.__name__: measure for measure in (recall, replies, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--probes", type=Path, nargs="+", default=[PROBES / "memory.jsonl"])
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--among", choices=["tabletop", "friends"], default="tabletop")
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--backbone")
    parser.add_argument("--words-only", action="store_true", help="turn the sentence encoder off")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("--work", type=Path, help="a folder in which to keep the data for another run")
    options = parser.parse_args()
    probes = [json.loads(line) for path in options.probes for line in path.read_text("utf-8").splitlines()]
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.work or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        asyncio.run(measures[options.measure](folder, options, probes))


if __name__ == "__main__":
    main()
