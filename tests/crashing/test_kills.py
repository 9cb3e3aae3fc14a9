"""One `kill -9` in each phase. benchmarks/kills.py runs a hundred."""

import pytest

from tests.crashing.kills import PHASES, Killer


@pytest.fixture(scope="module")
def killer(tmp_path_factory):
    return Killer(tmp_path_factory.mktemp("kills"))


@pytest.mark.parametrize("phase", PHASES)
async def test_a_kill_loses_nothing_that_was_acknowledged(killer, phase):
    await killer.kill(phase, seed=0)
