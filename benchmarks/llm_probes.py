"""Runs probes through the llm engine, with a real Ollama behind it.

    python -m benchmarks.llm_probes benchmarks/probes/test.jsonl

It needs `ollama` on the PATH. The first run makes an 8-bit model, and keeps it in --work.
"""

import os
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from sociolect.engines.text import hub
from tests.ollama import find_ollama, serving


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("probes", type=Path, nargs="+")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct", help="a SmolLM2")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--work", type=Path, default=Path(gettempdir()) / "sociolect-ollama")
    arguments = parser.parse_args()
    if not find_ollama():
        sys.exit("Install Ollama first.")
    name = f"{arguments.model.split('/')[-1].lower()}-{arguments.threads}"
    weights = hub.fetch(arguments.model)
    with (
        serving(weights, arguments.work, name, threads=arguments.threads, quantize="q8_0") as url,
        TemporaryDirectory() as data,
    ):
        settings = {"DATA_DIR": data, "ENGINES__LLM__URL": url, "ENGINES__LLM__MODEL": name}
        env = os.environ | {f"SOCIOLECT_{key}": value for key, value in settings.items()}
        for probes in arguments.probes:
            command = [
                sys.executable,
                "-m",
                "sociolect.bot.cli",
                "eval",
                "--engine",
                "llm",
                "--probes",
                probes,
            ]
            subprocess.run(command, env=env, check=True)


if __name__ == "__main__":
    main()
