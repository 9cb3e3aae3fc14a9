"""Turns stored messages into the transcripts that engines learn from."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from sociolect.bot.message import Message
from sociolect.bot.training.cleaning import is_command, mask
from sociolect.engines.learning import Transcript, Utterance


def build_transcripts(messages: Iterable[Message]) -> Iterator[Transcript]:
    """Messages must come grouped by conversation and in time order."""
    for conversation, chat in groupby(messages, key=lambda message: message.conversation):
        kept = (message for message in chat if not message.own and not is_command(message.text))
        while part := list(islice(kept, 300)):
            utterances = (
                Utterance(
                    (message.key,),
                    message.author,
                    mask(message.text),
                    message.group,
                    at - 1 if at and part[at - 1].author != message.author else None,
                )
                for at, message in enumerate(part)
            )
            yield Transcript(f"{conversation}/{part[0].id}", tuple(utterances))
