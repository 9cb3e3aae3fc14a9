import pytest

from benchmarks.pairs import accuracy, load, previous_message, sociolect
from tests.shared import shared_path


def test_a_crowded_channel_is_paired_as_its_annotators_would():
    messages, gold = load(shared_path("corpora/irc.test.jsonl.gz"))
    precision, recall = accuracy(sociolect(messages), messages, gold)
    assert precision >= 0.65
    assert recall >= 0.60


@pytest.mark.parametrize(
    ("corpus", "share"), [("switchboard", 0.995), ("persona-ja", 0.995), ("tabletop", 0.95)]
)
def test_people_who_take_turns_are_paired_turn_by_turn(corpus, share):
    messages, _ = load(shared_path(f"corpora/{corpus}.test.jsonl.gz"))
    turns, links = set(previous_message(messages)), set(sociolect(messages))
    assert len(turns & links) >= share * len(turns | links)
