"""The shared log as an API's chat messages, and a completion as a message to post."""

import re
from collections.abc import Sequence
from itertools import groupby

from sociolect.engines.engine import Recalled
from sociolect.engines.llm.client import Completion
from sociolect.engines.text.prompt import BOT_NAME, BURST, Line, Request, header, one_line, plain_name

# What changes least comes first, since servers reuse the start of a prompt that they have read.
_INSTRUCTIONS = (
    "This is a group chat among friends. Each message begins with the name of the person who wrote it. "
    "You are a friendly, sensible bot, and a member of the chat. Answer the last message in one short, "
    "casual sentence, in its language. Use what people have said, and say so if you don't know. "
    "Never agree with hate, and never claim to be a person."
)
_EXAMPLE_CHARACTERS = 200
_MOST_MESSAGES = 3
# Servers read these in a message as the model's own markers: <|im_end|>, </s>, <start_of_turn>, [INST].
_OPENS_SPECIAL_TOKEN = re.compile(r"<(?=[|｜]|/?[A-Za-z][^\s<>]{0,40}>)|\[(?=/?[A-Za-z_]{3,30}\])")
_LAST_STOP = re.compile(r".*(?:[.!?…](?=\s|$)|[。！？])", re.DOTALL)


def chat_messages(request: Request, examples: Sequence[Recalled]) -> list[dict[str, str]]:
    """The roles alternate, from the user's to the user's, since some chat templates accept nothing else."""
    *earlier, last = request.lines
    parts, heard = [], False
    for line in earlier:
        heard = heard or not line.own
        own = line.own and heard and _name(line.name) == _name(request.style.name)  # not another voice's
        parts.append(("assistant", one_line(line.text, "\n")) if own else ("user", _logged(line)))
    parts += [("user", text) for text in (*request.notes, _logged(last))]
    return [
        {"role": role, "content": _as_text("\n".join(text for _, text in run))}
        for role, run in groupby([("system", _system(request, examples)), *parts], key=lambda part: part[0])
    ]


def reply_in(completion: Completion, request: Request) -> str:
    """Without the bot's own header or quotation marks, and only up to where it writes someone else's line."""
    own = re.escape(_name(request.style.name))
    text = re.sub(rf"(?i)\A\W{{0,2}}{own}(?: \([^)\n]*\))?\**:\**", "", completion.text)
    names = "|".join({own, *(re.escape(plain_name(line.name) or "Friend") for line in request.lines)})
    # At the very start, the name is only whom it speaks to.
    text = re.sub(rf"(?i)\A\s*(?:{names}):", "", text)
    text, *rest = re.split(rf"(?im)^\W{{0,2}}(?:{names})(?: \d+)?(?: \([^)\n]*\))?\**:", text, maxsplit=1)
    if not (completion.ended or rest) and (whole := _LAST_STOP.match(text)):
        text = whole[0]
    messages = [line.strip() for line in text.replace(BURST, "\n").splitlines() if line.strip()]
    return re.sub(r'\A["“]([^"“”]*)["”]\Z', r"\1", "\n".join(messages[:_MOST_MESSAGES]))


def _system(request: Request, examples: Sequence[Recalled]) -> str:
    name, group = _name(request.style.name), plain_name(request.style.group or "")
    lines = [f"{_INSTRUCTIONS} Your name is {name}."]
    if examples:
        lines.append("Write in the style of these messages, without repeating them:")
        lines += [f"- {one_line(said.text)[:_EXAMPLE_CHARACTERS]}" for said in examples]
    elif group and request.style.strength and group.casefold() != name.casefold():
        lines.append(f'Write in the style called "{group}".')
    return "\n".join(lines)


def _logged(line: Line) -> str:
    return f"{header(line)} {one_line(line.text, BURST)}"


def _name(name: str) -> str:
    return plain_name(name) or BOT_NAME


def _as_text(text: str) -> str:
    return _OPENS_SPECIAL_TOKEN.sub(r"\g<0> ", text)
