"""The manual's links and examples. `make lint` checks that its generated parts are current."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from sociolect.bot.chat.outgoing import FAILURE
from tests.chats import write_chat
from tests.host import visit_host

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/**/*.md")])]
EXAMPLES = ROOT / "docs/examples"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_named_file_exists(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    folders = "bot|engines|migrations|tests|docs|deploy|benchmarks"
    for name in re.findall(rf"(?<![\w/.])(?:{folders})/[\w/]+\.\w+", page.read_text()):
        assert (ROOT / name).exists(), name


def test_every_benchmark_is_in_the_index():
    index = (ROOT / "docs/benchmarks.md").read_text()
    scripts = [path.stem for path in ROOT.glob("benchmarks/*.py") if "__main__" in path.read_text()]
    assert [script for script in scripts if not re.search(rf"benchmarks[./]{script}\b", index)] == []


async def test_the_host_bot_chats_with_mrdf_and_never_imports_torch():
    Path("bot.toml").write_text("[chat]\nburst_seconds = 0\n")
    reply, imported = await visit_host(EXAMPLES, "mrdf", "hello")
    assert reply != FAILURE
    assert "sociolect.engines.mrdf.engine" in imported
    assert not {"numba", "torch", "transformers"} & imported


def test_the_engine_trains_and_chats(sociolect):
    package = EXAMPLES / "catchphrases"
    [(group, entries)] = tomllib.loads((package / "pyproject.toml").read_text())["project"][
        "entry-points"
    ].items()
    installed = Path("site/catchphrases-1.0.dist-info").absolute()
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: catchphrases\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text(f"[{group}]\ncatchphrases = {entries['catchphrases']}\n")
    env = {"PYTHONPATH": f"{installed.parent}{os.pathsep}{package}"}
    write_chat("chat.jsonl")
    sociolect("import", "chat.jsonl")
    sociolect("train", "--engine", "catchphrases", env=env)
    said = sociolect("chat", "--engine", "catchphrases", "--style", "Mo", stdin="hi\n", env=env).stdout
    assert re.fullmatch(r"bot> [A-Z]{4,}!\n", said)


def test_the_wheel_holds_every_file_and_takes_no_name_but_its_own():
    parts = ("bot", "engines", "migrations")
    for part in parts:
        shutil.copytree(ROOT / part, f"source/{part}", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    sources = {path.relative_to("source").as_posix() for path in Path("source").rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-P", "-c", build], cwd="source", check=True, capture_output=True)
    [wheel] = Path().glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"sociolect/{name}" for name in sources}
