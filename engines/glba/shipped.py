"""What comes with the package: the starter chat, and what was trained on it for the default backbone."""

from importlib.resources import files
from pathlib import Path

DEFAULT_BACKBONE = "HuggingFaceTB/SmolLM2-360M-Instruct"


def starter_folder() -> Path:
    return Path(str(files("sociolect.engines.glba") / "starter"))


def adapter_file() -> Path:
    return starter_folder() / "adapter.safetensors"


def head_folder() -> Path:
    return starter_folder() / "head"


def critic_file() -> Path:
    return starter_folder() / "critic" / "critic.safetensors"


def graded_file() -> Path:
    return starter_folder() / "critic" / "graded.jsonl"
