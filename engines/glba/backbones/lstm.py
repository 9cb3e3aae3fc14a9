"""A trained LSTM behind the backbone's interface, with its prompt format and its files."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from sociolect.engines.conversation import Style
from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.base import Backbone, KVCache, Segment
from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.glba.backbones.network import (
    END,
    IGNORED,
    Blueprint,
    Network,
    Query,
    State,
    decoded_losses,
    inputs_for,
    query_tokens,
)
from sociolect.engines.glba.profiles.recipe import NETWORK, UNTRAINED
from sociolect.engines.text import hub
from sociolect.engines.text.prompt import Line

CUE = -1  # "now reply", in no group's voice. The groups' cues count down from it
_BLUEPRINT = "network.json"


class _Replying(NamedTuple):
    """A past's memory once the cue has been read. Before that, it is the tokens heard."""

    query: Query
    group: int
    first: State  # before the cue
    state: State


class LstmBackbone(Backbone):
    """It serves from the CPU: a step is too small to gain from a GPU."""

    def __init__(self, folder: Path) -> None:
        self.blueprint = blueprint = Blueprint.model_validate_json((folder / _BLUEPRINT).read_bytes())
        with torch.device("meta"):
            self._network = Network(blueprint.recipe, blueprint.vocabulary, len(blueprint.groups))
        stored = load_file(folder / NETWORK)
        weights = {name: it.float() if it.is_floating_point() else it for name, it in stored.items()}
        self._network.load_state_dict(weights, assign=True)
        self._network.eval().requires_grad_(False)
        self._silence = self._encode([])

    @staticmethod
    def save(network: Network, blueprint: Blueprint, folder: Path) -> None:
        weights = network.state_dict()
        save_file(
            {name: (it.half() if it.is_floating_point() else it).cpu() for name, it in weights.items()},
            folder / NETWORK,
        )
        fields = set(Blueprint.model_fields)
        (folder / _BLUEPRINT).write_text(blueprint.model_dump_json(include=fields), encoding="utf-8")

    def forward(self, batch: Sequence[Segment]) -> list[KVCache]:
        """A heard token's state is its own vector, and a reply's token's is h~_t."""
        pasts: dict[int, KVCache] = {}
        alike: defaultdict[tuple[int, int], list[tuple[int, _Replying, Sequence[int]]]] = defaultdict(list)
        for row, (past, tokens) in enumerate(batch):
            if past and isinstance(past.memory, _Replying):
                alike[id(past.memory.query), len(tokens)].append((row, past.memory, tokens))
            else:
                pasts[row] = self._listen(past, tokens)
        for group in alike.values():
            rows, memories, replies = zip(*group, strict=True)
            for row, (states, memory) in zip(rows, self._continue(memories, replies), strict=True):
                past = batch[row][0]
                pasts[row] = KVCache(past, (past.length if past else 0) + len(states), states, memory)
        return [pasts[row] for row in range(len(batch))]

    def logits(self, states: Tensor) -> Tensor:
        return self._network.logits(states.float())

    def embed(self, tokens: Tensor) -> Tensor:
        return self._network.table[tokens]

    def aptness(self, prompt: KVCache, replies: Sequence[Sequence[int]]) -> list[float]:
        """log p(reply | query) - log p(reply), which is what keeps a small network from stock answers."""
        targets = pad_sequence([torch.tensor([*it, END]) for it in replies], True, IGNORED)
        groups = torch.full((len(replies),), prompt.memory.group)

        def losses(query: Query, first: State) -> Tensor:
            state = first[0].repeat(1, len(replies), 1), first[1].repeat(1, len(replies), 1)
            outputs = self._network.decode(query, state, inputs_for(targets), groups).outputs
            return decoded_losses(self._network, outputs, targets)

        return (losses(*self._silence) - losses(prompt.memory.query, prompt.memory.first)).tolist()

    def _listen(self, past: KVCache | None, tokens: Sequence[int]) -> KVCache:
        cue = next((at for at, token in enumerate(tokens) if token <= CUE), len(tokens))
        heard = (*(past.memory if past else ()), *(token for token in tokens[:cue] if token != END))
        states = self.embed(torch.tensor(tokens[:cue], dtype=torch.int64))
        length = (past.length if past else 0) + len(tokens)
        if cue == len(tokens):
            return KVCache(past, length, states, heard)
        query, first = self._encode(heard)
        start = _Replying(query, CUE - 1 - tokens[cue], first, first)
        [(spoken, memory)] = self._continue([start], [[END, *tokens[cue + 1 :]]])
        return KVCache(past, length, torch.cat([states, spoken]), memory)

    def _encode(self, heard: Sequence[int]) -> tuple[Query, State]:
        tokens = query_tokens(heard, self.blueprint.recipe.longest)
        return self._network.encode(torch.tensor([tokens]), torch.tensor([len(tokens)]))

    def _continue(
        self, memories: Sequence[_Replying], replies: Sequence[Sequence[int]]
    ) -> list[tuple[Tensor, _Replying]]:
        """Equally many tokens more of several replies to one query."""
        query, group, first, _ = memories[0]
        hidden, cell = (torch.cat([memory.state[part] for memory in memories], 1) for part in (0, 1))
        outputs, _, (hidden, cell) = self._network.decode(
            query, (hidden, cell), torch.tensor(replies), torch.tensor([group])
        )
        states = zip(hidden.split(1, 1), cell.split(1, 1), strict=True)
        return [
            (own, _Replying(query, group, first, state)) for own, state in zip(outputs, states, strict=True)
        ]


class LstmFormat(PromptFormat):
    turns = 1

    def __init__(self, folder: Path, groups: Sequence[str]) -> None:
        self._cues: dict[str | None, int] = {name: CUE - 1 - number for number, name in enumerate(groups)}
        super().__init__(folder)

    def header(self, line: Line) -> list[int]:
        return []

    def cue(self, style: Style) -> list[int]:
        return [self._cues.get(style.group, CUE)]

    def log(self, lines: Sequence[Line]) -> list[int]:
        """The network answers one turn, as published."""
        return super().log(lines[-1:])

    def _choose_markup(self, folder: Path) -> None:
        self.opening, self.ending, self._gap = [END], [END], ""


def open_lstm(version: Path | None) -> tuple[PromptFormat, Backbone, str]:
    """A version's own format and network, and the network's fingerprint."""
    if version is None:
        raise SociolectError(UNTRAINED)
    try:
        backbone = LstmBackbone(version)
        return LstmFormat(version, backbone.blueprint.groups), backbone, hub.fingerprint([version / NETWORK])
    except Exception as error:  # each of four libraries has its own errors for a file it cannot use
        raise SociolectError(
            f"The LSTM in {version} is damaged. Train again, or roll back to an earlier version."
        ) from error
