"""Downloads, by the real client, from a stand-in for huggingface.co on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from sociolect.engines.errors import SociolectError
from sociolect.engines.text import hub

NAME, COMMIT = "someone/model", "c" * 40
WEIGHTS = bytes(range(256)) * 400
FILES = {
    "model.safetensors": WEIGHTS,
    "config.json": b"{}",
    "tokenizer.json": b"[]",
    "chat_template.jinja": b"{{ messages }}",
    "onnx/model.onnx": b"graph",
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        file = self.path.partition("/resolve/")[2].partition("/")[2]
        if NAME not in self.path:
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if not file:
            listing = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": it} for it in FILES]}
            return self.answer(200, {}, json.dumps(listing).encode())
        if self.server.gated:
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        if self.command == "GET":
            self.server.starts[file] = start
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(FILES[file]).hexdigest()}"'}
        return self.answer(206 if start else 200, headers, FILES[file][start:])

    do_HEAD = do_GET

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.gated, server.starts = False, {}
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 10_000)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def interrupt():
    def progress(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        hub.fetch(NAME, COMMIT, progress)


def test_a_download_reports_its_progress_and_is_then_found_offline(server, monkeypatch, caplog):
    caplog.set_level("INFO", hub.__name__)
    told = []
    assert hub.find(NAME, COMMIT) is None
    folder = hub.fetch(NAME, COMMIT, lambda *sizes: told.append(sizes))
    assert {it.name for it in folder.iterdir()} == FILES.keys() - {"onnx/model.onnx"}
    total = sum(it.stat().st_size for it in folder.iterdir())
    assert told == sorted(told) and told[0] == (0, total) and told[-1] == (total, total) and len(told) > 10
    assert f"Downloading {NAME} (1 MB)" in caplog.text
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert hub.fetch(NAME, COMMIT) == folder
    assert hub.find(NAME, "d" * 40) is None


def test_patterns_choose_the_files(server):
    folder = hub.fetch(NAME, patterns=["onnx/*.onnx"])
    assert server.starts.keys() == {"onnx/model.onnx"}
    assert hub.find(NAME, patterns=["onnx/*.onnx"]) == folder and hub.find(NAME) is None
    with pytest.raises(SociolectError, match="does not hold vocab"):
        hub.fetch(NAME, patterns=["vocab.txt"])


def test_an_interrupted_download_resumes(server):
    interrupt()
    assert hub.find(NAME, COMMIT) is None
    assert (hub.fetch(NAME, COMMIT) / "model.safetensors").read_bytes() == WEIGHTS
    assert server.starts["model.safetensors"] > len(WEIGHTS) / 2


def test_a_spoilt_part_is_never_used(server, tmp_path):
    interrupt()
    [part] = tmp_path.rglob("*.incomplete")
    part.write_bytes(bytes(part.stat().st_size))
    with pytest.raises(SociolectError, match="damaged"):
        hub.fetch(NAME, COMMIT)
    assert (hub.fetch(NAME, COMMIT) / "model.safetensors").read_bytes() == WEIGHTS


def test_each_refusal_names_its_cause(server, monkeypatch):
    with pytest.raises(SociolectError, match="no folder or public model"):
        hub.fetch("someone/else")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2_000_000))
    with pytest.raises(SociolectError, match=r"needs 100 MB of disk space .* 2 MB is free"):
        hub.fetch(NAME)
    server.gated = True
    with pytest.raises(SociolectError, match=r"is gated.*HF_TOKEN"):
        hub.fetch(NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SociolectError, match="HF_HUB_OFFLINE is set"):
        hub.fetch(NAME)
    assert not server.starts
