"""Failures that a person can act on. Their text is shown as it is, without a traceback."""


class SociolectError(Exception):
    """Says in one message what went wrong and what to do about it."""


class TooLittleData(SociolectError):
    """There is not enough to train on, or to score."""


class Unavailable(SociolectError):
    """The engine can't answer anyone for now. A channel is told why once, so the text must suit members."""
