import pytest

from sociolect.engines.text.writing import language_of, plain, sentences, terms, words


def test_plain_text_has_no_case_accents_or_punctuation():
    assert plain("  Heyyy, ÇA va?! ") == "hey ca va"
    assert plain(":)") == ":)"


def test_a_script_without_spaces_is_cut_where_the_letters_change_and_matched_by_pairs():
    assert words("ゲーム大会はいつ? Friday") == ["ゲーム", "大会", "はいつ", "friday"]
    assert terms("ゲーム大会 on Friday") == ["ゲー", "ーム", "大会", "on", "friday"]
    assert words("नमस्ते दोस्त") == ["नमस्ते", "दोस्त"]


def test_sentences_end_at_any_scripts_stops():
    assert sentences("Hi! 元気？\nok...") == ["Hi!", "元気？", "ok."]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("my dog ate my homework", "en"),
        ("quiero ir a la playa", "es"),
        ("ich hab keine lust", "de"),
        ("qui joue ce soir", "fr"),
        ("meu cachorro ta doente", "pt"),
        ("今日ひま？", "ja"),
        ("了解", "ja"),
        ("привет, как дела", None),
        ("👍 123 https://example.com/the-news", None),
    ],
)
def test_the_language_of_a_short_message(text, language):
    assert language_of(text, ["en", "es", "de", "fr", "pt", "ja"]) == language
