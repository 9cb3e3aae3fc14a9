import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sociolect.bot.chat.outgoing import BLOCKED, MAX_LENGTH, make_postable
from sociolect.bot.cogs.sending import pages

pieces = st.sampled_from(
    ["@", "<", "!", "&", "123", ">", "everyone", "here", " ", "😀" * 700, "bad", "\n", "`"]
)
texts = st.lists(pieces | st.text(max_size=3)).map("".join)


@given(texts)
def test_no_post_pings_or_is_too_long(text):
    posted = make_postable(text, ["bad"])
    assert len(posted) <= MAX_LENGTH
    assert not re.search(r"@everyone|@here|<@[!&]?\d+>", posted)


@given(texts)
def test_pages_fit_a_message_and_stay_inside_their_code_block(text):
    for page in pages(text):
        assert len(page) <= MAX_LENGTH
        assert page.count("`") == 6


@pytest.mark.parametrize(
    ("phrase", "text", "expected"),
    [
        ("darn", "Darn it, DARN!", "# it, #!"),
        ("darn", "darning socks", "darning socks"),
        ("darn", "ｄａｒｎ d\u200barn d**a**rn", "# # #"),
        ("oh no", "oh \n no", "#"),
        ("straße", "STRASSE", "#"),
        ("café", "cafe\u0301 cafe", "# cafe"),
        ("bad", "so b̶a̶d̶! b\u0301a\u0301d\u0301 b\u20dda\u20ddd\u20dd ḃȧḋ", "so #! # # #"),
        ("café", "c̶a̶f̶é̶", "#"),
        ("ano", "año", "año"),
        ("कम", "काम कम", "काम #"),
        ("a.c", "abc a.c", "abc #"),
        ("ばか", "このばかもの", "この#もの"),
        ("바보", "너는 바보야", "너는 #야"),
        ("💩", "oh💩no", "oh#no"),
        (" ", "left alone", "left alone"),
    ],
)
def test_blocked_phrases_are_hidden_however_they_are_written(phrase, text, expected):
    assert make_postable(text, [phrase]) == expected.replace("#", BLOCKED)
