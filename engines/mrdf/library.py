"""A server's corpora: the one it was taught, or else the starter's, one for each language."""

import math
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files

from sociolect.engines import Lesson, Lessons
from sociolect.engines.mrdf.corpus import Corpus
from sociolect.engines.mrdf.dialogues import read_corpus
from sociolect.engines.mrdf.text import fold, grams

_HABIT = 4.0  # in log-odds, for the corpus that the conversation was already in


class Library:
    """Kept apart, each language's common strings stay common, and its cues are its own."""

    def __init__(self, lessons: Lessons) -> None:
        """Blocks."""
        self.is_starter = not lessons.corpus
        shelves = _starter() if self.is_starter else [lessons.corpus]
        self.corpora = [Corpus(shelf, lessons.added) for shelf in shelves]
        self._grams = [_count_grams(shelf) for shelf in shelves] if len(shelves) > 1 else []

    def corpus_for(self, text: str, habit: Corpus) -> Corpus:
        """The corpus whose wording is most like the text's."""
        if not self._grams:
            return habit
        folded = fold(text)
        knowing = [corpus for corpus in self.corpora if folded in corpus.by_text] or self.corpora
        seen = [gram for gram in sorted(grams(folded)) if any(gram in counts for counts in self._grams)]

        def likelihood(corpus: Corpus) -> float:
            counts = self._grams[self.corpora.index(corpus)]
            return _HABIT * (corpus is habit) + sum(math.log(counts[gram] + 0.5) for gram in seen) / 2

        return max(knowing, key=likelihood)


def _starter() -> list[Sequence[Lesson]]:
    folders = files("sociolect.engines.mrdf").joinpath("starter").iterdir()
    return [read_corpus(folder) for folder in sorted(folders, key=lambda each: each.name) if folder.is_dir()]


def _count_grams(lessons: Sequence[Lesson]) -> Counter[str]:
    texts = {fold(text) for lesson in lessons for text in (lesson.prompt, *lesson.replies)}
    return Counter(gram for text in texts for gram in grams(text) if gram != " ")
