from itertools import count, islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sociolect.bot.message import Message
from sociolect.bot.transcripts.building import build_transcripts


def say(author, text, minute=None, **fields):
    return {"author": author, "text": text, "instant": None if minute is None else minute * 60, **fields}


def chat(*lines):
    """Messages whose key and id are their position."""
    return [
        Message(**{"conversation": "c", "id": str(key), "author_name": line["author"], "key": key, **line})
        for key, line in enumerate(lines)
    ]


def pairs(*lines):
    transcripts = build_transcripts(chat(*lines))
    return [(prompt.text, reply.text) for transcript in transcripts for prompt, reply in transcript.pairs()]


def texts(*lines):
    transcripts = build_transcripts(chat(*lines))
    return [utterance.text for transcript in transcripts for utterance in transcript.utterances]


def crowd():
    return [say(f"guest{n}", f"guest{n + 1}: remark {n}") for n in range(12)]


def test_between_two_people_every_change_of_speaker_is_a_pair_even_an_hour_later():
    assert pairs(say("ana", "lunch?", 0), say("bob", "sorry, just woke", 75), say("ana", "ha", 170)) == [
        ("lunch?", "sorry, just woke"),
        ("sorry, just woke", "ha"),
    ]


def test_nothing_is_paired_across_a_long_silence_or_two_chats():
    lines = say("ana", "night", 0), say("bob", "morning", 480), say("ana", "hi", 481, conversation="d")
    assert pairs(*lines) == []
    assert texts(*lines) == ["night", "morning", "hi"]
    assert len({transcript.id for transcript in build_transcripts(chat(*lines))}) == 3


def test_a_burst_is_one_utterance():
    lines = say("ana", "hey", 0), say("ana", "you up?", 1), say("bob", "no", 2), say("bob", "go away", 2)
    (transcript,) = build_transcripts(chat(*lines))
    ((prompt, reply),) = transcript.pairs()
    assert (prompt.keys, prompt.speaker, prompt.text) == ((0, 1), "ana", "hey\nyou up?")
    assert (reply.keys, reply.speaker, reply.text) == ((2, 3), "bob", "no\ngo away")


def test_a_burst_ends_at_a_pause_or_a_change_of_group():
    assert texts(say("ana", "one", 0), say("ana", "two", 30)) == ["one", "two"]
    (transcript,) = build_transcripts(chat(say("ana", "one", group="x"), say("ana", "two", group="y")))
    assert [(each.text, each.group) for each in transcript.utterances] == [("one", "x"), ("two", "y")]


def test_a_reply_link_wins_and_ends_the_burst_at_the_line_it_answers():
    assert pairs(
        say("ana", "pizza?"),
        say("ana", "also it rains"),
        say("bob", "it does"),
        say("cy", "bob: yes", reply_to="0"),
    ) == [("also it rains", "it does"), ("pizza?", "yes")]


@pytest.mark.parametrize("target", ["deleted", "0", "2"])
def test_a_reply_to_a_missing_message_or_to_oneself_is_not_given_another_prompt(target):
    assert pairs(say("ana", "hi"), say("bob", "hello"), say("ana", "well", reply_to=target)) == [
        ("hi", "hello")
    ]


def test_friends_without_names_or_times_answer_the_previous_turn():
    lines = [say(author, f"line {n}") for n, author in enumerate("abcdbadcab")]
    assert pairs(*lines) == [(f"line {n}", f"line {n + 1}") for n in range(9)]


def test_friends_answer_within_the_hour_but_seldom_hours_later():
    assert pairs(
        say("ana", "anyone for the cinema?", 0),
        say("bob", "only if it is not another sequel", 40),
        say("cy", "my landlord is selling the flat", 200),
    ) == [("anyone for the cinema?", "only if it is not another sequel")]


def test_interleaved_exchanges_in_a_crowd_are_kept_apart():
    found = pairs(
        *crowd(),
        say("ana", "how do I resize a partition?"),
        say("bob", "my printer only prints blank pages"),
        say("cy", "ana: use gparted"),
        say("dee", "bob, is there ink in it?"),
        say("ana", "that worked"),
        say("bob", "oh"),
        say("eve", "does anybody know a good music player?"),
    )
    assert found[-4:] == [
        ("how do I resize a partition?", "use gparted"),
        ("my printer only prints blank pages", "is there ink in it?"),
        ("use gparted", "that worked"),
        ("is there ink in it?", "oh"),
    ]


@pytest.mark.parametrize(
    ("subject", "aside", "answer"),
    [
        ("the printer is out of toner", "I could do with a long holiday", "which printer"),
        ("किताब खो गई", "आज गर्मी है", "कौन सी किताब"),
        ("プリンターが壊れた", "今日は暑い", "どのプリンター"),
    ],
)
def test_shared_words_pick_the_line_in_any_script(subject, aside, answer):
    lines = (
        say("ana", subject),
        say("bob", "brb"),
        say("ana", aside),
        say("dee", "hm"),
        say("cy", f"@ana {answer}"),
    )
    assert pairs(*lines)[-1] == (subject, answer)


def test_a_discord_mention_is_evidence_and_is_not_learnt():
    assert pairs(
        say("11", "who has the map?", author_name="Ana"),
        say("22", "brb", author_name="Bob"),
        say("33", "<@11> me <:map:123456789012345678>", author_name="Cy"),
    )[-1] == ("who has the map?", "me <:map:123456789012345678>")


@pytest.mark.parametrize(
    "answer", [say("ana", "rude"), say("cy", "rude", reply_to="1"), say("cy", "<@9> rude")]
)
def test_an_answer_to_the_bot_is_kept_but_not_paired(answer):
    lines = (
        say("ana", "<@9> hello"),
        say("9", "go away", own=True, reply_to="0"),
        say("bob", "lunch?"),
        answer,
    )
    assert pairs(*lines) == []
    assert texts(*lines) == ["hello", "lunch?", "rude"]


def test_talking_with_the_bot_alone_gives_no_pairs():
    lines = say("ana", "hi"), say("bot", "hello", own=True), say("ana", "bye")
    assert pairs(*lines) == []
    assert texts(*lines) == ["hi", "bye"]


def test_commands_and_empty_messages_are_left_out_and_the_rest_is_masked():
    lines = say("ana", "where?"), say("bob", "!roll"), say("bob", " "), say("bob", "at example.com")
    assert pairs(*lines) == [("where?", "at [link]")]
    assert list(build_transcripts(chat(say("ana", "/help")))) == []


def test_spam_is_learnt_once():
    advert = "FREE followers for everyone who signs up today"
    flood = [say("ana", "spam"), say("ana", "SPAM"), say("ana", "spam ")]
    raid = [say(f"raider{n}", advert) for n in range(40)]
    nagging = [
        line for n in range(5) for line in (say("bob", "subscribe to my channel"), say("cy", f"no {n}"))
    ]
    learnt = "\n".join(texts(*flood, *raid, *nagging))
    assert [learnt.lower().count(text.lower()) for text in ("spam", advert, "subscribe")] == [1, 1, 1]


def test_a_question_may_be_asked_again_once_it_has_scrolled_away():
    question = say("ana", "does anyone know how to resize a partition?")
    chatter = [say(f"guest{n % 3}", f"remark {n}") for n in range(20)]
    assert texts(*[question, *chatter] * 4).count(question["text"]) == 2


def test_short_replies_may_be_repeated():
    lines = [line for n in range(5) for line in (say("ana", f"news {n}"), say("bob", "yeah"))]
    assert len(pairs(*lines)) == 9


def test_an_endless_sitting_streams_in_bounded_transcripts_and_loses_no_pair():
    endless = (Message("c", str(n), "ab"[n % 2], "ab"[n % 2], f"line {n}", key=n) for n in count())
    transcripts = list(islice(build_transcripts(endless), 4))
    links = [(prompt.keys, reply.keys) for transcript in transcripts for prompt, reply in transcript.pairs()]
    assert links == [((n,), (n + 1,)) for n in range(1199)]
    assert max(len(transcript.utterances) for transcript in transcripts) == 301


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "a.",
        "a@",
        "1",
        "1 ",
        "+1-",
        "a://",
        "a.b/.",
        "pass:",
        "password ",
        "<@1>",
        "@",
        "ana: ",
        " ",
        "日",
    ],
)
def test_a_huge_repetitive_message_gets_through(unit):
    """A pattern that went back over this much text would run into the suite's time limit."""
    lines = say("ana", "hi"), say("bob", f"x {unit * (100_000 // len(unit))} example.com"), say("cy", "what")
    assert texts(*lines)[1].endswith(("[link]", "[secret]"))


LINES = st.builds(
    say,
    st.sampled_from(["ana", "bob", "cy", "dee"]),
    st.sampled_from(["hi", "ana: yes", "@bob why?", "!x", "", "<@7>", "はい"]) | st.text(max_size=30),
    reply_to=st.none() | st.integers(0, 20).map(str),
    group=st.sampled_from([None, "x"]),
    own=st.sampled_from([False, False, False, True]),
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(LINES, max_size=20))
def test_any_chat_gives_well_formed_transcripts(lines):
    messages = chat(*lines)
    for transcript in build_transcripts(messages):
        keys = [key for utterance in transcript.utterances for key in utterance.keys]
        assert keys == sorted(set(keys))
        for utterance in transcript.utterances:
            assert utterance.text.strip()
            for message in (messages[key] for key in utterance.keys):
                assert (message.author, message.group, message.own) == (
                    utterance.speaker,
                    utterance.group,
                    False,
                )
        for prompt, reply in transcript.pairs():
            assert prompt.speaker != reply.speaker
            assert prompt.keys[-1] < reply.keys[0]
            assert messages[reply.keys[0]].reply_to in (None, str(prompt.keys[-1]))
