"""The words that mark each group out from everyone else."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from sociolect.engines.glba.training.passages import Message

_WORD = re.compile(r"<a?:\w+:\d+>|[^\W\d_]+(?:['’][^\W\d_]+)*|[\u2600-\u27bf\U0001f300-\U0001faff]")
_LONGEST = 12  # in a script without spaces, a longer "word" would be a quotation
_FEWEST_USES = 4
_LEAST_SCORE = 2.0
_SHOWN = 8


def telling_words(messages: Iterable[Message]) -> dict[str | None, tuple[str, ...]]:
    """Ranked by the log of the ratio between the group's rate and the rest's, over its standard error."""
    uses: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    for message in messages:
        words = (word for word in _WORD.findall(message.text) if len(word) <= _LONGEST or word[0] == "<")
        uses[message.group].update({word if word[0] == "<" else word.lower() for word in words})
    everyone: Counter[str] = Counter()
    for words_used in uses.values():
        everyone.update(words_used)
    total = everyone.total()

    def ranked(own: Counter[str]) -> tuple[str, ...]:
        size = own.total()
        if size in (0, total):
            return ()
        scores = {}
        for word, count in own.items():
            if count >= _FEWEST_USES:
                # Both sides get a few imagined uses at the overall rate, for words that the rest never use.
                ours, theirs = count + 8 * size / total, everyone[word] - count + 8 * (1 - size / total)
                scores[word] = math.log(ours / theirs * (total - size) / size) / math.sqrt(
                    1 / ours + 1 / theirs
                )
        best = sorted(scores, key=lambda word: (-scores[word], word))[:_SHOWN]
        return tuple(word for word in best if scores[word] >= _LEAST_SCORE)

    return {group: ranked(own) for group, own in uses.items()}
