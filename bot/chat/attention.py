"""When to speak."""

import random
from enum import Enum, auto

from sociolect.bot.chat.ports import Addressee
from sociolect.bot.message import Message
from sociolect.bot.transcripts.cleaning import is_command


class Call(Enum):
    """Why a message gets an answer."""

    ASKED = auto()
    CHIMING_IN = auto()  # nobody is waiting, so there is no filler or apology


class Attention:
    """Whom the bot is talking with in one conversation."""

    def __init__(self, follow_up_seconds: float) -> None:
        self._follow_up_seconds = follow_up_seconds
        self._partner: str | None = None
        self._until = 0.0
        self._others_spoke = False

    def consider(self, message: Message, addressee: Addressee, chime_in: float) -> Call | None:
        from_partner = message.author == self._partner and (message.instant or 0) < self._until
        if addressee is Addressee.BOT:
            self._partner, self._others_spoke = message.author, False
            self.keep_listening(message)
            return Call.ASKED
        if not from_partner:
            self._others_spoke = True
        elif addressee is Addressee.SOMEONE_ELSE or self._others_spoke:
            # They may be answering the others by now. One more reply at most, or the bot would never leave.
            self._partner = None
        if addressee is Addressee.SOMEONE_ELSE or not message.text.strip() or is_command(message.text):
            return None
        if from_partner:
            return Call.ASKED
        return Call.CHIMING_IN if random.random() < chime_in else None

    def keep_listening(self, after: Message) -> None:
        self._until = (after.instant or 0) + self._follow_up_seconds
