import pytest

from sociolect.bot.transcripts.pairing import Roster

PEOPLE = [("1", "Ana García"), ("2", "bob_92"), ("3", "田中"), ("4", "Will"), ("5", "[Cy]")]


@pytest.mark.parametrize(
    ("text", "addressee", "rest"),
    [
        ("bob_92: try this", "2", "try this"),
        ("BOB , try this", "2", "try this"),
        ("[cy]: hi", "5", "hi"),
        ("Ana, Will: dinner?", "1", "dinner?"),
        ("@Ana García are you in?", "1", "are you in?"),
        ("@\u2068Ana García\u2069 are you in?", "1", "are you in?"),
        ("@ana :)", "1", ":)"),
        ("田中さん、元気？", "3", "元気？"),
        ("@田中元気？", "3", "元気？"),
        ("<@2> <@!4> hi", "2", "hi"),
        ("<@99>, hi", "99", "hi"),
        ("thanks <@2>", "2", "thanks"),
        ("ask <@4> or <@99> in <#7> now", None, "ask Will or in now"),
        ("<@&8> game on", None, "game on"),
        ("@everyone game on", None, "game on"),
        ("@willow hi", None, "hi"),
        ("@4915112345678 hi", None, "hi"),
        ("<@2>", "2", ""),
    ],
)
def test_an_address_is_read_and_taken_off(text, addressee, rest):
    roster = Roster(PEOPLE)
    assert roster.split_address(text) == (addressee, rest)
    assert roster.strip_address(text) == rest


@pytest.mark.parametrize(
    "text",
    ["Will you come?", "note: buy milk", "well, no", "@home now", "<:will:123> hi", "田中が来た、ね", ""],
)
def test_other_openings_stay(text):
    assert Roster(PEOPLE).split_address(text) == (None, text)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("thanks ana!", {"1"}),
        ("I think bob_92 is right", {"2"}),
        ("wil: typo", {"4"}),
        ("is <@3> here", {"3"}),
        ("a bob cut suits you", set()),
    ],
)
def test_names_that_come_up(text, named):
    assert Roster(PEOPLE).named_in(text) == named


def test_a_shared_name_means_whoever_was_added_last():
    roster = Roster([("1", "Sam"), ("2", "Sam")])
    assert roster.split_address("sam: hi")[0] == "2"
    roster.add("1", "Sam")
    assert roster.split_address("sam: hi")[0] == "1"
