"""The engine as the bot sees it: a draft from the server, and another only if that one is flawed."""

import asyncio
import ipaddress
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from sociolect.engines.conversation import Conversation, Explanation, Reply
from sociolect.engines.engine import Engine, EngineOptions, Home, Memory, Model, Recalled
from sociolect.engines.errors import SociolectError, Unavailable
from sociolect.engines.learning import TrainingJob, TrainingReport
from sociolect.engines.llm.client import Client, ContextOverflow
from sociolect.engines.llm.messages import chat_messages, reply_in
from sociolect.engines.text.filters import flaws, last_resort, misleads, unfit
from sociolect.engines.text.prompt import LogConversation, Request

_DRAFTS = 3
_EXAMPLES = 6
_HOTTER = 0.2  # for each further draft, or it would be the first over again
_SHORTEST_MESSAGE = 200  # characters, when a prompt has to shrink


class LlmOptions(EngineOptions):
    url: str | None = Field(
        None, description="The root of an OpenAI-style API, such as `http://localhost:11434/v1` for Ollama"
    )
    model: str | None = Field(None, description="The model's name on that server. Set both to offer `llm`")
    temperature: float = Field(0.5, ge=0, le=1.5, description="Higher is livelier, and less often right")
    timeout_seconds: float = Field(
        90.0, gt=0, le=110, description="The most that one reply may take, loading the model included"
    )

    @field_validator("url")
    @classmethod
    def _root(cls, url: str | None) -> str | None:
        if not url:
            return None
        url = url.strip().rstrip("/").removesuffix("/chat/completions")
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("it should look like http://localhost:11434/v1")
        return url if parts.path else f"{url}/v1"

    @property
    def complete(self) -> bool:
        return bool(self.url and self.model)


class LlmModel(Model):
    def __init__(self, client: Client, options: LlmOptions, memory: Memory | None) -> None:
        self._client, self._options, self._memory = client, options, memory

    def converse(self, channel: str, seed: int | None = None) -> Conversation:
        return LogConversation(partial(self._answer, channel), seed, self._memory, channel)

    async def _answer(self, channel: str, request: Request) -> Reply:
        examples: Sequence[Recalled] = ()
        if self._memory and request.style.group and request.style.strength:
            examples = await self._memory.examples(request.style.group, channel, _EXAMPLES)
        deadline = time.monotonic() + self._options.timeout_seconds
        written: list[str] = []
        fit: dict[str, list[str]] = {}  # each with its flaws
        while len(written) < _DRAFTS and all(fit.values()):
            try:
                text = await self._draft(request, examples, len(written), deadline)
            except ContextOverflow:
                request, examples = _shrunk(request, bool(examples)), ()
                continue
            except Unavailable:
                if not any(written):
                    raise
                break
            written.append(text)
            if not (unfit(text) or misleads(text, request.lines)):
                fit[text] = await asyncio.to_thread(flaws, text, request.lines, request.recent)
        if not any(written):
            raise Unavailable("My language model gave only empty replies. Its operator should try another.")
        shown = f" and {len(examples)} lines in the style of {request.style.group}" if examples else ""
        steps = [f"Showed {self._options.model} the last {len(request.lines)} of this chat's turns{shown}."]
        if not fit:
            steps.append(f"None of {len(written)} drafts was fit to post.")
            return Reply(await asyncio.to_thread(last_resort, request.lines), Explanation(tuple(steps)))
        best, *others = ranked = sorted(fit, key=lambda text: len(fit[text]))
        if set_aside := sorted({flaw for text in others for flaw in fit[text]} - set(fit[best])):
            steps.append(f"Set some drafts aside: {', '.join(set_aside)}.")
        n_best = tuple((text, float(-len(fit[text]))) for text in ranked)
        return Reply(best, Explanation(tuple(steps), n_best=n_best))

    async def _draft(
        self, request: Request, examples: Sequence[Recalled], number: int, deadline: float
    ) -> str:
        completion = await self._client.complete(
            await asyncio.to_thread(chat_messages, request, examples),
            temperature=self._options.temperature + number * _HOTTER,
            seed=(request.seed + number) % 2**31,
            seconds=deadline - time.monotonic(),
        )
        return reply_in(completion, request)


class LlmEngine(Engine):
    Options = LlmOptions
    options: LlmOptions
    at_once = 4  # the server has a queue of its own
    trains = False

    def __init__(self, options: EngineOptions, folder: Path) -> None:
        super().__init__(options, folder)
        self._client = Client(self.options.url or "", self.options.model or "")

    async def load(self, home: Home) -> Model:
        self.check(None)
        return LlmModel(self._client, self.options, home.memory)

    def train(self, job: TrainingJob) -> TrainingReport:
        raise SociolectError("The llm engine needs no training.")

    def check(self, version: Path | None) -> str:
        if not self.options.complete:
            raise SociolectError(
                "The llm engine is not set up. Its operator sets engines.llm.url and engines.llm.model "
                "in bot.toml."
            )
        return f"{self.options.model} at {self._host}"

    def disclosure(self) -> str:
        host = self._host
        if _is_this_machine(host):
            if not (self.options.model or "").endswith((":cloud", "-cloud")):  # which Ollama passes on
                return ""
            host = "ollama.com"
        return (
            "To write a reply with the llm engine, I send the channel's recent messages, their authors' "
            f"names and any lines that I recall to another machine: `{host}`."
        )

    async def close(self) -> None:
        await self._client.close()

    @property
    def _host(self) -> str:
        return urlsplit(self.options.url or "").hostname or ""


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in ("", "localhost")
    return address.is_loopback or address.is_unspecified


def _shrunk(request: Request, had_examples: bool) -> Request:
    """Without the older half of the log; then without the notes; then with less of the message."""
    *earlier, last = request.lines
    if earlier or had_examples:
        return replace(request, lines=request.lines[len(request.lines) // 2 :])
    if request.notes:
        return replace(request, description="", recalled=())
    if len(last.text) > _SHORTEST_MESSAGE:
        return replace(request, lines=(last._replace(text=last.text[-_SHORTEST_MESSAGE:]),))
    raise Unavailable(
        "My language model's context is too small for one message. Its operator should raise it."
    )
