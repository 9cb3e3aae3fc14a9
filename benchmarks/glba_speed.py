"""Times GLBA's decoder beside transformers and CTranslate2, and measures its exactness and memory.

python benchmarks/glba_speed.py [--backbone NAME] [--version FOLDER]

Needs the `benchmarks` extra and an otherwise idle machine. The memory figures need Linux.
"""

import argparse
import asyncio
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch

from sociolect.engines import Home, Model, Reply, Style, Turn
from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.backbones.formats import Line
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.sampling import Sampler
from sociolect.engines.glba.model import lexicon
from sociolect.engines.glba.shipped import DEFAULT_BACKBONE
from sociolect.engines.glba.speaker import Speaker
from sociolect.engines.glba.training.starter import starter_chat
from sociolect.engines.text import hub

PROMPT_TOKENS, NEW_TOKENS, SAMPLES, CHANNELS = 65, 20, 8, 8
PROMPTS = [
    "we finally cleared out the attic this weekend",
    "any plans for the holidays?",
    "my train has been stuck outside the station for an hour",
    "I tried making bread and it came out like a brick",
    "which is better, mornings or evenings",
    "guess who just got tickets for the final",
    "the neighbours are drilling again",
    "do you think I should learn to swim?",
]


class FullLength(Sampler):
    """The product's sampler, made to write exactly as many tokens as its peers."""

    def _extend(self, alike, habits, shortlist):
        shortlist.voiced[shortlist.units == lexicon.END] = -np.inf
        super()._extend(alike, habits, shortlist)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The median, after a run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


async def answer(model: Model, text: str, seed: int | None = 0) -> str:
    conversation = model.converse("channel", seed)
    conversation.hear(Turn("someone", text, answer_in=Style("female")))
    [reply] = [output async for output in conversation.respond() if isinstance(output, Reply)]
    return reply.text


async def serve(backbone: str, version: Path | None, folder: Path) -> tuple[float, list[str]]:
    """Through the engine's interface, before any peer is loaded. Returns a reply's time, and the replies."""
    engine = GlbaEngine(GlbaEngine.Options(backbone=backbone), folder)
    model = await engine.load(Home(None, folder, None))
    await answer(model, "hello")
    start = time.perf_counter()
    replies = [await answer(model, text) for text in PROMPTS]
    in_turn = time.perf_counter() - start
    print(f"{CHANNELS} channels in turn: {in_turn:.2f} s")
    # Each round respells the prompts, so that none has been read before.
    for how, seed, respell in (("as served", None, "oh {}".format), ("with every draft", 0, "so {}".format)):
        start = time.perf_counter()
        await asyncio.gather(*(answer(model, respell(text), seed) for text in PROMPTS))
        together = time.perf_counter() - start
        print(f"  at once, {how}: {together:.2f} s, {in_turn / together:.2f}x")
    print(f"memory serving: {megabytes('VmRSS'):.0f} MB, at most {megabytes('VmHWM'):.0f} MB")
    if version:
        before, servers = (
            megabytes("VmRSS"),
            [await engine.load(Home(version, folder, None)) for _ in range(40)],
        )
        print(f"each trained server: {(megabytes('VmRSS') - before) / len(servers):.1f} MB")
    await engine.close()
    return in_turn / len(PROMPTS), replies


def steps(lm: LanguageModel, prompt: Sequence[int], folder: Path) -> None:
    [past] = lm.backbone.forward([(None, prompt)])
    weights = sum(path.stat().st_size for path in folder.glob("model*.safetensors")) // 2  # from 16 bits to 8
    memory = torch.ones(weights // 4)
    floor = seconds(memory.sum, 15)
    print(f"reading {weights / 1e6:.0f} MB once: {1000 * floor:.1f} ms")
    for rows in (1, 4, 8, 64):

        def step(rows: int = rows) -> None:
            lm.backbone.logits(torch.cat([it.states for it in lm.backbone.forward([(past, [5])] * rows)]))

        took = seconds(step, 15)
        print(f"a step of {rows} rows: {1000 * took:.1f} ms, {took / floor:.1f}x that")


def starter_text() -> str:
    return " ".join(f"{it.lines[-1].text} {it.replies['female']}" for it in islice(starter_chat(), 30))


def compare(backbone: str, scratch: Path, whole_reply: float, replies: Sequence[str]) -> None:
    import ctranslate2
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder, speaker = hub.fetch(backbone), Speaker(backbone, scratch, lambda *_: None)
    lm, starter = speaker.lm, speaker.versions(None).starter
    tokenizer = AutoTokenizer.from_pretrained(folder)
    text = tokenizer.encode(starter_text())
    prompt = text[:PROMPT_TOKENS]
    steps(lm, prompt, folder)

    def ours() -> None:
        sampler = FullLength(lm, starter, Style("female"), np.random.default_rng(0))
        sampler.most_tokens = NEW_TOKENS
        [past] = lm.backbone.forward([(lm.opening, prompt)])
        [drafts] = lm.run([sampler.write(past, SAMPLES)])
        assert [len(draft.tokens) for draft in drafts] == [NEW_TOKENS] * SAMPLES

    reference = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def generate(tokens: Sequence[int], new: int, samples: int = 1) -> None:
        lengths = {"min_new_tokens": new, "max_new_tokens": new}
        reference.generate(
            torch.tensor([tokens]), do_sample=True, top_k=32, num_return_sequences=samples, **lengths
        )

    ctranslate2.converters.TransformersConverter(str(folder)).convert(
        str(scratch / "ct2"), quantization="int8"
    )
    peer = ctranslate2.Generator(
        str(scratch / "ct2"), compute_type="int8", intra_threads=torch.get_num_threads()
    )
    spell = tokenizer.convert_ids_to_tokens

    def ct2() -> None:
        lengths = {"min_length": NEW_TOKENS, "max_length": NEW_TOKENS, "include_prompt_in_result": False}
        peer.generate_batch([spell(prompt)], num_hypotheses=SAMPLES, sampling_topk=32, **lengths)

    plain = seconds(lambda: generate(prompt, NEW_TOKENS, SAMPLES), 2)
    print(
        f"{SAMPLES} samples of {NEW_TOKENS} tokens from {PROMPT_TOKENS}: transformers float32 {plain:.2f} s"
    )
    for name, took in (("CTranslate2 int8", seconds(ct2)), ("GLBA, head included", seconds(ours))):
        print(f"  {name} {took:.2f} s, {plain / took:.2f}x")

    one_each = []
    for asked, reply in zip(PROMPTS, replies, strict=True):
        tokens = lm.format.opening + lm.format.prompt([Line(False, asked)])
        start = time.perf_counter()
        generate(tokens, len(tokenizer.encode(reply)) + 1)
        one_each.append(time.perf_counter() - start)
    print(f"a whole reply {whole_reply:.2f} s; one transformers sample as long {fmean(one_each):.2f} s")

    bare, targets = LanguageModel(backbone, adapted=False).backbone, torch.tensor(text[1:])[:, None]
    with torch.no_grad():
        exact = reference(torch.tensor([text[:-1]])).logits[0].log_softmax(1)
    rounded = bare.logits(bare.read([(None, text[:-1])])[0].states).log_softmax(1)
    theirs = torch.as_tensor(np.array(peer.forward_batch([text[:-1]], return_log_probs=True)))[0]
    for name, it in (("CTranslate2", theirs), ("GLBA", rounded)):
        added, apart = (exact - it).gather(1, targets).mean(), (exact.exp() * (exact - it)).sum(1).mean()
        print(f"{name} over {len(targets)} tokens: added loss {added:.3f}, KL {apart:.3f} nats a token")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    parser.add_argument("--version", type=Path, help="a trained version, to measure what each server adds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        whole_reply, replies = asyncio.run(serve(arguments.backbone, arguments.version, Path(scratch)))
        compare(arguments.backbone, Path(scratch), whole_reply, replies)


if __name__ == "__main__":
    main()
