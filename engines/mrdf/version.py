"""A trained version on disk: an index of exchanges, and its description."""

from pathlib import Path
from typing import Final, Literal

from pydantic import BaseModel

from sociolect.engines import SociolectError
from sociolect.engines.mrdf.exchanges import ExchangeIndex

FORMAT: Final = 1
_DESCRIPTION = "mrdf.json"


class _Description(BaseModel):
    format: Literal[1]
    exchanges: int
    last_key: int  # chat logged after this message is learnt as it comes


def write_version(folder: Path, index: ExchangeIndex, last_key: int) -> None:
    index.save(folder)
    description = _Description(format=FORMAT, exchanges=len(index), last_key=last_key)
    (folder / _DESCRIPTION).write_text(description.model_dump_json())


def read_version(folder: Path | None) -> tuple[ExchangeIndex, int]:
    """The index, mapped into memory, and the last key. No folder gives an empty index."""
    if folder is None:
        return ExchangeIndex.build([]), 0
    problem = SociolectError("This MRDF version is damaged, or of another release. Train MRDF again.")
    try:
        description = _Description.model_validate_json((folder / _DESCRIPTION).read_bytes())
        index = ExchangeIndex.open(folder)
    except (OSError, ValueError, EOFError) as error:
        raise problem from error
    if (
        not len(index) == len(index.keys) == description.exchanges
        or len(index.starts) != len(index.hashes) + 1
    ):
        raise problem
    return index, description.last_key
