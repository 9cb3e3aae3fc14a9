"""Chat exports, recognised by content. A new app is one module and one line in `FORMATS`."""

from sociolect.bot.imports.formats import (
    discord,
    json_lines,
    line,
    meta,
    signal,
    slack,
    spreadsheet,
    telegram,
    whatsapp,
)

# The first to recognise a file reads it, so the least particular come last.
FORMATS = (
    telegram.JSON,
    meta.FORMAT,
    slack.FORMAT,
    discord.EXPORTER_JSON,
    signal.SIGNAL_EXPORT,
    json_lines.FORMAT,
    telegram.HTML,
    discord.EXPORTER_CSV,
    discord.PACKAGE,
    signal.SIGTOP,
    line.FORMAT,
    whatsapp.FORMAT,
    spreadsheet.FORMAT,
)
