"""MRDF: a streaming engine that answers in any language from sentences it was given."""

from sociolect.engines.mrdf.engine import MrdfEngine

__all__ = ["MrdfEngine"]
