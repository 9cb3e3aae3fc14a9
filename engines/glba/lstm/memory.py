"""Refuses a network that could not be trained here, before any of it is allocated."""

import os
from contextlib import suppress
from pathlib import Path

import torch

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.lstm.network import Network
from sociolect.engines.glba.lstm.run import Blueprint

_COPIES = 6  # the weights, their gradients, Adam's two averages, the best so far, and room to load or save
_KEPT_A_CELL = 16  # numbers that a token leaves in each cell for the backward pass
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_memory(blueprint: Blueprint, device: torch.device) -> None:
    recipe = blueprint.recipe
    with torch.device("meta"):
        network = Network(recipe, blueprint.vocabulary, len(blueprint.groups))
    weights = sum(parameter.numel() for parameter in network.parameters())
    cells = network.encoder.width * recipe.encoder_layers + recipe.decoder_cells
    a_token = _KEPT_A_CELL * cells + blueprint.vocabulary // 2
    needed, limit = 4 * (_COPIES * weights + recipe.batch * recipe.longest * a_token), _memory(device)
    if needed > limit:
        raise SociolectError(
            f"Training this network of {weights / 1e6:,.0f} million weights needs about "
            f"{needed / 1e9:,.1f} GB of memory, and there is {limit / 1e9:,.1f} GB. Lower the cells, "
            "vocabulary or batch under [engines.glba.lstm], or leave plain `lstm` to size itself."
        )


def _memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or "max"
            limits.append(int(Path(name).read_text()))
    return min(limits)
