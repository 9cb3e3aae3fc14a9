"""From a message to a post: when to speak, taking turns, and the outgoing filter."""
