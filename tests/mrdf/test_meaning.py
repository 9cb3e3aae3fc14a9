import asyncio

import numpy as np
import pytest

from sociolect.bot.ops.unanswered import unanswered
from sociolect.bot.store.lessons import Miss
from sociolect.engines import CueKind, Lesson, Lessons
from sociolect.engines.mrdf import conversation as conversations
from sociolect.engines.text.encoder import WIDTH
from tests.mrdf.talk import Archive, asking, outputs, replies

TAUGHT = {
    "When is the quiz?": "The quiz is on Mondays at eight.",
    "Are pets allowed?": "Cats and small dogs are welcome.",
    "How much is membership?": "Membership costs 30 pounds a year.",
    "What is the office phone number?": "Ring the office on extension 12.",
    "What is the garage phone number?": "Ring the garage on extension 40.",
    "Where can guests park?": "Visitors use the spaces behind the hall.",
}
QUIZ, PETS, FEE, *_ = TAUGHT.values()
FAQ = tuple(Lesson((answer,), prompt) for prompt, answer in TAUGHT.items())


class Watched:
    """The real encoder, noting what it is asked. It can be held up, or be out of reach."""

    known = {}  # noqa: RUF012 - shared between the tests, to save time

    def __init__(self, encoder):
        self._encoder = encoder
        self.asked = []
        self.available = True
        self.running = asyncio.Event()
        self.running.set()

    async def encode(self, texts):
        await self.running.wait()
        self.asked += texts
        new = [text for text in texts if text not in self.known]
        self.known.update(zip(new, self._encoder.encode(new), strict=True))
        vectors = np.array([self.known[text] for text in texts], np.float32).reshape(-1, WIDTH)
        return vectors if self.available else None


@pytest.fixture
def watched(encoder):
    return Watched(encoder)


@pytest.fixture
async def club(opened, watched):
    return await opened(Archive(Lessons(added=FAQ, starter=False)), encoder=watched)


async def test_rewordings_are_found_that_words_alone_miss(club, opened):
    expected = {
        "can i bring my dog": PETS,
        "what does it cost to join": FEE,
        "hey guys, sorry if this was asked. wehn is the qiuz": QUIZ,
        "¿se permiten mascotas?": PETS,
    }
    by_words = await opened(Archive(Lessons(added=FAQ, starter=False)))
    for text, answer in expected.items():
        [reply] = await outputs(club.converse("here", 0), text)
        assert reply.text == answer
        assert reply.why.steps[-2].startswith("meaning vote")
        assert await replies(by_words, text) == []


async def test_a_near_miss_is_declined_and_why_names_the_word(club):
    [apology] = await outputs(club.converse("here", 0), "When is the barbecue?")
    assert (apology.kind, apology.choices) == (CueKind.APOLOGY, ())
    assert "nothing like “barbecue”" in apology.why.steps[1]


async def test_two_close_lessons_are_offered_in_place_of_an_answer(club):
    [apology] = await outputs(club.converse("here", 0), "what's the phone number")
    assert set(apology.choices) == {"What is the office phone number?", "What is the garage phone number?"}


async def test_a_lesson_outranks_small_talk_which_still_works(opened, watched):
    model = await opened(
        Archive(Lessons(added=(*FAQ, Lesson(("Call me Pip.",), "What's your name?")))), encoder=watched
    )
    assert await replies(model, "What is your name?") == ["Call me Pip."]
    assert await replies(model, "Do you like cats?") == ["I like cats."]
    assert await replies(model, "Hello! When is the barbecue?") == []


async def test_a_confident_answer_does_not_wait_and_a_held_up_one_gets_a_filler(club, watched, monkeypatch):
    watched.running.clear()
    assert await replies(club, "when is the quiz") == [QUIZ]
    conversation = club.converse("here")
    conversation.hear(asking("can i bring my dog"))
    stream = conversation.respond()
    waiting = asyncio.ensure_future(anext(stream))
    while not conversation._waiting or not conversation._waiting[0].judging:
        await asyncio.sleep(0)
    monkeypatch.setattr(conversations, "_SLOW_SECONDS", 0)
    assert (await waiting).kind is CueKind.REFLECTION
    watched.running.set()
    assert (await anext(stream)).text == PETS
    await stream.aclose()


async def test_only_new_lessons_are_encoded_and_the_cache_holds_no_words(club, opened, watched, tmp_path):
    watched.asked.clear()
    await opened(
        Archive(Lessons(added=(*FAQ, Lesson(("Upstairs.",), "Sauna?")), starter=False)), encoder=watched
    )
    assert set(watched.asked) == {"hi", "sauna", "upstairs", "Sauna? Upstairs."}
    assert b"quiz" not in (tmp_path / "cache" / "vectors.safetensors").read_bytes()


async def test_words_serve_until_the_encoder_can_be_had_and_a_damaged_cache_is_rebuilt(
    opened, watched, tmp_path
):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "vectors.safetensors").write_text("damaged")
    watched.available = False
    model = await opened(Archive(Lessons(added=FAQ, starter=False)), encoder=watched)
    assert await replies(model, "when is the quiz", "can i bring my dog") == [QUIZ]
    watched.available = True
    assert await replies(model, "can i bring my dog") == [PETS]


@pytest.mark.parametrize(
    "text", ["", "?!", "\ud800", "hi", "a, " * 999, "語" * 4000], ids=lambda text: ascii(text[:3])
)
async def test_odd_input_gets_an_apology(club, text):
    assert [cue.kind for cue in await outputs(club.converse("here", 0), text)] == [CueKind.APOLOGY]


async def test_misses_are_grouped_by_meaning(club, watched):
    texts = ["is there a swimming pool", "when is the barbecue", "do you have a pool to swim in"]
    topics = await unanswered([Miss(*each, "ann", each[1]) for each in enumerate(texts)], club, watched, 10)
    assert [topic.texts for topic in topics] == [[texts[0], texts[2]], [texts[1]]]
