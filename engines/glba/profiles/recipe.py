"""The settings of an LSTM and its training, and the presets that fill them in. It needs no torch."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from sociolect.engines.errors import SociolectError

LSTM = "lstm"
NETWORK = "network.safetensors"  # in a version's folder
BACKBONE_VECTORS = "backbone"
UNTRAINED = "I have no words yet: the lstm backbone learns them all from a chat. Import one, and train me."

Variant = Literal["s2s", "static", "dyna"]
Decoding = Literal["sample", "beam", "greedy"]


class Recipe(BaseModel):
    """The defaults are GLBA-NRG's published settings. It gives no number of epochs, so those are ours."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    variant: Variant = "dyna"
    vocabulary: int = Field(default=100_000, ge=300)  # at most: a small chat has fewer pieces worth keeping
    embedding: int = Field(default=500, ge=2)  # of words and of groups
    encoder_cells: int = Field(default=1000, ge=1)  # in each direction
    encoder_layers: int = Field(default=2, ge=1)
    bidirectional: bool = True
    decoder_cells: int = Field(default=1000, ge=1)
    attention: bool = True
    tied: bool = False  # one table reads and writes words, and attention may pass a word straight through
    vectors: str = ""  # frozen word vectors: a text file, or BACKBONE_VECTORS
    vector_words: int = Field(default=20_000, ge=2)
    longest: int = Field(default=30, ge=2, le=64)  # tokens of a query, and of a reply

    pretraining_epochs: float = Field(default=10, ge=0)
    labelled_epochs: float = Field(default=10, ge=0)
    batch: int = Field(default=128, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0)
    annealed: bool = False  # the rate warms up, then falls to nothing as the run ends
    initial_range: float = Field(default=0.1, gt=0)
    clip: float = Field(default=1.0, gt=0)
    dropout: float = Field(default=0.0, ge=0, lt=1)

    decoding: Decoding = "beam"


_TALKS_LIKE_YOU = Recipe(
    variant="s2s",
    vocabulary=2000,  # beside the words of the vectors file
    embedding=300,
    encoder_cells=1024,
    encoder_layers=1,
    bidirectional=False,
    decoder_cells=1024,
    attention=False,
    pretraining_epochs=10,
    batch=32,
    learning_rate=2e-3,
    annealed=True,
    initial_range=0.04,
    dropout=0.2,
    decoding="greedy",
)

TALKS_LIKE_YOU = f"{LSTM}:talks-like-you"
PRESETS = {LSTM: None, f"{LSTM}:paper": Recipe(), TALKS_LIKE_YOU: _TALKS_LIKE_YOU}


def is_lstm(backbone: str) -> bool:
    if backbone.partition(":")[0].casefold() != LSTM:
        return False
    if backbone not in PRESETS:
        raise SociolectError(f"There is no backbone {backbone!r}. Choose from {', '.join(PRESETS)}.")
    return True


def sized(characters: int, core_seconds: float) -> Recipe:
    """The widest network that this much text can fill, and that has time to read it a few times over."""
    by_data = 8 * characters**0.25
    by_time = 7500 * math.sqrt(core_seconds / characters)
    width = 32 * round(min(max(min(by_data, by_time), 64), 768) / 32)
    return Recipe(
        vocabulary=min(max(round(4 * math.sqrt(characters)), 500), 16_000),
        embedding=width,
        encoder_cells=width // 2,
        decoder_cells=3 * width // 2,
        tied=True,
        longest=40,
        pretraining_epochs=12,
        labelled_epochs=4,
        batch=16 if characters < 200_000 else 48,
        learning_rate=min(1.5 / width, 0.012),
        annealed=True,
        dropout=0.3 if characters < 200_000 else 0.15,
        decoding="sample",
    )
