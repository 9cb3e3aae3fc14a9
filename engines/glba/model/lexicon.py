"""The head's view of the vocabulary: a community's frequent tokens, and the rest pooled by shape.

The head chooses among these units, and within a pool the backbone chooses the token. So the head trains on an
exact softmax over few units, and can change a rare word's case but not which rare word is meant.
"""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from sociolect.engines.glba.backbones.base import Backbone
from sociolect.engines.glba.backbones.formats import PromptFormat

END = 0  # every way of ending a message; it also stands before the first word
UNSPEAKABLE = 1
_FIRST_SHAPE = 2
POOLS = _FIRST_SHAPE + 2 * 6  # units from here on are single tokens
VECTOR_WIDTH = 128

_MOST_WORDS = 2000
# A word that the head can see, it will say too often if it has met it only by chance. Small chats have to
# take that risk to learn their slang.
_FEWEST_USES = (3, 12)
_MESSAGES_A_USE = 200
_LEAST_CHANCE = 1e-12


def choose_units(prompt_format: PromptFormat, messages: Sequence[Sequence[int]], vocabulary: int) -> Tensor:
    """Each token's unit."""
    unit_of = _pools(prompt_format, vocabulary)
    uses = Counter(token for message in messages for token in set(message))
    fewest = min(max(len(messages) // _MESSAGES_A_USE, _FEWEST_USES[0]), _FEWEST_USES[1])
    words = [token for token, count in uses.most_common(_MOST_WORDS) if count >= fewest]
    words = [token for token in words if unit_of[token] >= _FIRST_SHAPE]
    unit_of[words] = torch.arange(POOLS, POOLS + len(words))
    return unit_of


def unit_vectors(prompt_format: PromptFormat, backbone: Backbone, unit_of: Tensor) -> Tensor:
    """Each word's shape and its embedding's main directions, so that like words are learnt together."""
    tokens = torch.where(unit_of >= POOLS)[0]
    tokens = tokens[unit_of[tokens].argsort()]
    vectors = torch.zeros(POOLS + len(tokens), VECTOR_WIDTH)
    vectors[:POOLS, :POOLS] = torch.eye(POOLS)
    vectors[POOLS:, :POOLS] = one_hot(_pools(prompt_format, len(unit_of))[tokens], POOLS) / 2
    if len(tokens) > 1:
        embeddings = backbone.embed(tokens).cpu()
        directions = torch.linalg.svd(embeddings - embeddings.mean(0), full_matrices=False).U
        directions = normalize(directions[:, : VECTOR_WIDTH - POOLS])
        vectors[POOLS:, POOLS : POOLS + directions.shape[1]] = directions
    return vectors


def pool(chances: Tensor, unit_of: Tensor, units: int) -> Tensor:
    """Tokens' probabilities (rows, vocabulary) -> units' log-probabilities (rows, units)."""
    pooled = chances.new_zeros(len(chances), units).scatter_add_(1, unit_of.expand_as(chances), chances)
    return pooled.clamp_(min=_LEAST_CHANCE).log_()


def _pools(prompt_format: PromptFormat, vocabulary: int) -> Tensor:
    pools = torch.full((vocabulary,), UNSPEAKABLE)
    pools[: len(prompt_format.pieces)] = torch.tensor([_shape(piece) for piece in prompt_format.pieces])
    pools[list(prompt_format.enders)] = END
    pools[list(prompt_format.unspeakable)] = UNSPEAKABLE
    return pools


def _shape(piece: str) -> int:
    word = piece.lstrip()
    tests = (not word.isascii(), word[:1].islower(), len(word) > 1 and word.isupper(), word[:1].isupper())
    return _FIRST_SHAPE + 2 * (*tests, word[:1].isdigit(), True).index(True) + (word != piece)
