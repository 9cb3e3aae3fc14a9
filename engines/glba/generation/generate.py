"""From a conversation to a reply: write drafts, weed them, rank them, and say why."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from sociolect.engines.conversation import Explanation, Reply, Style
from sociolect.engines.glba.backbones.base import KVCache
from sociolect.engines.glba.backbones.formats import PromptFormat
from sociolect.engines.glba.backbones.language_model import LanguageModel, Steps
from sociolect.engines.glba.generation.beam import WIDTH, Beam, search
from sociolect.engines.glba.generation.ranking import Ranker
from sociolect.engines.glba.generation.sampling import Draft, Sampler
from sociolect.engines.glba.model.casing import in_case
from sociolect.engines.glba.model.copies import is_copied
from sociolect.engines.glba.model.version import PLAIN, LoadedVersions, Version
from sociolect.engines.text.filters import askers_language, flaws, last_resort, misleads, unfit
from sociolect.engines.text.prompt import BURST, Request

_BEAMS = {"greedy": 1, "beam": WIDTH}
# In nats, for the plain voice's search.
_MARGIN = 3.0
_TOKEN_BONUS = 0.5  # or the curtest reply would always win
_CHANCE = 0.3  # so that one greeting doesn't always get the same answer

_ROUNDS = 2
_HABIT_POSTS = 4
_RUNNERS_UP = 3
_MOST_IN_A_BURST = 3
_BURSTY = 0.05  # of a group's turns
# Without spaces, a word is taken to begin where kanji or katakana do.
_WORD = re.compile(r"\s*(?:[\u30a0-\u30ff\u3400-\u9fff]+|\S)[^\s\u30a0-\u30ff\u3400-\u9fff]*")


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    draft: Draft
    text: str
    flaws: list[str]


def generate(
    lm: LanguageModel, versions: LoadedVersions, request: Request, crowd: int = 1, owner: object = None
) -> Steps[Reply]:
    """`crowd` is how many replies are wanted at the moment, this one included."""
    prompt_format = lm.format
    style = request.style if request.style.strength else Style(name=request.style.name)
    version = versions.version_for(style.group)
    rng, bare = np.random.default_rng(request.seed), _is_bare(lm, version, request)
    recent = _recent_posts(prompt_format, request)
    sampler = Sampler(lm, version, style, rng, bare, recent)
    prompt = yield from _prefill(lm, replace(request, style=style), owner)
    group = version.group(style.group if style.strength >= 1 else None)

    def weeded(drafts: list[Draft]) -> Iterator[tuple[str, Candidate]]:
        for draft in drafts:
            spelt = prompt_format.decode(draft.tokens).strip().partition("\n")[0]
            text = in_case(_as_messages(spelt, group.bursts >= _BURSTY), group.case)
            if not (unfit(spelt) or misleads(text, request.lines) or is_copied(text, version.runs)):
                found = flaws(text, request.lines, request.recent) + ([] if draft.ended else ["too long"])
                yield text, Candidate(draft, text, found)

    steps = [_voice(versions, style)]
    if width := _BEAMS.get(versions.decoding or version.description.decoding):
        drafts = yield from search(lm, sampler, prompt, Beam(width))
        if candidates := dict(weeded(drafts[::-1])):  # of two spellings of one text, the likelier stays
            steps.append(f"Searched for the likeliest replies with a beam of {width}.")
            return _best(prompt_format, {it: it.draft.voiced for it in candidates.values()}, steps)

    # A crowd is served sooner by writing fewer drafts for each, and nobody's turn is dropped.
    most = lm.profile.drafts
    count = most if request.repeatable else min(max(2 * most // crowd, lm.profile.fewest_drafts), most)
    if bare:  # with no style to show, the likeliest replies make sense most often
        drafts = yield from search(lm, sampler, prompt, Beam(count, sampler.most_tokens, _MARGIN))
        candidates = dict(weeded(drafts[::-1]))
        if not all(candidate.flaws for candidate in candidates.values()):
            steps.append(f"Searched for the likeliest replies with a beam of {count}.")
            scores = {
                it: it.draft.voiced + _TOKEN_BONUS * len(it.draft.tokens) + rng.gumbel(scale=_CHANCE)
                for it in candidates.values()
            }
            return _best(prompt_format, scores, steps)

    candidates, written = {}, 0
    while written < _ROUNDS * most and all(candidate.flaws for candidate in candidates.values()):
        drafts = yield from sampler.write(prompt, count)
        written += len(drafts)
        candidates.update(weeded(drafts))
    if not candidates:
        return Reply(last_resort(request.lines), Explanation((f"None of {written} drafts was fit to post.",)))

    drafts = [candidate.draft for candidate in candidates.values()]
    for draft, aptness in zip(drafts, lm.backbone.aptness(prompt, [it.tokens for it in drafts]), strict=True):
        draft.aptness = aptness
    ranker = Ranker(lm, version, style, request.lines, recent)
    steps.append(f"Wrote {written} drafts, and ranked them by sense, fluency, topic, style and length.")
    return _best(prompt_format, {it: ranker.score(it.draft) for it in candidates.values()}, steps)


def _prefill(lm: LanguageModel, request: Request, owner: object) -> Steps[KVCache]:
    lines, prompt_format = request.lines, lm.format
    if not (prompt_format.named and request.notes):
        return (yield from lm.prefill(prompt_format.prompt(lines, request.style), owner))
    # The notes are gone by the next reply, so only what precedes them is worth keeping.
    log = yield from lm.prefill(prompt_format.log(lines[:-1]), owner)
    [past] = yield [
        (log, prompt_format.aside(request.notes) + prompt_format.prompt(lines[-1:], request.style))
    ]
    return past


def _recent_posts(prompt_format: PromptFormat, request: Request) -> list[list[int]]:
    """Without members' names, since avoiding a name as a habit would credit the wrong person."""
    names = {spelt for line in request.lines if line.name for spelt in (line.name, line.name.lower())}
    exempt = {token for tokens in prompt_format.encode(names) for token in tokens}
    posts = prompt_format.encode(request.recent[-_HABIT_POSTS:])
    return [[token for token in tokens if token not in exempt] for tokens in posts]


def _is_bare(lm: LanguageModel, version: Version, request: Request) -> bool:
    """The starter's head knows only English, and has nothing to add to an adapter's own plain voice."""
    if not (version.is_starter and lm.format.named):
        return False
    plain = not request.style.strength or version.index(request.style.group) == version.index(PLAIN)
    return (plain and lm.adapted) or askers_language(request.lines) not in (None, "en")


def _as_messages(text: str, bursty: bool) -> str:
    """A burst's messages go on lines of their own, for a group that writes that way."""
    messages = [it for it in (part.strip(" |") for part in text.split(BURST)) if it]
    lines = messages[: _MOST_IN_A_BURST - 1] if bursty else []
    *former, last = messages[len(lines) :] or [""]
    rest = "".join(f"{it}, " if it[-1].isalnum() else f"{it} " for it in former) + last
    return "\n".join([*lines, rest]).strip()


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
