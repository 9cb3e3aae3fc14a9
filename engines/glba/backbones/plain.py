"""The plain decoder, through transformers: any model whose only memory is attention, on a CPU or a GPU."""

import inspect
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pad_sequence
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, AutoModelForCausalLM, DynamicCache
from transformers.utils import logging as transformers_logging

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.base import Backbone, KVCache, Segment

_ATTENTION = {"full_attention", "sliding_attention", "chunked_attention"}
_TOKENS_AT_ONCE = 4096  # of a padded batch, whose every row holds a copy of its past
# Not cuDNN's, which plans afresh for each new length.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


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
    """A past's memory is its own tokens' keys and values, every layer's side by side: (tokens, numbers).

    It computes in 32 bits on a CPU and 16 on a GPU. What it returns is float32, on `device`.
    """

    def __init__(self, folder: Path, device: torch.device, adapter: Adapter | None = None) -> None:
        self.device, self._dtype = device, _dtype(device)
        with quietly():
            self._config = _text_config(folder)
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                folder, dtype=self._dtype, use_safetensors=True, output_loading_info=True
            )
        model, report = loaded
        if report["missing_keys"]:  # transformers would fill them at random
            raise _refusal(f"its files lack weights such as {min(report['missing_keys'])}")
        if adapter:
            for name, weights in model.named_parameters():
                weights.data = adapter.applied(name.removesuffix(".weight"), weights.data).to(self._dtype)
        self._model = model.to(device).eval().requires_grad_(False)
        # transformers renamed this argument during version 5.
        renamed = "cache" in inspect.signature(model.base_model.forward).parameters
        self._cache_argument = "cache" if renamed else "past_key_values"
        self._shapes: dict[int, list[tuple[int, int]]] = {}  # the heads and size of a layer's keys and values
        with quietly():
            self._check()

    def forward(self, batch: Sequence[Segment]) -> list[KVCache]:
        before = max(past.length if past else 0 for past, _ in batch)
        rows = max(1, _TOKENS_AT_ONCE // (before + max(len(tokens) for _, tokens in batch)))
        return [past for at in range(0, len(batch), rows) for past in self._read(batch[at : at + rows])]

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self._model.get_output_embeddings()(states.to(self.device, self._dtype)).float()
        # Some families scale or cap their logits outside the output layer.
        scale, divisor, cap = (
            getattr(self._config, name, None)
            for name in ("logit_scale", "logits_scaling", "final_logit_softcapping")
        )
        logits = logits * ((scale or 1) / (divisor or 1))
        return torch.tanh(logits / cap) * cap if cap else logits

    def embed(self, tokens: Tensor) -> Tensor:
        embedded: Tensor = self._model.get_input_embeddings()(tokens.to(self.device))
        return embedded.float()

    def _read(self, batch: Sequence[Segment]) -> list[KVCache]:
        # Pasts are padded on the left and new tokens on the right, so each row's tokens stay adjacent.
        before = torch.tensor([past.length if past else 0 for past, _ in batch])[:, None]
        sizes = torch.tensor([len(tokens) for _, tokens in batch])[:, None]
        longest = int(before.max())
        columns = torch.arange(-longest, int(sizes.max()))
        mask = (columns >= -before) & (columns < sizes)
        cache = self._gather([past for past, _ in batch], longest)
        ids = pad_sequence([torch.tensor(tokens) for _, tokens in batch], batch_first=True)
        with sdpa_kernel(_KERNELS):
            states = self._model.base_model(
                input_ids=ids.to(self.device),
                attention_mask=mask.to(self.device),
                position_ids=((before + columns) * mask)[:, longest:].to(self.device),
                use_cache=True,
                **{self._cache_argument: cache},
            ).last_hidden_state
        layers: list[Any] = cache.layers
        # A layer that reads another's keys keeps none.
        kept = {nth: (it.keys, it.values) for nth, it in enumerate(layers) if it.get_seq_length()}
        self._shapes = {nth: [(it.shape[1], it.shape[3]) for it in both] for nth, both in kept.items()}
        new = torch.cat(
            [it[:, :, longest:].transpose(1, 2).flatten(2) for both in kept.values() for it in both], 2
        )
        return [
            KVCache(
                past,
                int(before[row]) + len(tokens),
                states[row, : len(tokens)].to(torch.float32, copy=True),
                new[row, : len(tokens)].clone(),
            )
            for row, (past, tokens) in enumerate(batch)
        ]

    def _gather(self, pasts: Sequence[KVCache | None], longest: int) -> DynamicCache:
        cache = DynamicCache()
        if example := next(filter(None, pasts), None):
            joined = example.memory.new_zeros(len(pasts), longest, example.memory.shape[1])
            for row, past in enumerate(pasts):
                if past:
                    torch.cat([it.memory for it in _chain(past)], out=joined[row, longest - past.length :])
            parts = iter(
                joined.split([heads * size for both in self._shapes.values() for heads, size in both], 2)
            )
            for layer, both in self._shapes.items():
                keys, values = (next(parts).unflatten(2, shape).transpose(1, 2) for shape in both)
                cache.update(keys, values, layer)
        return cache

    def _check(self) -> None:
        """Refuse a model that reads a text differently in pieces than whole."""
        tokens = list(range(10, 18))
        expected = self._model(torch.tensor([tokens], device=self.device), use_cache=False).logits[0, 3:]
        try:
            start, other = self.forward([(None, tokens[:3]), (None, tokens[2:])])
            rest, _ = self.forward([(start, tokens[3:]), (other, tokens[:1])])
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise _refusal("it does not keep its past as keys and values") from error
        expected, found = expected.float().log_softmax(1), self.logits(rest.states).log_softmax(1)
        if not (expected.exp() * (expected - found)).sum(1).mean() < 0.1:
            raise _refusal("it gives other answers when it goes on from a saved past")
        self.token_bytes = start.memory[0].nbytes + start.states[0].nbytes


def _dtype(device: torch.device) -> torch.dtype:
    if device.type != "cuda":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def _text_config(folder: Path) -> Any:
    """The language model's own settings, which a multimodal model nests. Refuses what is sure not to work."""
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except ValueError as error:
        raise SociolectError(
            "The installed transformers does not know this backbone's architecture. Try "
            "`pip install --upgrade transformers`, or choose another `backbone` under [engines.glba]."
        ) from error
    if config.is_encoder_decoder or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise _refusal(f"{config.model_type} is not a causal language model")
    text = config.get_text_config(decoder=True)
    others = set(getattr(text, "layer_types", None) or ()) - _ATTENTION
    if others or getattr(MODEL_FOR_CAUSAL_LM_MAPPING[type(config)], "_is_stateful", False):
        raise _refusal(
            f"{config.model_type} has {' and '.join(sorted(others)) or 'recurrent'} layers, "
            "whose state cannot be shared among drafts as attention's is"
        )
    return text


def _refusal(cause: str) -> SociolectError:
    return SociolectError(
        f"GLBA cannot use this backbone: {cause}. Choose another `backbone` under [engines.glba], or serve "
        "this one with Ollama or llama.cpp and use the `llm` engine."
    )


def _chain(past: KVCache | None) -> list[KVCache]:
    nodes = []
    while past:
        nodes.append(past)
        past = past.parent
    return nodes[::-1]
