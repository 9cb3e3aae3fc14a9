"""From a conversation to a reply: write drafts, weed them, rank them, and say why."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from sociolect.engines.conversation import Explanation, Reply, Style
from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.glba.backbones.language_model import LanguageModel, Steps
from sociolect.engines.glba.generation.beam import WIDTH, Beam
from sociolect.engines.glba.generation.filters import flaws, unfit
from sociolect.engines.glba.generation.ranking import Ranker
from sociolect.engines.glba.generation.sampling import Draft, Sampler
from sociolect.engines.glba.generation.searching import search
from sociolect.engines.glba.model.casing import in_case
from sociolect.engines.glba.model.copies import is_copied
from sociolect.engines.glba.model.version import LoadedVersions
from sociolect.engines.glba.request import Request

DRAFTS = 8
_DRAFTS_IN_ALL, _FEWEST_DRAFTS = 16, 2
_LSTM_DRAFTS = 48  # they cost far less, and fewer of them are good
_BEAMS = {"greedy": 1, "beam": WIDTH}
_ROUNDS = 2
_HABIT_POSTS = 4
_RUNNERS_UP = 3
_LAST_RESORT = "Hm?"
# Without spaces, a word is taken to begin where kanji or katakana do.
_WORD = re.compile(r"\s*(?:[\u30a0-\u30ff\u3400-\u9fff]+|\S)[^\s\u30a0-\u30ff\u3400-\u9fff]*")


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    draft: Draft
    text: str
    flaws: list[str]


def compose(lm: LanguageModel, versions: LoadedVersions, request: Request, crowd: int = 1) -> Steps[Reply]:
    """`crowd` is how many replies are wanted at the moment, this one included."""
    prompt_format, style = lm.format, request.style if request.style.strength else Style()
    version = versions.version_for(style.group)
    sampler = Sampler(lm, version, style, np.random.default_rng(request.seed))
    prompt = yield from lm.prompt(prompt_format.prompt(request.lines, style.group))
    recent = prompt_format.encode(request.recent[-_HABIT_POSTS:])
    case = version.group(style.group if style.strength >= 1 else None).case

    def weeded(drafts: list[Draft]) -> Iterator[tuple[str, Candidate]]:
        for draft in drafts:
            spelt = prompt_format.decode(draft.tokens).strip().partition("\n")[0]
            text = in_case(spelt, case)
            if not unfit(spelt) and not is_copied(text, version.runs):
                found = flaws(text, request.lines, request.recent) + ([] if draft.ended else ["too long"])
                yield text, Candidate(draft, text, found)

    steps = [_voice(versions, style)]
    if width := _BEAMS.get(versions.decoding or version.description.decoding):
        drafts = yield from search(lm, sampler, prompt, Beam(width))
        if candidates := dict(weeded(drafts[::-1])):  # of two spellings of one text, the likelier stays
            steps.append(f"Searched for the likeliest replies with a beam of {width}.")
            return _best(prompt_format, {it: it.draft.voiced for it in candidates.values()}, steps)

    candidates, written, count = {}, 0, _drafts(lm, 1 if request.repeatable else crowd)
    while written < _ROUNDS * max(count, DRAFTS) and all(
        candidate.flaws for candidate in candidates.values()
    ):
        drafts = yield from sampler.write(prompt, count, recent)
        written += len(drafts)
        candidates.update(weeded(drafts))
    if not candidates:
        return Reply(_LAST_RESORT, Explanation((f"None of {written} drafts was fit to post.",)))

    drafts = [candidate.draft for candidate in candidates.values()]
    for draft, aptness in zip(drafts, lm.backbone.aptness(prompt, [it.tokens for it in drafts]), strict=True):
        draft.aptness = aptness
    ranker = Ranker(lm, version, style, request.lines, recent)
    steps.append(f"Wrote {written} drafts, and ranked them by sense, fluency, topic, style and length.")
    return _best(prompt_format, {it: ranker.score(it.draft) for it in candidates.values()}, steps)


def _drafts(lm: LanguageModel, crowd: int) -> int:
    """One reply's drafts fill a small CPU, so a crowd is served sooner only by writing fewer for each."""
    if not lm.pretrained:
        return _LSTM_DRAFTS
    return min(max(_DRAFTS_IN_ALL // crowd, _FEWEST_DRAFTS), DRAFTS)


def _best(prompt_format: PromptFormat, scores: dict[Candidate, float], steps: list[str]) -> Reply:
    best, *others = ranked = sorted(scores, key=lambda it: (len(it.flaws), -scores[it]))
    if set_aside := sorted({flaw for it in others for flaw in it.flaws} - set(best.flaws)):
        steps = [*steps, f"Set some aside: {', '.join(set_aside)}."]
    runners_up = tuple(it.text for it in others[:_RUNNERS_UP] if len(it.flaws) == len(best.flaws))
    n_best = tuple((it.text, scores[it]) for it in ranked)
    return Reply(
        best.text, Explanation(tuple(steps), _heat(prompt_format, best.draft, best.text), runners_up, n_best)
    )


def _voice(versions: LoadedVersions, style: Style) -> str:
    version = versions.version_for(style.group)
    source = "the starter chat" if version is not versions.own else "this server's messages"
    if not (style.group and style.group in version.description.groups):
        return f"Spoke in the common voice, learnt from {source}."
    return f"Spoke as {style.group} at strength {style.strength:g}, learnt from {source}."


def _heat(prompt_format: PromptFormat, draft: Draft, text: str) -> tuple[tuple[str, float], ...]:
    """The reply word by word, each with the space before it and the gate's mean over its tokens."""
    words = _WORD.findall(text)
    gates: list[list[float]] = [[] for _ in words]
    for count, gate in enumerate(draft.gates, 1):
        # A token may be part of a character, so it is placed by how many words have begun with it.
        begun = len(_WORD.findall(prompt_format.decode(draft.tokens[:count])))
        gates[min(max(begun, 1), len(words)) - 1].append(gate)
    return tuple((word, round(fmean(own or [0]), 2)) for word, own in zip(words, gates, strict=True))
