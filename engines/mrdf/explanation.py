"""Words the chain from an input to its reply, for /why."""

from sociolect.engines import Explanation
from sociolect.engines.mrdf.pool import Element

_MOST_RUNNERS_UP = 3


def explain(reply: Element) -> Explanation:
    question = reply.question
    steps = [_step(element) for element in reply.lineage()]
    steps.append(f"select: its score of {reply.score:.0f} beat the trigger")
    said = {element.lines[0] for element in question.said}
    others = sorted(question.candidates.values(), key=lambda element: -element.score)
    runners_up = dict.fromkeys(element.lines[0] for element in others if element.lines[0] not in said)
    return Explanation(tuple(dict.fromkeys(steps)), runners_up=tuple(runners_up)[:_MOST_RUNNERS_UP])


def _step(element: Element) -> str:
    if element.lines:
        return f"{element.step} → “{element.lines[0]}”"
    if not element.ancestors:
        return f"{'earlier input' if element.question.is_context else 'input'}: {_quote(element)}"
    return f"{element.step}: {' + '.join(map(_quote, element.ancestors))} → {_quote(element)}"


def _quote(element: Element) -> str:
    return f"“{element.text.strip()}”"
