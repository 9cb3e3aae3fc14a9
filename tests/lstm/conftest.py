import pytest

from sociolect.engines.glba.training import fitting, trainer
from tests.glba.chats import train
from tests.lstm.small import japanese_chat, lstm_engine


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    """The head has tests of its own."""
    monkeypatch.setattr(fitting, "_MOST_CHECKS", 1)
    monkeypatch.setattr(trainer, "_SAMPLES", 2)


@pytest.fixture(scope="session")
def japanese(tmp_path_factory):
    """A version's folder and its report."""
    folder = tmp_path_factory.mktemp("japanese")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "_MOST_CHECKS", 3)
        return train(lstm_engine(folder, pretraining_epochs=10), japanese_chat(250), folder)
