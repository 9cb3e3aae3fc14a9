"""Learns a server's subword vocabulary. What it has never seen is spelt in bytes, so nothing is unknown."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

_END_MARK = "<|end|>"
_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
_MOST_TEXTS = 200_000
_LONGEST_PIECE = 16  # characters: in a script without spaces, a longer piece would be a quotation

_CUSTOM_EMOJI = r" ?<a?:\w+:\d+>"
# Japanese is cut where its script changes, so that a noun is the same piece whatever follows it.
_WORDS = pre_tokenizers.Split(
    Regex(
        rf"{_CUSTOM_EMOJI}|[\p{{Han}}々]+|\p{{Hiragana}}[\p{{Hiragana}}ー]*|[\p{{Katakana}}ー]+"
        r"| ?(?:[\p{L}\p{M}&&[^\p{Han}\p{Hiragana}\p{Katakana}]]|(?<=\p{L})['’](?=\p{L}))+"
        r"| ?\p{N}+| ?(?:(?!<a?:\w+:\d+>)[^\s\p{L}\p{N}])+|\s"
    ),
    "isolated",
)


def learn_vocabulary(texts: Sequence[str], size: int, words: Collection[str] = ()) -> Tokenizer:
    """At most `size` pieces. Each of `words` is kept whole besides, in any case that the texts use."""
    texts = texts[:: len(texts) // _MOST_TEXTS + 1]
    room = size - 1 - len(_BYTES)
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = _WORDS
    learner.train_from_iterator(
        texts,
        trainers.BpeTrainer(
            vocab_size=room,
            min_frequency=3,
            limit_alphabet=room * 2 // 3,
            max_token_length=_LONGEST_PIECE,
            show_progress=False,
        ),
    )
    learnt = json.loads(learner.to_str())["model"]
    emoji = Counter(found for text in texts for found in re.findall(_CUSTOM_EMOJI, text))
    whole = [found for found, uses in emoji.items() if uses > 1]
    if words:
        used = dict.fromkeys(piece for text in texts for piece, _ in _WORDS.pre_tokenize_str(text))
        whole += [it for it in used if it.strip() in words or it.strip().lower() in words]
        whole += [f" {word}" for word in words if len(_WORDS.pre_tokenize_str(f" {word}")) == 1]
    pieces = dict.fromkeys([_END_MARK, *_BYTES, *learnt["vocab"], *whole])
    tokenizer = Tokenizer(
        models.BPE(
            {piece: token for token, piece in enumerate(pieces)},
            [tuple(merge) for merge in learnt["merges"]],
            byte_fallback=True,
            ignore_merges=True,
        )
    )
    tokenizer.pre_tokenizer = _WORDS
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens([_END_MARK])
    return tokenizer
