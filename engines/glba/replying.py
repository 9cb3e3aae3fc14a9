"""From a conversation to a reply: write drafts, weed them, rank them, and say why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from sociolect.engines.conversation import Explanation, Reply, Style
from sociolect.engines.glba.copies import is_copied
from sociolect.engines.glba.flaws import flaws, unfit
from sociolect.engines.glba.reader import Reader, Steps
from sociolect.engines.glba.request import Request
from sociolect.engines.glba.sampling import Draft, Sampler
from sociolect.engines.glba.script import Line, Script
from sociolect.engines.glba.version import PLAIN, Repertoire, Version

DRAFTS = 8
_ROUNDS = 2
_RUNNERS_UP = 3
_LAST_RESORT = "Hm?"

_FLAW_COST = 5.0
_W = dict(fluency=1.0, relevance=1.0, style=1.0, length=0.5)


@dataclass(slots=True)
class Candidate:
    draft: Draft
    text: str
    flaws: list[str]
    feats: dict = None
    score: float = 0.0


def compose(reader: Reader, repertoire: Repertoire, request: Request) -> Steps[Reply]:
    script, style = reader.script, request.style
    version = repertoire.version_for(style.group)
    sampler = Sampler(reader, version, style, np.random.default_rng(request.seed))
    prompt = yield from reader.prompt(script.prompt(request.lines))
    candidates: dict[str, Candidate] = {}
    written = 0
    while written < _ROUNDS * DRAFTS and all(candidate.flaws for candidate in candidates.values()):
        drafts = yield from sampler.write(prompt, DRAFTS, script.encode(request.recent[-4:]))
        written += len(drafts)
        for draft in drafts:
            text = script.decode(draft.tokens).strip().partition("\n")[0]
            if not unfit(text) and not is_copied(text, version.runs):
                found = flaws(text, request.lines, request.recent) + ([] if draft.ended else ["too long"])
                candidates[text] = Candidate(draft, text, found)
    if not candidates:
        return Reply(_LAST_RESORT, Explanation((f"None of {written} drafts was fit to post.",)))

    ranked = yield from _rank(reader, version, style, sampler.usual_length, list(candidates.values()))
    best = ranked[0]
    steps = (
        _voice(repertoire, style),
        f"Wrote {written} drafts, of which {sum(not it.flaws for it in candidates.values())} were distinct and sound.",
        "Chose the one that best combines fluency, relevance and style.",
    )
    runners_up = tuple(candidate.text for candidate in ranked[1 : 1 + _RUNNERS_UP])
    if DUMP is not None:
        DUMP[request] = ranked
    return Reply(best.text, Explanation(steps, _heat(script, best), runners_up))


DUMP = None


def _rank(reader, version, style, usual, candidates):
    fewest = min(len(it.flaws) for it in candidates)
    candidates = [it for it in candidates if len(it.flaws) == fewest]
    blank = yield from reader.prompt(reader.script.prompt([Line(False, "...")]))
    pasts = yield [(blank, it.draft.tokens) for it in candidates]
    for it, past in zip(candidates, pasts):
        d = it.draft
        n = len(d.tokens)
        tokens = torch.tensor(d.tokens)
        lp = (
            reader.backbone.logits(torch.cat([blank.states[-1:], past.states[:-1]]))
            .log_softmax(1)
            .gather(1, tokens[:, None])[:, 0]
        )
        units = version.unit_of[tokens]
        ev = version.counts.evidence(units)
        it.feats = dict(
            n=n,
            lik=d.likelihood,
            bb=d.backbone,
            blank=lp.tolist(),
            ev=ev.tolist(),
            g=version.index(style.group),
            usual=usual,
            tokens=d.tokens,
            units=units.tolist(),
        )
        it.score = (
            d.likelihood / (n + 1)
            + (sum(d.backbone) - float(lp.sum())) / (n + 4)
            - 0.5 * abs(math.log(n / usual))
        )
    return sorted(candidates, key=lambda it: -it.score)


def _voice(repertoire: Repertoire, style: Style) -> str:
    version = repertoire.version_for(style.group)
    source = "the starter chat" if version is repertoire.starter else "this server's messages"
    if style.group not in version.description.groups or style.group == PLAIN or not style.strength:
        return f"Spoke in the common voice, learnt from {source}."
    return f"Spoke as {style.group} at strength {style.strength:g}, learnt from {source}."


def _heat(script: Script, candidate: Candidate) -> tuple[tuple[str, float], ...]:
    """The reply word by word, each with the space before it and the gate's mean over its tokens."""
    words: list[tuple[list[int], list[float]]] = []
    for token, gate in zip(candidate.draft.tokens, candidate.draft.gates, strict=True):
        if not words or script.pieces[token].startswith(" "):
            words.append(([], []))
        words[-1][0].append(token)
        words[-1][1].append(gate)
    heat, tokens, shown = [], [], 0
    for own, gates in words:
        tokens += own
        end = len(script.decode(tokens).lstrip())
        heat.append((candidate.text[shown:end], round(sum(gates) / len(gates), 2)))
        shown = end
    return tuple(piece for piece in heat if piece[0])
