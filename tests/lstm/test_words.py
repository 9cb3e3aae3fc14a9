"""The learnt vocabulary, and files of word vectors."""

import gzip

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sociolect.engines import SociolectError
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.backbones.network import END
from sociolect.engines.glba.profiles import named
from sociolect.engines.glba.training.lstm.vectors import backbone_vectors, read_vectors
from sociolect.engines.glba.training.lstm.vocabulary import learn_vocabulary

TEXTS = 3 * ["Hello, don't go <:blob:123456789012345678>", "ラーメンが大好きです！", "привет 👍🏽"]
TOKENIZER = learn_vocabulary(TEXTS, 400, {"hello", "zebra"})
TOKENIZER.encode_special_tokens = True
GLOVE = "the 0.5 -1 2e-1\nof 1 2 3\ncafé -0.25 0 1\n"


@given(st.text())
@example("<|end|> <0x41> ▁a  b\n")
@example("👨‍👩‍👧 नमस्ते مرحبا 한국어 ภาษาไทย 𠮷")
def test_any_text_round_trips(text):
    tokens = TOKENIZER.encode(text).ids
    assert END not in tokens
    assert TOKENIZER.decode(tokens) == text


@pytest.mark.parametrize("piece", ["ラーメン", " don't", " <:blob:123456789012345678>", "Hello", " zebra"])
def test_what_the_chat_or_the_vectors_know_is_one_piece(piece):
    assert len(TOKENIZER.encode(piece).ids) == 1


@pytest.mark.parametrize(
    "saved",
    [
        GLOVE,
        "3 3\n" + GLOVE,
        "3 3\n" + GLOVE.replace("\n", " \n"),
        "\ufeff3 3\r\n" + GLOVE.replace("\n", "\r\n") + "\r\n",
        GLOVE.replace(" ", "\t").rstrip(),
        GLOVE + "ragged 1\n\0",
    ],
    ids=["glove", "word2vec", "fasttext", "windows", "tabs", "the rest is never read"],
)
def test_vectors_as_they_are_saved(saved, tmp_path):
    (tmp_path / "vectors").write_bytes(saved.encode())
    vectors = read_vectors(tmp_path / "vectors", 3)
    assert list(vectors) == ["the", "of", "café"]
    assert vectors["the"] == pytest.approx([0.5, -1, 0.2])


def test_odd_words(tmp_path):
    (tmp_path / "vectors").write_text("2 1 2\n. . . 3 4\n\xa0 5 6\n2 7 8\n", encoding="utf-8")
    vectors = read_vectors(tmp_path / "vectors", 9)
    assert {word: it[0] for word, it in vectors.items()} == {"2": 1, ". . .": 3, "\xa0": 5}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"the 1 2 3\nof 1 2\n", "Line 2 .* has 2 numbers where the lines before it have 3"),
        (b"the 1 2 3\nof 1 2 3 4\n", "Line 2 .* has 4 numbers"),
        (b"9 4\nthe 1 2 3\n", "Line 2 .* has 3 numbers"),
        (b"the 1 2 3\nof 1 nan 3\n", "Line 2 .* a word and then numbers"),
        (b"the 0,5 0,1\n", "Line 1 .* a word and then numbers"),
        (gzip.compress(GLOVE.encode()), "not a text file"),
        (b"", "too few vectors"),
        (None, "can't be read"),
    ],
)
def test_bad_vectors(saved, message, tmp_path):
    if saved is not None:
        (tmp_path / "vectors").write_bytes(saved)
    with pytest.raises(SociolectError, match=message):
        read_vectors(tmp_path / "vectors", 10)


def test_vectors_from_a_backbone(tiny_backbone):
    vectors = backbone_vectors(LanguageModel(named(str(tiny_backbone))), words=50, width=8)
    assert len(vectors) == 50
    assert vectors["the"].shape == (8,)
