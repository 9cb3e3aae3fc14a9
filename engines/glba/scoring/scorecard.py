"""Measures a version on held-out chat, beside the real replies."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

from sociolect.engines.conversation import Style
from sociolect.engines.errors import SociolectError, TooLittleData
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.generate import generate
from sociolect.engines.glba.model.version import LoadedVersions
from sociolect.engines.glba.profiles import Profile
from sociolect.engines.glba.profiles.recipe import Decoding
from sociolect.engines.glba.scoring import surface
from sociolect.engines.glba.training import examples
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import EncodedMessage, encode_passages
from sociolect.engines.glba.training.passages import (
    Message,
    history,
    messages_of,
    name_of,
    passages_of,
)
from sociolect.engines.glba.training.starter import load_versions
from sociolect.engines.learning import Scorecard, ScoringJob, Transcript
from sociolect.engines.text.prompt import Line, Request

log = logging.getLogger(__name__)

CONTEXTS = 300
_CONTEXT_TURNS = 3
_MOST_STYLES = 8
_PERPLEXITY_TOKENS = 6000
_JUDGE_MESSAGES = 100_000


@dataclass(frozen=True, slots=True)
class Exchange:
    lines: tuple[Line, ...]
    real: str  # what a person answered


@dataclass(frozen=True, slots=True)
class Answer:
    exchange: Exchange
    group: str | None
    text: str


def assess(
    job: ScoringJob,
    profile: Profile,
    folder: Path,
    contexts: int = CONTEXTS,
    decoding: Decoding | None = None,
    perplexity: bool = True,
) -> tuple[Scorecard, list[Answer]]:
    """The scorecard, and the replies that it was made from."""
    exchanges = exchanges_of(job.transcripts, contexts, job.seed)
    if not exchanges:
        raise TooLittleData(
            "No message here answers another, so there is nothing to score. Give a longer chat."
        )
    clock = Clock(job.progress)
    clock.begin("Loading the backbone", until=0.02)
    lm = LanguageModel(profile, job.version)
    versions = load_versions(lm, job.version, folder, lambda _stage, _done: None)
    versions = replace(versions, decoding=decoding)

    card = _perplexities(lm, versions, job, clock) if perplexity else {}

    clock.begin("Writing replies", until=0.92)
    held_out, training = messages_of(job.transcripts), messages_of(job.training())
    groups = _styles(held_out, versions)
    answers = answer_all(lm, versions, exchanges, [Style(it) for it in groups] or [Style()], clock, job.seed)

    clock.begin("Judging replies", until=1.0)
    card |= Panel(training, held_out, groups).rate(answers)
    clock.tick(1)
    return card, answers


def _perplexities(
    lm: LanguageModel, versions: LoadedVersions, job: ScoringJob, clock: Clock
) -> dict[str, float]:
    clock.begin("Measuring perplexity", until=0.1)
    encoded = encode_held_out(lm, job.transcripts, clock, job.seed)
    perplexity = examples.perplexity(lm.backbone, encoded, versions.version_for)
    clock.begin("Measuring the bare backbone", until=0.2)
    bare = LanguageModel(lm.profile, adapted=False) if lm.adapted else lm
    if bare is not lm:
        encoded = encode_held_out(bare, job.transcripts, clock, job.seed)
    return {
        "perplexity": perplexity,
        "perplexity_backbone": examples.bare_perplexity(bare.backbone, encoded),
    }


def exchanges_of(transcripts: Sequence[Transcript], count: int, seed: int) -> list[Exchange]:
    places = [
        (it.utterances, at)
        for it in transcripts
        for at, said in enumerate(it.utterances)
        if said.answers is not None
    ]
    exchanges = []
    for utterances, at in random.Random(seed).sample(places, min(count, len(places))):
        earlier, answer = history(utterances, at, _CONTEXT_TURNS), utterances[at]
        own = [said.speaker == answer.speaker for said in earlier[:-1]] + [False]
        lines = (
            Line(it, said.text, "" if it else name_of(said)) for it, said in zip(own, earlier, strict=True)
        )
        exchanges.append(Exchange(tuple(lines), answer.text))
    return exchanges


def encode_held_out(
    lm: LanguageModel, transcripts: Sequence[Transcript], clock: Clock, seed: int
) -> list[EncodedMessage]:
    """A random sample of the replies, as the backbone reads them after what they answer."""
    passages = [passage for passage in passages_of(transcripts, lm.format) if len(passage.lines) > 1]
    random.Random(seed).shuffle(passages)
    encoded: list[EncodedMessage] = []
    for batch in encode_passages(lm, passages):
        encoded += [said for said in batch if said.prompted]
        tokens = sum(len(said.tokens) for said in encoded)
        clock.tick(tokens / _PERPLEXITY_TOKENS)
        if tokens >= _PERPLEXITY_TOKENS:
            break
    if not encoded:
        raise TooLittleData("Every reply here holds a link or the like, so there is nothing to score.")
    return encoded


def answer_all(
    lm: LanguageModel,
    versions: LoadedVersions,
    exchanges: Sequence[Exchange],
    styles: Sequence[Style],
    clock: Clock,
    seed: int,
) -> list[Answer]:
    """Every exchange in every style, exactly as a channel would be answered."""
    seeds, answers = random.Random(seed), []
    for done, exchange in enumerate(exchanges, 1):
        lm.run([lm.prefill(lm.format.log(exchange.lines))])  # once, for all the styles
        requests = [Request(exchange.lines, style, seeds.getrandbits(64)) for style in styles]
        replies = lm.run([generate(lm, versions, request) for request in requests])
        answers += [Answer(exchange, style.group, it.text) for style, it in zip(styles, replies, strict=True)]
        clock.tick(done / len(exchanges))
    return answers


class Panel:
    """The scoring models, each left out with a word on how to get it if it cannot be had."""

    def __init__(
        self, training: Sequence[Message], held_out: Sequence[Message], groups: Sequence[str]
    ) -> None:
        self._training = [message.text for message in training]
        self._unspaced = surface.is_unspaced([message.text for message in held_out])
        self._real = [(it.text, it.group) for it in held_out if it.group and it.group in groups]
        self._judge = self._relevance = None
        if not find_spec("sklearn"):
            log.warning("For the style and relevance rows, install the scoring extra: pip install '.[eval]'")
            return
        from sociolect.engines.glba.scoring.judge import Judge
        from sociolect.engines.glba.scoring.relevance import ENCODER, Relevance

        labelled = [(it.text, it.group) for it in training if it.group and it.group in groups][
            -_JUDGE_MESSAGES:
        ]
        if len({group for _, group in labelled}) == len(groups) > 1:
            self._judge = Judge(labelled, self._unspaced)
        else:
            log.warning(
                "The style row needs two or more groups, in both the stored and the held-out messages."
            )
        try:
            self._relevance = Relevance()
        except SociolectError:
            log.warning(
                "The relevance row needs one download, of %s, which failed. Try again online.", ENCODER
            )

    def rate(self, answers: Sequence[Answer]) -> dict[str, float]:
        texts = [answer.text for answer in answers]
        exchanges = list(dict.fromkeys(answer.exchange for answer in answers))
        real = [exchange.real for exchange in exchanges]
        card = {}
        if self._judge:
            card["style"] = self._judge.accuracy([(it.text, it.group) for it in answers if it.group])
            card["style_real"] = self._judge.accuracy(self._real)
        if self._relevance:
            ours = [(it.exchange.lines[-1].text, it.text) for it in answers]
            card["relevance"] = fmean(self._relevance.each(ours, self._unspaced))
            theirs = [(it.lines[-1].text, it.real) for it in exchanges]
            card["relevance_real"] = fmean(self._relevance.each(theirs, self._unspaced))
        card["variety"], card["variety_real"] = surface.varieties([texts, real], self._unspaced)
        card["commonest"], card["commonest_real"] = surface.commonest(texts), surface.commonest(real)
        return card | {"copied": surface.copied(texts, self._training, self._unspaced)}


def _styles(held_out: Sequence[Message], versions: LoadedVersions) -> list[str]:
    sizes = Counter(message.group for message in held_out if message.group)
    spoken = [
        name for name, _ in sizes.most_common() if name in versions.version_for(name).description.groups
    ]
    return sorted(spoken[:_MOST_STYLES])
