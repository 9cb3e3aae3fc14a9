"""Which servers a process serves, by Discord's own rule for sharding."""

from dataclasses import dataclass

from sociolect.engines import SociolectError


@dataclass(frozen=True, slots=True)
class Shards:
    count: int = 1
    ids: tuple[int, ...] = (0,)

    def __post_init__(self) -> None:
        if not all(0 <= id < self.count for id in self.ids):
            raise SociolectError(
                f"With a shard count of {self.count}, the ids run from 0 to {self.count - 1}."
            )

    def __str__(self) -> str:
        return f"shard{'s' if len(self.ids) > 1 else ''} {', '.join(map(str, self.ids))} of {self.count}"

    def own(self, server: str) -> bool:
        """The terminal's servers go with shard 0."""
        return ((int(server) >> 22) % self.count if server.isdecimal() else 0) in self.ids


UNSHARDED = Shards()
