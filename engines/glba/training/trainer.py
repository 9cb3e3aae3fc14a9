"""A server's training job: choose what to learn from, teach a version, and judge it against the last."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path

from sociolect.engines.conversation import Style
from sociolect.engines.errors import SociolectError, TooLittleData
from sociolect.engines.glba.backbones import files
from sociolect.engines.glba.description import Description
from sociolect.engines.glba.reader import Reader
from sociolect.engines.glba.replying import compose
from sociolect.engines.glba.request import Request
from sociolect.engines.glba.script import Line
from sociolect.engines.glba.speaker import load_version
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.examples import perplexity
from sociolect.engines.glba.training.passages import in_reading_order, messages_of, passages_of
from sociolect.engines.glba.training.starter import find_starter
from sociolect.engines.glba.training.states import StateCache
from sociolect.engines.glba.training.teaching import Syllabus, teach
from sociolect.engines.glba.version import Repertoire, Version
from sociolect.engines.learning import TrainingJob, TrainingReport, Transcript

FEWEST_MESSAGES = 40
FEWEST_FOR_A_GROUP = 20
_MOST_GROUPS = 64
_MESSAGES_A_SECOND = 400  # counted in about a twentieth of that second
_MOST_MESSAGES = 300_000
_NEW_GROUP_ALLOWANCE = 1.05
_JUDGED_MESSAGES = 250
_SAMPLE_PROMPTS = ("hey, how's it going?", "what are you up to this weekend?", "I finally finished it!")
_SAMPLES = 6


def train(job: TrainingJob, clock: Clock, configured: str, folder: Path) -> TrainingReport:
    notes: list[str] = []
    syllabus = _syllabus(job, notes)
    current = _describe(job.current)
    reader = Reader(job.backbone or (current.backbone if current else configured))
    cache = StateCache(job.cache, reader.fingerprint)
    try:
        outcome = teach(reader, syllabus, clock, cache, job.seed)
    finally:
        cache.trim()
    outcome.version.save(job.output)
    version = load_version(reader, job.output)  # what is judged is what will serve, rounding and all
    if outcome.messages_read < len(syllabus.messages):
        notes.append(
            f"The words of all {len(syllabus.messages):,} messages were counted, and "
            f"{outcome.messages_read:,} of them were read in context."
        )

    clock.begin("Comparing with the current version", until=0.95)
    held_out = outcome.held_out[:_JUDGED_MESSAGES]
    after = perplexity(reader.backbone, held_out, lambda _: version)
    rival = _rival(reader, job, configured, folder)
    before = perplexity(reader.backbone, held_out, rival.version_for) if rival else None
    new_groups = set(syllabus.groups) - set(current.groups if current else ())
    better = before is None or after <= before * (_NEW_GROUP_ALLOWANCE if new_groups else 1)
    if before is None:
        notes.append(f"There was no usable version on {reader.name} to compare this one with.")

    clock.begin("Writing samples", until=0.97)
    samples = _samples(reader, version, clock, job.seed)
    job.progress("Done", 1.0)
    return TrainingReport(
        better=better,
        messages=Counter(message.group or "" for message in syllabus.messages),
        before={} if before is None else {"perplexity": before},
        after={"perplexity": after},
        samples=samples,
        notes=notes,
    )


def _syllabus(job: TrainingJob, notes: list[str]) -> Syllabus:
    transcripts = _newest(job.transcripts, int(min(job.seconds * _MESSAGES_A_SECOND, _MOST_MESSAGES)))
    messages = messages_of(transcripts)
    if len(messages) < FEWEST_MESSAGES:
        raise TooLittleData(
            f"GLBA needs at least {FEWEST_MESSAGES} messages to learn from, and has {len(messages)}. "
            "Import a chat, then train again."
        )
    if left := sum(len(it.utterances) for it in job.transcripts) - sum(
        len(it.utterances) for it in transcripts
    ):
        notes.append(
            f"The oldest {left:,} messages were left out, to keep within the time and memory allowed."
        )
    sizes = Counter(message.group for message in messages if message.group)
    groups = [group for group, size in sizes.most_common(_MOST_GROUPS) if size >= FEWEST_FOR_A_GROUP]
    if untaught := sorted(set(sizes) - set(groups)):
        notes.append(
            f"A style takes at least {FEWEST_FOR_A_GROUP} messages, and only the largest {_MOST_GROUPS} are "
            f"learnt, so these taught the common voice alone: {', '.join(untaught)}."
        )
    return Syllabus(messages, in_reading_order(passages_of(transcripts), messages), sorted(groups))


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


def _rival(reader: Reader, job: TrainingJob, configured: str, folder: Path) -> Repertoire | None:
    """What the server answers with now, unless that is damaged or on another backbone."""
    starter = find_starter(reader, folder)
    if job.current is None:
        return Repertoire(starter) if starter and files.lasting_name(configured) == reader.name else None
    try:
        own = load_version(reader, job.current)
    except SociolectError:
        return None
    return Repertoire(starter or own, own) if own.description.backbone == reader.name else None


def _samples(reader: Reader, version: Version, clock: Clock, seed: int) -> list[tuple[str, str, str]]:
    """The prompts are our own, since a report may be shown where the chat's messages should not be."""
    groups = version.description.groups
    largest = sorted(groups, key=lambda name: -groups[name].messages) or [""]
    samples = []
    for prompt, group in islice(product(_SAMPLE_PROMPTS, largest), _SAMPLES):
        request = Request((Line(False, prompt),), Style(group or None), seed)
        [reply] = reader.run([compose(reader, Repertoire(version), request)])
        samples.append((prompt, group, reply.text))
        if not clock.tick(len(samples) / _SAMPLES):
            break
    return samples
