"""A server's training job: choose what to learn from, teach a version, and judge it against the last."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path

from sociolect.engines.conversation import Style
from sociolect.engines.errors import SociolectError, TooLittleData
from sociolect.engines.glba.backbones.formats import Line
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.generate import compose
from sociolect.engines.glba.lstm.planning import Wishes
from sociolect.engines.glba.lstm.recipe import LSTM, TALKS_LIKE_YOU, is_lstm
from sociolect.engines.glba.lstm.run import Run
from sociolect.engines.glba.lstm.teaching import teach_lstm
from sociolect.engines.glba.model.description import Description
from sociolect.engines.glba.model.version import LoadedVersions, Version
from sociolect.engines.glba.options import PRETRAINED, GlbaOptions
from sociolect.engines.glba.request import Request
from sociolect.engines.glba.speaker import load_version
from sociolect.engines.glba.training.advice import is_strained, recommendation
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import bits_per_character, perplexity
from sociolect.engines.glba.training.passages import (
    Answer,
    Message,
    answers_of,
    in_reading_order,
    messages_of,
    passages_of,
)
from sociolect.engines.glba.training.starter import find_starter
from sociolect.engines.glba.training.states import Reading, StateCache, read_passages
from sociolect.engines.glba.training.teaching import Dataset, teach
from sociolect.engines.learning import TrainingJob, TrainingReport, Transcript
from sociolect.engines.text import hub

FEWEST_MESSAGES = 40
FEWEST_FOR_A_GROUP = 20
_MOST_GROUPS = 64
_MESSAGES_A_SECOND = 400  # counted in about a twentieth of that second
_MOST_MESSAGES = 300_000
_NEW_GROUP_ALLOWANCE = 1.05
_JUDGED_MESSAGES = 250
_SAMPLE_PROMPTS = ("hey, how's it going?", "what are you up to this weekend?", "I finally finished it!")
_SAMPLES = 6
_TRIAL_SHARE = 0.35
_OWNER = "me"  # the speaker of a messenger CSV's outgoing rows


@dataclass(frozen=True, slots=True)
class _Trained:
    """A version saved in the job's output, and how it and the current one did on held-out messages."""

    lm: LanguageModel
    version: Version  # as loaded again: what is judged is what will serve, rounding and all
    messages: Sequence[Message]
    measure: str
    before: float | None
    after: float
    bits: float


def train(job: TrainingJob, clock: Clock, options: GlbaOptions, folder: Path) -> TrainingReport:
    notes: list[str] = []
    current = _describe(job.current)
    name = job.backbone or (current.backbone if current else options.backbone)
    run = Run(job.cache / LSTM)
    if job.fresh:
        run.discard()
    if is_lstm(name):
        wishes = Wishes(name, options.lstm, options.pretrained)
        new = _on_lstm(job, clock.part(0.95), wishes, run, notes)
    else:
        name = options.pretrained if name == PRETRAINED else name
        new = _on_pretrained(job, clock.part(0.95), name, options.backbone, folder, notes)
    description = new.version.description
    description.model_copy(update={"bits_per_character": new.bits}).write(job.output)

    new_groups = set(description.groups) - set(current.groups if current else ())
    better = new.before is None or new.after <= new.before * (_NEW_GROUP_ALLOWANCE if new_groups else 1)
    if new.before is None:
        notes.append(f"There was no usable version on {new.lm.name} to compare this one with.")
    if current and current.bits_per_character and is_lstm(current.backbone) != is_lstm(name):
        notes.append(recommendation(new.lm.name, new.bits, current.backbone, current.bits_per_character))

    clock.begin("Writing samples", until=0.97)
    samples = _samples(new.lm, new.version, clock, job.seed)
    job.progress("Done", 1.0)
    return TrainingReport(
        better=better,
        messages=Counter(message.group or "" for message in new.messages),
        before={} if new.before is None else {new.measure: new.before},
        after={new.measure: new.after},
        samples=samples,
        notes=notes,
    )


def _on_pretrained(
    job: TrainingJob, clock: Clock, name: str, configured: str, folder: Path, notes: list[str]
) -> _Trained:
    transcripts = _newest(job.transcripts, int(min(job.seconds * _MESSAGES_A_SECOND, _MOST_MESSAGES)))
    messages = messages_of(transcripts)
    groups = _groups(messages, notes)
    if left := sum(len(it.utterances) for it in job.transcripts) - sum(
        len(it.utterances) for it in transcripts
    ):
        notes.append(
            f"The oldest {left:,} messages were left out, to keep within the time and memory allowed."
        )
    dataset = Dataset(messages, in_reading_order(passages_of(transcripts), messages), groups)
    lm = LanguageModel(name)
    strained = is_strained(lm.format, messages)
    cache = StateCache(job.cache, lm.fingerprint)
    try:
        outcome = teach(lm, dataset, clock.part(1 - _TRIAL_SHARE * strained), cache, job.seed)
    finally:
        cache.trim()
    outcome.version.save(job.output)
    version = load_version(lm, job.output)
    if outcome.messages_read < len(messages):
        notes.append(
            f"The words of all {len(messages):,} messages were counted, and "
            f"{outcome.messages_read:,} of them were read in context."
        )

    clock.show("Comparing with the current version", 0)
    held_out = outcome.held_out[:_JUDGED_MESSAGES]
    after = perplexity(lm.backbone, held_out, lambda _: version)
    rival = _rival(lm, job, configured, folder)
    before = perplexity(lm.backbone, held_out, rival.version_for) if rival else None
    bits = bits_per_character(lm.format, held_out, after)
    if strained:
        notes.append(f"{lm.name} handles this chat's language badly, so {LSTM} was given a short trial.")
        try:
            trial = _trial(job, clock.part(1), answers_of(transcripts), groups, held_out)
            notes.append(recommendation(lm.name, bits, LSTM, trial))
        except SociolectError as error:  # the version itself is sound
            notes.append(f"The trial came to nothing. {error}")
    return _Trained(lm, version, messages, "perplexity", before, after, bits)


def _trial(
    job: TrainingJob,
    clock: Clock,
    answers: Sequence[Answer],
    groups: Sequence[str],
    held_out: Sequence[Reading],
) -> float:
    """The bits per character of an LSTM that has never seen these messages."""
    run = Run(job.cache / f"{LSTM}-trial")
    run.discard()
    wishes = Wishes(LSTM, {}, held_out=max(reading.message.lot for reading in held_out))
    try:
        lm, outcome = teach_lstm(answers, groups, wishes, run, run.folder / "version", clock, job.seed, [])
    finally:
        run.discard()
    return _bits(lm, outcome.version, answers, held_out)


def _on_lstm(job: TrainingJob, clock: Clock, wishes: Wishes, run: Run, notes: list[str]) -> _Trained:
    answers = answers_of(job.transcripts)
    if wishes.preset == TALKS_LIKE_YOU:
        answers = answers_of(job.transcripts, speaker=_OWNER) or answers
        notes.append(
            f"It learnt to write {len(answers):,} messages: the outgoing ones, where a CSV marks them."
        )
    messages = [answer.message for answer in answers]
    groups = _groups(messages, notes)
    lm, outcome = teach_lstm(answers, groups, wishes, run, job.output, clock, job.seed, notes)
    outcome.version.save(job.output)
    version = load_version(lm, job.output)
    run.discard()

    clock.show("Comparing with the current version", 0)
    held_out, before = outcome.held_out[:_JUDGED_MESSAGES], None
    after = _bits(lm, version, answers, held_out)
    if job.current and (current := _describe(job.current)) and current.backbone == wishes.preset:
        with suppress(SociolectError):  # training is the remedy for a damaged version
            rival = LanguageModel(current.backbone, version=job.current)
            before = _bits(rival, load_version(rival, job.current), answers, held_out)
    return _Trained(lm, version, messages, "bits per character", before, after, after)


def _bits(
    lm: LanguageModel, version: Version, answers: Sequence[Answer], held_out: Sequence[Reading]
) -> float:
    """An LSTM version's, on messages that another backbone may have read."""
    wanted = {reading.message for reading in held_out}
    passages = (answer.passage for answer in answers if answer.message in wanted)
    readings = list(chain.from_iterable(read_passages(lm, passages)))
    return bits_per_character(lm.format, readings, perplexity(lm.backbone, readings, lambda _: version))


def _groups(messages: Sequence[Message], notes: list[str]) -> list[str]:
    """Those that can be taught, if anything can."""
    if len(messages) < FEWEST_MESSAGES:
        raise TooLittleData(
            f"GLBA needs at least {FEWEST_MESSAGES} messages to learn from, and has {len(messages)}. "
            "Import a chat, then train again."
        )
    sizes = Counter(message.group for message in messages if message.group)
    groups = [group for group, size in sizes.most_common(_MOST_GROUPS) if size >= FEWEST_FOR_A_GROUP]
    if untaught := sorted(set(sizes) - set(groups)):
        notes.append(
            f"A style takes at least {FEWEST_FOR_A_GROUP} messages, and only the largest {_MOST_GROUPS} are "
            f"learnt, so these taught the common voice alone: {', '.join(untaught)}."
        )
    return sorted(groups)


def _newest(transcripts: Sequence[Transcript], messages: int) -> list[Transcript]:
    """The most recently stored, cutting the last of them short if it alone would break the limit."""
    kept = []
    spoken = (transcript for transcript in transcripts if transcript.utterances)
    for transcript in sorted(spoken, key=lambda it: -it.utterances[-1].keys[-1]):
        if messages > 0:
            kept.append(Transcript(transcript.id, transcript.utterances[:messages]))
            messages -= len(transcript.utterances)
    return kept


def _describe(version: Path | None) -> Description | None:
    try:
        return Description.read(version) if version else None
    except SociolectError:  # training is the remedy for a damaged version
        return None


def _rival(lm: LanguageModel, job: TrainingJob, configured: str, folder: Path) -> LoadedVersions | None:
    """What the server answers with now, unless that is damaged or on another backbone."""
    starter = find_starter(lm, folder)
    if job.current is None:
        return LoadedVersions(starter) if starter and hub.lasting_name(configured) == lm.name else None
    try:
        own = load_version(lm, job.current)
    except SociolectError:
        return None
    return LoadedVersions(starter or own, own) if own.description.backbone == lm.name else None


def _samples(lm: LanguageModel, version: Version, clock: Clock, seed: int) -> list[tuple[str, str, str]]:
    """The prompts are our own, since a report may be shown where the chat's messages should not be."""

    def say(prompt: str, group: str, seed: int) -> str:
        request = Request((Line(False, prompt),), Style(group or None), seed)
        return lm.run([compose(lm, LoadedVersions(version, decoding=None if prompt else "sample"), request)])[
            0
        ].text

    groups = version.description.groups
    largest = sorted(groups, key=lambda name: -groups[name].messages) or [""]
    samples = []
    # An LSTM may know no English, so it makes up the prompts too.
    prompts = [it if lm.pretrained else say("", "", seed + at) for at, it in enumerate(_SAMPLE_PROMPTS)]
    for prompt, group in islice(product(dict.fromkeys(prompts), largest), _SAMPLES):
        samples.append((prompt, group, say(prompt, group, seed)))
        if not clock.tick(len(samples) / _SAMPLES):
            break
    return samples
