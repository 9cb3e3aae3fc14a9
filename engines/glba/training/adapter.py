"""Fits a profile's adapter (LoRA), which turns its backbone from an assistant into a member of a chat.

A head can only reweigh what the backbone offers. It cannot teach it whose news it has just been told.
"""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM

from sociolect.engines.glba.backbones import int8
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.glba.backbones.kernels import Matrices
from sociolect.engines.glba.backbones.plain import quietly
from sociolect.engines.glba.training.chats import Entry
from sociolect.engines.learning import Progress

_RANK = 4
_RATE = 8e-4
_WARM_UP = 6
_STEP_TOKENS = 280
_UNTAUGHT = -100  # cross_entropy's own mark


class _Batch(NamedTuple):
    """Several chats in one sequence. Each sees only the opening and itself."""

    tokens: Tensor
    visible: Tensor  # (tokens, tokens)
    targets: Tensor  # the next token, where it is the bot's


def fit_adapter(
    folder: Path,
    prompt_format: PromptFormat,
    chats: Sequence[Sequence[Entry]],
    progress: Progress,
    share: float = 1.0,
    start: Adapter | None = None,
) -> Adapter:
    """One pass over the chats, which goes on more gently if there is an adapter to `start` from.

    Only the upper `share` of the layers is adapted, which spares the rest the backward pass.
    """
    generator = torch.Generator().manual_seed(0)
    with quietly():
        model = AutoModelForCausalLM.from_pretrained(folder, dtype="auto").requires_grad_(False)
    layers = list(model.base_model.get_submodule("layers").children())
    for number, layer in enumerate(layers):
        for name, module in list(layer.named_modules()):
            if name.endswith("_proj"):
                adapted = number >= (1 - share) * len(layers)
                layer.set_submodule(name, _Linear(module, generator if adapted else None))
    model.lm_head = _Linear(model.lm_head, None)
    nn.Module.float(model)  # only what is left, so that the matrices are never all held in 32 bits
    factors = {name: it for name, it in model.named_parameters() if it.requires_grad}
    if start:
        model.load_state_dict(dict(start.factors), strict=False)
    optimiser = torch.optim.AdamW(factors.values(), _RATE, betas=(0.9, 0.98), fused=True)

    batches = list(_batches(prompt_format, random.Random(0).sample(chats, len(chats))))
    for step, (tokens, visible, targets) in enumerate(batches):
        pace = min((step + 1) / _WARM_UP, 1, 1.5 * (1 - step / len(batches)))
        optimiser.param_groups[0]["lr"] = _RATE * pace / (2 if start else 1)
        states = model.base_model(
            input_ids=tokens[None],
            attention_mask=visible[None, None],
            position_ids=visible.sum(1)[None] - 1,
            use_cache=False,
        ).last_hidden_state
        taught = targets != _UNTAUGHT
        loss = cross_entropy(model.lm_head(states[:, taught])[0], targets[taught])
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(factors.values(), 1.0)
        optimiser.step()
        progress(f"Fitting the adapter (loss {loss.item():.2f})", (step + 1) / len(batches))
    return Adapter(factors)


def _batches(prompt_format: PromptFormat, chats: Sequence[Sequence[Entry]]) -> Iterator[_Batch]:
    rows: list[tuple[int, int, bool]] = []  # each token, its chat, and whether it is to be learnt
    for number, chat in enumerate(chats, 1):
        rows = rows or [(token, 0, False) for token in prompt_format.opening]
        last = max(at for at, entry in enumerate(chat) if entry.line.own)
        for entry in chat[: last + 1]:
            tokens = prompt_format.aside(entry.notes) + prompt_format.turn(entry.line)
            first = len(prompt_format.header(entry.line)) if entry.line.own else len(tokens)
            rows += [(token, number, at >= first) for at, token in enumerate(tokens)]
        if len(rows) >= _STEP_TOKENS or number == len(chats):
            ids, owners, taught = torch.tensor(rows).T
            visible = ((owners[:, None] == owners) | (owners == 0)).tril()
            yield _Batch(ids, visible, ids.masked_fill(taught == 0, _UNTAUGHT).roll(-1))
            rows = []


class _Linear(nn.Module):
    """A frozen matrix in 8 bits, and, given a generator, the factors that are learnt beside it."""

    def __init__(self, linear: nn.Linear, generator: torch.Generator | None) -> None:
        super().__init__()
        self._weight, self._bias, self._adapted = linear.weight.data, linear.bias, generator is not None
        self._matrix = int8.pack([linear.weight], 1)
        if generator:
            inputs = linear.in_features
            self.down = nn.Parameter(torch.randn(_RANK, inputs, generator=generator) / (3 * inputs) ** 0.5)
            self.up = nn.Parameter(torch.zeros(linear.out_features, _RANK))

    @cached_property
    def _transposed(self) -> Matrices:
        return int8.pack([self._weight.T], 1)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = _Product.apply(x[0], self)  # type: ignore[no-untyped-call]
        if self._bias is not None:
            out = out + self._bias
        return (out.addmm_(x[0] @ self.down.T, self.up.T) if self._adapted else out)[None]


class _Product(torch.autograd.Function):
    """Both ways through the decoder's own kernels, which take a fraction of the time of float32."""

    @staticmethod
    def forward(context: Any, x: Tensor, linear: _Linear) -> Tensor:
        context.linear = linear
        return int8.multiply(x, linear._matrix)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return int8.multiply(gradients[0], context.linear._transposed), None
