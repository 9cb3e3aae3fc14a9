"""Scores pairing against human annotation, beside simple rules, and times it on a million messages.

python benchmarks/pairs.py [--corpora ../shared/corpora] [--split test] [--messages 1000000]
"""

import argparse
import gzip
import json
import resource
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import cycle, groupby, islice, pairwise
from pathlib import Path

from sociolect.bot.message import Message
from sociolect.bot.transcripts.building import build_transcripts

Link = tuple[int, int]  # the keys of a prompt and its reply


def load(path: Path) -> tuple[list[Message], dict[int, int | None]]:
    """The messages, keyed by position, and the annotated parent of those that have one."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    keys = {row["id"]: key for key, row in enumerate(rows)}
    messages = [
        Message(
            row["conversation"],
            row["id"],
            author=row["author"],
            author_name=row["author"],
            text=row["text"],
            instant=datetime.fromisoformat(row["time"]).timestamp() if "time" in row else None,
            group=row.get("group"),
            key=key,
        )
        for key, row in enumerate(rows)
    ]
    return messages, {keys[row["id"]]: keys.get(row["gold_parent"]) for row in rows if "gold_parent" in row}


def sociolect(messages: Iterable[Message]) -> Iterator[Link]:
    """The links as `sociolect export --pairs` prints them."""
    for transcript in build_transcripts(messages):
        for prompt, reply in transcript.pairs():
            yield prompt.keys[-1], reply.keys[0]


def previous_message(messages: Iterable[Message]) -> Iterator[Link]:
    for prompt, reply in pairwise(messages):
        if prompt.conversation == reply.conversation and prompt.author != reply.author:
            yield prompt.key, reply.key


def person_addressed(messages: Iterable[Message], *, or_partner: bool = False) -> Iterator[Link]:
    """The last message of whoever the first word names; or else one's partner's, if it is unanswered."""
    for _, conversation in groupby(messages, key=lambda message: message.conversation):
        latest: dict[str, int] = {}
        partners: dict[str, str] = {}
        for message in conversation:
            author = message.author.lower()
            name = message.text.partition(" ")[0].strip("@:,").lower()
            if name in latest and name != author:
                partners[author], partners[name] = name, author
                yield latest[name], message.key
            elif or_partner and author in partners and latest[partners[author]] > latest[author]:
                yield latest[partners[author]], message.key
            latest[author] = message.key


def accuracy(
    links: Iterable[Link], messages: list[Message], gold: dict[int, int | None]
) -> tuple[float, float]:
    """Precision on the annotated lines, and recall of the links between different people."""
    wanted = {
        (parent, key)
        for key, parent in gold.items()
        if parent is not None and messages[parent].author != messages[key].author
    }
    proposed = {link for link in links if link[1] in gold}
    right = len(proposed & wanted)
    return right / len(proposed), right / len(wanted)


def report_accuracy(path: Path) -> None:
    messages, gold = load(path)
    print(f"{path.name:<32}precision  recall")
    for name, links in {
        "previous message": previous_message(messages),
        "person addressed": person_addressed(messages),
        "person addressed, else partner": person_addressed(messages, or_partner=True),
        "sociolect": sociolect(messages),
    }.items():
        precision, recall = accuracy(links, messages, gold)
        print(f"{name:<32}{precision:>9.3f}{recall:>8.3f}")


def report_turns(path: Path) -> None:
    messages, _ = load(path)
    turns, links = set(previous_message(messages)), set(sociolect(messages))
    print(
        f"{path.name}: {len(links) / len(turns):.1%} as many pairs as changes of speaker; "
        f"{len(links & turns) / len(links):.1%} of them answer the previous turn"
    )


def report_speed(path: Path, total: int) -> None:
    """Times a corpus read over and over, against parsing the same messages from JSON."""
    messages, _ = load(path)
    lines = [
        json.dumps({"id": message.id, "author": message.author, "text": message.text}) for message in messages
    ]
    for size in (total // 10, total):
        started = time.process_time()
        for _ in build_transcripts(islice(cycle(messages), size)):
            pass
        seconds = time.process_time() - started
        started = time.process_time()
        for line in islice(cycle(lines), size):
            json.loads(line)
        ratio = seconds / (time.process_time() - started)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{size:,} messages: {seconds:.1f} s, {ratio:.0f} times json.loads, peak {peak:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=Path("../shared/corpora"))
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--messages", type=int, default=1_000_000, help="how many to time; 0 skips that")
    options = parser.parse_args()
    irc, *others = (
        options.corpora / f"{name}.{options.split}.jsonl.gz"
        for name in ("irc", "switchboard", "persona-ja", "tabletop")
    )
    report_accuracy(irc)
    for path in others:
        report_turns(path)
    if options.messages:
        report_speed(irc, options.messages)


if __name__ == "__main__":
    main()
