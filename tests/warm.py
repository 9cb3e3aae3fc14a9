"""Downloads the tests' models and compiles the 8-bit decoder. `make test` runs it first.

Left to the tests, each worker would do this for itself, inside some test's time limit. And two processes
that compile at once can spoil Numba's cache, which has no lock.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from sociolect.engines import SociolectError
from sociolect.engines.glba.profiles import named
from sociolect.engines.text import encoder, hub
from tests.ollama import find_ollama

SECOND_ARCHITECTURE = "distilbert/distilgpt2"
OLLAMAS_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def fetch(name, revision=None, patterns=()):
    """Each try goes on from where the last one stopped. A test that lacks its model will say so."""
    for pause in (0, 2, 10):
        time.sleep(pause)
        try:
            return hub.fetch(name, revision, patterns=patterns)
        except SociolectError as error:
            print(error, file=sys.stderr)
    return None


def run(backbone):
    from sociolect.engines.glba.backbones.language_model import LanguageModel  # slow, so beside the download

    lm = LanguageModel(named(backbone))
    lm.backbone.logits(lm.opening.states)


def main():
    small = named("small")
    models = [(small.model, small.revision), (encoder.NAME, encoder.REVISION, encoder._FILES)]
    models += [(SECOND_ARCHITECTURE,), *([(OLLAMAS_MODEL,)] if find_ollama() else [])]
    with ThreadPoolExecutor(len(models)) as threads, TemporaryDirectory() as scratch:
        downloads = [threads.submit(fetch, *model) for model in models]
        from tests.glba.tiny import build_tiny_backbone

        run(str(build_tiny_backbone(Path(scratch))))
        for download in downloads:
            download.result()
    if small.is_at_hand():
        run("small")  # which saves its 8-bit copy


if __name__ == "__main__":
    main()
