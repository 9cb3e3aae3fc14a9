"""One seeded loop over the pool: the treatments in random order, then select, on a simulated clock."""

from collections.abc import Sequence
from random import Random

from sociolect.engines import Explanation
from sociolect.engines.mrdf.pool import FLOOR, Element, Pool, Question, Trigger
from sociolect.engines.mrdf.treatments import (
    CONFIDENT,
    EvidenceVote,
    MeaningVote,
    Merge,
    Split,
    Substitute,
    Treatment,
    Vote,
)

TREATMENTS: Sequence[Treatment] = (Split(), Substitute(), Merge(), Vote(), EvidenceVote(), MeaningVote())

_SELECT_DRAWS = 16
_AS_GOOD = 0.8  # of the first reply's score

_MOST_RUNNERS_UP = 3


class Search:
    def __init__(self, treatments: Sequence[Treatment], random: Random) -> None:
        self.pool = Pool(random)
        self.trigger = Trigger()
        self._treatments = list(treatments)

    def admit(self, question: Question) -> None:
        self.pool.add(question.element)
        if question.context:
            question.context.is_context = True
            self.pool.add(question.context.element)

    def dismiss(self, question: Question) -> None:
        """Drop what is left of a question. The next one gets the trigger's whole fall."""
        self.pool.discard(question)
        if question.context:
            self.pool.discard(question.context)
        self.trigger.restart()

    def tick(self, question: Question) -> Element | None:
        """Treat elements of every question in the pool, and perhaps select a reply to this one."""
        self.pool.tick()
        self.trigger.tick()
        self.pool.random.shuffle(self._treatments)
        for treatment in self._treatments:
            for element in self.pool.draw(treatment.draws):
                treatment(element, self.pool)
        return self._select(question)

    def _select(self, question: Question) -> Element | None:
        for element in self.pool.draw(_SELECT_DRAWS, sayable=True):
            if element.question is question and element.score > self.trigger.value and _may_say(element):
                self.pool.remove(element)
                self.trigger.reset()
                question.said.append(element)
                if rest := element.lines[1:]:
                    sequel = Element("", element.score, element.lifespan, question, (element,), lines=rest)
                    sequel.step = "the sample goes on"
                    self.pool.add(sequel)
                return element
        return None


def _may_say(element: Element) -> bool:
    """After a reply comes the rest of its sample, or what fills the same slot on the same evidence.

    Before the meaning vote, neither a guess nor the starter may go ahead of a lesson that it might find.
    """
    question = element.question
    if not question.said:
        return not question.doubtful or (
            element.score > CONFIDENT and bool(element.entry and element.entry.taught)
        )
    last = question.said[-1]
    if last.lines[1:]:
        return element.ancestors == (last,)
    return (
        question.slot > 0.5
        and element.step == question.said[0].step
        and element.ancestors == question.said[0].ancestors
        and element is question.candidates.get(("sentence", element.text))
        and element.score >= _AS_GOOD * question.said[0].score
        and all(element.lines[0] != said.lines[0] for said in question.said)
    )


def explain(reply: Element) -> Explanation:
    """Words the chain from an input to its reply, for /why."""
    question = reply.question
    steps = [_step(element) for element in reply.lineage()]
    steps.append(f"select: its score of {reply.score:.0f} beat the trigger")
    said = {element.lines[0] for element in question.said}
    sayable = (element for element in question.candidates.values() if element.score > FLOOR)
    others = sorted(sayable, key=lambda element: -element.score)
    runners_up = dict.fromkeys(element.lines[0] for element in others if element.lines[0] not in said)
    return Explanation(tuple(dict.fromkeys(steps)), runners_up=tuple(runners_up)[:_MOST_RUNNERS_UP])


def explain_miss(question: Question) -> Explanation:
    """Words why nothing was said, for /why."""
    steps, verdict = [_step(question.element)], question.verdict
    if verdict and verdict.guesses:
        steps += [f"meaning vote: {guess}" for guess in verdict.guesses[:2]]
    elif nearest := next(iter(question.shortlist.matches), None):
        steps.append(f"evidence vote: “{nearest.entry.written}” is nearest, and shares too little with it")
    else:
        steps.append("evidence vote: nothing that I know shares its words")
    close = verdict and verdict.choices
    steps.append(f"select: {'those two were too close to choose' if close else 'nothing beat the trigger'}")
    return Explanation(tuple(steps))


def _step(element: Element) -> str:
    if element.lines:
        return f"{element.step} → “{element.lines[0]}”"
    if not element.ancestors:
        return f"{'earlier input' if element.question.is_context else 'input'}: {_quote(element)}"
    return f"{element.step}: {' + '.join(map(_quote, element.ancestors))} → {_quote(element)}"


def _quote(element: Element) -> str:
    return f"“{element.text.strip()}”"
