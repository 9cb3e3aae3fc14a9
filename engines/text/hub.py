"""Finds a pretrained model's files: a local folder, the Hugging Face cache, or a first download."""

import errno
import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import (
    HfApi,
    HfFileMetadata,
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
)
from huggingface_hub.errors import (
    GatedRepoError,
    HFValidationError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.file_download import http_get, repo_folder_name
from huggingface_hub.utils import build_hf_headers, validate_repo_id  # type: ignore[attr-defined]
from tqdm.auto import tqdm

from sociolect.engines.errors import SociolectError

log = logging.getLogger(__name__)

Progress = Callable[[int, int], None]
"""Told the bytes done and the bytes in all. If it raises, the download stops and can be resumed."""

_BACKBONE_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "model*.safetensors*",
)
_SAMPLE_BYTES = 1 << 20
_SPARE_BYTES = 100_000_000  # the database usually shares the disk


def lasting_name(name: str) -> str:
    """A name for the same model that works from any working directory."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def find(name: str, revision: str | None = None, *, patterns: Sequence[str] = ()) -> Path | None:
    """The model's folder, or None if it has yet to be downloaded. Never touches the network.

    Each of `patterns` must match a file. Without them, the files are those of a causal language model.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _complete(folder, patterns):
            raise SociolectError(f"The folder {folder} should hold {_needs(patterns)}.")
        return folder
    try:
        validate_repo_id(name)
    except HFValidationError:
        raise SociolectError(
            f"{name!r} is neither a folder nor a model's name on huggingface.co. Check it in the settings."
        ) from None
    reference = _cache(name) / "refs" / (revision or "main")
    commit = reference.read_text() if reference.is_file() else revision
    if commit and _complete(folder := _cache(name) / "snapshots" / commit, patterns):
        return folder
    return None


def fetch(
    name: str, revision: str | None = None, progress: Progress | None = None, *, patterns: Sequence[str] = ()
) -> Path:
    """The model's folder, downloaded first if need be. It starts no thread, so it never delays an exit."""
    if folder := find(name, revision, patterns=patterns):
        return folder
    try:
        _download(name, revision, patterns, progress)
    except SociolectError:
        raise
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        raise SociolectError(_explain(error, name, revision)) from error
    if folder := find(name, revision, patterns=patterns):
        return folder
    raise SociolectError(f"{name} does not hold {_needs(patterns)}. Choose another model.")


def fingerprint(weights: Iterable[Path]) -> str:
    """Tells one set of weights from another, under any name, without reading them all."""
    digest = hashlib.sha256()
    for path in sorted(weights):
        with path.open("rb") as file:
            for quarter in range(4):
                file.seek(path.stat().st_size * quarter // 4)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def in_words(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(1, round(size / 1e6))} MB"


def _cache(name: str) -> Path:
    return Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=name, repo_type="model"))


def _needs(patterns: Sequence[str]) -> str:
    return ", ".join(patterns) or "a language model with config.json, tokenizer.json and model.safetensors"


def _complete(folder: Path, patterns: Sequence[str]) -> bool:
    if patterns:
        return all(any(path.exists() for path in folder.glob(pattern)) for pattern in patterns)
    index = folder / "model.safetensors.index.json"
    try:
        weights = [*json.loads(index.read_bytes())["weight_map"].values()] if index.exists() else []
    except (ValueError, KeyError):
        raise SociolectError(f"{index} is damaged. Delete it and download the model again.") from None
    needed = {"config.json", "tokenizer.json", *(weights or ["model.safetensors"])}
    return all((folder / file).exists() for file in needed)


def _download(name: str, revision: str | None, patterns: Sequence[str], progress: Progress | None) -> None:
    """The client throws a broken download away, so this fills its cache's `blobs` and lets it link them."""
    listing = HfApi().model_info(name, revision=revision, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
    wanted = patterns or _BACKBONE_FILES
    names = [it.rfilename for it in listing.siblings or ()]
    urls = {
        file: hf_hub_url(name, file, revision=listing.sha)
        # Weights come last, so a folder that has them has the optional files too.
        for file in sorted(names, key=lambda file: file.endswith(".safetensors"))
        if any(fnmatchcase(file, pattern) for pattern in wanted)
    }
    files = {file: get_hf_file_metadata(url) for file, url in urls.items()}
    blobs = _cache(name) / "blobs"
    blobs.mkdir(parents=True, exist_ok=True)
    with FileLock(blobs.with_name("download.lock")):
        meter = _Meter(
            name, {blobs / Path(str(it.etag)).name: it.size or 0 for it in files.values()}, progress
        )
        free = shutil.disk_usage(blobs).free
        if 0 < meter.left > free - _SPARE_BYTES:
            raise SociolectError(
                f"{name} needs {in_words(meter.left + _SPARE_BYTES)} of disk space in {blobs.parents[1]}, "
                f"and {in_words(free)} is free. Make room, or set HF_HOME to a folder on a larger disk."
            )
        log.info("Downloading %s (%s) from huggingface.co. This happens once.", name, in_words(meter.total))
        meter.report()
        for file, metadata in files.items():
            if not (blob := blobs / Path(str(metadata.etag)).name).exists():
                _resume(urls[file], metadata, blob, meter)
            hf_hub_download(name, file, revision=revision, tqdm_class=meter.bar)
        meter.report()


def _partial(blob: Path) -> Path:
    return blob.with_name(f"{blob.name}.incomplete")


def _resume(url: str, metadata: HfFileMetadata, blob: Path, meter: "_Meter") -> None:
    partial = _partial(blob)
    with partial.open("ab") as file:
        if file.tell() > (metadata.size or 0):
            file.truncate(file.seek(0))
        http_get(
            url,
            file,
            resume_size=file.tell(),
            headers=build_hf_headers(),
            expected_size=metadata.size,
            tqdm_class=meter.bar,
        )
    # A large file is named by its SHA-256. This catches a part that a power cut spoilt.
    if len(blob.name) == 64:
        with partial.open("rb") as saved:
            digest = hashlib.file_digest(saved, "sha256").hexdigest()
        if digest != blob.name:
            partial.unlink()
            raise SociolectError(f"The download of {meter.name} was damaged, so it was deleted. Try again.")
    partial.replace(blob)


class _Meter:
    """Reports what is on the disk: to the caller as it grows, and to the log every tenth."""

    def __init__(self, name: str, sizes: dict[Path, int], progress: Progress | None) -> None:
        self.name, self._sizes, self._progress = name, sizes, progress
        self.total, self._tenths = sum(sizes.values()), 0
        report = self.report

        class Bar(tqdm):  # type: ignore[type-arg]
            monitor_interval = 0  # or tqdm leaves a thread in the host

            def __init__(self, *args: Any, **options: Any) -> None:
                options["disable"] = True
                super().__init__(*args, **options)

            def update(self, n: float | None = 1) -> None:
                report()

        self.bar: Any = Bar

    @property
    def left(self) -> int:
        missing = {_partial(blob): size for blob, size in self._sizes.items() if not blob.exists()}
        return sum(max(0, size - (it.stat().st_size if it.exists() else 0)) for it, size in missing.items())

    def report(self) -> None:
        done = self.total - self.left
        if self.total and (tenths := 10 * done // self.total) > self._tenths:
            self._tenths = tenths
            log.info("%s: %s of %s downloaded.", self.name, in_words(done), in_words(self.total))
        if self._progress:
            self._progress(done, self.total)


def _explain(error: Exception, name: str, revision: str | None) -> str:
    match error:
        case GatedRepoError():
            return (
                f"{name} is gated: its publisher must let you in. Accept the terms at "
                f"https://huggingface.co/{name}, then set HF_TOKEN to an access token of that account."
            )
        case RevisionNotFoundError():
            return f"{name} has no revision {revision} on huggingface.co. Choose another model."
        case RepositoryNotFoundError():
            return (
                f"There is no folder or public model called {name!r}. Check the name in the settings. "
                "For a private model, set HF_TOKEN to an access token that can read it."
            )
        case OfflineModeIsEnabled():
            remedy = "HF_HUB_OFFLINE is set. Unset it for the first run"
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            remedy = f"The disk that holds {constants.HF_HUB_CACHE} is full. Make room and try again"
        case OSError(errno=errno.EACCES | errno.EROFS | errno.ENOTDIR):
            remedy = f"{constants.HF_HUB_CACHE} cannot be written. Set HF_HOME to a folder that can"
        case _:
            remedy = "Check the connection and try again: the download goes on from where it stopped"
    return f"Could not download {name} from huggingface.co, which is needed once. {remedy}."
