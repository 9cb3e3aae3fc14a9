"""What sleeping time finds in stored sentences: cutting points, relations and substitutions."""

from itertools import pairwise

from sociolect.engines.mrdf.alignment import Run, shared_runs
from sociolect.engines.mrdf.corpus import Corpus, Entry
from sociolect.engines.mrdf.text import LONGEST_FRAGMENT, cut

_NEIGHBOURS = 6
_LEAST_SURPLUS = 6.0
_LEAST_BITS = 12.0
_MOST_REWORDINGS = 4

Finding = tuple[int, int, int, int, int]
"""Two entries by position, then the start in each and the size of the main run that they share."""


class Miner:
    """Goes through a corpus an entry at a time. Its findings are numbers, so storing them stores no words."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.position = 0
        self.findings: list[Finding] = []
        self._products = {product for pack in corpus.packs.values() for product in pack.usual}

    @property
    def done(self) -> bool:
        return self.position >= len(self.corpus.entries)

    def step(self) -> None:
        entries, statistics = self.corpus.entries, self.corpus.statistics
        weighed = statistics.weigh(entries[self.position].text)
        for other in statistics.nearest(weighed.text, _NEIGHBOURS + 1):
            runs = shared_runs(weighed, entries[other].text) if other != self.position else []
            if runs and runs[0].surplus > _LEAST_SURPLUS:
                self.learn((self.position, other, runs[0].left, runs[0].right, runs[0].size))
        self.position += 1

    def learn(self, finding: Finding) -> None:
        self.findings.append(finding)
        entry, other = self.corpus.entries[finding[0]], self.corpus.entries[finding[1]]
        run = Run(*finding[2:], surplus=0)
        parts = [entry.text[start:end] for start, end in cut(entry.text, (run.left, run.left + run.size))]
        for part in parts:
            if self.corpus.statistics.bits(part) >= _LEAST_BITS:
                self.corpus.cutting_points.add(part)
        self.corpus.relations.update(pairwise(parts))
        before, after = _around(entry.text, run.left, run.size)
        other_before, other_after = _around(other.text, run.right, run.size)
        self._reword(entry, other, before, other_before, rest_is_same=after == other_after)
        self._reword(entry, other, after, other_after, rest_is_same=before == other_before)

    def _reword(self, entry: Entry, other: Entry, part: str, instead: str, rest_is_same: bool) -> None:
        """One string stands for another if two prompts with one answer differ by it, or if it extends it."""
        if not (part.strip() and instead.strip()) or part == instead or len(instead) > LONGEST_FRAGMENT:
            return
        answers = {sample.replies for sample in entry.samples}
        same_answer = rest_is_same and any(sample.replies in answers for sample in other.samples)
        extends = entry.knowledge and other.knowledge and part in self._products and part in instead
        telling = min(map(self.corpus.statistics.bits, (part, instead))) >= _LEAST_BITS
        if extends or (same_answer and telling):
            wordings = self.corpus.rewordings.setdefault(part, [])
            if instead not in wordings and len(wordings) < _MOST_REWORDINGS:
                wordings.append(instead)
            if same_answer:
                self.corpus.cutting_points.add(part)


def _around(text: str, start: int, size: int) -> tuple[str, str]:
    """What comes before a run and after it, with the run's own spaces where it has them."""
    end = start + size
    return text[: start + (text[start] == " ")], text[end - (text[end - 1] == " ") :]
