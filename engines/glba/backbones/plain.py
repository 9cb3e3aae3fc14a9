"""The reference route, through transformers: any causal architecture, on a CPU or a GPU."""

import inspect
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, DynamicCache
from transformers.utils import logging as transformers_logging

from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.base import Backbone, KVCache, Segment


@contextmanager
def quietly() -> Iterator[None]:
    """Hide transformers' progress bars and notices while a model loads, then put its settings back."""
    verbosity = transformers_logging.get_verbosity()
    hook = transformers_logging.set_tqdm_hook(
        lambda bar, args, options: bar(*args, **options | {"disable": True})
    )
    transformers_logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        transformers_logging.set_tqdm_hook(hook)


class PlainBackbone(Backbone):
    """A past's memory is its own tokens' keys and values: (tokens, layers, 2, heads, head size)."""

    def __init__(self, folder: Path, device: torch.device, adapter: Adapter | None = None) -> None:
        with quietly():
            model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, use_safetensors=True)
        if adapter:
            for name, weights in model.named_parameters():
                weights.data = adapter.applied(name.removesuffix(".weight"), weights.data)
        self._model = model.to(device).eval().requires_grad_(False)
        self.device = device
        # transformers renamed this argument during version 5.
        renamed = "cache" in inspect.signature(model.base_model.forward).parameters
        self._cache_argument = "cache" if renamed else "past_key_values"

    def forward(self, batch: Sequence[Segment]) -> list[KVCache]:
        # Pasts are padded on the left and new tokens on the right, so each row's tokens stay adjacent.
        before = torch.tensor([past.length if past else 0 for past, _ in batch])[:, None]
        sizes = torch.tensor([len(tokens) for _, tokens in batch])[:, None]
        longest = int(before.max())
        columns = torch.arange(-longest, int(sizes.max()))
        mask = (columns >= -before) & (columns < sizes)
        cache = _gather([past for past, _ in batch], longest)
        output = self._model.base_model(
            input_ids=pad_sequence([torch.tensor(t) for _, t in batch], batch_first=True).to(self.device),
            attention_mask=mask.to(self.device),
            position_ids=((before + columns) * mask)[:, longest:].to(self.device),
            use_cache=True,
            **{self._cache_argument: cache},
        )
        layers: list[Any] = cache.layers
        new = torch.stack(
            [torch.stack([it.keys[:, :, longest:], it.values[:, :, longest:]]) for it in layers]
        )
        new = new.permute(2, 4, 0, 1, 3, 5)  # (rows, tokens, layers, 2, heads, head size)
        return [
            KVCache(
                past, int(before[row]) + len(tokens), states[: len(tokens)], new[row, : len(tokens)].clone()
            )
            for row, ((past, tokens), states) in enumerate(zip(batch, output.last_hidden_state, strict=True))
        ]

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self._model.get_output_embeddings()(states.to(self.device, torch.float32))
        # Some families scale or cap their logits outside the output layer.
        config = self._model.config
        logits = (
            logits
            * (getattr(config, "logit_scale", None) or 1)
            / (getattr(config, "logits_scaling", None) or 1)
        )
        cap = getattr(config, "final_logit_softcapping", None)
        return torch.tanh(logits / cap) * cap if cap else logits

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self._model.get_input_embeddings()(tokens.to(self.device))
        return embedded


def _gather(pasts: Sequence[KVCache | None], longest: int) -> DynamicCache:
    cache = DynamicCache()
    if example := next(filter(None, pasts), None):
        layers, _, heads, size = example.memory.shape[1:]
        joined = example.memory.new_zeros(layers, 2, len(pasts), heads, longest, size)
        for row, past in enumerate(pasts):
            end = longest
            while past:
                start = end - len(past.memory)
                joined[:, :, row, :, start:end] = past.memory.permute(1, 2, 3, 0, 4)
                past, end = past.parent, start
        for layer, (keys, values) in enumerate(joined):
            cache.update(keys, values, layer)
    return cache
