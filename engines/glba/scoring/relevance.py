"""The `relevance` row: whether a reply is nearer in meaning to its own prompt than to another."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer

from sociolect.engines.glba.backbones.plain import quietly
from sociolect.engines.glba.scoring.surface import parts
from sociolect.engines.text import hub

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_BATCH = 32
_ECHO = 0.8


class Relevance:
    def __init__(self) -> None:
        folder = hub.fetch(ENCODER)
        with quietly():
            self._tokenizer = AutoTokenizer.from_pretrained(folder)
            self._encoder = AutoModel.from_pretrained(folder).eval()

    def each(self, pairs: Sequence[tuple[str, str]], unspaced: bool) -> list[float]:
        """For each prompt and reply, the share of the other prompts that are further from the reply."""
        prompts = list(dict.fromkeys(prompt for prompt, _ in pairs))
        nearness = self._embed([reply for _, reply in pairs]) @ self._embed(prompts).T
        own = nearness.gather(1, torch.tensor([[prompts.index(prompt)] for prompt, _ in pairs]))
        shares = ((nearness < own).sum(1) / max(len(prompts) - 1, 1)).tolist()
        return [0.0 if _echoes(*pair, unspaced) else share for pair, share in zip(pairs, shares, strict=True)]

    @torch.inference_mode()
    def _embed(self, texts: Sequence[str]) -> Tensor:
        order = sorted(
            range(len(texts)), key=lambda at: len(texts[at])
        )  # so that batches need little padding
        vectors = []
        for start in range(0, len(order), _BATCH):
            batch = [texts[at] for at in order[start : start + _BATCH]]
            inputs = self._tokenizer(
                batch, padding=True, truncation=True, max_length=128, return_tensors="pt"
            )
            vectors.append(
                (self._encoder(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
            )
        return normalize(torch.cat(vectors))[torch.tensor(order).argsort()]


def _echoes(prompt: str, reply: str, unspaced: bool) -> bool:
    """Whether the reply has next to no words of its own."""
    theirs, ours = set(parts(prompt, unspaced)), parts(reply, unspaced)
    return bool(ours) and sum(part in theirs for part in ours) > _ECHO * len(ours)
