"""MRDF's time to the first reply: with many lessons and a big chat, and while another server floods it.

python -m benchmarks.mrdf_speed [--lessons 1000] [--lines 200000] [--no-encoder]

The chat is made up, from the words of the FAQ sets. Each figure is a ratio to a peer in the same run.
"""

import argparse
import asyncio
import itertools
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import median

import numpy as np

from benchmarks.mrdf_questions import MemoryArchive, ask, faq_sets
from sociolect.engines import EngineOptions, Home, Lesson, Lessons, Utterance
from sociolect.engines.mrdf import MrdfEngine
from sociolect.engines.mrdf.harvest import ExchangeIndex, exchange_of, write_version
from sociolect.engines.text.encoder import SharedEncoder
from sociolect.engines.text.writing import spelled_words

FLOODING_CHANNELS = 3


def made_up(words, random):
    return " ".join(random.choices(words, k=random.randint(4, 10)))


def chat(folder, lines, words, random):
    texts = {key: made_up(words, random) for key in range(1, lines + 1)}
    turns = (Utterance((key,), str(key % 2), text) for key, text in texts.items())
    exchanges = filter(None, itertools.starmap(exchange_of, zip(turns, turns, strict=False)))
    folder.mkdir()
    write_version(folder, ExchangeIndex.build(list(exchanges)), lines)
    return texts


async def timed(model, questions, encoder, pause=0.0):
    """The median seconds to the first output, and the share of answers that are right."""
    answers = []
    for question in questions:
        if encoder:
            encoder.forget()
        answers.append(await ask(model, question, None))
        await asyncio.sleep(pause * answers[-1].seconds)
    return median(each.seconds for each in answers), np.mean([each.right for each in answers])


async def flood(model, words, random):
    while True:
        await ask(model, {"input": made_up(words, random)}, None)


def small_calls():
    """Stands in for a decoder: short native calls, each of which lets go of the interpreter's lock."""
    matrix, started = np.ones((600, 600), np.float32), time.perf_counter()
    for _ in range(3000):
        np.sqrt(matrix)
    return time.perf_counter() - started


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lessons", type=int, default=1000)
    parser.add_argument("--lines", type=int, default=200_000)
    parser.add_argument("--no-encoder", action="store_true")
    options, random = parser.parse_args(), Random(0)
    encoder = None if options.no_encoder else SharedEncoder()
    asked, *others = (each for each in faq_sets("tuning") if each.name.startswith("en"))
    questions = asked.questions[::2]
    written = [lesson.prompt + " " + lesson.replies[0] for each in others for lesson in each.lessons.added]
    words = spelled_words(" ".join(written))
    more = [Lesson((made_up(words, random),), made_up(words, random)) for _ in range(options.lessons - 12)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        engine, texts = (
            MrdfEngine(EngineOptions(), folder),
            chat(folder / "version", options.lines, words, random),
        )
        archive = MemoryArchive(Lessons(added=(*asked.lessons.added, *more)), texts)
        small = await engine.load(Home(None, folder / "small", MemoryArchive(asked.lessons), encoder=encoder))
        big = await engine.load(Home(folder / "version", folder / "big", archive, encoder=encoder))
        await small.sleeper.settle()
        await big.sleeper.settle()

        usual, right = await timed(small, questions, encoder)
        print(f"12 lessons: {1000 * usual:.0f} ms, {right:.0%} right")
        seconds, right = await timed(big, questions, encoder)
        size = f"{options.lessons:,} lessons and {options.lines:,} lines"
        print(f"{size}: {seconds / usual:.2f} times that, {right:.0%} right")

        alone = await asyncio.to_thread(small_calls)
        floods = [asyncio.create_task(flood(big, words, random)) for _ in range(FLOODING_CHANNELS)]
        await asyncio.sleep(2)  # its burst
        seconds, _ = await timed(small, questions[::2], encoder, pause=6)
        quiet = await asyncio.to_thread(small_calls)
        for task in floods:
            task.cancel()
        await asyncio.wait(floods)
        usual, _ = await timed(small, questions[::2], encoder)
        print(f"During a flood, another server's replies: {seconds / usual:.2f} times as long")
        print(f"During a flood, a thread of small native calls: {quiet / alone:.2f} times as long")
        await small.close()
        await big.close()
    if encoder:
        await encoder.close()


if __name__ == "__main__":
    asyncio.run(main())
