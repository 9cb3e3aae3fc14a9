"""A training run: its folder, and preparing it from a chat or taking up an unfinished one."""

import hashlib
import os
import pickle
import shutil
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from safetensors.torch import load_file, save_file
from torch import Tensor

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba import profiles
from sociolect.engines.glba.backbones.formats import TOKENIZER
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.backbones.lstm import LstmFormat
from sociolect.engines.glba.backbones.network import NO_GROUP, Blueprint
from sociolect.engines.glba.profiles.recipe import BACKBONE_VECTORS, PRESETS, TALKS_LIKE_YOU, Recipe, sized
from sociolect.engines.glba.training.lstm import vectors as word_vectors
from sociolect.engines.glba.training.lstm.pairs import Pair, write_pairs
from sociolect.engines.glba.training.lstm.vocabulary import learn_vocabulary
from sociolect.engines.glba.training.passages import Answer
from sociolect.engines.text.prompt import one_line


class Plan(Blueprint):
    seed: int
    asked: dict[str, Any] = Field(default_factory=dict)  # the settings that the recipe came from
    last_key: int = 0  # of the newest message
    digest: str = ""  # of the messages up to that one
    held_out: float = 0.0  # messages with a lot up to this are for validation
    unseen: float = 0.0  # and those from there up to this are left for the head


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.training, self.validation = folder / "training", folder / "validation"
        self._vectors = folder / "vectors.safetensors"
        self._plan, self._checkpoint = folder / "plan.json", folder / "checkpoint.pt"

    def plan(self) -> Plan | None:
        """None unless the run was prepared to the end."""
        try:
            return Plan.model_validate_json(self._plan.read_bytes())
        except (OSError, ValueError):
            return None

    def write_plan(self, plan: Plan) -> None:
        self._plan.write_text(plan.model_dump_json(indent=1), encoding="utf-8")

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def vectors(self) -> dict[str, Tensor] | None:
        """The frozen word vectors, and the tokens that they are for."""
        return load_file(self._vectors) if self._vectors.exists() else None

    def write_vectors(self, vectors: dict[str, Tensor]) -> None:
        save_file(vectors, self._vectors)

    @property
    def has_checkpoint(self) -> bool:
        return self._checkpoint.exists()

    def checkpoint(self) -> dict[str, Any]:
        try:
            return dict(torch.load(self._checkpoint, map_location="cpu", weights_only=True))
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise SociolectError(
                "The checkpoint of the unfinished run is damaged. `sociolect train --fresh` starts again."
            ) from error

    def write_checkpoint(self, contents: dict[str, Any]) -> None:
        unfinished = self._checkpoint.with_suffix(".part")
        with unfinished.open("wb") as file:
            torch.save(contents, file)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(self._checkpoint)


_HELD_OUT, _UNSEEN = (0.1, 1000), (0.15, 3500)  # a share of the messages, and the most that it may come to
_FEWEST = 5
_GROWTH = 1.1  # of the messages, beyond which an unfinished run is out of date
_ENCODED_TOGETHER = 4096


@dataclass(frozen=True, slots=True)
class LstmSettings:
    """What the operator asked for."""

    preset: str
    overrides: Mapping[str, Any]
    pretrained: str = profiles.SMALL  # to take word vectors from, if that is asked for
    held_out: float = 0.0  # messages with a lot up to this are not to be learnt from

    @property
    def as_dict(self) -> dict[str, Any]:
        return {"backbone": self.preset, **self.overrides}


def unfinished(run: Run, settings: LstmSettings, answers: Sequence[Answer]) -> Plan | None:
    """The plan to go on with, if a run was cut short and its messages still stand."""
    plan = run.plan() if run.has_checkpoint else None
    if plan is None:
        return None
    known = [answer for answer in answers if answer.key <= plan.last_key]
    if _digest(known) != plan.digest or len(answers) > _GROWTH * len(known):
        return None
    then, now = plan.asked, settings.as_dict
    if changed := [name for name in sorted(then | now) if then.get(name) != now.get(name)]:
        changes = "; ".join(
            f"{it} was {then.get(it, 'unset')} and is {now.get(it, 'unset')}" for it in changed
        )
        raise SociolectError(
            f"An unfinished run can't resume with other settings: {changes}. "
            "Put them back, or discard that run with `sociolect train --fresh`."
        )
    return plan


def prepare(
    run: Run,
    settings: LstmSettings,
    answers: Sequence[Answer],
    groups: Sequence[str],
    seconds: float,
    seed: int,
) -> Plan:
    """Write the run's vocabulary, pairs and plan."""
    recipe = PRESETS[settings.preset] or sized(
        sum(len(answer.message.text) for answer in answers), seconds * torch.get_num_threads()
    )
    recipe = Recipe.model_validate(recipe.model_dump() | dict(settings.overrides))
    if vectors := _vectors(recipe, settings):
        recipe = recipe.model_copy(update={"embedding": len(next(iter(vectors.values())))})

    lots = sorted(answer.message.lot for answer in answers)
    held, unseen = (max(min(int(share * len(lots)), most), _FEWEST) for share, most in (_HELD_OUT, _UNSEEN))
    held = max(held, bisect(lots, settings.held_out))
    held_out, left = lots[held - 1], lots[held + unseen - 1]

    run.discard()
    run.folder.mkdir(parents=True)
    texts = [one_line(answer.message.text) for answer in answers if answer.message.lot > held_out]
    learn_vocabulary(texts, recipe.vocabulary, vectors).save(str(run.folder / TOKENIZER))
    prompt_format = LstmFormat(run.folder, groups)
    if vectors:
        run.write_vectors(word_vectors.for_pieces(vectors, prompt_format.pieces))
    for stem, low, high in ((run.validation, -1, held_out), (run.training, left, 1)):
        chosen = [answer for answer in answers if low < answer.message.lot <= high]
        write_pairs(stem, pairs_of(prompt_format, chosen, groups), recipe.longest)
    plan = Plan(
        recipe=recipe,
        vocabulary=len(prompt_format.pieces),
        groups=list(groups),
        seed=seed,
        asked=settings.as_dict,
        last_key=max(answer.key for answer in answers),
        digest=_digest(answers),
        held_out=held_out,
        unseen=left,
    )
    run.write_plan(plan)
    return plan


def pairs_of(prompt_format: LstmFormat, answers: Sequence[Answer], groups: Sequence[str]) -> Iterator[Pair]:
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(groups)}
    for start in range(0, len(answers), _ENCODED_TOGETHER):
        some = answers[start : start + _ENCODED_TOGETHER]
        queries, replies = (
            prompt_format.encode(it.query for it in some),
            prompt_format.encode(it.message.text for it in some),
        )
        for query, reply, answer in zip(queries, replies, some, strict=True):
            yield Pair(query, reply, numbers.get(answer.message.group, NO_GROUP))


def _vectors(recipe: Recipe, settings: LstmSettings) -> word_vectors.Vectors:
    if recipe.vectors == BACKBONE_VECTORS:
        lm = LanguageModel(profiles.named(settings.pretrained), adapted=False)
        return word_vectors.backbone_vectors(lm, recipe.vector_words, recipe.embedding)
    if recipe.vectors:
        return word_vectors.read_vectors(Path(recipe.vectors).expanduser(), recipe.vector_words)
    if settings.preset == TALKS_LIKE_YOU:
        raise SociolectError(
            f"{TALKS_LIKE_YOU} needs word vectors. Under [engines.glba.lstm], set `vectors` to a GloVe, "
            f'word2vec or fastText text file, or to "{BACKBONE_VECTORS}" for the pretrained backbone\'s.'
        )
    return {}


def _digest(answers: Sequence[Answer]) -> str:
    digest = hashlib.sha256()
    for answer in answers:
        digest.update(ascii((answer.query, answer.message.text, answer.message.group)).encode())
    return digest.hexdigest()
