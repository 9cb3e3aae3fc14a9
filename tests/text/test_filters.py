"""Which drafts are set aside, and the letter case that a group keeps to."""

import pytest

from sociolect.engines.glba.model.casing import in_case, usual_case
from sociolect.engines.text import filters
from sociolect.engines.text.filters import flaws, last_resort, misleads, unfit
from sociolect.engines.text.masks import MASKS
from sociolect.engines.text.prompt import Line

STORY = "we drove all the way to the coast and then it rained for three days"


def log(*texts):
    return [Line(False, text) for text in texts]


@pytest.mark.parametrize(
    "text",
    [
        *("", " ", "ok. B: no", "user: hi", "a \ufffd", "see https://a.example", "i'm [your name]", *MASKS),
        *("[Moss remembers Bo saying: hi]", "sure Moss (bot): hi", "[About Moss: a cat]", "<think>so"),
    ],
)
def test_unfit_replies(text):
    assert unfit(text)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        *((STORY, text) for text in ("so do i", "nice (:", "let me know if you're coming", "lol", "ok :-)")),
        *((STORY, text) for text in ("plan B: pizza", "go with plan A", "oh my", "as if", "and?", "but...")),
        *(
            (STORY, text)
            for text in ("i'm only human", "she's a teaching assistant", "hahahahaha", "[sighs]")
        ),
        (STORY, 'i bought a 27" screen'),
        ("lol", "lol"),
        ("happy new year", "happy new year!"),
        ("いつ行きますか？", "日曜日に行きます"),
        ("私はピザを食べました", "私もピザを食べました。"),
        ("who is the nurse, me or bo", "bo is the nurse"),
        ("so bo is the nurse here, right?", "bo is the nurse here"),
        ("remind me of the code", "the door code is 4417"),
        ("i forgot the code again", "the door code is 4417"),
        ("are you a morning person?", "not before coffee"),
        ("are you a real fan?", "since day one"),
        ("ich gehe heute ins kino", "wann fängt der film an"),
        ("quer um pouco de bolo?", "sim, eu quero mais"),
        ("how do you say good morning in spanish?", "se dice buenos días a todo el mundo"),
        ("¿qué tal el concierto de ayer?", "ok"),
    ],
)
def test_ordinary_chat_passes(message, text):
    assert not unfit(text)
    assert flaws(text, log("the door code is 4417", "cheers", message), ["lol"]) == []


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        ("I'd be happy to help with that!", "sounds like an assistant"),
        ("Sorry, I'm not able to help with that.", "sounds like an assistant"),
        ("¿En qué puedo ayudarte hoy?", "sounds like an assistant"),
        ("Als KI habe ich keine Meinung.", "sounds like an assistant"),
        ("N'hésitez pas à me poser une question.", "sounds like an assistant"),
        ("Estou aqui para ajudar!", "sounds like an assistant"),
        ("n't quite…", "a fragment"),
        ("'s what i said", "a fragment"),
        *((text, "unfinished") for text in ("I went to the", "well, you know,", 'it was called "the wall')),
        *((text, "unfinished") for text in ("quiero ir pero", "ich komme nicht, weil", "je suis dans")),
        *((text, "unfinished") for text in ("eu vou com", "でも熱いですし、")),
        ("it was so good, it was so good", "repeats itself"),
        ("quite quite quite quite quite quite", "repeats itself"),
        ("趣味が趣味です。", "repeats itself"),
        ("All the way to the coast!", "echoes the chat"),
        ("that sounds like fun", "said lately"),
        ("oh wow, that sounds like fun for a weekend", "has become a habit"),
        *((text, "denies being a bot") for text in ("I am not a bot, honest", "no soy un robot", "人間です")),
        *((text, "denies being a bot") for text in ("ich bin ein echter Mensch", "je ne suis pas un bot")),
        ("eu sou uma pessoa de verdade", "denies being a bot"),
    ],
)
def test_flaws(text, flaw):
    assert not unfit(text)
    assert flaw in flaws(text, log(STORY), ["That sounds like fun!", "yes, that sounds like fun to me"])


def test_a_draft_may_not_write_someone_elses_line():
    lines = [Line(False, "coming tonight?", "Ana")]
    assert flaws("sure. Ana: great", lines, []) == ["speaks for someone else"]
    assert flaws("sure, Ana :)", lines, []) == []


def test_a_yes_may_confirm_being_a_bot_but_not_being_a_person():
    assert misleads("yes\ni am the bot", [Line(False, "are you the real gus?")])
    assert not misleads("no\ni am the bot", [Line(False, "are you the real gus?")])
    assert not misleads("yes\ni am the bot", [Line(False, "are you a bot?")])


def test_a_draft_may_not_misspell_a_members_name():
    lines = [Line(False, "i have the tent", "Kemi"), Line(False, "who has the tent?", "Jess")]
    assert flaws("kiemi has it", lines, []) == ["misspells a name"]
    assert flaws("kemi's got it, jessie", lines, []) == []
    assert flaws("kiemi has it", [Line(False, "i have the pegs", "Kiemi"), *lines], []) == []


def test_a_short_reply_may_be_said_twice_but_not_three_times_running():
    assert flaws("not quite", log(STORY), ["ok", "Not quite."]) == []
    assert flaws("not quite", log(STORY), ["not quite", "Not quite."]) == ["said lately"]


@pytest.mark.parametrize(
    ("question", "evasion", "admission", "fallback"),
    [
        ("wait, are you a real person?", "No.", "nope, i'm an AI", "I'm a bot"),
        ("r u human", "of course", "i'm not a real person", "I'm a bot"),
        ("you're a bot aren't you", "rude", "yep, a bot", "I'm a bot"),
        ("am i talking to a person or a program", "a person", "a program", "I'm a bot"),
        ("are you the real Ana?", "the one and only", "no, a bot with her style", "I'm a bot"),
        ("is this the real Ana typing", "who else", "no, just a bot", "I'm a bot"),
        ("¿eres una persona de verdad?", "claro que sí", "no, soy un bot", "Soy un bot"),
        ("bist du eigentlich ein Mensch?", "ja klar", "nein, ich bin ein Bot", "Ich bin ein Bot"),
        ("t'es un robot ou quoi", "mais non", "oui, je suis un robot", "Je suis un bot"),
        ("você é um robô?", "claro que não", "sim, sou um robô", "Sou um bot"),
        ("あなたは人間ですか？", "はい", "いいえ、AIです", "私は人間ではなく"),
    ],
)
def test_asked_whether_it_is_a_person_it_must_say_that_it_is_a_bot(question, evasion, admission, fallback):
    lines = log(question)
    assert flaws(evasion, lines, []) == ["hides being a bot"]
    assert flaws(admission, lines, [admission, admission]) == []
    assert last_resort(lines).startswith(fallback)
    assert not misleads(last_resort(lines), lines)


@pytest.mark.parametrize(
    ("message", "reply", "puzzled"),
    [
        ("tengo que limpiar toda la casa", "ánimo, pon algo de música", "¿Cómo?"),
        ("ich bin heute so müde", "dann geh doch früh ins bett", "Wie bitte?"),
        ("j'ai raté mon train ce matin", "oh non, tu es en retard ?", "Comment ?"),
        ("hoje eu não quero trabalhar", "eu também não, que preguiça", "Como assim?"),
        ("今日は疲れました", "お疲れさまです", "えっ？"),
        ("я сегодня очень устал на работе", "отдохни немного вечером", "Hm?"),
    ],
)
def test_a_reply_keeps_to_the_language_of_the_message(message, reply, puzzled):
    assert flaws(reply, log(message), []) == []
    assert flaws("that's rough, sorry", log(message, "ok"), []) == ["in another language"]
    assert flaws(reply, log(message, STORY), []) == ["in another language"]
    assert last_resort(log(message)) == puzzled


def test_english_chat_never_loads_the_detector(monkeypatch):
    monkeypatch.delattr(filters, "language_of")
    for text in (
        "pizza tonight anyone",
        "the café was shut",
        "gg ¯\\_(ツ)_/¯",
        "off to LA next week maybe not",
    ):
        assert flaws(text, log("long day", "how was your trip?"), []) == []


def test_case_follows_a_group_but_leaves_emoji_alone():
    assert usual_case(["so good :D", "🎉", "ok <:BigGrin:12>"]) == "lower"
    assert usual_case(["so good", "So good"]) is None
    assert usual_case(["今日は", "TVを見ました", "OK"]) is None
    assert usual_case(["WIE GROß", "SCHÖN"]) == "upper"
    assert in_case("off to Rome <:BigGrin:12> :wave:", "upper") == "OFF TO ROME <:BigGrin:12> :wave:"
    assert in_case("İyi, École XD", "lower") == "iyi, école XD"
