"""Networks that train in a second or two, and an invented Japanese chat for them."""

import random

import torch

from sociolect.engines import Transcript, Utterance
from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.backbones.network import Network
from sociolect.engines.glba.profiles.recipe import Recipe

SIZES = {"embedding": 24, "encoder_cells": 12, "decoder_cells": 24}
QUICK = SIZES | {"pretraining_epochs": 4, "labelled_epochs": 4, "learning_rate": 0.03, "dropout": 0}

FOODS = ["ラーメン", "カレー", "寿司", "ピザ", "ケーキ", "餃子"]
ENDINGS = {"male": ["だぜ", "だな"], "female": ["だわ♪", "なの♪"]}


def lstm_engine(folder, backbone="lstm", decoding=None, **changes):
    return GlbaEngine(GlbaEngine.Options(backbone=backbone, decoding=decoding, lstm=QUICK | changes), folder)


def random_network(vocabulary=6, **changes):
    torch.manual_seed(0)
    sizes = {"embedding": 3, "encoder_cells": 2, "decoder_cells": 4, "initial_range": 1.5}
    network = Network(Recipe(**sizes | changes), vocabulary, groups=2)
    network.start(torch.ones(vocabulary))
    return network.eval().requires_grad_(False)


def japanese_chat(exchanges, seed=0):
    """Someone names a food, and a man or a woman praises that food."""
    chooser, utterances = random.Random(seed), []
    for at in range(exchanges):
        food, group = chooser.choice(FOODS), chooser.choice(list(ENDINGS))
        asked = f"{chooser.choice(['昨日', '今朝', '週末'])}は{food}を食べました"
        answer = f"{food}は{chooser.choice(['最高', '大好き', '素敵'])}{chooser.choice(ENDINGS[group])}"
        utterances += [
            Utterance((2 * at + 1,), "host", asked),
            Utterance((2 * at + 2,), group, answer, group, 2 * at),
        ]
    return [Transcript("chat", tuple(utterances))]
