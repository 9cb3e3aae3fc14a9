"""From a message to a post.

The `router` logs a message and gives it to its channel's `room`. It waits in that room's queue of `turns`
while the guard screens it and the `scheduler` finds it time on the engine. The answer leaves through the
guard again, the `outgoing` filter and one of the `ports`. `summoning` is `/ask` and `/scene`.
"""
