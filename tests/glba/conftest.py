import pytest

from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.reader import Reader
from sociolect.engines.glba.training.starter import ensure_starter
from tests.glba.chats import chat, train
from tests.glba.tiny import build_tiny_backbone


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    return build_tiny_backbone(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_reader(tiny_folder):
    return Reader(str(tiny_folder))


@pytest.fixture(scope="session")
def engine_folder(tiny_reader, tmp_path_factory):
    """Holds the tiny backbone's starter, so that it is trained once."""
    folder = tmp_path_factory.mktemp("engine")
    ensure_starter(tiny_reader, folder, lambda *_: None)
    return folder


@pytest.fixture
async def engine(tiny_folder, engine_folder):
    engine = GlbaEngine(GlbaEngine.Options(backbone=str(tiny_folder)), engine_folder)
    yield engine
    await engine.close()


@pytest.fixture(scope="session")
def trained(tiny_folder, engine_folder, tmp_path_factory):
    """A version taught by ana and ben, and its report."""
    engine = GlbaEngine(GlbaEngine.Options(backbone=str(tiny_folder)), engine_folder)
    return train(engine, chat(400), tmp_path_factory.mktemp("server"))
