"""One channel's talk: turns become questions in the pool, and what is selected becomes the stream."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from sociolect.engines import Conversation, Cue, CueKind, Event, Explanation, Lesson, Output, Reply, Tag, Turn
from sociolect.engines.mrdf.alignment import fold
from sociolect.engines.mrdf.corpus import Language, Library
from sociolect.engines.mrdf.harvest import Harvest
from sociolect.engines.mrdf.meaning import Meaning, Verdict
from sociolect.engines.mrdf.pacing import Pacer
from sociolect.engines.mrdf.pool import FLOOR, Question, log_odds_of, score_of
from sociolect.engines.mrdf.search import Search, explain, explain_miss
from sociolect.engines.mrdf.sleep import Sleeper
from sociolect.engines.mrdf.treatments import CONFIDENT, Treatment, nominate
from sociolect.engines.text.writing import is_question, sentences

_LONGEST_TURN = 4000
_MOST_WAITING = 32
_MOST_IN_POOL = 2
_MOST_REPLIES = 3
_MOST_SENTENCES = 3  # tried alone, when a turn finds nothing as a whole
_MOST_SMALL_TALK = 3  # guesses of the starter that the meaning vote looks at
_AFTER_VERDICT = score_of(13.0)  # the trigger, above any score again so that the best is said first
_SLOW_SECONDS = 3.0  # a search that is still running after this long gets a filler
_LOOK_UP_SECONDS = 0.25  # how often a wait for the encoder checks for that
_RECALLED_EXACTLY = 12.0  # in log-odds: above a starter's own prompt, and below an added one

_TAGS = {Event.ENTRANCE: Tag.ENTRANCE, Event.SILENCE: Tag.SILENCE}


@dataclass(slots=True)
class _Request:
    """A turn that is owed an answer."""

    id: str
    text: str
    earlier: tuple[str, ...]  # the turns answered before it, newest first
    question: Question | None = None
    language: Language | None = None
    untried: list[str] | None = None  # its sentences, once the whole has found nothing
    choices: tuple[str, ...] = ()
    why: Explanation | None = None  # the whole found nothing
    judging: asyncio.Task[Verdict | None] | None = None
    started: float | None = None
    reflected: bool = False


class MrdfConversation(Conversation):
    def __init__(
        self,
        library: Library,
        harvest: Harvest,
        sleeper: Sleeper,
        pacer: Pacer,
        meaning: Meaning | None,
        treatments: Sequence[Treatment],
        channel: str,
        seed: int | None,
    ) -> None:
        self._library = library
        self._harvest = harvest
        self._sleeper = sleeper
        self._pacer = pacer
        self._meaning = meaning
        self._channel = channel
        self._repeatable = seed is not None
        self._random = Random(seed)
        self._search = Search(treatments, self._random)
        self._waiting: deque[_Request] = deque()
        self._opening: Tag | None = None
        self._language = library.languages[0]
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
        if len(self._waiting) == 1 and self._waiting[0].started is None:
            self._pacer.allow_one_question()
        await self._pacer.rest()
        for request in list(self._waiting)[:_MOST_IN_POOL]:
            request.question = request.question or await self._admit(request)
        request, question = self._waiting[0], self._waiting[0].question
        if not question or (
            question.said and (len(self._waiting) > 1 or len(question.said) >= _MOST_REPLIES)
        ):
            self._close_oldest()  # the talk has moved on
            return []
        if self._is_slow(request) and not question.said:
            request.reflected = True
            return [Cue(CueKind.REFLECTION, self._words_for(Tag.REFLECTION, request))]
        undecided = question.doubtful and not (question.verdict or question.said)
        if undecided and self._search.trigger.value < CONFIDENT:
            await self._await_verdict(request, question)
            return []
        with self._pacer.working():
            selected = self._search.tick(question)
        if selected:
            self._said.append(selected.lines[0])
            return [Reply(selected.lines[0], explain(selected), request.id or None)]
        return await self._give_up(request, question) if self._search.trigger.spent else []

    async def _admit(self, request: _Request) -> Question:
        corpus = self._follow_language(request.text).corpus
        request.language = request.language or self._language
        if self._repeatable:
            await self._sleeper.finish(corpus)
        context = None
        if corpus.ellipsis(fold(request.text)):
            leant_on = next((each for each in request.earlier if not corpus.ellipsis(fold(each))), None)
            context = Question(leant_on, corpus, self._choose) if leant_on else None
        with self._pacer.working():
            question = Question(request.text, corpus, self._choose, context)
        if self._meaning and await self._meaning.prepare(None if self._repeatable else 0):
            question.doubtful = True
        else:
            await self._recall_before_starter(question)
        self._search.admit(question)
        return question

    async def _await_verdict(self, request: _Request, question: Question) -> None:
        request.judging = request.judging or asyncio.create_task(self._judge(request, question))
        await asyncio.wait([request.judging], timeout=_LOOK_UP_SECONDS)
        if request.judging.done():
            verdict = question.verdict = request.judging.result()
            question.doubtful = verdict is not None
            if verdict:
                request.choices = tuple(guess.entry.written for guess in verdict.choices)
            if not (verdict and verdict.answer):
                await self._recall_before_starter(question)
            self._search.trigger.restart(_AFTER_VERDICT)

    async def _judge(self, request: _Request, question: Question) -> Verdict | None:
        if not self._meaning:
            return None
        if request.untried is not None:  # it has read each sentence already, as part of the whole
            return Verdict(patterned=self._meaning.index.patterned)
        small_talk = {
            each.entry.written: log_odds_of(each.score)
            for each in sorted(question.candidates.values(), key=lambda each: each.score)[-_MOST_SMALL_TALK:]
            if each.entry and not each.entry.taught and each.score > FLOOR
        }
        async with self._pacer.waiting():
            return await self._meaning.judge(question.written, small_talk)

    async def _recall_before_starter(self, question: Question) -> None:
        """The group's own answer beats the starter's, but never a lesson."""
        if self._library.has_small_talk:
            await self._recall(question)

    async def _recall(self, question: Question) -> bool:
        """Put the best answer from chat in the pool, if there is one."""
        question.chat_searched = True
        async with self._pacer.waiting():
            recalled = await self._harvest.recall(question.written, self._channel, self._random)
        if recalled:
            log_odds = 0.1 + _RECALLED_EXACTLY * recalled.margin**2
            voted = nominate(question, self._search.pool, ("chat", ""), (recalled.reply,), log_odds)
            voted.ancestors = (question.element,)
            voted.step = f"evidence vote: someone once answered “{recalled.prompt}” with it"
        return recalled is not None

    def _is_slow(self, request: _Request) -> bool:
        """A run with a seed gets no filler, since its outputs must not depend on the clock."""
        request.started = request.started or time.monotonic()
        slow = time.monotonic() - request.started >= _SLOW_SECONDS
        return slow and not (request.reflected or self._repeatable)

    async def _give_up(self, request: _Request, question: Question) -> list[Output]:
        """With nothing said and nothing to offer, first try the chat, and then the sentences one by one."""
        if not (question.said or request.choices):
            if not question.chat_searched and await self._recall(question):
                self._search.trigger.restart(FLOOR)
                return []
            if request.untried is None:
                request.untried, request.why = _to_try_alone(question), explain_miss(question)
            if request.untried:
                self._search.dismiss(question)
                request.text, request.question = request.untried.pop(), None
                return []
        self._close_oldest()
        if question.said:
            return []
        why = request.why or explain_miss(question)
        return [Cue(CueKind.APOLOGY, self._words_for(Tag.VOID, request), why, request.choices)]

    def _close_oldest(self) -> None:
        request = self._waiting.popleft()
        if request.judging:
            request.judging.cancel()
        if request.question:
            self._search.dismiss(request.question)

    def _follow_language(self, text: str) -> Language:
        """The language most like the text's, in which cues go on only if the text has a word of it."""
        nearest = self._library.language_of(text, self._language)
        if nearest.could_be(text):
            self._language = nearest
        return nearest

    def _words_for(self, tag: Tag, request: _Request) -> str:
        lessons = (request.language or self._language).tagged[tag]
        return "\n".join(self._random.choice(lessons).replies) if lessons else ""

    def _speak_first(self) -> Iterator[Output]:
        tag, self._opening = self._opening, None
        self._follow_language(self._last_heard)
        if tag and (lessons := self._language.tagged[tag]):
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


def _to_try_alone(question: Question) -> list[str]:
    """A turn's last sentences, or only its main one on a server with an FAQ: "Hi!" is not what was asked."""
    if len(parts := sentences(question.written)) < 2:
        return []
    if question.verdict and not question.verdict.patterned:
        return sorted(parts, key=is_question)[-1:]
    return parts[-_MOST_SENTENCES:]
