"""The group-styled neural engine: a small gated head on a frozen language model. See docs/glba.md."""

from sociolect.engines.glba.engine import GlbaEngine

__all__ = ["GlbaEngine"]
