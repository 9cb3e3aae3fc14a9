"""Bringing chat exports into a server. The formats themselves are in `formats`."""

from sociolect.bot.imports.grouping import Wishes
from sociolect.bot.imports.service import import_paths, read_messages, regroup

__all__ = ["Wishes", "import_paths", "read_messages", "regroup"]
