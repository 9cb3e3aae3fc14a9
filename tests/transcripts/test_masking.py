import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sociolect.bot.transcripts.cleaning import is_command, is_quotable, mask
from sociolect.engines.text.masks import has_mask

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "aB3dE5fG7hJ9kL1mN2pQ4rS6"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("see https://example.com/a?b=1, then go", "see [link], then go"),
        ("(HTTP://EXAMPLE.COM/x).", "([link])."),
        ("<https://example.com>", "<[link]>"),
        ("[this](https://example.com/x)", "[this]([link])"),
        ("http://192.168.1.1:8080/admin", "[link]"),
        ("www.example.md", "[link]"),
        ("join discord.gg/abc123!", "join [link]!"),
        ("t.me/+abc or chat.whatsapp.com/Abc", "[link] or [link]"),
        ("it's on example.com.", "it's on [link]."),
        ("well...Example.co.uk and münchen.de", "well...[link] and [link]"),
        ("here/example.org", "here/[link]"),
        ("docs.rs/serde", "[link]"),
        ("見てhttps://example.jp/日本。いいね", "見て[link]。いいね"),
        ("これexample.comだよ", "これ[link]だよ"),
        ("mail ana.b+chat@mail.example.org.", "mail [email]."),
        ("連絡はana@example.jpまで", "連絡は[email]まで"),
        ("иван@example.ru", "[email]"),
        ("call +44 20 7946 0958 at 5", "call [phone] at 5"),
        ("+1 (415) 555-0132", "[phone]"),
        ("(415) 555-0132 or 415.555.0132 or 555-0132", "[phone] or [phone] or [phone]"),
        ("+4915112345678", "[phone]"),
        ("0049 151 12345678", "[phone]"),
        ("07700 900123", "[phone]"),
        ("06 12 34 56 78, 06.12.34.56.78", "[phone], [phone]"),
        ("030/1234567", "[phone]"),
        ("612 345 678", "[phone]"),
        ("(11) 91234-5678", "[phone]"),
        ("4155550132", "[phone]"),
        ("+33\u00a06\u00a012\u00a034\u00a056\u00a078", "[phone]"),
        ("電話は090-1234-5678です", "電話は[phone]です"),
        ("０９０－１２３４－５６７８", "[phone]"),
        ("on 2024-05-01 415-555-0132", "on 2024-05-01 [phone]"),
        ("card 4111 1111 1111 1111", "card [secret]"),
        ("password: x", "password: [secret]"),
        ("Wifi Password is swordfish ok", "Wifi Password is [secret] ok"),
        ("the password for the wifi is swordfish", "the password for the wifi is [secret]"),
        ("wifi password hunter2", "wifi password [secret]"),
        ('{"api_key": "two words"}', '{"api_key": [secret]}'),
        ("DISCORD_TOKEN=abc", "DISCORD_TOKEN=[secret]"),
        ("my pin is 4821", "my pin is [secret]"),
        ("パスワードはabc123", "パスワードは[secret]"),
        ("Пароль: солнце", "Пароль: [secret]"),
        ("use sk-" + "abcdefghijklmnopqrstuvwx", "use [secret]"),
        ("ghp_" + "a" * 36, "[secret]"),
        (f"Bearer {RANDOM}.GhI_jk.{RANDOM}.", "Bearer [secret]."),
        ("0123456789abcdef0a1b2c3d4e5f6a7b", "[secret]"),
        ("look -----BEGIN RSA PRIVATE " + "KEY-----\nabc\ndef", "look [secret]"),
    ],
)
def test_private_things_are_masked_and_never_quoted(text, masked):
    assert mask(text) == masked
    assert has_mask(masked)
    assert not is_quotable(text)


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-01, 01.02.2024, 5/1/24, 01 02 2024 or 01.02.2024-05.02.2024",
        "01-02-2024 10:30 and 2024-05-01T18:02:00+02:00",
        "room 12 2024-05-01",
        "from 09:30-10:45, 09.30-10.30 or 0930-1730",
        "1999-2004 and 2019 2020 2021",
        "$1,299.99, €12 345 678, 12 345 678 €, 100 000 000 or 123456789円",
        "500-1000 people, 3.14159265358, +1, 10 20 30 40",
        "v1.2.3, 2.6.24-16-386, 10.0.19045.3803, 120.0.6099.109",
        "main.py, README.md, notes.txt, a.tar.gz, photo.JPG, node.js/react, /etc/resolv.in",
        "IMG_20240501_123456.jpg and libFooBar2x3y4z5w_amd64.deb",
        "e.g. the U.S. at 5.pm, done.It works, wait...no",
        "meet me @ home, @ana",
        "the password is wrong, forgot my password :(",
        "the key is patience. secret: I like it. pass 2024 on",
        "パスワードは忘れました",
        "hahahahahahahahahahahahaha Donaudampfschifffahrtsgesellschaft",
        "<:party:123456789012345678> <a:aB3dE5fG7hJ9kL1mN2pQ4:123456789>",
    ],
)
def test_ordinary_things_are_left_alone(text):
    assert mask(text) == text
    assert not has_mask(text)
    assert is_quotable(text)


@pytest.mark.parametrize("text", ["/roll 2d6", " !help", "/start@somebot", "!8ball hi", "?ban x", "m!play"])
def test_commands(text):
    assert is_command(text)
    assert not is_quotable(text)


@pytest.mark.parametrize("text", ["/etc/fstab is gone", "!!!", "! wow", "$5", "...ok", "?", "hi!there", ":)"])
def test_not_commands(text):
    assert not is_command(text)


def test_a_placeholder_is_found_in_any_case():
    assert has_mask("go to [Link]")
    assert not is_quotable("go to [link]")


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.text("abc 日本語,!\n", max_size=20),
    st.sampled_from(["https://a.example/x", "ana@example.org", "+44 20 7946 0958", "pw=hunter2", RANDOM]),
    st.text("abc 日本語,!\n", max_size=20),
)
def test_no_surrounding_words_hide_a_private_thing(before, private, after):
    assert private not in mask(f"{before} {private} {after}")
