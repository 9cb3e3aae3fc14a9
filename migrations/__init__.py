"""Numbered SQL files, applied in order by `sociolect.bot.store`. Never edit a released one."""
