"""A server's training job: choose what to learn from, teach a version, and judge it against the last."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from sociolect.engines.conversation import Style
from sociolect.engines.errors import SociolectError, TooLittleData
from sociolect.engines.glba import profiles
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.generate import generate
from sociolect.engines.glba.model.description import Description
from sociolect.engines.glba.model.version import LoadedVersions, Version, load_version
from sociolect.engines.glba.options import GlbaOptions
from sociolect.engines.glba.profiles import Profile
from sociolect.engines.glba.profiles.recipe import LSTM, TALKS_LIKE_YOU
from sociolect.engines.glba.training.advice import for_language, recommendation, weak_language
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import (
    EncodedMessage,
    StateCache,
    bits_per_character,
    encode_passages,
    perplexity,
)
from sociolect.engines.glba.training.fitting import Dataset, fit_version
from sociolect.engines.glba.training.lstm import fit_lstm
from sociolect.engines.glba.training.lstm.run import LstmSettings, Run
from sociolect.engines.glba.training.passages import (
    Answer,
    Message,
    answers_of,
    in_reading_order,
    lot_of,
    message_of,
    messages_of,
    name_of,
    passages_of,
)
from sociolect.engines.glba.training.starter import find_starter
from sociolect.engines.learning import TrainingJob, TrainingReport, Transcript, Utterance
from sociolect.engines.text.prompt import Line, Request

FEWEST_MESSAGES = 40
FEWEST_FOR_A_GROUP = 20
_MOST_GROUPS = 64
_MESSAGES_A_SECOND = 400  # counted in about a twentieth of that second
_MOST_MESSAGES = 300_000
_NEW_GROUP_ALLOWANCE = 1.05
_JUDGED_MESSAGES = 250
_SAMPLES = 8
_PROMPT_CHARACTERS = range(15, 120)
_SAMPLES_SHARE = 0.07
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
    current = Description.read_if_sound(job.current)
    name = options.to_train(job.backbone, current)
    profile, reason = profiles.obtain(name)
    notes, run, fitting = [reason] if reason else [], Run(job.cache / LSTM), clock.part(1 - _SAMPLES_SHARE)
    if job.fresh:
        run.discard()
    if profile.pretrained:
        new = _on_pretrained(job, fitting, profile, options, folder, notes)
    else:
        vectors = profiles.SMALL if options.pretrained == profiles.AUTO else options.pretrained
        new = _on_lstm(job, fitting, LstmSettings(name, options.lstm, vectors), run, notes)
    description = new.version.description
    description.model_copy(update={"bits_per_character": new.bits, "chosen": name != profiles.AUTO}).write(
        job.output
    )

    new_groups = set(description.groups) - set(current.groups if current else ())
    better = new.before is None or new.after <= new.before * (_NEW_GROUP_ALLOWANCE if new_groups else 1)
    if new.before is None:
        notes.append(f"There was no usable version on {profile.label} to compare this one with.")
    if current and (former := _former(current)):
        if (former.id, former.model) != (profile.id, profile.model):
            notes.append(f"This server moves from {_in_full(former)} to {_in_full(profile)}.")
        if current.bits_per_character and former.pretrained != profile.pretrained:
            notes.append(recommendation(profile.label, new.bits, former.label, current.bits_per_character))

    clock.begin("Writing samples", until=1)
    samples = _samples(new.lm, new.version, job)
    job.progress("Done", 1.0)
    sizes = Counter(message.group or "" for message in new.messages)
    return TrainingReport(
        better=better,
        messages=sizes,
        before={} if new.before is None else {new.measure: new.before},
        after={new.measure: new.after},
        samples=[("", group, reply) for _, group, reply in samples],
        prompt_keys=[key for key, _, _ in samples],
        needs={
            group: max(FEWEST_FOR_A_GROUP - size, 1)
            for group, size in sizes.items()
            if group and group not in description.groups
        },
        notes=notes,
    )


def _on_pretrained(
    job: TrainingJob, clock: Clock, profile: Profile, options: GlbaOptions, folder: Path, notes: list[str]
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
    lm = LanguageModel(profile)
    dataset = Dataset(messages, in_reading_order(passages_of(transcripts, lm.format), messages), groups)
    texts = [message.text for message in messages]
    language = weak_language(profile, texts)
    strained = language is not None and language not in profiles.named(profiles.MULTILINGUAL).languages
    if language and not strained and (advice := for_language(profile, texts)):
        notes.append(advice)
    cache = StateCache(job.cache, lm.fingerprint)
    try:
        outcome = fit_version(lm, dataset, clock.part(1 - _TRIAL_SHARE * strained), cache, job.seed)
    finally:
        cache.trim()
    outcome.version.save(job.output)
    version = load_version(lm, job.output)
    if outcome.messages_read < len(messages):
        notes.append(
            f"The words of all {len(messages):,} messages were counted, and "
            f"{outcome.messages_read:,} of them were read in context. "
            "Training again goes on from there."
        )

    clock.show("Comparing with the current version", 0)
    held_out = outcome.held_out[:_JUDGED_MESSAGES]
    after = perplexity(lm.backbone, held_out, lambda _: version)
    rival = _rival(lm, job, options, folder)
    before = perplexity(lm.backbone, held_out, rival.version_for) if rival else None
    bits = bits_per_character(lm.format, held_out, after)
    if strained:
        notes.append(
            f"{profile.label} handles this chat's language badly, so {LSTM} was given a short trial."
        )
        try:
            trial = _trial(job, clock.part(1), answers_of(transcripts), groups, held_out)
            notes.append(recommendation(profile.label, bits, LSTM, trial))
        except SociolectError as error:  # the version itself is sound
            notes.append(f"The trial came to nothing. {error}")
    return _Trained(lm, version, messages, "perplexity", before, after, bits)


def _trial(
    job: TrainingJob,
    clock: Clock,
    answers: Sequence[Answer],
    groups: Sequence[str],
    held_out: Sequence[EncodedMessage],
) -> float:
    """The bits per character of an LSTM that has never seen these messages."""
    run = Run(job.cache / f"{LSTM}-trial")
    run.discard()
    settings = LstmSettings(LSTM, {}, held_out=max(said.message.lot for said in held_out))
    try:
        lm, outcome = fit_lstm(answers, groups, settings, run, run.folder / "version", clock, job.seed, [])
    finally:
        run.discard()
    return _bits(lm, outcome.version, answers, held_out)


def _on_lstm(job: TrainingJob, clock: Clock, settings: LstmSettings, run: Run, notes: list[str]) -> _Trained:
    answers = answers_of(job.transcripts)
    if settings.preset == TALKS_LIKE_YOU:
        answers = answers_of(job.transcripts, speaker=_OWNER) or answers
        notes.append(
            f"It learnt to write {len(answers):,} messages: the outgoing ones, where a CSV marks them."
        )
    messages = [answer.message for answer in answers]
    groups = _groups(messages, notes)
    lm, outcome = fit_lstm(answers, groups, settings, run, job.output, clock, job.seed, notes)
    outcome.version.save(job.output)
    version = load_version(lm, job.output)
    run.discard()

    clock.show("Comparing with the current version", 0)
    held_out, before = outcome.held_out[:_JUDGED_MESSAGES], None
    after = _bits(lm, version, answers, held_out)
    if (
        job.current
        and (current := Description.read_if_sound(job.current))
        and current.backbone == settings.preset
    ):
        with suppress(SociolectError):  # training is the remedy for a damaged version
            rival = LanguageModel(current.resolved_profile(), job.current)
            before = _bits(rival, load_version(rival, job.current), answers, held_out)
    return _Trained(lm, version, messages, "bits per character", before, after, after)


def _bits(
    lm: LanguageModel, version: Version, answers: Sequence[Answer], held_out: Sequence[EncodedMessage]
) -> float:
    """An LSTM version's, on messages that another backbone may have read."""
    wanted = {said.message for said in held_out}
    passages = (answer.passage for answer in answers if answer.message in wanted)
    encoded = list(chain.from_iterable(encode_passages(lm, passages)))
    return bits_per_character(lm.format, encoded, perplexity(lm.backbone, encoded, lambda _: version))


def _groups(messages: Sequence[Message], notes: list[str]) -> list[str]:
    """Those that can be taught, if anything can."""
    if len(messages) < FEWEST_MESSAGES:
        raise TooLittleData(
            f"GLBA needs at least {FEWEST_MESSAGES} messages to learn from, and has {len(messages)}. "
            "Import a chat, then train again."
        )
    sizes = Counter(message.group for message in messages if message.group)
    groups = [group for group, size in sizes.most_common(_MOST_GROUPS) if size >= FEWEST_FOR_A_GROUP]
    if len(groups) == _MOST_GROUPS < len(sizes):
        notes.append(f"Only the largest {_MOST_GROUPS} styles are learnt. The rest taught the common voice.")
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


def _former(current: Description) -> Profile | None:
    with suppress(SociolectError):  # training is the remedy for a profile that is gone
        return current.resolved_profile()
    return None


def _in_full(profile: Profile) -> str:
    return f"the profile {profile.id}" if profile.revision else profile.model


def _rival(lm: LanguageModel, job: TrainingJob, options: GlbaOptions, folder: Path) -> LoadedVersions | None:
    """What the server answers with now, unless that is damaged or on another profile."""
    starter = find_starter(lm, folder)
    if job.current is None:
        is_default = profiles.choose(options.configured)[0] == lm.profile
        return LoadedVersions(starter) if starter and is_default else None
    try:
        own = load_version(lm, job.current)
        return (
            LoadedVersions(starter or own, own) if own.description.resolved_profile() == lm.profile else None
        )
    except SociolectError:
        return None


def _samples(lm: LanguageModel, version: Version, job: TrainingJob) -> list[tuple[int, str, str]]:
    """Each voice's answer to a real line, which is given by its key: a report stores nobody's words."""
    groups = version.description.groups
    voices = sorted(groups, key=lambda name: -groups[name].messages)[:_SAMPLES] or [""]
    lines = [it for transcript in job.transcripts[-200:] for it in transcript.utterances if message_of(it)]

    def unsuitability(line: Utterance) -> tuple[bool, bool, bool, float]:
        question = line.text.rstrip()[-1] in "?？"
        return len(line.keys) > 1, len(line.text) not in _PROMPT_CHARACTERS, not question, lot_of(line.keys)

    lines.sort(key=unsuitability)
    prompts, work = [], []
    for voice in voices if lines else ():
        prompts.append(
            prompt := next((it for it in lines if it.group != voice and it not in prompts), lines[0])
        )
        style = Style(voice or None, name=next((it.name for it in lines if it.group == voice), ""))
        request = Request((Line(False, prompt.text, name_of(prompt)),), style, job.seed, repeatable=False)
        work.append(generate(lm, LoadedVersions(version), request, crowd=len(voices)))
    replies = lm.run(work)
    return [
        (it.keys[0], voice, reply.text) for it, voice, reply in zip(prompts, voices, replies, strict=False)
    ]
