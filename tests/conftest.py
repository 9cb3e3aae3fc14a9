import os
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
import simcord
from hypothesis import settings as hypothesis_settings

from sociolect.bot.app import App
from sociolect.bot.cogs.base import Refused
from sociolect.bot.cogs.standalone import StandaloneBot
from sociolect.bot.settings import Settings
from sociolect.bot.store import servers
from sociolect.engines import SociolectError
from sociolect.engines.text import encoder as sentence_encoder
from sociolect.engines.text import prompt
from tests.loopback import Discord
from tests.terminal import Terminal
from tests.world import World

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the tests' names, and an archive's bytes hold the time at which it was made."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch, request):
    """No test sees the developer's settings, token or data, and subprocesses find the parrot engine."""
    for name in [name for name in os.environ if name.startswith(("SOCIOLECT_", "DISCORD_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "plugin"))
    if "encoder" not in request.fixturenames:
        monkeypatch.setenv("SOCIOLECT_ENCODER__ENABLED", "false")
    monkeypatch.setenv("SOCIOLECT_ENGINES__GLBA__BACKBONE", "small")  # only benchmarks load `large`
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def encoder():
    """The real sentence encoder. It is off, in apps and subprocesses too, unless a test asks for this."""
    return sentence_encoder.load() or pytest.skip("the sentence encoder could not be downloaded")


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    from tests.glba.tiny import build_tiny_backbone

    return build_tiny_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture
def overrides():
    """Tables of settings. Override this fixture, or parametrize it, to change them."""
    return {}


@pytest.fixture
def settings(tmp_path, overrides):
    chat = {"burst_seconds": 0, "typing_speed": 10_000} | overrides.get("chat", {})
    return Settings(data_dir=tmp_path / "data", **overrides | {"chat": chat})


@pytest.fixture
async def app(settings):
    app = await App.open(settings)
    await servers.ensure(app.db, "local")
    yield app
    await app.close()


class PatientEnv(simcord.Env):
    """simcord gives a start five seconds, whatever `settle_timeout` is, and a busy machine needs more."""

    async def _settle_internal(self, *, timeout=None, **options):
        await super()._settle_internal(**options)


@pytest.fixture
async def env(settings, request, monkeypatch):
    # In Discord nobody gives a conversation a seed.
    monkeypatch.setattr(prompt, "random", SimpleNamespace(Random=lambda seed: Random(seed or 0)))
    marker = request.node.get_closest_marker("simcord")
    env = PatientEnv(StandaloneBot(settings), **marker.kwargs if marker else {"settle_timeout": 50})
    await env.start()
    yield env
    await env.bot.close()
    await env.shutdown()
    surprises = [error for error in env.errors if not _is_explained(error)]
    assert not surprises


def _is_explained(error):
    return isinstance(getattr(error, "original", error), SociolectError | Refused)


@pytest.fixture
async def world(env, settings):
    """The standalone bot in a simulated Discord server."""
    world = World(env, settings)
    await env.settle()
    return world


@pytest.fixture
def guilds():
    """The stand-in's servers and their channels. Override this fixture to have more than one."""
    return


@pytest.fixture
async def discord(tmp_path, guilds):
    """A stand-in for Discord on loopback, and settings for the bots that it starts."""
    (tmp_path / "bot.toml").write_text("[chat]\nburst_seconds = 0.3\n[training]\nuse_discord_logs = true\n")
    async with Discord(guilds) as discord:
        yield discord


@pytest.fixture
def sociolect(tmp_path):
    """The `sociolect` command, run in the test's folder."""
    return Terminal(tmp_path)
