"""Carries an unfinished LSTM run through to its end on several processes or machines:

    torchrun --nproc-per-node 8 -m sociolect.engines.glba.lstm data/servers/ID/cache/glba/lstm

`sociolect train` then makes a version of it.
"""

import math
import os
from pathlib import Path

import click
import torch
from torch import distributed
from tqdm import tqdm

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba.training.lstm.descent import LstmTrainer, check_memory
from sociolect.engines.glba.training.lstm.run import Run


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=math.inf, help="The time budget.")
def main(folder: Path, minutes: float) -> None:
    os.umask(0o077)
    run, device = Run(folder), torch.device("cpu")
    if (plan := run.plan()) is None:
        raise click.ClickException(
            f"{folder} holds no run. Begin one with `sociolect train --backbone lstm`."
        )
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.index >= (gpus := torch.cuda.device_count()):
            raise click.ClickException(f"Each process needs a GPU of its own: use --nproc-per-node={gpus}.")
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    first = os.environ.get("RANK", "0") == "0"
    try:
        check_memory(plan, device)
        with tqdm(
            total=1.0, bar_format="{desc}{percentage:3.0f}%|{bar}| {elapsed}", disable=not first
        ) as bar:

            def show(stage: str, done: float) -> None:
                bar.set_description(stage, refresh=False)
                bar.update(done - bar.n)

            LstmTrainer(run, plan, device).finish(60 * minutes, show)
    except SociolectError as error:
        raise click.ClickException(str(error)) from error
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


if __name__ == "__main__":
    main()
