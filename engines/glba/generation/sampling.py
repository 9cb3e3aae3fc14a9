"""Writes several drafts of a reply side by side, a token at a time."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sociolect.engines.conversation import Style
from sociolect.engines.glba.backbones.base import KVCache
from sociolect.engines.glba.backbones.language_model import LanguageModel, Steps
from sociolect.engines.glba.model import lexicon
from sociolect.engines.glba.model.head import CONTEXT_STATES, Moments
from sociolect.engines.glba.model.version import PLAIN, Version

_SHORTLIST = 32
_PLAUSIBLE = 0.03  # of the likeliest token's probability; no strength can reach a token below it
_SURE, _RARE = 0.3, 1e-3
_EXTRA_BOOST = 2.0  # at strength 2, even for a group that needs none at strength 1
_ENOUGH = 0.75  # of the drafts finished
_ROOM_FOR_OTHER_LANGUAGES = 8  # tokens

# The rest are in nats, on the logits.
MOST_PUSH = 2.5
_REPEAT_COST = 0.8
_COMMA_COST = 0.4
_EMOJI_COST = 0.6  # for each recent post that ended in one, which the backbone would copy for ever
_SIBLING_COST = 0.4  # spreads the drafts out, so that ranking has a real choice
_WIND_DOWN = 0.15  # for the ending, for each token past the usual length
_SENSE_RANGE = 4.0
_SLANG = 1.5
_CLICHE_FROM = -6.0


@dataclass(slots=True)
class Draft:
    tokens: list[int] = field(default_factory=list)
    gates: list[float] = field(default_factory=list)
    states: list[Tensor] = field(default_factory=list)  # the backbone's, after each token that it has read
    voiced: float = 0.0  # log-probability in the voice as learnt, the ending included
    backbone: float = 0.0  # the backbone's own opinion of its tokens
    stock: float = 0.0  # and from counts alone
    aptness: float = 0.0  # log p(reply | query) - log p(reply), where the backbone can say
    ended: bool = False


class Shortlist(NamedTuple):
    """One row's likeliest next tokens, best first."""

    tokens: NDArray[np.int64]
    units: NDArray[np.int64]
    voiced: NDArray[np.float32]  # log-probability in the voice as learnt
    backbone: NDArray[np.float32]  # the backbone's own, except for slang
    stock: NDArray[np.float32]  # log-probability from counts alone
    push: NDArray[np.float32]  # the exaggeration of the group's lean
    gate: float


class _Habits(NamedTuple):
    """What the bot's last few replies did."""

    openers: Counter[int]
    emoji_endings: int
    pairs: Counter[tuple[int, ...]]  # how many of them had each two tokens in a row, or each first token


class Sampler:
    def __init__(
        self,
        lm: LanguageModel,
        version: Version,
        style: Style,
        rng: np.random.Generator,
        bare: bool = False,
        recent: Sequence[Sequence[int]] = (),
    ) -> None:
        """A `bare` sampler leaves the head out. `recent` is the bot's last few replies."""
        self._habits = _Habits(
            Counter(tokens[0] for tokens in recent if tokens),
            sum(_is_symbol(lm.format.decode(tokens)[-1:]) for tokens in recent),
            Counter(pair for tokens in recent for pair in {tuple(tokens[:1]), *pairwise(tokens)}),
        )
        self._lm, self._version, self._rng, self._bare = lm, version, rng, bare
        self._greedy: Draft | None = None
        self._settings = lm.profile.starter_sampling if version.is_starter else lm.profile.sampling
        group = version.group(style.group)
        self._group, self._plain = version.index(style.group), version.index(PLAIN)
        self._steered = self._group != self._plain and style.strength > 0 and not bare
        self._learnt = min(style.strength, 1.0)
        self._boost = style.strength * group.boost + max(style.strength - 1, 0) * _EXTRA_BOOST
        self._usual_length = group.usual_length
        self.most_tokens = int(16 + 1.5 * self._usual_length) + bare * _ROOM_FOR_OTHER_LANGUAGES

    def write(self, prompt: KVCache, count: int) -> Steps[list[Draft]]:
        context = self._lm.newest_states(prompt, CONTEXT_STATES)
        drafts = [Draft() for _ in range(count)]
        if self._settings.greedy and self._greedy is None:
            self._greedy = drafts[0]
        # Drafts that are the same so far share a row; finished ones have none.
        rows = [(prompt, drafts)]
        for length in range(self.most_tokens):
            states = torch.stack([past.states[-1] for past, _ in rows])
            last_two = [(self._lm.format.ending[:1] * 2 + alike[0].tokens)[-2:] for _, alike in rows]
            shortlists = self.shortlists(states, last_two, length, context)
            going: dict[tuple[KVCache, int], list[Draft]] = {}
            for (past, alike), shortlist in zip(rows, shortlists, strict=True):
                self._extend(alike, shortlist)
                for draft in alike:
                    if not draft.ended:
                        going.setdefault((past, draft.tokens[-1]), []).append(draft)
            if length + 1 == self.most_tokens or not going or _enough(drafts, length - self._usual_length):
                break
            pasts = yield [(past, [token]) for past, token in going]
            rows = list(zip(pasts, going.values(), strict=True))
            for past, alike in rows:
                for draft in alike:
                    draft.states.append(past.states[-1])
        return drafts

    @torch.inference_mode()
    def shortlists(
        self, states: Tensor, last_two: list[list[int]], length: int, context: Tensor
    ) -> list[Shortlist]:
        version, head = self._version, self._version.head
        chances = self._lm.backbone.logits(states).softmax(1)
        expected = lexicon.pool(chances, version.unit_of, version.units)
        earlier, before = version.unit_of[torch.tensor(last_two)].T.contiguous()
        features = head.common.features(
            Moments(states, expected, earlier, before, torch.full_like(before, length), context)
        )
        following = version.counts.following(earlier, before)
        logits = head.common(features, expected, following)

        def steer(group: int) -> tuple[Tensor, Tensor, Tensor]:
            groups = torch.full_like(before, group)
            lean = version.counts.leaning(before, groups)
            return lean, *head.steer(features, groups, lean)

        gate, push, learnt = logits.new_zeros(len(logits), 1), torch.zeros_like(logits), 0.0
        if self._steered and self._group is not None:
            lean, gate, pull = steer(self._group)
            push, learnt = self._boost * gate * lean, self._learnt
            logits += learnt * pull
        if self._plain is not None and learnt < 1:
            logits += (1 - learnt) * steer(self._plain)[2]

        if self._bare:
            logits = expected.clone()
        elif self._settings.facts:
            # Where the backbone is sure of a word that the chat seldom uses, that word is the fact asked for.
            sure, likeliest = chances.max(1)
            unit = version.unit_of[likeliest]
            rare = (unit != lexicon.END) & ((unit < lexicon.POOLS) | (version.counts.single[unit] < _RARE))
            shield = (self._settings.facts * rare * (sure - _SURE) / _SURE).clamp(0, 1)[:, None]
            logits, push = torch.lerp(logits.log_softmax(1), expected, shield), push * (1 - shield)

        logits[:, lexicon.UNSPEAKABLE] = -torch.inf
        if length == 0:
            logits[:, lexicon.END] = -torch.inf
        change = (logits.log_softmax(1) - expected).exp_()
        voiced, tokens = change.gather(1, version.unit_of.expand_as(chances)).mul_(chances).topk(_SHORTLIST)
        units = version.unit_of[tokens]
        columns = (
            tokens,
            units,
            voiced.log(),
            _sense(voiced.log(), chances.gather(1, tokens).log()),
            following.gather(1, units),
            push.gather(1, units),
            gate[:, 0],
        )
        return [Shortlist(*row) for row in zip(*(column.cpu().numpy() for column in columns), strict=True)]

    def habit_costs(self, so_far: Sequence[int], shortlist: Shortlist) -> NDArray[np.float32]:
        """A backbone copies its own last lines, whatever is said to it.

        Only pairs of tokens count: avoiding a lone "you" would change whom a reply is about.
        """
        cost, habits, tokens = self._settings.habit_cost, self._habits, shortlist.tokens.tolist()
        costs = np.array([cost * habits.pairs[(*so_far[-1:], token)] for token in tokens], np.float32)
        if habits.emoji_endings:
            pieces = (self._lm.format.pieces[token] for token in tokens)
            emoji = np.array([piece[:1] == " " and _is_symbol(piece[1:2]) for piece in pieces])
            costs += (_EMOJI_COST + 2 * cost) * habits.emoji_endings * emoji
        return costs

    def is_spoken(self, token: int) -> bool:
        """False of a mere ending. Some vocabularies have one token for a full stop and the line break."""
        return bool(self._lm.format.pieces[token].partition("\n")[0].strip())

    def _extend(self, alike: list[Draft], shortlist: Shortlist) -> None:
        scores = self._scores(alike[0].tokens, shortlist)
        for draft in alike:
            noise = self._rng.gumbel(size=len(scores)) * (draft is not self._greedy)
            pick = (scores / self._settings.temperature + noise).argmax()
            scores[pick] -= _SIBLING_COST
            token = int(shortlist.tokens[pick])
            draft.voiced += float(shortlist.voiced[pick])
            draft.ended = bool(shortlist.units[pick] == lexicon.END)
            if not draft.ended or self.is_spoken(token):
                draft.tokens.append(token)
                draft.gates.append(float(shortlist.gate))
                draft.stock += float(shortlist.stock[pick])
                draft.backbone += float(shortlist.backbone[pick])

    def _scores(self, so_far: list[int], shortlist: Shortlist) -> NDArray[np.float32]:
        tokens, units, voiced, backbone, stock, push, _ = shortlist
        pieces = [self._lm.format.pieces[token] for token in tokens.tolist()]
        # Only where a word begins: meddling inside one would misspell it.
        words = np.array([piece[-1:].isalpha() and (piece[0] == " " or not so_far) for piece in pieces])
        used = Counter(so_far) if so_far else self._habits.openers
        repeats = np.array([used[token] for token in tokens.tolist()])

        # A group's favourite word is pushed once, or it would be glued onto everything.
        scores: NDArray[np.float32] = voiced + np.clip(push, -MOST_PUSH, MOST_PUSH * (repeats == 0))
        scores -= repeats * (_REPEAT_COST * words + _COMMA_COST * np.equal(pieces, ","))
        habits = self.habit_costs(so_far, shortlist)
        scores -= habits
        if words.any() and not self._bare:
            cliche = np.maximum(stock - _CLICHE_FROM, 0) * (units >= lexicon.POOLS)
            sense = np.maximum(backbone - backbone.max(), -_SENSE_RANGE)
            preference = self._settings.sense * sense - self._settings.cliche_cost * cliche
            # This chooses among words only: how often to use a mark or an emoji is the voice's business.
            scores += words * (preference - np.average(preference, weights=words * np.exp(voiced) + 1e-12))
        scores[units == lexicon.END] += _WIND_DOWN * max(len(so_far) - self._usual_length, 0)
        fresh = voiced - habits  # or a strong habit would leave nothing else plausible
        scores[fresh < fresh.max() + np.log(_PLAUSIBLE)] = -np.inf
        return scores


def _sense(voiced: Tensor, backbone: Tensor) -> Tensor:
    """A word that the head lifts far is the voice's own, and the backbone's dislike of it is no news."""
    return torch.lerp(
        backbone.clamp(min=-30), voiced.clamp(min=-30), (voiced - backbone - _SLANG).nan_to_num().clamp(0, 1)
    )


def _is_symbol(character: str) -> bool:
    """True of an emoji, and of the mark that stands for its first bytes."""
    return bool(character) and unicodedata.category(character) == "So"


def _enough(drafts: Sequence[Draft], overrun: float) -> bool:
    """Whether to give up on the last drafts: they are past the usual length, and most are done."""
    return overrun > 0 and sum(draft.ended for draft in drafts) >= _ENOUGH * len(drafts)
