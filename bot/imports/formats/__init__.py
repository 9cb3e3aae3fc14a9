"""Chat exports, recognised by content. A new format is one module and one line in `FORMATS`."""

from sociolect.bot.imports.formats import (
    discord_chat_exporter,
    discord_package,
    message_format,
    meta,
    slack,
    spreadsheet,
    telegram,
    whatsapp,
)

# The first to recognise a file reads it, so the least particular come last.
FORMATS = (
    telegram.FORMAT,
    meta.FORMAT,
    slack.FORMAT,
    discord_chat_exporter.JSON,
    message_format.FORMAT,
    discord_chat_exporter.CSV,
    discord_package.FORMAT,
    whatsapp.FORMAT,
    spreadsheet.FORMAT,
)
