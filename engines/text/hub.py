"""Finds a backbone's files: a local folder, the Hugging Face cache, or a first download."""

import hashlib
import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.utils import HFValidationError, validate_repo_id  # type: ignore[attr-defined]
from tqdm.auto import tqdm

from sociolect.engines.errors import SociolectError

log = logging.getLogger(__name__)

_WANTED = ["config.json", "tokenizer.json", "tokenizer_config.json", "model*.safetensors*"]
_NEEDS = "a causal language model with config.json, tokenizer.json and model.safetensors"
_SAMPLE_BYTES = 1 << 20


class _NoBar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # or tqdm leaves a thread in the host

    def __init__(self, *args: Any, **options: Any) -> None:
        options["disable"] = True
        super().__init__(*args, **options)


def lasting_name(name: str) -> str:
    """A name for the same backbone that works from any working directory."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def find(name: str) -> Path | None:
    """The backbone's folder, or None if it has yet to be downloaded. Never touches the network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _complete(folder):
            raise SociolectError(f"The backbone folder {folder} should hold {_NEEDS}.")
        return folder
    try:
        validate_repo_id(name)
    except HFValidationError:
        raise SociolectError(
            f"The backbone {name!r} is neither a folder nor a model's name on huggingface.co. "
            "Check `backbone` under [engines.glba]."
        ) from None
    config = try_to_load_from_cache(name, "config.json")
    return Path(config).parent if isinstance(config, str) and _complete(Path(config).parent) else None


def fetch(name: str) -> Path:
    """The backbone's folder, downloaded first if need be."""
    if folder := find(name):
        return folder
    log.info("Downloading %s from huggingface.co. This happens once.", name)
    try:
        folder = Path(snapshot_download(name, allow_patterns=_WANTED, tqdm_class=_NoBar))
    except RepositoryNotFoundError as error:
        raise SociolectError(
            f"There is no folder or public model called {name!r}. Check `backbone` under [engines.glba]."
        ) from error
    except Exception as error:  # the hub's client lets its HTTP and storage libraries' own errors through
        raise SociolectError(
            f"Could not download {name} from huggingface.co, which is needed once. Check the connection and "
            "the free disk space and try again, or set `backbone` under [engines.glba] to a local folder."
        ) from error
    if not _complete(folder):
        raise SociolectError(f"{name} did not download as {_NEEDS}. Try again, or choose another backbone.")
    return folder


def fingerprint(weights: Iterable[Path]) -> str:
    """Tells one set of weights from another, under any name, without reading them all."""
    digest = hashlib.sha256()
    for path in sorted(weights):
        with path.open("rb") as file:
            for quarter in range(4):
                file.seek(path.stat().st_size * quarter // 4)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def _complete(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = (
        json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    )
    return all((folder / name).exists() for name in {"config.json", "tokenizer.json", *weights})
