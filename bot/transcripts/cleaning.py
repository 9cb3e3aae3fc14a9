"""Which messages are fit to learn from or to quote, and masking links, addresses, numbers and secrets.

Each pattern either has a bounded length, or starts only at the edge of a run of characters and never
gives any back, so the time taken is linear in the text. Patterns find candidates, and the function
beside each one decides.
"""

import math
import re

from sociolect.bot.message import Message
from sociolect.engines.text.masks import EMAIL, LINK, PHONE, SECRET, has_mask

# "/roll", "/start@somebot", "!8ball", "?help", "m!play"; but not "/etc/fstab", "!!!" or "$5".
_COMMAND = re.compile(r"\s*+(?:[/!]\w[\w@-]*+|(?:[.?$;%]|[a-z]!)[a-z]{2,}+)(?!\S)")

# A house in a street, in the commonest ways of writing one, or a British postcode.
_POSTAL_ADDRESS = re.compile(
    r"""
      \b \d{1,5}[a-z]? ,? \ (?: (?!(?:the|an?|on|in|of|to|down|up|my|is|and|from|for|minutes?|mins?
                                   |hours?|days?|weeks?|miles?|km)\b) [^\W\d][\w'.-]{0,20} \ ){1,3}
        (?: street|st|road|rd|avenue|ave|lane|drive|boulevard|blvd|crescent|terrace|court|gardens ) \b
    | \b \d{1,4} ,? \ (?: rue|avenue|boulevard|chemin ) \ \w
    | \b (?: calle|avenida|rua|ulica|улица|ул\. ) (?: \ [^\W\d]{1,20} ){1,4} ,? \ \d
    | (?: straße|strasse|str\.|gasse|straat|gatan|vägen ) \ \d{1,4} [a-z]? \b
    | \d 丁目 | 〒 | [路街] \d{1,4} [号號]
    | \b [a-z]{1,2}\d[a-z\d]? \ \d (?!st|nd|rd|th|pm|gb|hr) [abd-hjlnp-uw-z]{2} \b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")

_SHORT_REPLY = 16  # characters; anyone may say "yeah" turn after turn
_PASTED = 40  # characters; nobody types this much twice by chance
_SCROLLED_AWAY = 15  # messages; after this many, it is fair to ask again
_REMEMBERED = 200  # long messages


# Classes are spelt out, since \w and \b would run on into scripts that are written without spaces.
_ALNUM = "A-Za-z0-9À-ɏЀ-ӿ"
_REST_OF_LINK = r"""[^\s<>"、。，！？）」]*[^\s<>"、。，！？）」.,;:!?')\]*|]"""

_URL = re.compile(
    rf"(?<![A-Za-z])(?:[A-Za-z]++://|(?i:www\.|magnet:\?))(?=[{_ALNUM}\w\[/]){_REST_OF_LINK}",
)
_EMAIL = re.compile(
    rf"(?<![{_ALNUM}_.+%-])[{_ALNUM}_.+%-]++@(?:[{_ALNUM}-]++\.(?=[{_ALNUM}]))++[A-Za-z]{{2,}}"
)
_DOMAIN = re.compile(
    rf"""
    (?<![{_ALNUM}_-]) (?<![{_ALNUM}_-]\.)
    (?P<name> (?:[{_ALNUM}_-]++\.(?=[{_ALNUM}]))++ ) (?P<ending> [{_ALNUM}_]++ ) (?::\d++)?
    (?P<path> (?:/|[?\#](?=\w++=)) {_REST_OF_LINK} )?
    """,
    re.VERBOSE,
)
_GENERIC_ENDINGS = re.compile(
    "com|net|org|edu|gov|mil|int|info|biz|app|dev|xyz|top|site|online|shop|store|blog|club|live|link|page"
    "|tech|news|wiki|chat|gift|cloud|social|space|fun|art|pro|vip|icu|win|games?|world|website|onion|moe|gle"
)
# Every other pair of letters is taken for a country.
_FILE_ENDINGS = re.compile(
    "bz|cc|cs|db|el|ex|go|gz|hh|hs|jl|js|ko|kt|md|mk|mm|mo|pl|pm|po|ps|py|rb|rc|rs|sh|so|tf|ts|ui|vb|xz"
)

_GAP = r"[ \u00a0\u202f\u2010-\u2013\u2212－ー-]"
_NUMBER = re.compile(
    rf"""
    (?<![A-Za-z\d_]) (?<!\d[.,:-]) (?:
        (?P<innocent>
            \d{{1,4}} (?P<mark>[./-]) \d\d? (?P=mark) \d{{1,4}} (?!(?P=mark)?\d)  # a date
          | [$€£¥₹] \ ? \d{{1,15}} (?:[ ,.]\d{{3}}){{0,4}}                        # a price
        )
      | (?:
            (?P<card> \d{{4}} (?:{_GAP}\d{{4}}){{3}} )
          | (?P<dialled>
                \(? [+＋] \ ? \(? \d (?:(?:{_GAP}|[()./]){{0,3}}\d){{7,14}}       # a country code
              | \(? 0\d (?:(?:{_GAP}|[()./]){{0,3}}\d){{7,13}}                    # a trunk prefix
              | (?:1[ .-])? (?:\(\d{{3}}\)\ ?|\d{{3}}[ .-]) \d{{3}}[ .-]\d{{4}}   # North America
            )
          | (?:\d{_GAP})? (?:\(\d{{2,4}}\)\ ?)? \d{{2,15}} (?:{_GAP}(?!\d{{4}}-\d\d-)\d{{2,8}}){{0,4}}
        ) (?![A-Za-z]|[.,:]?\d|\ ?[$€£¥₹円%])
    )
    """,
    re.VERBOSE,
)
_YEAR_OR_ROUND = re.compile(r"(?:19|20)\d\d|\d{1,3}0|\d*00")
_SPACED_DATE = re.compile(r"[0-3]\d [0-3]\d (?:19|20)\d\d|(?:19|20)\d\d [01]\d [0-3]\d")

_PASSWORD = (
    "pass(?:word|wd|code|phrase|wort)|kennwort|wachtwoord|contraseña|senha|mot[ ]de[ ]passe|hasło|şifre"
    "|пароль|パスワード|密码|密碼|비밀번호|api[ _-]?key"
)
_MAYBE_PASSWORD = "pwd?|pass|pin|token|secret|key|otp"
_LABELLED = re.compile(
    rf"""
    (?P<label>
        (?: (?P<password>{_PASSWORD}) (?:\ (?:for|to)(?:\ [\w'-]{{1,20}}){{1,3}}?)?
          | (?<![a-z]) (?:{_MAYBE_PASSWORD})
        ) ["'*]{{0,2}}
        (?: \ ?(?P<sign>[:=：]) | (?:\ (?:is|ist|es|est|é|è)|'s)[ :] | [は是는]
          | (?(password) \ (?=\S{{0,30}}\d) | (?!) )
        ) \s{{0,3}}
    )
    (?P<value> "[^"\n]{{1,100}}" | \S++ )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# What follows "the password is" when it is being talked about, not given.
_REMARK = re.compile(
    r"(?:not?|an?|the|my|your|in|on|for|too|so|very|just|still|wrong|right|(?:in)?correct|[a-z]+(?:ed|ing))\W*"
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*", re.DOTALL)
_LONG_WORD = re.compile(r"(?<![\w+/=.-])[\w+/=.-]{19,}[\w=]", re.ASCII)
_KEY_PREFIX = re.compile(
    r"(?<![A-Za-z])(?:[sr]k[-_]|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)"
)
_FILE_NAME = re.compile(r"\.[a-z][a-z0-9]{1,4}$")
_ALTERNATION = re.compile(r"[a-z][A-Z]|[A-Za-z]\d")

_DISCORD_MARKUP = re.compile(r"(<(?:a?:\w{1,32}:|t:|@[!&]?|#)\d{1,20}(?::\w)?>)", re.ASCII)

# Few messages get past these, and looking for them is far quicker than running the patterns above.
_HAS_DOMAIN = re.compile(r"\.[A-Za-z]{2}|:[/?]")
_HAS_DIGITS = re.compile(r"\d(?:\D{0,3}\d){6}")
_HAS_LONG_WORD = re.compile(r" [^ ]{20}")
_HAS_LABEL = re.compile(rf"{_PASSWORD}|{_MAYBE_PASSWORD}")


def is_command(text: str) -> bool:
    """Whether the text is an order to some bot."""
    return _COMMAND.match(text) is not None


def is_quotable(text: str) -> bool:
    """Whether a stored message may be said again word for word."""
    return bool(text.strip()) and not (is_command(text) or has_mask(mask(text)) or _has_address(text))


def _has_address(text: str) -> bool:
    return _DIGIT.search(text) is not None and _POSTAL_ADDRESS.search(text) is not None


class SpamFilter:
    """Spots the repeats in one sitting. The first copy of anything is let through."""

    def __init__(self) -> None:
        self._count = 0
        self._previous_author: str | None = None
        self._last_said: dict[str, str] = {}  # by author
        self._first_pasted: dict[str, float] = {}  # by text, least recent first

    def is_repeat(self, message: Message) -> bool:
        text = " ".join(message.text.casefold().split())
        same_turn = message.author == self._previous_author
        same_text = self._last_said.get(message.author) == text
        self._previous_author, self._last_said[message.author] = message.author, text
        if same_turn and same_text:
            return True
        self._count += 1
        if len(text) < _PASTED:
            return same_text and len(text) > _SHORT_REPLY

        first = self._first_pasted.pop(text, None)
        self._first_pasted[text] = self._count if first is None else math.inf  # only one second chance
        if len(self._first_pasted) > _REMEMBERED:
            del self._first_pasted[next(iter(self._first_pasted))]
        return first is not None and self._count - first < _SCROLLED_AWAY


def mask(text: str) -> str:
    """Replace links, email addresses, phone numbers and secrets with placeholders."""
    if "<" not in text:
        return _mask_prose(text)
    pieces = _DISCORD_MARKUP.split(text)
    pieces[::2] = map(_mask_prose, pieces[::2])  # the ids in custom emoji are not phone numbers
    return "".join(pieces)


def _mask_prose(text: str) -> str:
    text = _PRIVATE_KEY.sub(SECRET, text)
    if _HAS_DOMAIN.search(text):
        text = _DOMAIN.sub(_mask_domain, _EMAIL.sub(EMAIL, _URL.sub(LINK, text)))
    if _HAS_LABEL.search(text.lower()):
        text = _LABELLED.sub(_mask_labelled, text)
    if _HAS_LONG_WORD.search(f" {text}"):
        text = _LONG_WORD.sub(_mask_key, text)
    if _HAS_DIGITS.search(text):
        text = _NUMBER.sub(_mask_number, text)
    return text


def _mask_domain(match: re.Match[str]) -> str:
    name, ending = match["name"].lower(), match["ending"].lower()
    if not (ending.isascii() and ending.isalpha()) or len(ending) < 2:
        return match[0]
    if _GENERIC_ENDINGS.fullmatch(ending) or name.endswith((".co.", ".com.")):
        return LINK
    if match.string.endswith(("/", "\\"), 0, match.start()):  # part of a file's path
        return match[0]
    if _FILE_ENDINGS.fullmatch(ending):
        return LINK if match["path"] and ending != "js" else match[0]
    # "at 5.pm" and "done.It works" are not countries.
    is_country = (
        len(ending) == 2 and len(name) > 2 and not name[-2].isdigit() and not match["ending"].istitle()
    )
    return LINK if is_country or match["path"] else match[0]


def _mask_number(match: re.Match[str]) -> str:
    if match["innocent"] or _SPACED_DATE.fullmatch(match[0]):
        return match[0]
    if match["dialled"]:
        return PHONE
    groups = re.findall(r"\d+", match[0])
    if groups[-1].endswith("000") or all(map(_YEAR_OR_ROUND.fullmatch, groups)):
        return match[0]
    if match["card"]:
        return SECRET
    lengths = [len(group) for group in groups]
    is_phone = sum(lengths) >= (8 if len(groups) > 1 else 9) or lengths == [3, 4]
    return PHONE if is_phone else match[0]


def _mask_labelled(match: re.Match[str]) -> str:
    value = match["value"]
    if not any(map(str.isalnum, value)):  # a smiley
        return match[0]
    if match["password"]:
        is_secret = bool(match["sign"]) or (value[0].isascii() and not _REMARK.fullmatch(value))
    else:  # "key", "pass" and "secret" are everyday words
        is_secret = match["sign"] == "=" or (len(value) >= 4 and any(map(str.isdigit, value)))
    return match["label"] + SECRET if is_secret else match[0]


def _mask_key(match: re.Match[str]) -> str:
    word = match[0]
    if _FILE_NAME.search(word):
        return word
    # Words and paths seldom switch between small letters, capitals and digits. Random text keeps doing so.
    looks_random = len(_ALTERNATION.findall(word)) >= 5 and any(map(str.isdigit, word))
    return SECRET if looks_random or _KEY_PREFIX.search(word) else word
