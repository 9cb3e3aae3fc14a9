"""The shared log as an API's chat messages, and a completion as a message to post."""

import re
from collections.abc import Sequence

from sociolect.engines.engine import Recalled
from sociolect.engines.llm.client import Completion
from sociolect.engines.text.filters import askers_language
from sociolect.engines.text.prompt import BOT_NAME, BURST, Line, Request, header, one_line, plain_name

_INSTRUCTIONS = (
    "You are {name}, a friendly, sensible bot in a group chat among friends. You reply as a friend would, in "
    "one short sentence, using what was said in the chat. You never claim to be a person."
)
# Without these, a small model hedges, or answers as a help desk would. They are not part of any chat.
_DEMONSTRATIONS = (
    (
        (Line(False, "i took the bus", "Uma"), Line(False, "i walked", "Wes")),
        Line(False, "how did i get here again?", "Uma"),
        "You took the bus, Uma.",
    ),
    ((), Line(False, "my cake came out flat as a plate", "Yuki"), "Oh no, sorry, that's such a shame."),
    (
        (Line(False, "Zed lent me a drill", "Ola"), Line(False, "i'm fixing the shelf with it", "Ola")),
        Line(False, "who's doing the shelf?", "Zed"),
        "Ola is.",
    ),
)
_LANGUAGES = {"de": "German", "es": "Spanish", "fr": "French", "ja": "Japanese", "pt": "Portuguese"}
_EXAMPLE_CHARACTERS = 200
_MOST_MESSAGES = 3
# Servers read these in a message as the model's own markers: <|im_end|>, </s>, <start_of_turn>, [INST].
_OPENS_SPECIAL_TOKEN = re.compile(r"<(?=[|｜]|/?[A-Za-z][^\s<>]{0,40}>)|\[(?=/?[A-Za-z_]{3,30}\])")
_LAST_STOP = re.compile(r".*(?:[.!?…](?=\s|$)|[。！？])", re.DOTALL)


def chat_messages(request: Request, examples: Sequence[Recalled]) -> list[dict[str, str]]:
    """What changes least comes first, since servers reuse what they have read. Blocks briefly."""
    messages = [("system", _INSTRUCTIONS.format(name=_name(request.style.name)))]
    for log, message, reply in _DEMONSTRATIONS:
        messages += [("user", _task(log, (), message)), ("assistant", reply)]
    *earlier, last = request.lines
    style, language = _style(request, examples), askers_language(request.lines)
    manner = " in that style" if style else ""
    if language not in (None, "en"):
        manner += f" in {_LANGUAGES.get(language or '', 'the language of their message')}"
    messages.append(("user", style + _task(earlier, request.notes, last, manner)))
    return [{"role": role, "content": _as_text(text)} for role, text in messages]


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


def _task(earlier: Sequence[Line], notes: Sequence[str], message: Line, manner: str = "") -> str:
    log = "\n".join([*map(_logged, earlier), *notes, _logged(message)])
    return f"A new chat:\n{log}\n\nReply to {plain_name(message.name) or 'the last message'}{manner}."


def _style(request: Request, examples: Sequence[Recalled]) -> str:
    if examples:
        shown = "".join(f"- {one_line(said.text)[:_EXAMPLE_CHARACTERS]}\n" for said in examples)
        return f"Your style is that of these messages, which you don't repeat:\n{shown}\n"
    group = plain_name(request.style.group or "")
    if group and request.style.strength and group.casefold() != _name(request.style.name).casefold():
        return f'Your style is called "{group}".\n\n'
    return ""


def _logged(line: Line) -> str:
    return f"{header(line)} {one_line(line.text, BURST)}"


def _name(name: str) -> str:
    return plain_name(name) or BOT_NAME


def _as_text(text: str) -> str:
    return _OPENS_SPECIAL_TOKEN.sub(r"\g<0> ", text)
