"""Gathers what is asked of the database at the same time into one job."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")

_MOST = 500


class Batcher(Generic[Question, Answer]):
    """A commit waits for the disk, and every row handed to Python waits for a busy event loop to pause."""

    def __init__(self, answer_all: Callable[[list[Question]], Awaitable[list[Answer]]]) -> None:
        self._answer_all = answer_all
        self._asked: list[tuple[Question, asyncio.Future[Answer]]] = []
        self._answering: asyncio.Task[None] | None = None

    async def ask(self, question: Question) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._asked.append((question, answer))
        if self._answering is None or self._answering.done():
            self._answering = asyncio.create_task(self._answer(), name="sociolect: batching")
        return await answer

    async def flush(self) -> None:
        if self._answering:
            await asyncio.wait([self._answering])

    async def _answer(self) -> None:
        while asked := [(question, future) for question, future in self._asked if not future.cancelled()]:
            batch, self._asked = asked[:_MOST], asked[_MOST:]
            try:
                answers = await self._answer_all([question for question, _ in batch])
            except Exception as error:  # each caller's to handle
                for _, future in batch:
                    if not future.cancelled():
                        future.set_exception(error)
            else:
                for (_, future), answer in zip(batch, answers, strict=True):
                    if not future.cancelled():
                        future.set_result(answer)
        self._asked.clear()
