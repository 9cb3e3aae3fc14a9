"""Times GLBA beside CTranslate2 int8, Ollama q8_0 and float32 transformers, and measures its loss and memory.

python -m benchmarks.glba_speed [--backbone large] [--style NAME] [--only prepare|replies|decoder]

It needs the `benchmarks` extra, Linux and an idle machine. Ollama is left out unless it is on the PATH.
The peers' converted models are kept in `--peers`; `--only prepare` makes them and times nothing.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer

from sociolect.engines import Conversation, Home, Reply, Style, Turn
from sociolect.engines.glba import GlbaEngine, profiles
from sociolect.engines.glba.backbones.formats import FORMATS
from sociolect.engines.glba.backbones.int8 import Int8Backbone
from sociolect.engines.glba.training.chats import group_chats
from sociolect.engines.text import hub
from sociolect.engines.text.prompt import Line
from tests import ollama

LENGTHS, STEPS, LOSS_TOKENS, CHANNELS, DEPTH = (50, 200), 16, 384, 10, 20
LONG = [  # about 50 tokens each
    "We finally cleared out the attic this weekend and found three boxes of my dad's old records, a broken "
    "telescope and a wasps' nest the size of a football. What would you do with the records, sell or keep?",
    "My train has been stuck outside the station for an hour, the heating is off, and the man next to me is "
    "eating his second egg sandwich. I have an interview at four. Should I ring them now, or wait a little?",
    "I tried making bread for the first time last night and it came out like a brick, even though I followed "
    "the recipe and let it rise for two whole hours by the radiator. Any idea what I might have done wrong?",
]
SHORT = [
    "any plans for the holidays?",
    "which is better, mornings or evenings",
    "guess who just got tickets for the final",
    "the neighbours are drilling again",
    "do you think I should learn to swim?",
]


class Speed(NamedTuple):
    reading: list[float]  # seconds for each of LENGTHS
    step: float  # seconds for one more token after the shortest, logits included


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median, after a run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def chat_lines() -> list[Line]:
    return [entry.line for chat in group_chats("banter", "following") for entry in chat if not entry.line.own]


def float32_model(folder: Path):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)


def sample(model, tokens: Sequence[int], new: int) -> None:
    ids, lengths = torch.tensor([tokens]), {"min_new_tokens": new, "max_new_tokens": new}
    model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=True, use_cache=True, **lengths)


async def timed_reply(conversation: Conversation, text: str, style: Style) -> tuple[float, str]:
    start = time.perf_counter()
    conversation.hear(Turn("ana", text, answer_in=style, name="Ana"))
    [reply] = [output async for output in conversation.respond() if isinstance(output, Reply)]
    return time.perf_counter() - start, reply.text


async def until_idle() -> None:
    while True:
        before = time.process_time()
        await asyncio.sleep(0.4)
        if time.process_time() - before < 0.02:
            return


async def serve(backbone: str, folder: Path, channels: int, style: Style) -> list[tuple[float, str]]:
    """Through the engine's interface, before any peer is loaded. Returns the replies to LONG."""
    engine, start = GlbaEngine(GlbaEngine.Options(backbone=backbone), folder), time.perf_counter()
    model, answer = await engine.load(Home(None, folder, None)), partial(timed_reply, style=style)
    print(f"loading: {time.perf_counter() - start:.1f} s")
    await answer(model.converse("warm", 0), "hello")
    cold = [await answer(model.converse(text, 0), text) for text in LONG]

    lines, first, deep = iter(chat_lines()), [], []
    live = [model.converse(f"channel {number}", 0) for number in range(channels)]
    for number, conversation in enumerate(live):
        for line in islice(lines, DEPTH - 1):
            conversation.hear(Turn(line.name, line.text, name=line.name))
        await until_idle()
        if number < len(SHORT):
            deep.append(await answer(conversation, SHORT[number]))
            first.append(await answer(model.converse(f"new {number}", 0), SHORT[number]))
    (first_took, first_size), (took, size) = (
        np.mean([(took, len(text)) for took, text in runs], axis=0) for runs in (first, deep)
    )
    print(
        f"a reply to message {DEPTH}: {took:.2f} s, {took / first_took:.2f} times one to the first "
        f"({size:.0f} characters against {first_size:.0f})"
    )
    together = await asyncio.gather(*map(answer, live, cycle(SHORT[::-1])))
    print(f"{channels} live channels asked at once: all answered in {max(it for it, _ in together):.1f} s")
    print(f"memory: {megabytes('VmRSS'):.0f} MB, at most {megabytes('VmHWM'):.0f} MB")
    await engine.close()
    return cold


def replies(profile: profiles.Profile, folder: Path, cold: Sequence[tuple[float, str]], style: Style) -> None:
    """Each plain sample has the same prompt as our reply, and as many tokens."""
    layout, model, plain = FORMATS[profile.format](folder), float32_model(folder), 0.0
    sample(model, layout.opening, 2)
    for text, (_, reply) in zip(LONG, cold, strict=True):
        prompt = layout.opening + layout.prompt([Line(False, text, "Ana")], style)
        start = time.perf_counter()
        sample(model, prompt, len(layout.encode([reply])[0]) + 1)
        plain += time.perf_counter() - start
    ours, length = sum(took for took, _ in cold), np.mean([len(it) for it in layout.encode(LONG)])
    print(
        f"a whole reply to a cold message of {length:.0f} tokens: {ours / len(cold):.2f} s, "
        f"{ours / plain:.2f} of one float32 sample ({plain / len(cold):.2f} s)"
    )


def time_ours(backbone: Int8Backbone, tokens: Sequence[int], weights: int) -> Speed:
    def advance(batch) -> None:
        backbone.logits(torch.cat([it.states[-1:] for it in backbone.forward(batch)]))

    reading = [seconds(lambda count=count: advance([(None, tokens[:count])])) for count in LENGTHS]
    [past] = backbone.forward([(None, tokens[: LENGTHS[0]])])
    steps = {rows: seconds(lambda rows=rows: advance([(past, [5])] * rows), 9) for rows in (1, 4, 8)}
    floor = seconds(torch.from_numpy(np.ones(weights // 4, np.float32)).sum, 9)
    print(f"streaming {weights / 1e6:.0f} MB once: {1000 * floor:.1f} ms")
    for rows, took in steps.items():
        print(f"  a step of {rows} rows: {1000 * took:.1f} ms, {took / floor:.2f} times that")
    return Speed(reading, steps[1])


def time_by_difference(generate: Callable[[int, int], object], repeats: int) -> Speed:
    """`generate` takes the prompt's length and the number of new tokens."""
    reading = [seconds(lambda count=count: generate(count, 1), repeats) for count in LENGTHS]
    return Speed(reading, (seconds(lambda: generate(LENGTHS[0], 1 + STEPS), repeats) - reading[0]) / STEPS)


def time_ctranslate2(peer, pieces: Sequence[str]) -> Speed:
    def generate(count: int, new: int) -> None:
        peer.generate_batch([pieces[:count]], min_length=new, max_length=new, include_prompt_in_result=False)

    # It reads a prompt's last token in a step of its own, which is not held against it.
    reading, step = time_by_difference(generate, 3)
    return Speed([took - step for took in reading], step)


def time_ollama(url: str, tokenizer: Tokenizer, tokens: Sequence[int]) -> Speed:
    """By the server's own clock. Each prompt starts differently, or it would come from the server's cache."""
    starts = iter("ABCDEFGHIJKLMNOP")

    def generate(count: int, new: int) -> dict[str, int]:
        prompt = next(starts) + " " + tokenizer.decode(tokens[1:count])
        options = {"num_predict": new, "num_thread": torch.get_num_threads(), "seed": 0}
        body = {"model": "peer", "prompt": prompt, "raw": True, "stream": False, "options": options}
        with urllib.request.urlopen(
            f"{url.removesuffix('/v1')}/api/generate", json.dumps(body).encode()
        ) as it:
            return json.load(it)

    generate(LENGTHS[0], 2)
    runs = [[generate(count, 1 + STEPS if count == LENGTHS[0] else 1) for _ in range(3)] for count in LENGTHS]
    reading = [
        count * median(it["prompt_eval_duration"] / it["prompt_eval_count"] for it in some) / 1e9
        for count, some in zip(LENGTHS, runs, strict=True)
    ]
    return Speed(reading, median(it["eval_duration"] / it["eval_count"] for it in runs[0]) / 1e9)


def ollama_server(folder: Path, peers: Path) -> AbstractContextManager[str]:
    return ollama.serving(folder, peers / "ollama", "peer", quantize="q8_0")


def prepare(folder: Path, peers: Path) -> None:
    """In other processes, so that none of it counts as the engine's memory."""
    if not (peers / "ctranslate2").exists():
        converter = [
            sys.executable,
            "-Wignore",
            "-m",
            "ctranslate2.converters.transformers",
            "--quantization",
            "int8",
        ]
        subprocess.run(
            [*converter, "--model", folder, "--output_dir", peers / "partial", "--force"], check=True
        )
        (peers / "partial").rename(peers / "ctranslate2")
    if ollama.find_ollama():
        with ollama_server(folder, peers):
            pass


def decoder(folder: Path, peers: Path) -> None:
    """The model as published, with no adapter and no head."""
    import ctranslate2

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    text = tokenizer.encode("".join(f"{it.name}: {it.text}\n" for it in chat_lines()[:100]))
    tokens = text.ids[: LOSS_TOKENS + 1]
    backbone = Int8Backbone(folder, json.loads((folder / "config.json").read_bytes()))
    model = float32_model(folder)
    peer = ctranslate2.Generator(
        str(peers / "ctranslate2"), compute_type="int8", intra_threads=torch.get_num_threads()
    )
    speeds = {
        "GLBA": time_ours(backbone, tokens, model.num_parameters()),
        "CTranslate2 int8": time_ctranslate2(peer, text.tokens),
        "transformers float32": time_by_difference(lambda count, new: sample(model, tokens[:count], new), 1),
    }
    if ollama.find_ollama():
        with ollama_server(folder, peers) as url:
            speeds["Ollama q8_0"] = time_ollama(url, tokenizer, tokens)
    print(f"{'ms (times ours)':22}", *(f"{f'reading {it}':>16}" for it in LENGTHS), f"{'one step':>16}")
    ours = [*speeds["GLBA"].reading, speeds["GLBA"].step]
    for name, (reading, step) in speeds.items():
        pairs = zip([*reading, step], ours, strict=True)
        print(f"{name:22}", *(f"{1000 * its:9.1f} ({its / our:.2f})" for its, our in pairs))

    exact, targets = model(torch.tensor([tokens[:-1]])).logits[0].log_softmax(1), torch.tensor(tokens[1:])
    found = {
        "GLBA": backbone.logits(backbone.forward([(None, tokens[:-1])])[0].states).log_softmax(1),
        "CTranslate2": torch.as_tensor(np.array(peer.forward_batch([tokens[:-1]], return_log_probs=True)))[0],
    }
    for name, it in found.items():
        added, apart = (
            (exact - it).gather(1, targets[:, None]).mean(),
            (exact.exp() * (exact - it)).sum(1).mean(),
        )
        print(f"{name} over {len(targets)} tokens: added loss {added:.3f}, KL {apart:.3f} nats a token")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backbone", default=profiles.SMALL)
    parser.add_argument("--peers", type=Path, default=Path(tempfile.gettempdir(), "sociolect-peers"))
    parser.add_argument("--channels", type=int, default=CHANNELS)
    parser.add_argument("--style", help="in place of the plain voice, whose replies are searched for")
    parser.add_argument("--only", choices=["prepare", "replies", "decoder"])
    arguments = parser.parse_args()
    profile = profiles.named(arguments.backbone)
    folder, peers = hub.fetch(profile.model, profile.revision), arguments.peers / Path(profile.model).name
    peers.mkdir(parents=True, exist_ok=True)
    print(f"{profile.model} on {torch.get_num_threads()} threads")
    if arguments.only != "replies":
        prepare(folder, peers)
    if arguments.only in (None, "replies"):
        style = Style(arguments.style, name="Moss")
        cold = asyncio.run(serve(arguments.backbone, peers / "engine", arguments.channels, style))
        replies(profile, folder, cold, style)
    if arguments.only in (None, "decoder"):
        decoder(folder, peers)


if __name__ == "__main__":
    main()
