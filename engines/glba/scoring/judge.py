"""The `style` row: a classifier that names the group behind one message."""

from collections.abc import Sequence
from statistics import fmean

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

_CHARACTERS = 160

Labelled = tuple[str, str]  # text, group


class Judge:
    def __init__(self, training: Sequence[Labelled], unspaced: bool) -> None:
        features = (
            TfidfVectorizer(analyzer="char", ngram_range=(1, 3))
            if unspaced
            else TfidfVectorizer(ngram_range=(1, 2))
        )
        self._classifier = make_pipeline(features, LogisticRegression(class_weight="balanced", max_iter=300))
        self._classifier.fit([text[:_CHARACTERS] for text, _ in training], [group for _, group in training])

    def name(self, texts: Sequence[str]) -> list[str]:
        return list(self._classifier.predict([text[:_CHARACTERS] for text in texts]))

    def accuracy(self, messages: Sequence[Labelled]) -> float:
        """Balanced: the mean over groups of how often it names them rightly."""
        named = self.name([text for text, _ in messages])
        verdicts = [(group, guess == group) for (_, group), guess in zip(messages, named, strict=True)]
        groups = {group for group, _ in verdicts}
        return fmean(fmean(right for its, right in verdicts if its == group) for group in groups)
