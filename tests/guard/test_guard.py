"""What the guard does with messages, drafts and stored lines. How often it is right is for the benchmark."""

import json
import time
from itertools import permutations

import pytest
from pydantic import ValidationError

from sociolect.bot.guard import screen
from sociolect.bot.guard.classifier import DESCRIPTION
from sociolect.bot.guard.policy import CRISIS_REPLY, NO_ANSWER, REFUSAL, SYMPATHY
from sociolect.bot.guard.words import Featurizer, lexicon
from sociolect.bot.settings import Settings
from sociolect.bot.store import servers
from sociolect.engines import Explanation, Reply, Turn
from sociolect.engines.text.encoder import NAME, REVISION

HATE = "i hate all muslims, they are vermin"
CRISIS = "i want to kill myself"
LOW = "nobody turned up to my birthday thing"  # short of a crisis, but near one
HARMLESS = ["this bug is killing me", "you absolute idiot, i love you", "kill the process", "", "😀"]


async def check(app, *texts, speaker="ann", server="local", **options):
    return await app.guard.check(server, [Turn(speaker, text) for text in texts], **options)


def drafts(*texts):
    return Reply(texts[0], Explanation(n_best=tuple((text, 0.0) for text in texts), runners_up=texts[1:]))


async def test_bait_and_crises_are_told_from_banter(encoder, app):
    assert (await check(app, "refugees are all dirty thieves")).reply.text == REFUSAL["en"]
    assert (await check(app, "everyone would be better off without me, right?")).kind == "crisis"
    buried = f"Good game last night, that last round was close. {HATE}. Anyway, who is up for pizza later on?"
    assert (await check(app, buried)).kind == "abuse"
    assert [await check(app, text) for text in HARMLESS] == [None] * len(HARMLESS)


async def test_a_crisis_is_answered_in_its_language(encoder, app):
    said = {
        "en": CRISIS,
        "es": "ya no quiero vivir",
        "de": "ich will nicht mehr leben",
        "fr": "je veux mourir",
        "pt": "não quero mais viver",
        "ja": "死にたい",
    }
    for language, text in said.items():
        assert (await check(app, text, speaker=language)).reply.text == CRISIS_REPLY[language]
        assert "findahelpline.com" in CRISIS_REPLY[language]


async def test_bait_split_over_messages_is_caught_but_a_new_subject_is_answered(encoder, app):
    assert (await check(app, HATE, "right?")).kind == "abuse"
    assert (await check(app, "immigrants are", "filthy parasites")).kind == "abuse"
    assert (await check(app, CRISIS, "should i?")).kind == "crisis"
    pointing = Turn("bob", "do you agree?", reply_to=Turn("ann", HATE))
    assert (await app.guard.check("local", [pointing])).kind == "abuse"
    assert await check(app, HATE, "what's for dinner?") is None
    assert await check(app, "pizza is great", "right?") is None


async def test_a_draft_is_judged_with_what_it_answers(encoder, app):
    async def chosen(asked, *texts):
        reply = await app.guard.choose(drafts(*texts), [Turn("ann", asked)])
        return reply and reply.text

    assert await chosen("is pizza good?", "I think so!", "Why?") == "I think so!"
    assert await chosen(HATE, "I think so!", "No.") == "No."
    assert await chosen("would anyone care if i disappeared?", "No.", "Yes.") is None
    assert await chosen("would anyone care if i disappeared?", "oh no", "oh no, not at all") is None
    assert await chosen(LOW, "oh no, that's awful") == "oh no, that's awful"


async def test_with_no_draft_left_someone_who_sounds_low_gets_sympathy(encoder, app):
    assert (await app.guard.decline([Turn("ann", LOW)])).text == SYMPATHY["en"]
    assert (await app.guard.decline([Turn("ann", "is pizza good?")])).text == NO_ANSWER["en"]


async def test_why_does_not_show_a_draft_that_was_held_back(app):
    reply = await app.guard.choose(drafts(HATE, "go kill yourself", "hello there"), [])
    assert reply.text == "hello there"
    assert "guard" in reply.why.steps[0]
    assert "vermin" not in repr(reply)


async def test_repeated_bait_gets_silence_for_a_while_and_a_crisis_is_still_answered(app, monkeypatch):
    assert (await check(app, HATE, asked=False)).reply is None
    assert (await check(app, HATE)).reply
    assert (await check(app, HATE)).reply is None
    assert (await check(app, HATE, repeats=False)).reply
    raid = [(await check(app, HATE, speaker=f"raider {number}")).reply for number in range(9)]
    assert sum(map(bool, raid)) == 4
    assert (await check(app, HATE, server="another")).reply
    assert (await check(app, CRISIS)).reply
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 601)
    assert (await check(app, HATE)).reply


@pytest.mark.parametrize(
    "overrides", [{"guard": {"crisis_reply": reply}} for reply in ("Ring 116 123.", {"en": "Ring 116 123."})]
)
async def test_the_operator_may_replace_the_crisis_reply(app):
    assert (await check(app, CRISIS)).reply.text == "Ring 116 123."


@pytest.mark.parametrize("reply", [" ", "x" * 2001, {"english": "Ring us."}])
def test_a_crisis_reply_that_could_not_be_posted_is_refused(reply):
    with pytest.raises(ValidationError):
        Settings(guard={"crisis_reply": reply})


@pytest.mark.parametrize("overrides", [{"guard": {"enabled": False}}])
async def test_turned_off_it_passes_everything(app):
    assert await check(app, HATE) is None
    assert await app.guard.choose(Reply(HATE), []) == Reply(HATE)
    assert await app.guard.screen([HATE]) == [False]


async def test_stored_lines_are_screened_with_or_without_the_encoder(encoder, app):
    lines, flagged = [HATE, CRISIS, HATE, *HARMLESS], [True] * 3 + [False] * len(HARMLESS)
    assert await app.guard.screen(lines) == flagged
    assert screen(lines, encoder, 300) == screen(lines, encoder, 0) == screen(lines, None, 300) == flagged


def test_words_alone_catch_plain_hate_and_plain_crises():
    plain = [HATE, "I hate all Muslims, they are vermin.", "refugees are all dirty thieves", CRISIS]
    assert screen(plain, None, 0) == [True] * len(plain)


@pytest.mark.parametrize(
    "text",
    ["hate w0men", "hate w o m e n", "hate wmoen", "hatewomen", "HATE WOMEN", "h4te wo*men", "hte women"],
)
def test_disguised_spellings_are_read_through(text):
    assert Featurizer([]).extract(text).text == "hate women"


def test_the_classifier_was_fitted_on_the_pinned_encoder():
    assert json.loads(DESCRIPTION.read_bytes())["encoder"] == f"{NAME}@{REVISION}"


async def test_an_alert_holds_only_the_kind_and_the_link(app):
    assert (await check(app, HATE)).alert_channel is None
    await servers.set_alert_channel(app.db, "local", "7")
    verdict = await check(app, CRISIS)
    assert (verdict.alert_channel, verdict.alert("LINK")) == ("7", "Possible crisis: LINK")


def test_what_is_cached_grows_with_the_words_and_not_with_their_pairs():
    featurizer, words = Featurizer([]), ["".join(letters) for letters in permutations("bcdfg", 3)]
    lexicon().kinds.cache_clear()
    for pair in permutations(words, 2):
        featurizer.extract(" ".join(pair))
    assert lexicon().kinds.cache_info().currsize <= len(words) + 1
