import pytest
import torch

from sociolect.engines.glba import GlbaEngine
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.profiles import named
from sociolect.engines.glba.training.starter import ensure_starter
from tests.glba.chats import chat, train


@pytest.fixture
def two_threads():
    """Every other test has one."""
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny_lm(tiny_backbone):
    return LanguageModel(named(str(tiny_backbone)))


@pytest.fixture(scope="session")
def engine_folder(tiny_lm, tmp_path_factory):
    """Holds the tiny backbone's starter, so that it is trained once."""
    folder = tmp_path_factory.mktemp("engine")
    ensure_starter(tiny_lm, folder, lambda *_: None)
    return folder


@pytest.fixture
async def engine(tiny_backbone, engine_folder):
    engine = GlbaEngine(GlbaEngine.Options(backbone=str(tiny_backbone)), engine_folder)
    yield engine
    await engine.close()


@pytest.fixture(scope="session")
def trained(tiny_backbone, engine_folder, tmp_path_factory):
    """A version taught by ana and ben, and its report."""
    engine = GlbaEngine(GlbaEngine.Options(backbone=str(tiny_backbone)), engine_folder)
    return train(engine, chat(400), tmp_path_factory.mktemp("server"))
