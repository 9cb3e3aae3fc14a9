from collections import Counter
from random import Random

import pytest

from sociolect.engines.mrdf.alignment import fold
from sociolect.engines.mrdf.corpus import Corpus
from sociolect.engines.mrdf.pool import CAPACITY, FLOOR, Element, Pool, Question, Trigger
from sociolect.engines.mrdf.search import TREATMENTS, Search
from sociolect.engines.mrdf.treatments import EvidenceVote, Merge, Split, Substitute, Vote
from tests.mrdf.talk import shop


@pytest.fixture(scope="module")
def corpus():
    return Corpus(shop().corpus)


def searched(corpus, text, treatments):
    search, question = Search(treatments, Random(0)), Question(text, corpus, lambda samples: samples[0])
    search.admit(question)
    while not search.trigger.spent:
        search.tick(question)
    return question


def test_folding_ignores_case_accents_width_and_punctuation():
    assert fold("  Où est ＬＡ crêpe ?!") == fold("ou est la crepe") == " ou est la crepe "
    assert fold("IŞIK") == fold("ışık")
    assert fold("heyyyy 1000") == " hey 1000 "
    assert fold(":)") != fold(":(")


def test_draws_follow_scores_and_skip_those_below_one():
    pool = Pool(Random(0))
    for text, score in (("high", 9), ("low", 1), ("none", 0.9)):
        pool.add(Element(text, score, 100, None))
    drawn = Counter(element.text for element in pool.draw(2000))
    assert drawn.keys() == {"high", "low"}
    assert drawn["high"] == pytest.approx(1800, abs=60)


def test_a_spent_lifespan_halves_the_score_and_deletes_half_the_elements():
    pool = Pool(Random(0))
    elements = [pool.add(Element("", score, 3, None)) for score in (8, 0) * 200]
    pool.tick()
    pool.tick()
    assert len(pool) == 400
    pool.tick()
    assert [element.score for element in elements[:2]] == [4, 1]
    assert len(pool) == pytest.approx(200, abs=30)


def test_a_full_pool_loses_its_lowest_scores():
    pool = Pool(Random(0))
    for score in [1] * 5 + [2] * CAPACITY:
        pool.add(Element("", score, 100, None))
    assert len(pool) == CAPACITY
    assert {element.score for element in pool.draw(5000)} == {2}


def test_the_trigger_falls_to_its_floor_and_resets_to_twice_its_recent_mean():
    trigger = Trigger()
    while not trigger.spent:
        trigger.tick()
    assert trigger.value == FLOOR
    for value in (1000, 10, 20, 30, 40, 50):
        trigger.restart(value)
        trigger.reset()
    assert trigger.value == 60


def test_samples_teach_packs_slots_and_ellipses(corpus):
    assert " we " in corpus.packs[" do you "].usual
    assert corpus.packs[" where "].slot > 0.5
    assert corpus.packs[" and "].ellipsis > 0.5
    assert corpus.packs[" do you "].slot == corpus.packs[" do you "].ellipsis == 0


def test_the_published_treatments_alone_build_a_permitted_sentence(corpus):
    [said] = searched(corpus, "Do you sell honey?", [Split(), Substitute(), Merge(), Vote()]).said
    assert said.lines == ("We sell honey.",)
    made = {element.step: element for element in said.lineage()}
    part, product, merged = made["split"], made["substitute"], made["merge"]
    assert (part.score, part.lifespan) == (part.ancestors[0].score, part.ancestors[0].lifespan // 2)
    assert product.score == product.ancestors[0].score / 2
    assert merged.score == sum(parent.score for parent in merged.ancestors) / 2


@pytest.mark.parametrize("needed", [Split, Substitute, Merge, Vote])
def test_without_the_evidence_vote_each_of_them_is_needed(corpus, needed):
    kept = [each for each in TREATMENTS if not isinstance(each, needed | EvidenceVote)]
    assert not searched(corpus, "Do you sell honey?", kept).said


@pytest.mark.parametrize("removed", TREATMENTS, ids=lambda each: type(each).__name__)
def test_any_one_treatment_can_be_removed(corpus, removed):
    question = searched(
        corpus, "Do you sell croissants?", [each for each in TREATMENTS if each is not removed]
    )
    assert question.said[0].lines == ("We sell croissants.",)
