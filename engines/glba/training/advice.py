"""Says when a backbone is weak in a chat's language, and which would do better. It needs no torch."""

from collections import Counter
from collections.abc import Sequence

from sociolect.engines.glba import profiles
from sociolect.engines.glba.profiles import Profile
from sociolect.engines.glba.profiles.recipe import LSTM, is_lstm
from sociolect.engines.text.writing import language_of

_SAMPLED, _JOINED = 400, 8
_FEWEST_CHARACTERS = 40
_NOTABLE = 0.3  # of a chat
_ONLY_ENGLISH = frozenset(("the", "and", "you", "that", "this", "it", "with", "what", "have", "are", "my"))


def weak_language(profile: Profile, texts: Sequence[str]) -> str | None:
    """The code of a language that is common in these texts, and that the profile isn't known to do well."""
    sample = [text[:120] for text in texts[:: len(texts) // _SAMPLED + 1]]
    joined = [" ".join(sample[at : at + _JOINED]) for at in range(0, len(sample), _JOINED)]
    joined = [text for text in joined if len(text) >= _FEWEST_CHARACTERS]
    doubtful = sum(len(_ONLY_ENGLISH.intersection(text.lower().split())) < 2 for text in joined)
    if doubtful < _NOTABLE * len(joined):
        return None  # without loading the detector, which takes as long as importing 20,000 messages
    found = Counter(map(language_of, joined))
    common = (code for code, count in found.most_common() if count >= _NOTABLE * found.total())
    return next((code for code in common if code and code not in (profile.languages or ("en",))), None)


def for_language(profile: Profile, texts: Sequence[str]) -> str:
    if not profile.languages or not (language := weak_language(profile, texts)):
        return ""
    weak = f"Much of this chat is in a language ({language}) that the {profile.label} model is weak in."
    better = profiles.named(profiles.MULTILINGUAL)
    if language in better.languages:
        return (
            f"{weak} The {better.label} one does better, and is a {better.download_gb:g} GB download: "
            f"{_retrain(better.label)}"
        )
    return f"{weak} {LSTM} learns any language from the chat itself: {_retrain(LSTM)}"


def recommendation(backbone: str, bits: float, other: str, other_bits: float) -> str:
    """The figures are held-out bits per character, which unlike perplexity compare across vocabularies."""
    figures = (
        f"Held-out bits per character: {backbone} {bits:.2f}, {other} {other_bits:.2f} (lower is better)."
    )
    if bits <= other_bits:
        return f"{figures} Keep {backbone}."
    return f"{figures} I recommend {other}: {_retrain(other)}"


def _retrain(backbone: str) -> str:
    offered = backbone in (profiles.SMALL, profiles.LARGE, profiles.MULTILINGUAL)
    choice = backbone if offered else LSTM if is_lstm(backbone) else "pretrained"
    return f"retrain with backbone {choice} in Discord, or `sociolect train --backbone {backbone}`."
