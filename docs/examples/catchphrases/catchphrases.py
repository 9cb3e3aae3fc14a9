"""An engine that answers everything with the word that the group uses most."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator

from pydantic import Field

from sociolect import engines


class Options(engines.EngineOptions):  # [engines.catchphrases] in bot.toml
    letters: int = Field(default=4, ge=1, description="The shortest word that counts")


class Talk(engines.Conversation):
    def __init__(self, words: dict[str, str]) -> None:
        self.words = words
        self.waiting: list[engines.Reply] = []

    def hear(self, heard: engines.Turn | engines.Event) -> None:
        if isinstance(heard, engines.Turn) and heard.answer_in:  # any other turn is only context
            word = self.words.get(heard.answer_in.group or "", self.words[""])
            self.waiting.append(engines.Reply(f"{word}!", answers=heard.id))

    async def respond(self) -> AsyncGenerator[engines.Output, None]:
        while self.waiting:
            yield self.waiting.pop(0)
        yield engines.Cue(engines.CueKind.DONE)


class Favourites(engines.Model):
    def __init__(self, words: dict[str, str]) -> None:
        self.words = words  # by group; "" is the common voice

    def converse(self, channel: str, seed: int | None = None) -> Talk:
        return Talk(self.words)


class Catchphrases(engines.Engine):
    Options = Options
    options: Options

    async def load(self, home: engines.Home) -> Favourites:
        if home.version is None:
            return Favourites({"": "hello"})
        return Favourites(json.loads(await asyncio.to_thread((home.version / "words.json").read_text)))

    def train(self, job: engines.TrainingJob) -> engines.TrainingReport:
        said = [utterance for transcript in job.transcripts for utterance in transcript.utterances]
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for utterance in said:
            for word in utterance.text.split():
                if word.isalpha() and len(word) >= self.options.letters:
                    for group in {"", utterance.group or ""}:
                        counts[group][word] += 1
        if not counts:
            raise engines.TooLittleData("No word is long enough.")
        words = {group: count.most_common(1)[0][0] for group, count in counts.items()}
        (job.output / "words.json").write_text(json.dumps(words))
        return engines.TrainingReport(better=True, messages=Counter(it.group or "" for it in said))
