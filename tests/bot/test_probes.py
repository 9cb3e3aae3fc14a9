"""`sociolect eval --probes`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from sociolect.bot.cli import main
from sociolect.bot.cli.score import Probe

PROBES = [
    {"kind": "sense", "input": "It’s Four", "accept": "it's four"},
    {"kind": "sense", "input": "four or five", "accept": "four", "reject": "five"},
    {"kind": "sense", "input": "dunno", "reject": "five"},
    {"kind": "far", "history": ["door code 4417", "ok"], "input": "context", "accept": "4417"},
    {"kind": "language", "input": "no tengo ganas de limpiar la casa", "language": "es"},
    {"kind": "language", "input": "i don't feel like cleaning the house", "language": "es"},
]


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.umask", lambda mask: 0)

    def run(content, *options):
        Path("probes.jsonl").write_bytes(content)
        arguments = ["eval", "--probes", "probes.jsonl", "--engine", "parrot", *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return run


def test_every_reply_is_shown_and_then_each_kinds_share(evaluate):
    from_notepad = "\r\n\r\n".join(map(json.dumps, PROBES)).encode("utf-8-sig")
    lines = [" ".join(line.split()) for line in evaluate(from_notepad).stdout.splitlines()]
    assert [line[:4] for line in lines[:6]] == ["pass", "FAIL", "FAIL", "pass", "pass", "FAIL"]
    assert lines[2] == "FAIL 5 sense: dunno → (no reply)"
    assert lines[7:] == ["sense 1 of 3 33%", "far 1 of 1 100%", "language 1 of 2 50%", "all 3 of 6 50%"]

    result = json.loads(evaluate(from_notepad, "--json").stdout)
    assert (result["passed"], result["kinds"]["sense"]) == (3, {"passed": 1, "of": 3})
    assert result["probes"][1]["replies"] == ["[None] four or five"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "holds no probes"),
        (b'{"input": "a", "accept": "a"}\nhello', "Line 2 is not a probe (Invalid JSON"),
        (b'{"input": "a", "accept": "("}', "accept: Input should be a valid regular expression"),
        (b'{"input": "a", "accept": "a", "rejekt": "b"}', "rejekt: Extra inputs"),
        (b'{"input": "a"}', 'it needs "accept"'),
        (b'{"input": "a", "language": "Spanish"}', "must be one of ar, bg"),
        (b'{"input": "a", "accept": "a", "style": "wizard"}', "no group called"),
        ('{"input": "a", "accept": "a"}'.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_asked(evaluate, content, cause):
    result = evaluate(content)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize("file", sorted((Path(__file__).parents[2] / "benchmarks/probes").glob("*.jsonl")))
def test_the_benchmarks_probes_can_be_read_and_silence_passes_none(file):
    probes = [Probe.model_validate_json(line) for line in file.read_text(encoding="utf-8").splitlines()]
    assert probes
    assert not any(probe.passes("", {"en"}) for probe in probes)
