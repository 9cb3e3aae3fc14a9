from itertools import product

import numpy as np
import pytest
import torch

from sociolect.engines import Style
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.backbones.network import END
from sociolect.engines.glba.generation.beam import Beam, search
from sociolect.engines.glba.generation.sampling import Sampler
from sociolect.engines.glba.model.version import load_version
from sociolect.engines.glba.profiles import named
from sociolect.engines.glba.training.lstm.descent import reply_losses
from sociolect.engines.glba.training.lstm.pairs import Batch
from sociolect.engines.text.prompt import Line
from tests.lstm.small import random_network

WORDS, LONGEST = 4, 4
QUERY, LENGTH, GROUP = torch.tensor([[2, 1, END]]), torch.tensor([3]), torch.tensor([1])


def searched(network, width):
    query, state = network.encode(QUERY, LENGTH)
    beam = Beam(width, LONGEST)
    while beam.live:
        last = torch.tensor([(END, *it.tokens)[-1:] for it in beam.live])
        outputs, _, state = network.decode(query, state, last, GROUP)
        tokens = np.tile(np.arange(WORDS), (len(last), 1))
        rows = beam.advance(tokens, network.logits(outputs[:, 0]).log_softmax(1).numpy(), tokens == END)
        state = state[0][:, rows], state[1][:, rows]
    return beam.best


def every_reply(network):
    """Likeliest first. One of the greatest length is cut off before its ending."""
    scores = {}
    for length in range(LONGEST + 1):
        for tokens in product(range(1, WORDS), repeat=length):
            reply = torch.tensor([[*tokens, END][:LONGEST]])
            scores[tokens] = -float(reply_losses(network, Batch(QUERY, LENGTH, reply, GROUP)))
    return sorted(scores.items(), key=lambda it: -it[1])


@pytest.mark.parametrize("width", [30, 200])
def test_a_beam_that_holds_every_prefix_finds_what_exhaustive_search_does(width):
    network = random_network(WORDS)
    found, expected = searched(network, width), every_reply(network)[:width]
    assert [it.tokens for it in found] == [tokens for tokens, _ in expected]
    assert [it.score for it in found] == pytest.approx([score for _, score in expected], abs=1e-4)


def test_a_wider_beam_finds_what_greedy_decoding_misses():
    chances = {(): [0, 0.6, 0.4], (1,): [0.4, 0.3, 0.3], (2,): [0.9, 0.05, 0.05]}

    def best(width):
        beam = Beam(width)
        while beam.live:
            scores = np.log(np.array([chances.get(it.tokens, [1, 0, 0]) for it in beam.live]) + 1e-9)
            tokens = np.tile(np.arange(3), (len(scores), 1))
            beam.advance(tokens, scores, tokens == END)
        return beam.best[0].tokens

    assert (best(1), best(2)) == ((1,), (2,))


def test_a_batch_of_hypotheses_is_scored_as_each_would_be_alone(japanese):
    lm = LanguageModel(named("lstm"), japanese[0])
    sampler = Sampler(lm, load_version(lm, japanese[0]), Style(), np.random.default_rng(0))
    [prompt] = lm.run([lm.prefill(lm.format.prompt([Line(False, "昨日は寿司を食べました")], Style()))])
    [drafts] = lm.run([search(lm, sampler, prompt, Beam())])
    assert len({tuple(draft.tokens) for draft in drafts}) == 30
    for draft in drafts[::7]:
        [whole] = lm.backbone.forward([(prompt, draft.tokens)])
        states, total = torch.cat([prompt.states[-1:], whole.states]), 0.0
        for at, token in enumerate([*draft.tokens, END]):
            last_two = [END, END, *draft.tokens[:at]][-2:]
            [choices] = sampler.shortlists(states[at : at + 1], [last_two], at, prompt.states)
            total += choices.voiced[choices.tokens == token][0]
        assert draft.voiced == pytest.approx(total, abs=1e-3)


def test_a_margin_ends_the_search_once_nothing_can_come_close():
    def steps(beam):
        taken = 0
        while beam.live:
            scores = np.log(np.tile([0.7, 0.2, 0.1], (len(beam.live), 1)))
            tokens = np.tile(np.arange(3), (len(scores), 1))
            beam.advance(tokens, scores, tokens == END)
            taken += 1
        return taken, beam.best[0].tokens

    assert steps(Beam(4)) == (3, ())
    assert steps(Beam(4, margin=1)) == (1, ())
