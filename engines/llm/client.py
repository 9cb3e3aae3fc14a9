"""Chat completions from an OpenAI-style API, and what each of its failures means.

A server's error text may quote the prompt or the key, so it is searched but never logged or shown.
"""

import asyncio
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
from pydantic import BaseModel, Field, ValidationError

from sociolect.engines.errors import Unavailable

KEY_VARIABLE = "SOCIOLECT_LLM_API_KEY"

_CONNECT_SECONDS = 5
_MAX_BYTES = 2**20
_REPLY_TOKENS, _REASONING_TOKENS = 100, 2048
_RETRIES = 2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0
_NO_REASONING = {
    "reasoning_effort": "none",  # Ollama
    "chat_template_kwargs": {"enable_thinking": False},  # llama.cpp and vLLM
}
# llama.cpp says "exceeds the available context size", and vLLM "maximum context length is".
_OVERFLOW = re.compile(rb"context[ _](?:size|length|window)|maximum model length", re.IGNORECASE)
# A template may have opened the tag itself, and a reply that was cut short never closes it.
_REASONING = re.compile(
    r"\A.*(?:</think(?:ing)?>|\[/THINK\])|(?:<think(?:ing)?>|\[THINK\]).*", re.DOTALL | re.IGNORECASE
)
_CHECK_URL = "Its operator should check that it is running, and engines.llm.url."


class ContextOverflow(Exception):
    """The prompt is longer than the model's context. Ollama drops old messages instead."""


class Completion(NamedTuple):
    text: str  # without any reasoning
    ended: bool  # rather than cut short


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None  # Ollama and vLLM
    reasoning_content: str | None = None  # llama.cpp, and older vLLM


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Response(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class Client:
    def __init__(self, url: str, model: str) -> None:
        self._endpoint, self._model = f"{url}/chat/completions", model
        self._session: aiohttp.ClientSession | None = None
        # What the server has shown that it needs.
        self._extras: Mapping[str, object] = _NO_REASONING
        self._tokens = _REPLY_TOKENS

    async def complete(
        self, messages: Sequence[Mapping[str, str]], temperature: float, seed: int, seconds: float
    ) -> Completion:
        request = {"model": self._model, "messages": messages, "temperature": temperature, "seed": seed}
        deadline = asyncio.get_running_loop().time() + seconds
        try:
            async with asyncio.timeout_at(deadline):
                return await self._complete(request, deadline)
        except (aiohttp.ClientError, ValueError):  # the second is a key that no header can hold
            raise Unavailable(f"I can't reach my language model's server. {_CHECK_URL}") from None
        except TimeoutError:
            raise Unavailable(
                "My language model's server took too long to answer. If that goes on, its operator should "
                "choose a smaller model, or raise engines.llm.timeout_seconds."
            ) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _complete(self, request: Mapping[str, object], deadline: float) -> Completion:
        tokens = self._tokens
        choice = await self._choice({**request, "max_tokens": tokens}, deadline)
        message, ended = choice.message, choice.finish_reason != "length"
        text = _REASONING.sub("", message.content or "").strip()
        reasoned = message.reasoning or message.reasoning_content or (message.content or "").strip() != text
        if reasoned and not ended and tokens < _REASONING_TOKENS:  # it can't be told not to
            self._tokens = _REASONING_TOKENS
            return await self._complete(request, deadline)
        return Completion(text, ended)

    async def _choice(self, request: Mapping[str, object], deadline: float) -> _Choice:
        status, body = await self._post_patiently({**request, **self._extras}, deadline)
        refused = status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
        if refused and self._extras and not _OVERFLOW.search(body):  # a strict server, or an older one
            status, body = await self._post_patiently(request, deadline)
            if status == HTTPStatus.OK:
                self._extras = {}
        if status != HTTPStatus.OK:
            raise _failure(status, body)
        try:
            return _Response.model_validate_json(body).choices[0]
        except ValidationError:
            raise Unavailable(f"My language model's server sent no chat completion. {_CHECK_URL}") from None

    async def _post_patiently(self, request: Mapping[str, object], deadline: float) -> tuple[int, bytes]:
        """Try again after 429 and 5xx; for as long as there is time, while llama.cpp loads its model."""
        for attempt in itertools.count():
            try:
                status, body, retry_after = await self._post(request)
            except aiohttp.ServerDisconnectedError:  # it had closed a connection that was kept alive
                if attempt:
                    raise
                continue
            passing = status == HTTPStatus.TOO_MANY_REQUESTS or (status >= 500 and not _OVERFLOW.search(body))
            pause = retry_after or min(_FIRST_PAUSE * 2 ** min(attempt, 8), _LONGEST_PAUSE)
            late = asyncio.get_running_loop().time() + pause >= deadline
            if not passing or late or (attempt >= _RETRIES and not _is_loading(status, body)):
                break
            await asyncio.sleep(pause)
        return status, body

    async def _post(self, request: Mapping[str, object]) -> tuple[int, bytes, int]:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS)
            )
        key = os.environ.get(KEY_VARIABLE, "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # A redirect would send messages to an address that members were not told of.
        async with self._session.post(
            self._endpoint, json=request, headers=headers, allow_redirects=False
        ) as response:
            body, retry_after = bytearray(), 0
            while len(body) < _MAX_BYTES and (chunk := await response.content.readany()):
                body += chunk
            with suppress(ValueError):  # it may also be a date
                retry_after = max(int(response.headers.get("Retry-After", "")[:6]), 0)
            return response.status, bytes(body), retry_after


def _is_loading(status: int, body: bytes) -> bool:
    return status == HTTPStatus.SERVICE_UNAVAILABLE and b"loading" in body.lower()


def _failure(status: int, body: bytes) -> Exception:
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or _OVERFLOW.search(body):
        return ContextOverflow()
    if _is_loading(status, body):
        return Unavailable("My language model is still loading. Try again in a minute.")
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        return Unavailable("My language model's server is too busy. Try again in a minute.")
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return Unavailable(f"My language model's server wants another key. Its operator sets {KEY_VARIABLE}.")
    if re.search(rb"model.{0,200}(?:not found|does not exist)", body) and status < 500:
        return Unavailable(
            "My language model is missing from its server. Its operator should check engines.llm.model, "
            "and with Ollama run `ollama pull`."
        )
    if status >= 500:
        return Unavailable(f"My language model's server failed (HTTP {status}). Its own log says why.")
    return Unavailable(f"My language model's server refused the request (HTTP {status}). {_CHECK_URL}")
