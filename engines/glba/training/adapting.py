"""Fits the shipped adapter, which turns the default backbone from an assistant into someone in a chat.

A head can only reweigh what the backbone offers. It cannot teach it whose news it has just been told.
"""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM

from sociolect.engines.glba.backbones import int8
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.formats import Line, PromptFormat
from sociolect.engines.glba.backbones.kernels import Matrices
from sociolect.engines.glba.backbones.plain import quietly
from sociolect.engines.learning import Progress

Exchange = tuple[Sequence[Line], Sequence[str]]  # a conversation, and several good replies to it

_RANK = 4
_RATE = 1.5e-3
_WARM_UP = 8
_EXCHANGES_A_STEP = 4


class _Frozen(torch.autograd.Function):
    """A product with a fixed matrix, both ways on the 8-bit kernel, which halves the time."""

    @staticmethod
    def forward(context: Any, x: Tensor, matrix: Matrices, transposed: Matrices) -> Tensor:
        context.transposed = transposed
        return int8.multiply(x[0], matrix)[None]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return int8.multiply(gradients[0][0], context.transposed)[None], None, None


class _Adapted(nn.Module):
    def __init__(self, matrix: Tensor, generator: torch.Generator) -> None:
        super().__init__()
        outputs, inputs = matrix.shape
        self._both_ways = int8.pack([matrix], 1), int8.pack([matrix.T.contiguous()], 1)
        self.down = nn.Parameter(torch.randn(_RANK, inputs, generator=generator) / (3 * inputs) ** 0.5)
        self.up = nn.Parameter(torch.zeros(outputs, _RANK))

    def forward(self, x: Tensor) -> Tensor:
        fixed: Tensor = _Frozen.apply(x, *self._both_ways)  # type: ignore[no-untyped-call]
        return fixed[0].addmm(x[0] @ self.down.T, self.up.T)[None]


def fit_adapter(folder: Path, exchanges: Sequence[Exchange], progress: Progress) -> Adapter:
    """One pass over the exchanges, for a backbone that `int8.suits`."""
    prompt_format, generator = PromptFormat(folder), torch.Generator().manual_seed(0)
    with quietly():
        model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
    for name, module in list(model.named_modules()):
        if name.endswith("_proj"):
            model.set_submodule(name, _Adapted(module.weight, generator))
    factors = {name: it for name, it in model.named_parameters() if it.requires_grad}
    optimiser = torch.optim.AdamW(factors.values(), _RATE, betas=(0.9, 0.98), fused=True)

    shuffled = random.Random(0).sample(exchanges, len(exchanges))
    steps = len(shuffled) // _EXCHANGES_A_STEP
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARM_UP, 1, 1.5 * (1 - step / steps))
        tokens, visible, sources, targets = _tree(prompt_format, shuffled[step::steps])
        states = model.base_model(
            input_ids=tokens[None],
            attention_mask=visible[None, None],
            position_ids=visible.sum(1)[None] - 1,
            use_cache=False,
        ).last_hidden_state
        loss = cross_entropy(model.lm_head(states[0, sources]), targets)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(factors.values(), 1.0)
        optimiser.step()
        progress(f"Fitting the adapter (loss {loss.item():.2f})", (step + 1) / steps)
    return Adapter(factors)


def _tree(
    prompt_format: PromptFormat, exchanges: Sequence[Exchange]
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Exchanges as one sequence in which each token sees only its ancestors, so nothing shared is read twice.

    Returns the tokens, what each sees, the places that predict a token of the bot's, and those tokens.
    """
    tokens: list[int] = []
    parents: list[int] = []
    taught: list[tuple[int, int]] = []

    def grow(parent: int, branch: Sequence[int]) -> int:
        for token in branch:
            tokens.append(token)
            parents.append(parent)
            parent = len(tokens) - 1
        return parent

    def teach(parent: int, text: str) -> int:
        [words] = prompt_format.encode([text])
        tip = grow(parent, words)
        taught.extend(zip([*parents[-len(words) :], tip], [*words, prompt_format.ending[0]], strict=True))
        return tip

    root = grow(-1, prompt_format.opening)
    for lines, replies in exchanges:
        tip = root
        for line in lines:
            if line.own:
                tip = grow(teach(grow(tip, prompt_format.header(own=True)), line.text), prompt_format.ending)
            else:
                tip = grow(tip, prompt_format.turn(line))
        tip = grow(tip, prompt_format.header(own=True))
        for reply in replies:
            teach(tip, reply)

    visible = np.eye(len(tokens), dtype=np.bool_)
    for place, parent in enumerate(parents[1:], 1):
        visible[place] |= visible[parent]
    sources, targets = torch.tensor(taught).T
    return torch.tensor(tokens), torch.from_numpy(visible), sources, targets
