"""A third-party engine, found through its entry point, whose every output a test can predict.

It repeats what it is told as `[style] text`. Words in a turn, or in the training data, make it misbehave.
"""

import asyncio
import errno
import os
import signal
import time
from collections import Counter, deque
from pathlib import Path

from sociolect.engines import (
    Conversation,
    Cue,
    CueKind,
    Engine,
    Event,
    Explanation,
    Model,
    Reply,
    TooLittleData,
    TrainingReport,
)


class ParrotConversation(Conversation):
    def __init__(self, learnt):
        self.learnt = learnt
        self.heard = []
        self.waiting = deque()

    def hear(self, heard):
        if not isinstance(heard, Event) and heard.text.startswith("deafen"):
            raise ValueError(heard.text)
        if heard is Event.CONTEXT_CLEAR:
            self.heard.clear()
        elif isinstance(heard, Event) or heard.answer_in:
            self.waiting.append((heard, list(self.heard)))
        if not isinstance(heard, Event):
            self.heard.append(heard.text)

    async def respond(self):
        while self.waiting:
            turn, earlier = self.waiting.popleft()
            if isinstance(turn, Event):
                yield Reply(f"({turn})")
            elif turn.text.startswith("crash"):
                try:
                    {}[turn.text]
                except KeyError as error:
                    raise RuntimeError(f"the parrot choked on {turn.text}") from error
            elif turn.text == "dunno":
                yield Cue(CueKind.REFLECTION, "err")
                yield Cue(CueKind.APOLOGY, "no idea")
            elif turn.text == "count":
                for number in range(1, 6):
                    yield Reply(f"number {number}", answers=turn.id)
            elif turn.text == "context":
                yield Reply(f"context: {' | '.join(earlier)}", answers=turn.id)
            elif turn.text == "learnt":
                yield Reply(f"learnt: {self.learnt}", answers=turn.id)
            else:
                await asyncio.sleep({"slow": 0.5, "hang": 3600}.get(turn.text, 0))
                why = Explanation(("heard it",), ((turn.text, 0.9),), ("squawk",))
                yield Reply(f"[{turn.answer_in.group}] {turn.text}", why, turn.id)
        yield Cue(CueKind.DONE)


class ParrotModel(Model):
    def __init__(self, learnt):
        self.learnt = learnt

    def converse(self, channel, seed=None):
        return ParrotConversation(self.learnt)


class ParrotEngine(Engine):
    async def load(self, home):
        return ParrotModel((home.version / "learnt.txt").read_text() if home.version else "nothing")

    def train(self, job):
        utterances = [utterance for transcript in job.transcripts for utterance in transcript.utterances]
        learnt = " / ".join(utterance.text for utterance in utterances)
        if len(utterances) < 2:
            raise TooLittleData("The parrot needs two messages.")
        job.cache.mkdir(parents=True, exist_ok=True)
        (job.cache / "seen.txt").write_text(learnt)
        (job.output / "learnt.txt").write_text(learnt)
        job.progress(f"listening in process {os.getpid()}", 0.5)
        if "train slowly" in learnt:
            time.sleep(job.seconds)
        while "train until told" in learnt and not Path("go").exists():
            time.sleep(0.02)
        if "train and die" in learnt:
            os.kill(os.getpid(), signal.SIGKILL)
        if "train and crash" in learnt:
            raise ValueError(learnt)
        if "train on a full disk" in learnt:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if "train with keys" in learnt:
            keys = [utterance.keys[0] for utterance in utterances]
            replies = ["squawk"] * len(keys) + ["i want to kill myself"]
            samples = [("", "bard", reply) for reply in replies]
            return TrainingReport(True, {"bard": len(keys)}, samples=samples, prompt_keys=[*keys, keys[0]])
        return TrainingReport(
            better="train badly" not in learnt,
            messages=Counter(utterance.group or "" for utterance in utterances),
            before={"squawks": 1.0},
            after={"squawks": 2.0},
            samples=[(utterances[0].text, "", "squawk")],
        )
