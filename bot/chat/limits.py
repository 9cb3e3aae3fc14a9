"""How often one person is answered, and how much of Discord's 50 requests a second may go on extras."""

import time
from collections import deque
from collections.abc import Hashable


class RateLimit:
    """At most `count` in any `seconds`, for each key."""

    def __init__(self, count: int, seconds: float) -> None:
        self._count = count
        self._seconds = seconds
        self._taken: dict[Hashable, deque[float]] = {}

    def allows(self, key: Hashable = None) -> bool:
        taken = self._taken.get(key) or deque()
        return len(taken) < self._count or time.monotonic() - taken[0] >= self._seconds

    def take(self, key: Hashable = None) -> bool:
        if allowed := self.allows(key):
            self._taken.setdefault(key, deque(maxlen=self._count)).append(time.monotonic())
        return allowed

    def prune(self) -> None:
        since = time.monotonic() - self._seconds
        self._taken = {key: taken for key, taken in self._taken.items() if taken[-1] > since}


class Limits:
    def __init__(self, turns_per_minute: int) -> None:
        self._people = RateLimit(turns_per_minute, 60) if turns_per_minute else None
        self._typing = RateLimit(10, 2)
        self._notices = RateLimit(10, 1)
        self._repeats = RateLimit(1, 60)

    def may_ask(self, server: str, author: str) -> bool:
        return self._people is None or self._people.take((server, author))

    def may_type(self) -> bool:
        return self._typing.take()

    def may_notify(self, *subject: str) -> bool:
        """A notice on a subject is given once a minute."""
        if not subject:
            return self._notices.take()
        return self._repeats.allows(subject) and self._notices.take() and self._repeats.take(subject)

    def prune(self) -> None:
        for limit in filter(None, (self._people, self._repeats)):
            limit.prune()
