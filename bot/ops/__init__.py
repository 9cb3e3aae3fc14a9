"""Running the bot: backups, exports, shards, status and upkeep."""
