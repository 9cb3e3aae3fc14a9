"""One channel's talk: turns become questions in the pool, and what is selected becomes the stream."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from sociolect.engines import Conversation, Cue, CueKind, Event, Explanation, Lesson, Output, Reply, Tag, Turn
from sociolect.engines.mrdf.alignment import fold
from sociolect.engines.mrdf.corpus import Library
from sociolect.engines.mrdf.harvest import Harvest
from sociolect.engines.mrdf.pool import FLOOR, Question, score_of
from sociolect.engines.mrdf.search import Search, explain
from sociolect.engines.mrdf.sleep import Sleeper
from sociolect.engines.mrdf.treatments import Treatment, nominate
from sociolect.engines.text.writing import sentences

_LONGEST_TURN = 4000
_MOST_WAITING = 32
_MOST_IN_POOL = 2
_MOST_REPLIES = 3
_MOST_SENTENCES = 3  # tried alone, when a turn finds nothing as a whole
# Reflection: the input led to more substitutions than usual, and the trigger fell this far with nothing said.
_BUSY_TRIGGER = score_of(2.0)
_RECALLED_EXACTLY = 12.0  # in log-odds: above a starter's own prompt, and below an added one

_TAGS = {Event.ENTRANCE: Tag.ENTRANCE, Event.SILENCE: Tag.SILENCE}


@dataclass(slots=True)
class _Request:
    """A turn that is owed an answer."""

    id: str
    text: str
    earlier: tuple[str, ...]  # the turns answered before it, newest first
    question: Question | None = None
    untried: list[str] | None = None  # its sentences, once the whole has found nothing
    reflected: bool = False


class MrdfConversation(Conversation):
    def __init__(
        self,
        library: Library,
        harvest: Harvest,
        sleeper: Sleeper,
        treatments: Sequence[Treatment],
        channel: str,
        seed: int | None,
    ) -> None:
        self._library = library
        self._harvest = harvest
        self._sleeper = sleeper
        self._channel = channel
        self._repeatable = seed is not None
        self._random = Random(seed)
        self._search = Search(treatments, self._random)
        self._waiting: deque[_Request] = deque()
        self._opening: Tag | None = None
        self._corpus = library.corpora[0]
        self._last_heard = ""
        self._last_own = ""
        self._topics: deque[str] = deque(maxlen=4)
        self._said: deque[str] = deque(maxlen=16)

    def hear(self, heard: Turn | Event) -> None:
        if isinstance(heard, Turn):
            self._hear_turn(heard)
        elif heard is Event.CONTEXT_CLEAR:
            self._topics.clear()
            self._last_own = self._last_heard = ""
            if self._waiting and (question := self._waiting[0].question) and question.said:
                self._search.pool.discard(question)
        else:
            self._opening = _TAGS[heard]

    def _hear_turn(self, turn: Turn) -> None:
        text = turn.text[:_LONGEST_TURN]
        if turn.own:
            self._last_own = text
            if not self._said and self._last_heard:  # history: it answered the turn before
                self._topics.appendleft(self._last_heard)
            return
        self._last_heard = text
        if turn.answer_in is None:
            self._sleeper.nudge(chat_moved=True)
        elif len(self._waiting) < _MOST_WAITING:
            self._waiting.append(_Request(turn.id, text, tuple(self._topics)))
            self._topics.appendleft(text)
            self._opening = None

    async def respond(self) -> AsyncGenerator[Output, None]:
        with self._sleeper.awake():
            try:
                while self._waiting or self._opening:
                    for output in await self._step() if self._waiting else self._speak_first():
                        yield output
            finally:
                self._opening = None
                while self._waiting:
                    self._close_oldest()
        yield Cue(CueKind.DONE)

    async def _step(self) -> list[Output]:
        """One tick of the search, on behalf of the oldest request."""
        await asyncio.sleep(0)
        for request in list(self._waiting)[:_MOST_IN_POOL]:
            request.question = request.question or await self._admit(request.text, request.earlier)
        request, question = self._waiting[0], self._waiting[0].question
        if not question or (
            question.said and (len(self._waiting) > 1 or len(question.said) >= _MOST_REPLIES)
        ):
            self._close_oldest()  # the talk has moved on
        elif selected := self._search.tick(question):
            self._said.append(selected.lines[0])
            return [Reply(selected.lines[0], explain(selected), request.id or None)]
        elif self._search.trigger.spent:
            return await self._give_up(request, question)
        elif not request.reflected and self._is_busy(question):
            request.reflected = True
            return [self._cue(CueKind.REFLECTION, Tag.REFLECTION, question)]
        return []

    async def _admit(self, text: str, earlier: Sequence[str]) -> Question:
        corpus = self._corpus = self._library.corpus_for(text, self._corpus)
        if self._repeatable:
            await self._sleeper.finish(corpus)
        context = None
        if corpus.ellipsis(fold(text)):
            leant_on = next((each for each in earlier if not corpus.ellipsis(fold(each))), None)
            context = Question(leant_on, corpus, self._choose) if leant_on else None
        question = Question(text, corpus, self._choose, context)
        if self._library.is_starter:  # the group's own answer beats the starter's, but never a lesson
            await self._recall(question)
        self._search.admit(question)
        return question

    async def _recall(self, question: Question) -> bool:
        """Put the best answer from chat in the pool, if there is one."""
        question.chat_searched = True
        if recalled := await self._harvest.recall(question.written, self._channel, self._random):
            log_odds = 0.1 + _RECALLED_EXACTLY * recalled.margin**2
            voted = nominate(question, self._search.pool, ("chat", ""), (recalled.reply,), log_odds)
            voted.ancestors = (question.element,)
            voted.step = f"evidence vote: someone once answered “{recalled.prompt}” with it"
        return recalled is not None

    def _is_busy(self, question: Question) -> bool:
        hard = not question.said and self._search.trigger.value < _BUSY_TRIGGER
        return hard and question.substitutions > question.corpus.usual_substitutions

    async def _give_up(self, request: _Request, question: Question) -> list[Output]:
        """With nothing said, first try the chat, and then the turn's sentences one by one."""
        if not question.said and not question.chat_searched and await self._recall(question):
            self._search.trigger.restart(FLOOR)
            return []
        if request.untried is None:
            parts = sentences(request.text)
            request.untried = parts[-_MOST_SENTENCES:] if len(parts) > 1 else []
        if request.untried and not question.said:
            self._search.dismiss(question)
            request.text, request.question = request.untried.pop(), None
            return []
        self._close_oldest()
        return [] if question.said else [self._cue(CueKind.APOLOGY, Tag.VOID, question)]

    def _close_oldest(self) -> None:
        if question := self._waiting.popleft().question:
            self._search.dismiss(question)

    def _cue(self, kind: CueKind, tag: Tag, question: Question) -> Cue:
        if not (lessons := question.corpus.tagged.get(tag)):
            return Cue(kind)
        return Cue(kind, "\n".join(self._random.choice(lessons).replies))

    def _speak_first(self) -> Iterator[Output]:
        tag, self._opening = self._opening, None
        self._corpus = self._library.corpus_for(self._last_heard, self._corpus)
        if tag and (lessons := self._corpus.tagged.get(tag)):
            for line in self._choose(lessons).replies[:_MOST_REPLIES]:
                if not self._waiting:
                    self._said.append(line)
                    yield Reply(line, Explanation((f"tag: <{tag}> → “{line}”",)))

    def _choose(self, samples: Sequence[Lesson]) -> Lesson:
        """One taught to follow the bot's last line, else one taught to follow none; and not said lately."""
        fitting = (
            [sample for sample in samples if sample.after and sample.after == self._last_own]
            or [sample for sample in samples if not sample.after]
            or samples
        )
        return self._random.choice([each for each in fitting if each.replies[0] not in self._said] or fitting)
