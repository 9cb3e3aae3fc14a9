import math

import pytest

from sociolect.engines.mrdf import conversation
from tests.mrdf.talk import Archive, load, shop


@pytest.fixture(autouse=True)
def no_fillers(monkeypatch):
    """However slow the machine is."""
    monkeypatch.setattr(conversation, "_SLOW_SECONDS", math.inf)


@pytest.fixture
async def opened(tmp_path):
    """Loads models that share one cache, and closes them afterwards."""
    models = []

    async def open_model(archive, version=None, encoder=None):
        models.append(await load(archive, tmp_path / "cache", version, encoder))
        return models[-1]

    yield open_model
    for model in models:
        await model.close()


@pytest.fixture
async def baker(opened):
    return await opened(Archive(shop()))
