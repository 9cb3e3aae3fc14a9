"""How much one import may hold. Each limit is well above what a real export reaches."""

from sociolect.engines import SociolectError

MEGABYTE = 1 << 20

MESSAGES = 3_000_000  # storing them must not lock the database for longer than other writers wait
FILES = 200_000
ZIP_LISTING_BYTES = 32 * MEGABYTE  # about as many, with long names
BYTES = 8192 * MEGABYTE  # read or unpacked; media and files that are not chats are neither
UPLOAD_BYTES = 200 * MEGABYTE  # through Discord, where the file passes through memory
EXPANSION = 500  # times an archive's own size; chat packs to between a third and a fiftieth
EXPANSION_ALLOWANCE = 32 * MEGABYTE  # any archive may unpack to this much
ARCHIVE_DEPTH = 2  # a zip of zips
JSON_DEPTH = 64
RECORD_BYTES = 8 * MEGABYTE  # one JSON record, or one line
MESSAGE_CHARACTERS = 100_000  # WhatsApp, the most generous app, stops at 65,536


class TooBig(SociolectError):
    """Ends the whole import, where another fault in a folder or zip only skips one file."""
