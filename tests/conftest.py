import logging
import os
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from hypothesis.internal.conjecture import providers

from sociolect.bot.app import App
from sociolect.bot.cogs.base import Refused
from sociolect.bot.cogs.standalone import StandaloneBot
from sociolect.bot.settings import Settings
from sociolect.bot.store import servers
from sociolect.engines import SociolectError
from sociolect.engines.mrdf import conversation as mrdf_conversation
from sociolect.engines.text import encoder as sentence_encoder
from sociolect.engines.text import prompt
from tests.loopback import Discord
from tests.terminal import Terminal
from tests.world import PatientEnv, World

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
hypothesis_settings.load_profile("seeded")
# Even so it draws on the constants of the modules imported so far, which depend on the order of the tests.
providers.is_local_module_file = lambda _: False


def pytest_configure():
    """For the workers, every fixture and every subprocess. None sees the developer's settings or token."""
    for name in [name for name in os.environ if name.startswith(("SOCIOLECT_", "DISCORD_"))]:
        del os.environ[name]
    os.environ.update(
        SOCIOLECT_ENCODER__ENABLED="false",
        SOCIOLECT_ENGINES__GLBA__BACKBONE="small",  # only benchmarks load `large`
        # Sums round differently on more threads, and GLBA varies its threads with the machine's load.
        OMP_NUM_THREADS="1",
        MKL_NUM_THREADS="1",
        OMP_WAIT_POLICY="passive",
        PYTHONHASHSEED="0",
    )
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # a GPU would take the place of the 8-bit decoder


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the tests' names, and an archive's bytes hold the time at which it was made."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch, request):
    """No test sees the developer's data, and subprocesses find the parrot engine."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "plugin"))
    if "encoder" in request.fixturenames:
        monkeypatch.delenv("SOCIOLECT_ENCODER__ENABLED")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_luck(monkeypatch):
    """A conversation that is given no seed, as none is in Discord, still draws the same numbers each run."""

    def seeded(seed):
        return random.Random(seed or 0)

    random.seed(0)
    monkeypatch.setattr(prompt, "random", SimpleNamespace(Random=seeded))
    monkeypatch.setattr(mrdf_conversation, "Random", seeded)


@pytest.fixture(autouse=True)
def _same_log_level_afterwards():
    """A command that is run in this process changes it, and later tests count what they log."""
    logger = logging.getLogger("sociolect")
    level = logger.level
    yield
    logger.setLevel(level)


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


@pytest.fixture
async def env(settings, request):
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
def burst_seconds():
    """Parametrize this with more where a test needs several events to arrive within one turn."""
    return 0.3


@pytest.fixture
async def discord(tmp_path, guilds, burst_seconds):
    """A stand-in for Discord on loopback, and settings for the bots that it starts."""
    chat = f"[chat]\nburst_seconds = {burst_seconds}\n"
    (tmp_path / "bot.toml").write_text(f"{chat}[training]\nuse_discord_logs = true\n")
    async with Discord(guilds) as discord:
        yield discord


@pytest.fixture
def sociolect(tmp_path):
    """The `sociolect` command, run in the test's folder."""
    return Terminal(tmp_path)
