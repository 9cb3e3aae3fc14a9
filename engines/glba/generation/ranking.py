"""Chooses among drafts by what is already known of them, with no second pass of the backbone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from sociolect.engines.conversation import Style
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.sampling import Draft
from sociolect.engines.glba.model import lexicon
from sociolect.engines.glba.model.version import PLAIN, Version
from sociolect.engines.text.prompt import Line

_RARE = 1e-3  # a word this frequent says half as much about the topic as one never seen
_TOPIC_TURNS, _EARLIER = 3, 0.5
_DOUBT = 1.5  # a message's words are not independent, so their evidence is divided by this


class Merits(NamedTuple):
    """A profile weighs these. More on topic or surprise would raise the scorecard by choosing nonsense."""

    fluency: float  # log-probability a token, by the voice and by the backbone alone
    likelihood: float  # the backbone's log-probability of the whole: every added word is a risk
    surprise: float  # minus the same from counts alone, of which a stock phrase has little
    topic: float  # cosine of its rarer words with those of the last turns
    style: float  # log-probability that this group wrote it, rather than another
    length: float  # how unlike the group's usual length, as a negative log ratio
    freshness: float  # minus the number of recent replies that began or ended the same way
    aptness: float = 0.0  # how much likelier the last turn makes it, where the backbone can say
    sense: float = 0.0  # the critic's grade, where the backbone has one


def impression(states: Tensor) -> Tensor:
    """A reply's states (tokens, width) -> (2 * width,): the last, and their mean.

    Likelihood hardly tells sense from fluency: "I passed!" -> "oof, what happened" is likely enough word by
    word. But the states differ, by enough for a linear critic to see, and they have been computed already.
    """
    return torch.cat([states[-1], states.mean(0)]).cpu()


class Ranker:
    def __init__(
        self,
        lm: LanguageModel,
        version: Version,
        style: Style,
        lines: Sequence[Line],
        recent: Sequence[Sequence[int]] = (),
    ) -> None:
        self._recent = [tokens for tokens in recent if tokens]
        self._lm, self._version, self._style = lm, version, style
        self._weights = lm.profile.starter_ranking if version.is_starter else lm.profile.ranking
        self._centre = lm.backbone.embed(torch.arange(0, lm.vocabulary, 97)).mean(0)
        said = lm.format.encode(line.text for line in lines[-_TOPIC_TURNS:])
        *earlier, last = (self._gist(torch.tensor(tokens, dtype=torch.int64)) for tokens in said)
        self._topic = last + _EARLIER * sum(earlier)

    def score(self, draft: Draft) -> float:
        merits = self.merits(draft)._asdict()
        return float(sum(weight * merits[name] for name, weight in self._weights.items()))

    def merits(self, draft: Draft) -> Merits:
        tokens, size = torch.tensor(draft.tokens), len(draft.tokens)
        usual = self._version.group(self._style.group).usual_length
        return Merits(
            fluency=(draft.voiced / (size + 1) + draft.backbone / size) / 2,
            likelihood=draft.backbone,
            surprise=-draft.stock / size,
            topic=float(self._gist(tokens) @ self._topic),
            style=self._style.strength * self._recognisable(tokens),
            length=-abs(math.log(size / usual)),
            freshness=-sum(self._shares(draft.tokens, earlier) for earlier in self._recent),
            aptness=draft.aptness,
            sense=self._sense(draft),
        )

    def _sense(self, draft: Draft) -> float:
        if self._lm.critic is None or not draft.states:
            return 0.0
        return float(impression(torch.stack(draft.states)) @ self._lm.critic)

    def _shares(self, tokens: Sequence[int], earlier: Sequence[int]) -> int:
        """An ending is two tokens, so that a full stop alone is no habit."""
        return (tokens[0] == earlier[0]) + (tokens[-2:] == earlier[-2:])

    def _gist(self, tokens: Tensor) -> Tensor:
        pieces, units = self._lm.format.pieces, self._version.unit_of[tokens]
        chances = self._version.counts.single[units] * (units >= lexicon.POOLS)
        wordlike = chances.new_tensor([_is_wordlike(pieces[token].strip()) for token in tokens.tolist()])
        words = normalize(self._lm.backbone.embed(tokens) - self._centre)
        return normalize(wordlike * _RARE / (_RARE + chances) @ words, dim=0)

    def _recognisable(self, tokens: Tensor) -> float:
        names = list(self._version.description.groups)
        if not self._style.group or self._style.group not in names:
            return 0.0
        evidence = self._version.counts.evidence(self._version.unit_of[tokens]) / _DOUBT
        own = names.index(self._style.group)
        rivals = [float(evidence[at]) for at, name in enumerate(names) if at != own and name != PLAIN]
        # A lone group has only the common voice to differ from, whose evidence is nil.
        return float(torch.tensor([float(evidence[own]), *(rivals or [0.0])]).log_softmax(0)[0])


def _is_wordlike(piece: str) -> bool:
    """One letter may be a whole word in another script."""
    return len(piece) > 2 or (piece.isalpha() and not piece.isascii())
