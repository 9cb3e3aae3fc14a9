"""Keeps the bot from agreeing with abuse, from brushing off a crisis, and from saying or learning harm."""

from sociolect.bot.guard.classifier import screen
from sociolect.bot.guard.policy import Guard, Verdict

__all__ = ["Guard", "Verdict", "screen"]
