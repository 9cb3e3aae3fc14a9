from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sociolect.engines import Style
from sociolect.engines.glba.generation.sampling import Sampler
from sociolect.engines.glba.model import copies, lexicon
from sociolect.engines.glba.model.counts import Counts
from sociolect.engines.glba.scoring import surface
from sociolect.engines.glba.training.starter import find_starter

SENTENCE = "we drove all the way to the coast and then it rained for three days"


def test_pooling_keeps_all_the_probability(tiny_lm):
    prompt_format = tiny_lm.format
    unit_of = lexicon.choose_units(
        prompt_format, prompt_format.encode(["the cat sat"] * 3 + ["Rare"]), tiny_lm.vocabulary
    )
    chances = tiny_lm.backbone.logits(tiny_lm.opening.states).softmax(1)
    pooled = lexicon.pool(chances, unit_of, int(unit_of.max()) + 1).exp()
    [[word, *_], [rare, *_]] = prompt_format.encode(["the cat", "Rare"])
    torch.testing.assert_close(pooled.sum(1), torch.ones(len(pooled)))
    torch.testing.assert_close(pooled[:, unit_of[word]], chances[:, word])
    assert unit_of[rare] < lexicon.POOLS


def test_counts_on_a_worked_example():
    # Group 0 says "1 2" ten times and group 1 says "1 3" ten times.
    stream = torch.tensor([1, 2, 0] * 10 + [1, 3, 0] * 10)
    counts = Counts.of(stream, torch.tensor([0] * 30 + [1] * 30), units=5, groups=2)
    following = counts.following(torch.zeros(5, dtype=torch.int64), torch.arange(5)).exp()
    torch.testing.assert_close(following.sum(1), torch.ones(5))
    assert following[1, 2] == pytest.approx(9.1 / 20 + 1.8 / 20 * 10.1 / 60.5)
    assert counts.word_lean[0, 2].exp() == pytest.approx(13 / 8, abs=0.01)
    lean = counts.leaning(torch.tensor([1, 1]), torch.tensor([0, 1]))
    assert lean[0, 2] == lean[1, 3] > counts.word_lean[0, 2] > 0 > lean[0, 3]
    assert counts.evidence(torch.tensor([1, 3, 4])).argmax() == 1


@pytest.mark.parametrize(
    ("text", "copied"),
    [
        ("So: We drove all the way to the coast, and THEN left", True),
        ("we drove all the way to the coast and left at once", False),
        ("short", False),
        ("そうですね、" + "今日はとても天気が良かったので近くの公園まで犬と一緒に散歩に行き", True),
        ("今日はとても天気が良かったので家にいました", False),
    ],
)
def test_copies(text, copied):
    taught = [SENTENCE, "今日はとても天気が良かったので近くの公園まで犬と一緒に散歩に行きました"]
    assert copies.is_copied(text, copies.remember(taught)) == copied
    assert surface.copied([text], taught, surface.is_unspaced([text])) == copied


def test_variety_compares_equal_amounts():
    varied = [f"a{number} b{number} c{number}" for number in range(5)]
    assert surface.varieties([varied, ["same old thing"] * 500], unspaced=False) == [1, pytest.approx(0.2)]
    assert surface.commonest(["Yeah.", "yeah", "no", "🎉"]) == 0.5


def test_a_large_chat_also_counts_triples():
    stream = torch.tensor([1, 3, 4, 0, 2, 3, 5, 0] * 20_000)
    counts = Counts.of(stream, torch.full_like(stream, -1), units=6, groups=0)
    following = counts.following(torch.tensor([1, 2, 5]), torch.tensor([3, 3, 3])).exp()
    torch.testing.assert_close(
        following[:, 4:], torch.tensor([[1, 0], [0, 1], [0.5, 0.5]]), atol=1e-3, rtol=0
    )


def test_a_phrase_of_recent_posts_is_avoided_but_not_its_words_elsewhere(tiny_lm, engine_folder):
    version, rng = find_starter(tiny_lm, engine_folder), np.random.default_rng(0)
    sampler = Sampler(tiny_lm, version, Style(), rng, recent=[[70, 71], [70, 71, 72]])
    offered = SimpleNamespace(tokens=np.array([70, 71, 72]))
    cost = tiny_lm.profile.starter_sampling.habit_cost
    assert cost > 0
    assert (sampler.habit_costs([], offered) / cost).tolist() == [2, 0, 0]
    assert (sampler.habit_costs([70], offered) / cost).tolist() == [0, 2, 0]
    assert not sampler.habit_costs([73], offered).any()
