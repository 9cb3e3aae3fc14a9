"""GLBA-NRG's network: an LSTM encoder and decoder, attention, and a gate on the group's vector."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, normalize

from sociolect.engines.glba.profiles.recipe import Recipe

END = 0  # the token that closes a message
IGNORED = -100  # cross_entropy's own mark for padding
NO_GROUP = -1
_PASS_THROUGH = 4.0  # the length of a word's vector when it is passed straight to the output

State = tuple[Tensor, Tensor]
"""The decoder's hidden and cell values, (1, rows, cells) each."""


class Blueprint(BaseModel):
    """All that it takes to build the network."""

    recipe: Recipe
    vocabulary: int
    groups: list[str]


class Query(NamedTuple):
    """What was said, encoded. One row may serve any number of replies."""

    states: Tensor  # (rows, tokens, width): H
    words: Tensor  # (rows, tokens, embedding), of length 1
    padding: Tensor  # (rows, tokens)


class Decoded(NamedTuple):
    outputs: Tensor  # (rows, tokens, width): h~_t
    gates: Tensor  # (rows, tokens, 1): g_t
    state: State


class Encoder(nn.Module):
    """Each direction is an LSTM of its own over padded rows: torch's packed route is far slower on a CPU."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.width = recipe.encoder_cells * (1 + recipe.bidirectional)
        inputs = [recipe.embedding] + [self.width] * (recipe.encoder_layers - 1)
        self.forwards, self.backwards = (
            nn.ModuleList(nn.LSTM(size, recipe.encoder_cells, batch_first=True) for size in inputs if wanted)
            for wanted in (True, recipe.bidirectional)
        )

    def forward(self, states: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Every token's state, and each row's summary: where each direction ended."""
        rows = torch.arange(len(lengths), device=lengths.device)
        columns = torch.arange(states.shape[1], device=lengths.device)
        mirror = rows[:, None] * len(columns) + (lengths[:, None] - 1 - columns) % len(columns)

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror.flatten()).view(values.shape)

        for layer, forwards in enumerate(self.forwards):
            ahead = forwards(states)[0]
            behind = [reverse(self.backwards[layer](reverse(states))[0])] if self.backwards else []
            states = torch.cat([ahead, *behind], 2)
        return states, torch.cat([ahead[rows, lengths - 1], *(it[:, 0] for it in behind)], 1)


class Network(nn.Module):
    frozen: Tensor  # (vocabulary,): tokens whose embedding is a pretrained vector

    def __init__(self, recipe: Recipe, vocabulary: int, groups: int) -> None:
        super().__init__()
        self.recipe, cells = recipe, recipe.decoder_cells
        self.width = recipe.embedding if recipe.tied else cells
        self.embeddings = nn.Parameter(torch.empty(vocabulary, recipe.embedding))
        self.register_buffer("frozen", torch.zeros(vocabulary, dtype=torch.bool))
        self.encoder = Encoder(recipe)
        self.bridge = nn.Linear(self.encoder.width, cells)
        self.decoder = nn.LSTM(recipe.embedding, cells, batch_first=True)
        attended = self.encoder.width if recipe.attention else 0
        grouped = recipe.embedding if recipe.variant != "s2s" else 0
        self.attention = nn.Linear(cells, attended, bias=False) if attended else None  # W_a
        self.gate = nn.Linear(attended or cells, 1) if recipe.variant == "dyna" else None  # W_g
        self.groups = nn.Parameter(torch.empty(groups + 1, grouped)) if grouped else None  # e_g
        self.fuse = nn.Linear(cells + attended + grouped, self.width)  # W_f
        self.passing = nn.Linear(cells + attended, 1) if recipe.tied and attended else None
        self.writing = None if recipe.tied else nn.Parameter(torch.empty(vocabulary, self.width))
        self.bias = nn.Parameter(torch.empty(vocabulary))

    @property
    def table(self) -> Tensor:
        """W_v: (vocabulary, width)"""
        return self.embeddings if self.writing is None else self.writing

    def encode(self, tokens: Tensor, lengths: Tensor) -> tuple[Query, State]:
        words = self._embed(tokens)
        states, summary = self.encoder(self._dropout(words), lengths)
        padding = torch.arange(tokens.shape[1], device=tokens.device) >= lengths[:, None]
        cell = self.bridge(summary)[None]
        return Query(states, normalize(words, dim=2), padding), (cell.tanh(), cell)

    def decode(self, query: Query, state: State, tokens: Tensor, groups: Tensor) -> Decoded:
        """Read (rows, tokens) more of each reply."""
        hidden, state = self._recur(self._dropout(self._embed(tokens)), state)
        parts, passed = [self._dropout(hidden)], None
        if self.attention is not None:
            # The published score is linear, which makes every step attend alike. This is a dot product.
            scores = self.attention(hidden) @ query.states.mT
            weights = scores.masked_fill(query.padding[:, None], -torch.inf).softmax(2)  # alpha_t
            parts.append(weights @ query.states)  # a_t
            if self.passing is not None:
                passed = _PASS_THROUGH * self.passing(torch.cat(parts, 2)).sigmoid() * (weights @ query.words)
        gates = torch.ones_like(hidden[..., :1]) if self.gate is None else self.gate(parts[-1]).sigmoid()
        # W_f [h_t, a_t, g_t e_g] in two terms, so that the group's is worked out once a reply.
        joined = torch.cat(parts, 2)
        outputs = linear(joined, self.fuse.weight[:, : joined.shape[2]], self.fuse.bias)
        if self.groups is not None:
            vectors = self.groups[groups] * (groups != NO_GROUP)[:, None]
            outputs = outputs + gates * linear(vectors, self.fuse.weight[:, joined.shape[2] :])[:, None]
        return Decoded(outputs if passed is None else outputs + passed, gates, state)

    def logits(self, outputs: Tensor) -> Tensor:
        return linear(outputs, self.table, self.bias)

    @torch.no_grad()
    def start(self, uses: Tensor) -> None:
        """Draw the weights. An annealed run is a short one, so it starts out knowing each token's rate."""
        for parameter in self.parameters():
            parameter.uniform_(-self.recipe.initial_range, self.recipe.initial_range)
        if self.recipe.annealed:
            self.bias.copy_(((uses + 0.1) / (uses + 0.1).sum()).log())

    def _recur(self, words: Tensor, state: State) -> tuple[Tensor, State]:
        if words.shape[1] > 1 or self.training:
            states, state = self.decoder(words, state)
            return states, state
        # For a lone step, nn.LSTM would spend longer laying out its weights than using them.
        hidden, cell = torch.lstm_cell(words[:, 0], (state[0][0], state[1][0]), *self.decoder.parameters())
        return hidden[:, None], (hidden[None], cell[None])

    def _embed(self, tokens: Tensor) -> Tensor:
        words = nn.functional.embedding(tokens, self.embeddings)
        return torch.where(self.frozen[tokens, None], words.detach(), words)

    def _dropout(self, values: Tensor) -> Tensor:
        """One mask for all of a row's tokens, which regularises an LSTM better and is quicker to draw."""
        if not self.training or not self.recipe.dropout:
            return values
        return values * nn.functional.dropout(torch.ones_like(values[:, :1]), self.recipe.dropout)


def inputs_for(replies: Tensor) -> Tensor:
    """The token before each of the replies'."""
    return torch.nn.functional.pad(replies[:, :-1].clamp(min=END), (1, 0), value=END)


def query_tokens(tokens: Sequence[int], longest: int) -> list[int]:
    """Of a long query, the end is what gets answered."""
    return [*tokens[-longest:], END]


def decoded_losses(network: Network, outputs: Tensor, replies: Tensor) -> Tensor:
    real = replies != IGNORED
    losses = cross_entropy(network.logits(outputs[real]), replies[real], reduction="none")
    return losses.new_zeros(real.shape).masked_scatter(real, losses).sum(1)
