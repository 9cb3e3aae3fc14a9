"""From a message to a post.

The `router` logs a message and gives it to its channel's `room`. It waits in that room's queue of `turns`
while the guard screens it, until the `responder` puts it to the engine in time that the `scheduler` finds.
The answer leaves through the guard again, the `outgoing` filter and one of the `ports`. `summoning` is `/ask`
and `/scene`.
"""
