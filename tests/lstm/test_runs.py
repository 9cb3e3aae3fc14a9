"""Long runs: checkpoints, resuming, several processes, and what stops a run."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from sociolect.engines import SociolectError
from sociolect.engines.glba.training.lstm import descent
from sociolect.engines.glba.training.lstm.run import Run
from tests.glba.chats import train
from tests.lstm.small import japanese_chat, lstm_engine

CHAT = japanese_chat(60)
SHORT = {"pretraining_epochs": 2, "labelled_epochs": 2, "batch": 11}


class Killed(Exception):
    pass


@pytest.fixture
def interrupt(tmp_path, monkeypatch):
    """Start a run and end it abruptly, three steps into a stage."""

    def interrupt(engine, stage=0):
        steps = []

        def progress(name, _done):
            steps.append(name)
            if steps.count(descent.STAGES[stage]) == 3:
                raise Killed

        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(descent, "CHECKPOINT_SECONDS", 0)
            train(engine, CHAT, tmp_path, "killed", progress=progress)
        return Run(tmp_path / "cache" / "lstm")

    return interrupt


@pytest.mark.parametrize("stage", [0, 1])
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(interrupt, stage, tmp_path):
    engine = lstm_engine(tmp_path, **SHORT, dropout=0.2)
    unbroken, _ = train(engine, CHAT, tmp_path)
    run = interrupt(engine, stage)
    stages = []
    resumed, report = train(engine, CHAT, tmp_path, "v2", progress=lambda it, _: stages.append(it))
    assert "resumed" in report.notes[0]
    assert (descent.STAGES[0] in stages) == (stage == 0)
    torch.testing.assert_close(
        *(load_file(it / "network.safetensors") for it in (unbroken, resumed)), rtol=0, atol=0
    )
    assert not run.folder.exists()


def test_a_resume_with_changed_settings_is_refused_and_the_checkpoint_kept(interrupt, tmp_path):
    run = interrupt(lstm_engine(tmp_path, **SHORT))
    changed = lstm_engine(tmp_path, **SHORT, decoder_cells=8)
    with pytest.raises(SociolectError, match=r"decoder_cells was 24 and is 8\. .*--fresh"):
        train(changed, CHAT, tmp_path)
    assert run.checkpoint()["position"]["step"] == 3

    (run.folder / "checkpoint.pt").write_bytes(b"PK")
    with pytest.raises(SociolectError, match=r"damaged.*--fresh"):
        train(lstm_engine(tmp_path, **SHORT), CHAT, tmp_path, "v2")
    assert train(changed, CHAT, tmp_path, "v3", fresh=True)[1].better


@pytest.mark.parametrize(("chat", "note"), [(japanese_chat(62), "resumed"), (japanese_chat(59), "discarded")])
def test_a_few_new_messages_leave_a_run_standing_and_deleted_ones_do_not(interrupt, chat, note, tmp_path):
    engine = lstm_engine(tmp_path, **SHORT)
    interrupt(engine)
    assert note in train(engine, chat, tmp_path)[1].notes[0]


def test_two_processes_under_torchrun_learn_what_one_does(interrupt, tmp_path):
    engine = lstm_engine(tmp_path, **SHORT)
    run = interrupt(engine)
    alone = Run(shutil.copytree(run.folder, tmp_path / "alone"))
    start = run.checkpoint()["network"]
    one = (
        descent.LstmTrainer(alone, alone.plan(), torch.device("cpu"))
        .finish(1e6, lambda *_: None)
        .state_dict()
    )

    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, "--nproc-per-node=2", "-m", "sociolect.engines.glba.lstm", run.folder],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        check=True,
    )
    torch.testing.assert_close(run.checkpoint()["network"], one, rtol=0, atol=2e-3)
    assert (start["embeddings"] - one["embeddings"]).abs().max() > 0.05

    version, _ = train(engine, CHAT, tmp_path)
    published = load_file(version / "network.safetensors")["embeddings"].float()
    torch.testing.assert_close(published, one["embeddings"], rtol=0, atol=4e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learning_rate": 1000}, "loss diverged.*Lower `learning_rate`"),
        ({"learning_rate": 1e30}, "loss diverged"),
        ({"decoder_cells": 2_000_000}, "needs about .* GB of memory, and there is"),
        ({"pretraining_epochs": 0, "labelled_epochs": 0}, "nothing to train on"),
        ({"backbone": "lstm:talks-like-you"}, "needs word vectors"),
    ],
)
def test_a_run_that_cannot_work_says_why_and_leaves_nothing(changes, message, tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(SociolectError, match=message):
        train(lstm_engine(tmp_path, **changes), CHAT, tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
