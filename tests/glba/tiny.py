"""A real but tiny backbone, on which the starter and `train` take seconds. It has random weights."""

import json
from importlib.resources import files
from pathlib import Path

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

VOCABULARY = 1024
_WIDTH, _INNER, _HEAD, _LAYERS = 64, 96, 64, 2


def build_tiny_backbone(folder: Path, *, seed: int = 0, chat: bool = True) -> Path:
    """Save a Llama model and its tokenizer as transformers would. Another seed is another backbone."""
    folder.mkdir(parents=True, exist_ok=True)
    _tokenizer().save(str(folder / "tokenizer.json"))
    ending = "<|im_end|>" if chat else "<|endoftext|>"
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": ending}))
    config = {
        "model_type": "llama",
        "vocab_size": VOCABULARY,
        "hidden_size": _WIDTH,
        "intermediate_size": _INNER,
        "num_hidden_layers": _LAYERS,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": _HEAD,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config))
    save_file(_weights(torch.Generator().manual_seed(seed)), folder / "model.safetensors", {"format": "pt"})
    return folder


def _tokenizer() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    starter = (files("sociolect.engines.glba") / "profiles/chats/styles-everyday.jsonl").read_text("utf-8")
    exchanges = map(json.loads, starter.splitlines())
    tokenizer.train_from_iterator([it[group] for it in exchanges for group in ("male", "female")], trainer)
    return tokenizer


def _weights(generator: torch.Generator) -> dict[str, torch.Tensor]:
    def matrix(outputs: int, inputs: int) -> torch.Tensor:
        return torch.randn(outputs, inputs, generator=generator) / inputs**0.5

    def gain() -> torch.Tensor:
        return 0.5 + torch.rand(_WIDTH, generator=generator)

    weights = {"embed_tokens": matrix(VOCABULARY, _WIDTH), "norm": gain()}
    for layer in range(_LAYERS):
        parts = {
            "input_layernorm": gain(),
            "self_attn.q_proj": matrix(2 * _HEAD, _WIDTH),
            "self_attn.k_proj": matrix(_HEAD, _WIDTH),
            "self_attn.v_proj": matrix(_HEAD, _WIDTH),
            "self_attn.o_proj": matrix(_WIDTH, 2 * _HEAD),
            "post_attention_layernorm": gain(),
            "mlp.gate_proj": matrix(_INNER, _WIDTH),
            "mlp.up_proj": matrix(_INNER, _WIDTH),
            "mlp.down_proj": matrix(_WIDTH, _INNER),
        }
        weights |= {f"layers.{layer}.{name}": tensor for name, tensor in parts.items()}
    return {f"model.{name}.weight": tensor for name, tensor in weights.items()}
