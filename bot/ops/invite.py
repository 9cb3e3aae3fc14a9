"""The bot's token, and the link that adds it to a server."""

import base64
import os

from sociolect.engines import SociolectError

# View Channel, Send Messages, Read Message History, Send Messages in Threads, and Manage Webhooks,
# which lets a voice post under its own name.
PERMISSIONS = 275414846464
WHERE_TO_GET_A_TOKEN = (
    "Create an application at https://discord.com/developers/applications, and copy it from Bot."
)


def read_token() -> str:
    return os.environ.get("DISCORD_TOKEN", "").strip().removeprefix("Bot ")


def application_id(token: str) -> int:
    """A token begins with its bot's id in base 64, which is the application's id too."""
    try:
        encoded, _, _ = token.split(".")
        return int(base64.urlsafe_b64decode(encoded + "=="))
    except ValueError:
        raise SociolectError(f"DISCORD_TOKEN is not a bot's token. {WHERE_TO_GET_A_TOKEN}") from None


def invite_link(application: int) -> str:
    return (
        f"https://discord.com/oauth2/authorize?client_id={application}"
        f"&scope=bot+applications.commands&permissions={PERMISSIONS}"
    )
