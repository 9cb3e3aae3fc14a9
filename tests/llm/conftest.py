import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sociolect.engines.llm import client


class StandIn:
    """A model server on loopback that gives its `answers` in turn, and the last one from then on.

    An answer is the reply's text, a whole choice, a status with its body, or None to hang.
    """

    def __init__(self):
        self.answers = ["sounds good to me"]
        self.requests = []
        self.keys = []
        self.url = ""

    async def complete(self, request):
        self.requests.append(await request.json())
        self.keys.append(request.headers.get("Authorization"))
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if answer is None:
            await asyncio.Event().wait()
        if isinstance(answer, tuple):
            status, body, *headers = answer
            return web.json_response(body, status=status, headers=dict(headers))
        choice = {"message": {"content": answer}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice if isinstance(answer, str) else answer]})


@web.middleware
async def hanging_up(request, handler):
    """simcord waits for a connection that is kept alive."""
    response = await handler(request)
    response.force_close()
    return response


@pytest.fixture
async def stand_in(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0.001)
    stand_in, application = StandIn(), web.Application(middlewares=[hanging_up])
    application.router.add_post("/v1/chat/completions", stand_in.complete)
    async with TestServer(application) as server:
        stand_in.url = str(server.make_url("/v1"))
        yield stand_in


@pytest.fixture
def overrides(stand_in):
    return {"engines": {"llm": {"url": stand_in.url, "model": "tiny"}}}
