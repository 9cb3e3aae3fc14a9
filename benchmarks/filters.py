"""How many real lines the reply filters would reject, were they the bot's drafts.

    python -m benchmarks.filters --split test

Each message is judged as a reply to the 20 before it, up to the one that it answers, with its author's last
20 messages as the bot's recent posts. Lines that hold a link or another masked detail are counted apart,
since the bot must never post those. Tune on `--split train`.
"""

from argparse import ArgumentParser
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

from benchmarks.glba_corpora import read_corpus
from sociolect.engines import Transcript
from sociolect.engines.text.filters import flaws, unfit
from sociolect.engines.text.masks import has_mask
from sociolect.engines.text.prompt import Line

CORPORA = ("switchboard", "tabletop", "irc", "persona-ja")
CONTEXT = 20


def judged(transcript: Transcript) -> Iterator[tuple[str, list[str]]]:
    """Each message with its flaws."""
    posts: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=CONTEXT))
    for position, said in enumerate(transcript.utterances):
        end = position if said.answers is None else said.answers + 1
        before = transcript.utterances[max(0, end - CONTEXT) : end]
        lines = [Line(it.speaker == said.speaker, it.text, it.name) for it in before]
        for text in said.text.splitlines():
            found = ["unfit"] if unfit(text) else flaws(text, lines, list(posts[said.speaker]))
            yield text, found
            posts[said.speaker].append(text)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--split", choices=("train", "test"), default="test")
    parser.add_argument("--messages", type=int, help="read only this many of each corpus")
    parser.add_argument("--show", type=int, default=0, help="print this many lines for each flaw")
    arguments = parser.parse_args()
    for corpus in CORPORA:
        chats = read_corpus(arguments.corpora / f"{corpus}.{arguments.split}.jsonl.gz", arguments.messages)
        everything = [line for chat in chats for line in judged(chat) if line[0].strip()]
        lines = [(text, found) for text, found in everything if not has_mask(text)]
        rejected, masked = sum(bool(found) for _, found in lines), len(everything) - len(lines)
        print(f"{corpus}: {rejected / len(lines):.2%} of {len(lines):,} lines rejected ({masked} masked)")
        for flaw, count in Counter(flaw for _, found in lines for flaw in found).most_common():
            shown = [text[-70:] for text, found in lines if flaw in found][: arguments.show]
            print(f"  {count / len(lines):.2%} {flaw}", *shown, sep=" ¦ ")


if __name__ == "__main__":
    main()
