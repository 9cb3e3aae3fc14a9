"""The network against its equations, written out again one number at a time."""

import numpy as np
import pytest
import torch

from sociolect.engines.glba.backbones.network import NO_GROUP
from sociolect.engines.glba.profiles.recipe import PRESETS, sized
from sociolect.engines.glba.training.lstm.descent import (
    LstmTrainer,
    SampledLoss,
    reply_losses,
    sample_vocabulary,
)
from sociolect.engines.glba.training.lstm.pairs import Pair, Pairs, write_pairs
from sociolect.engines.glba.training.lstm.run import Plan, Run
from tests.lstm.small import random_network

QUERY, REPLY = [3, 1, 4, 0], [0, 5, 2, 2, 1]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def by_hand(network, group):
    """p(y_t) and g_t at each step of REPLY."""
    w = {name: it.double().numpy() for name, it in network.state_dict().items()}

    def lstm(name, inputs, c=None):
        c = np.zeros(w[f"{name}.weight_hh_l0"].shape[1]) if c is None else c
        h, states = np.tanh(c), []
        for x in inputs:
            z = w[f"{name}.weight_ih_l0"] @ x + w[f"{name}.weight_hh_l0"] @ h
            i, f, new, o = np.split(z + w[f"{name}.bias_ih_l0"] + w[f"{name}.bias_hh_l0"], 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(new)
            h = sigmoid(o) * np.tanh(c)
            states.append(h)
        return np.array(states)

    states = w["embeddings"][QUERY]
    for layer in (0, 1):
        ahead = lstm(f"encoder.forwards.{layer}", states)
        behind = lstm(f"encoder.backwards.{layer}", states[::-1])[::-1]
        states = np.hstack([ahead, behind])
    start = w["bridge.weight"] @ np.r_[ahead[-1], behind[0]] + w["bridge.bias"]
    for h in lstm("decoder", w["embeddings"][REPLY], start):
        a = softmax(states @ w["attention.weight"] @ h) @ states
        g = sigmoid(w["gate.weight"] @ a + w["gate.bias"])[0] if "gate.weight" in w else 1.0
        e = w["groups"][group] if "groups" in w else np.zeros(0)
        fused = w["fuse.weight"] @ np.r_[h, a, g * e] + w["fuse.bias"]
        yield softmax(w["writing"] @ fused + w["bias"]), g


def decoded(network, group):
    query, state = network.encode(torch.tensor([QUERY]), torch.tensor([len(QUERY)]))
    outputs, gates, _ = network.decode(query, state, torch.tensor([REPLY]), torch.tensor([group]))
    return network.logits(outputs[0]).softmax(1).numpy(), gates.flatten().numpy()


def pairs_in(folder, pairs):
    write_pairs(folder / "pairs", pairs, 30)
    return Pairs(folder / "pairs")


@pytest.mark.parametrize("variant", ["s2s", "static", "dyna"])
def test_the_equations(variant):
    network = random_network(variant=variant)
    for found, expected in zip(decoded(network, 1), zip(*by_hand(network, 1), strict=True), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert np.allclose(decoded(network, 0)[0], decoded(network, 1)[0]) == (variant == "s2s")


def test_only_dynas_gate_varies_along_a_reply():
    assert np.ptp(decoded(random_network(variant="dyna"), 0)[1]) > 1e-3  # rounding is near 1e-7
    assert (decoded(random_network(variant="static"), 0)[1] == 1).all()


def test_without_a_label_the_group_vectors_play_no_part():
    network = random_network()
    before = decoded(network, NO_GROUP)[0]
    network.groups += 1
    assert (decoded(network, NO_GROUP)[0] == before).all()


@pytest.mark.parametrize("changes", [{}, {"tied": True}, {"bidirectional": False, "attention": False}])
def test_padding_changes_nothing(changes, tmp_path):
    network = random_network(**changes)
    pairs = pairs_in(tmp_path, [Pair([1, 2, 3, 4, 5], [2], 0), Pair([], [3, 3, 1], 1), Pair([4, 1], [])])
    alone = [reply_losses(network, pairs.batch(np.array([row]))) for row in pairs.rows()]
    torch.testing.assert_close(reply_losses(network, pairs.batch(pairs.rows())), torch.cat(alone))


def test_the_sampled_softmax_estimates_the_whole(tmp_path):
    network, rng = random_network(vocabulary=4000, initial_range=0.7), np.random.default_rng(0)
    batch = pairs_in(tmp_path, [Pair([7, 900], [3999, 12, 7], 1)]).batch(np.array([0]))
    samples = [sample_vocabulary(batch, 4000, rng) for _ in range(30)]
    assert all(len(sample.tokens) < 600 for sample in samples)
    estimate = np.mean([SampledLoss(network)(batch, sample) for sample in samples])
    assert estimate == pytest.approx(float(reply_losses(network, batch)), abs=0.1)


def test_an_epoch_has_every_pair_once_and_can_be_joined_anywhere(tmp_path):
    pairs = pairs_in(tmp_path, [Pair([1] * (at % 7), [2] * (at % 11)) for at in range(1001)])
    batches = pairs.shuffled(pairs.rows(), 2, [0])
    two_epochs = [next(batches).tolist() for _ in range(1002)]
    assert sorted(row for batch in two_epochs[:501] for row in batch) == list(range(1001))
    for skip in (3, 300, 501, 900):
        assert next(pairs.shuffled(pairs.rows(), 2, [0], skip)).tolist() == two_epochs[skip]


def test_the_paper_preset_is_as_published_and_takes_real_steps(tmp_path):
    recipe, run = PRESETS["lstm:paper"], Run(tmp_path)
    assert (recipe.vocabulary, recipe.batch, recipe.learning_rate, recipe.clip) == (100_000, 128, 1e-4, 1)
    assert (recipe.variant, recipe.longest, recipe.decoding, recipe.annealed) == ("dyna", 30, "beam", False)
    for stem in (run.training, run.validation):
        write_pairs(stem, [Pair([5], [7], 0), Pair([6], [8], 1)], recipe.longest)
    descent = LstmTrainer(
        run, Plan(recipe=recipe, vocabulary=300, groups=["a", "b"], seed=0), torch.device("cpu")
    )
    network = descent.network
    layers = [*network.encoder.forwards, *network.encoder.backwards, network.decoder]
    assert [(it.input_size, it.hidden_size) for it in layers] == 2 * [(500, 1000), (2000, 1000)] + [
        (500, 1000)
    ]
    assert network.groups.shape[1] == 500
    assert 0.099 < max(it.detach().abs().max() for it in network.parameters()) <= 0.1001
    before = descent.validation_loss()
    for _ in range(2):
        descent.step(np.arange(2))
    assert descent.validation_loss() < before - 0.5


def test_the_default_preset_grows_with_the_data_and_the_time():
    assert sized(20_000, 2400).embedding < sized(2_000_000, 2400).embedding > sized(2_000_000, 120).embedding
    assert sized(20_000, 2400).vocabulary < sized(2_000_000, 2400).vocabulary
