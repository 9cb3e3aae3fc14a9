"""Learns substitutions from samples: what is left of a prompt leads to what is left of its reply."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sociolect.engines.mrdf.alignment import (
    LONGEST_FRAGMENT,
    KnownStrings,
    Side,
    Statistics,
    cut,
    grams,
    shared_runs,
)

_MOST_PRODUCTS = 8
_LEAST_SHARED = 0.2  # of a sample's bits, or it teaches no pattern
_SPLITTING_BITS = 9.0  # a shorter fragment turns up inside others by chance
_FAMILIAR_BITS = 12.0  # a gram this long in two replies is part of a pattern
_LOOSE_BITS = 16.0  # a source this long is recognised even with something stuck to its end
_NEWS = 9.5  # the weight or bits of a gap that surely says something new
_BORROWED_BITS = 4.0
_DOUBT = 0.5  # added to every count of samples, so that one sample proves less than five
_MARGIN = 0.25  # by which one source must be likelier than another to take the blame from it


@dataclass(frozen=True, slots=True)
class Pack:
    """All the substitutions of one source string, and what the samples say of that string."""

    products: Mapping[str, float]  # each with the share of the samples that show it
    usual: frozenset[str]  # the products that several samples show
    samples: int
    expects: float  # how surely a reply holds a usual product
    slot: float  # how surely it asks for something that the prompt doesn't hold, as "who" does
    ellipsis: float  # how surely it leans on the exchange before, as "and" does


@dataclass(frozen=True, slots=True, eq=False)
class _Leftovers:
    """What a prompt and its reply don't share."""

    whole_prompt: str
    prompt: Sequence[str]
    reply: Sequence[str]
    new: Sequence[str]  # the reply's, less what the line before the prompt had too
    new_weight: float
    borrows: bool


def learn_packs(samples: Iterable[tuple[str, str, str]], statistics: Statistics) -> dict[str, Pack]:
    """The pack of each source, from samples: a prompt, its first reply and the line before, all folded."""
    pairs = [pair for sample in samples if (pair := _leftovers(*sample, statistics))]
    sources = _split_by_each_other({text for pair in pairs for text in pair.prompt}, statistics)
    products = _split_by_each_other({text for pair in pairs for text in pair.reply}, statistics)
    showing: dict[str, list[_Leftovers]] = defaultdict(list)
    for pair in pairs:
        for source in sorted(_found(sources, pair.prompt)):
            showing[source].append(pair)
    uses = Counter(source for pair in pairs for source in _found(sources, [pair.whole_prompt]))
    slots = _blame(showing, uses, _news(pairs, statistics))
    ellipses = _blame(showing, uses, {pair: pair.borrows for pair in pairs})
    held = {pair: _found(products, pair.reply) for pair in pairs}
    packs = {
        source: _pack([held[pair] for pair in shown], slots[source], ellipses[source])
        for source, shown in showing.items()
    }
    loose = {
        source.rstrip(): pack
        for source, pack in packs.items()
        if pack.samples > 1 and statistics.bits(source.rstrip()) >= _LOOSE_BITS
    }
    return loose | packs


def _leftovers(prompt: str, reply: str, before: str, statistics: Statistics) -> _Leftovers | None:
    asked, answered = Side(statistics.weigh(prompt)), Side(statistics.weigh(reply))
    whole = asked.bits() + answered.bits()
    for run in shared_runs(asked.weighed, reply):
        asked.explain((run.left, run.left + run.size))
        answered.explain((run.right, run.right + run.size))
    if asked.bits() + answered.bits() >= (1 - _LEAST_SHARED) * whole:
        return None  # "Thanks" leads to "You're welcome" only as a whole
    left, unshared = _gap_texts(answered), answered.bits()
    for run in shared_runs(answered.weighed, before):
        answered.explain((run.left, run.left + run.size))
    borrows = unshared - answered.bits() > _BORROWED_BITS
    return _Leftovers(prompt, _gap_texts(asked), left, _gap_texts(answered), answered.heaviest_gap(), borrows)


def _gap_texts(side: Side) -> list[str]:
    return [side.text[start:end] for start, end in side.gaps()]


def _split_by_each_other(fragments: set[str], statistics: Statistics) -> KnownStrings:
    fragments = {text for text in fragments if len(text) <= 2 * LONGEST_FRAGMENT}
    for _ in range(2):
        knives = KnownStrings(text for text in fragments if statistics.bits(text) >= _SPLITTING_BITS)
        parts = {
            text[start:end]
            for text in fragments
            for span in knives.within(text)
            for start, end in cut(text, span)
        }
        fragments = fragments | {text for text in parts if statistics.bits(text) >= _SPLITTING_BITS}
    return KnownStrings(fragments)


def _found(known: KnownStrings, texts: Iterable[str]) -> set[str]:
    return {text[start:end] for text in texts for start, end in known.within(text)}


def _news(pairs: Sequence[_Leftovers], statistics: Statistics) -> dict[_Leftovers, float]:
    """How surely each reply says something new: rare in the corpus, and unlike the other replies."""
    counts = Counter(gram for pair in pairs for gram in {g for text in pair.reply for g in grams(text, 4)})
    familiar = KnownStrings(
        gram for gram, count in counts.items() if count > 1 and statistics.bits(gram) >= _FAMILIAR_BITS
    )

    def unfamiliar_bits(text: str) -> float:
        side = Side(statistics.weigh(text))
        for span in familiar.within(text):
            side.explain(span)
        return side.bits()

    def surely(amount: float) -> float:
        return min(1.0, amount / _NEWS) ** 2

    return {
        pair: (surely(pair.new_weight) + surely(max(map(unfamiliar_bits, pair.new), default=0))) / 2
        for pair in pairs
    }


def _blame(
    showing: Mapping[str, Sequence[_Leftovers]], uses: Mapping[str, int], trait: Mapping[_Leftovers, float]
) -> dict[str, float]:
    """How surely each source causes a trait. "Do you" is not blamed for what "where" beside it explains."""

    def rate(source: str, pairs: Iterable[_Leftovers]) -> float:
        return sum(trait[pair] for pair in pairs) / (uses[source] + _DOUBT)

    rates = {source: rate(source, shown) for source, shown in showing.items()}
    suspects: dict[_Leftovers, str] = {}
    for source in sorted(rates, key=lambda source: (-rates[source], len(source))):
        for pair in showing[source]:
            suspects.setdefault(pair, source)

    def is_to_blame(source: str, suspect: str) -> bool:
        return rates[suspect] <= rates[source] + _MARGIN or suspect.strip() in source

    return {
        source: rate(source, (pair for pair in shown if is_to_blame(source, suspects[pair])))
        for source, shown in showing.items()
    }


def _pack(shown: Sequence[set[str]], slot: float, ellipsis: float) -> Pack:
    counts = Counter(product for products in shown for product in products)
    kept = sorted(counts, key=lambda product: (-counts[product], -len(product), product))[:_MOST_PRODUCTS]
    usual = frozenset(product for product in kept if counts[product] > 1)
    total = len(shown) + _DOUBT
    return Pack(
        products={product: counts[product] / total for product in kept},
        usual=usual,
        samples=len(shown),
        expects=sum(bool(products & usual) for products in shown) / total,
        slot=_sharpen(slot),
        ellipsis=_sharpen(ellipsis),
    )


def _sharpen(rate: float) -> float:
    """What holds for half of the samples is no trait of the source; for four in five, it surely is."""
    return min(1.0, max(0.0, (rate - 0.5) / 0.3))
