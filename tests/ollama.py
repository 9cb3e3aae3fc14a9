"""A real Ollama on a free loopback port, serving a model that it makes from safetensors."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

# SmolLM2's own chat template. Ollama doesn't recognise it, and would join the messages with no roles.
MODELFILE = '''FROM {weights}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_ctx 2048
PARAMETER num_thread {threads}
'''


def find_ollama():
    """On the PATH, or where `.ci/run` installs it."""
    return shutil.which("ollama") or shutil.which("ollama", path=Path(__file__).parents[1] / ".ollama/bin")


@contextmanager
def serving(weights: Path, home: Path, name: str, *, threads: int = 1, quantize: str | None = None):
    """Yields the API's root. A model that `home` already holds is not made again."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    home.mkdir(parents=True, exist_ok=True)
    ollama, host = find_ollama(), "{}:{}".format(*address)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    with (home / "log").open("w") as log:
        server = subprocess.Popen([ollama, "serve"], env=env, stdout=log, stderr=log, start_new_session=True)
    try:
        while subprocess.run([ollama, "list"], env=env, capture_output=True).returncode:
            assert server.poll() is None, (home / "log").read_text()
            time.sleep(0.2)
        if subprocess.run([ollama, "show", name], env=env, capture_output=True).returncode:
            # Copied, as Ollama follows no link out of the folder, and the Hugging Face cache is all links.
            shutil.copytree(weights, home / "weights", dirs_exist_ok=True)
            (home / "Modelfile").write_text(MODELFILE.format(weights=home / "weights", threads=threads))
            create = [
                ollama,
                "create",
                name,
                "-f",
                home / "Modelfile",
                *(["-q", quantize] if quantize else []),
            ]
            made = subprocess.run(create, env=env, capture_output=True, text=True)
            assert made.returncode == 0, made.stderr[-500:]
            shutil.rmtree(home / "weights")
        yield f"http://{host}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # its own session, which holds the model's runner too
        server.wait()
