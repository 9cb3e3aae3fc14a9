"""Pretrained word vectors: from a GloVe, word2vec or fastText text file, or a backbone's embedding table."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.backbones.language_model import LanguageModel

Vectors = dict[str, NDArray[np.float32]]

_LONGEST_LINE = 1 << 17  # characters
_LENGTH = 3.0  # of the mean vector once scaled, whatever the source's habit
_HEADER = re.compile(r"\d+[ \t]+(\d+)")
_GAP = re.compile(r"[ \t]+")  # a word may hold any other kind of space


def read_vectors(path: Path, words: int) -> Vectors:
    """The first so many words. The rest of the file is never read."""
    vectors: Vectors = {}
    try:
        for word, vector in islice(_rows(path), words):
            vectors.setdefault(word, vector)
    except OSError as error:
        raise SociolectError(f"The vectors file {path} can't be read: {error.strerror}.") from error
    if len(vectors) < 2:
        raise SociolectError(f"{path} holds too few vectors. Each line should be a word and its numbers.")
    return vectors


def backbone_vectors(lm: LanguageModel, words: int, width: int) -> Vectors:
    """Its first so many whole words, along their embeddings' main directions."""
    whole = [at for at, piece in enumerate(lm.format.pieces) if re.fullmatch(r" [^\W\d_]+", piece)][:words]
    table = lm.backbone.embed(torch.tensor(whole)).cpu()
    table = table - table.mean(0)
    table = table @ torch.linalg.eigh(table.T @ table).eigenvectors[:, -width:]
    return {lm.format.pieces[at].strip(): row for at, row in zip(whole, table.numpy(), strict=True)}


def for_pieces(vectors: Vectors, pieces: Sequence[str]) -> dict[str, Tensor]:
    """The tokens that have a vector, in their own case or else in lower case, and those vectors."""
    found = {
        token: vector
        for token, word in enumerate(map(str.strip, pieces))
        if (vector := vectors.get(word, vectors.get(word.lower()))) is not None
    }
    if not found:
        raise SociolectError("None of the vectors is for a word. Check `vectors` under [engines.glba.lstm].")
    table = torch.from_numpy(np.stack(list(found.values())))
    scale = _LENGTH / table.norm(dim=1).mean().clamp(min=1e-9)
    return {"tokens": torch.tensor(list(found)), "vectors": table * scale}


def _rows(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    width = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            if "\0" in line or len(line) == _LONGEST_LINE:
                raise SociolectError(
                    f"{path} is not a text file of vectors in UTF-8. Unpack it, or save the vectors as text."
                )
            if not (line := line.strip(" \t\n")):
                continue
            if not width and (header := _HEADER.fullmatch(line)):
                width = int(header[1])
                continue
            word, *fields = _GAP.split(line)
            width = width or len(fields)
            # A few of GloVe's words have spaces in them.
            while len(fields) > width and not _is_number(fields[0]):
                word += f" {fields.pop(0)}"
            where = f"Line {number} of {path}"
            if len(fields) != width:
                raise SociolectError(
                    f"{where} has {len(fields)} numbers where the lines before it have {width}. "
                    "Mend that line, or download the file again."
                )
            try:
                with np.errstate(over="ignore"):
                    vector = np.array(fields, np.float32)
            except ValueError:
                vector = np.empty(0, np.float32)
            if len(vector) < 2 or not np.isfinite(vector).all():
                raise SociolectError(f"{where} should be a word and then numbers, as in: the 0.41 -0.24 0.12")
            yield word, vector


def _is_number(field: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", field))
