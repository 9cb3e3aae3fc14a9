"""The shared sentence encoder."""

import asyncio
import threading

import numpy as np

from sociolect.engines import SociolectError
from sociolect.engines.text import encoder as module
from sociolect.engines.text import hub
from sociolect.engines.text.encoder import NAME, REVISION, SharedEncoder

TEXTS = ["Where is the library?", "¿Dónde está la biblioteca?", "図書館はどこですか", "my cat ate a moth 😀"]


def test_it_agrees_with_the_model_as_published(encoder):
    import torch
    from tokenizers import Tokenizer
    from transformers import BertModel

    folder = hub.fetch(NAME, REVISION)
    tokenizer, model = Tokenizer.from_file(str(folder / "tokenizer.json")), BertModel.from_pretrained(folder)
    for text, vector in zip(TEXTS, encoder.encode(TEXTS), strict=True):
        with torch.no_grad():
            [theirs] = model(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state.mean(1).numpy()
        assert vector @ theirs / np.linalg.norm(theirs) > 0.995


def test_any_text_gives_a_unit_vector_that_does_not_depend_on_its_neighbours(encoder):
    vectors = encoder.encode(["", "half a pair \ud83d", "word " * 5000, TEXTS[0]])
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert np.array_equal(vectors[-1], encoder.encode(TEXTS[:1])[0])


async def test_a_message_is_encoded_once_and_does_not_wait_for_a_long_job(encoder, monkeypatch):
    seen, encode = [], encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda texts: seen.extend(texts) or encode(texts))
    shared = SharedEncoder()
    await shared.start()
    await asyncio.gather(shared.encode([str(number) for number in range(24)]), shared.encode(["hi"]))
    assert seen.index("hi") < seen.index("23")
    await shared.encode(["hi"])
    assert seen.count("hi") == 1
    shared.forget()
    await shared.encode(["hi"])
    assert seen.count("hi") == 2
    await shared.close()
    assert await shared.encode(["hi"]) is None


async def test_a_bot_carries_on_through_a_failed_download_and_tries_again(encoder, monkeypatch, caplog):
    folder, outcome = hub.find(NAME, REVISION, patterns=["model.safetensors"]), threading.Event()

    def offline(*_, **__):
        outcome.wait()
        raise SociolectError("No network.")

    async def until(problem):
        async with asyncio.timeout(60):
            while shared.problem != problem:
                await asyncio.sleep(0.01)

    monkeypatch.setattr(hub, "find", lambda *_, **__: None)
    monkeypatch.setattr(hub, "fetch", offline)
    shared = SharedEncoder(patient=False)
    assert await shared.encode(["hi"]) is None
    assert shared.problem == "is still downloading"
    outcome.set()
    await until("could not be downloaded or loaded")
    assert "the guard is weaker" in caplog.text

    monkeypatch.setattr(hub, "fetch", lambda *_, **__: folder)
    monkeypatch.setattr(module, "_RETRY_SECONDS", -1)
    async with asyncio.timeout(60):
        while await shared.encode(["hi"]) is None:
            await asyncio.sleep(0.01)
    assert shared.problem is None
    await shared.close()
