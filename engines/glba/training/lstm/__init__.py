"""Makes a version on the LSTM: first the network, and then the head, as on any other backbone."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from sociolect.engines.errors import SociolectError
from sociolect.engines.glba import profiles
from sociolect.engines.glba.backbones.formats import TOKENIZER
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.backbones.lstm import LstmBackbone
from sociolect.engines.glba.training.clock import Clock
from sociolect.engines.glba.training.fitting import Dataset, Outcome, fit_version
from sociolect.engines.glba.training.lstm.descent import Diverged, LstmTrainer, check_memory
from sociolect.engines.glba.training.lstm.run import LstmSettings, Plan, Run, prepare, unfinished
from sociolect.engines.glba.training.passages import Answer, in_reading_order

log = logging.getLogger(__name__)

_HEAD_SHARE, _HEAD_SECONDS = 0.35, 75.0  # whichever is less
_LONG_RUN = 3600


def fit_lstm(
    answers: Sequence[Answer],
    groups: Sequence[str],
    settings: LstmSettings,
    run: Run,
    output: Path,
    clock: Clock,
    seed: int,
    notes: list[str],
) -> tuple[LanguageModel, Outcome]:
    """Write the network to `output`. The run's folder is left for the caller to delete when all is safe."""
    clock.begin("Learning the vocabulary", until=0.02)
    plan = unfinished(run, settings, answers)
    if plan:
        notes.append("An unfinished run was resumed from its checkpoint.")
    elif run.has_checkpoint:
        notes.append("An unfinished run was discarded, because the messages have changed since.")
    plan = plan or prepare(run, settings, answers, groups, clock.seconds, seed)
    if clock.seconds >= _LONG_RUN:
        log.info("Checkpoints go to %s. Stop at any time, and train again to resume.", run.folder)
    with torch.random.fork_rng():
        _train_network(
            run, plan, output, clock.part(1 - min(_HEAD_SHARE, _HEAD_SECONDS / clock.seconds)), notes
        )

    # The head learns how far to trust the network, so it reads only messages that the network never saw.
    lm, messages = (
        LanguageModel(profiles.named(settings.preset), output),
        [answer.message for answer in answers],
    )
    unseen = (answer.passage for answer in answers if answer.message.lot <= plan.unseen)
    dataset = Dataset(messages, in_reading_order(unseen, messages), groups, held_out=plan.held_out)
    outcome = fit_version(lm, dataset, clock.part(1), None, seed)
    description = outcome.version.description.model_copy(update={"decoding": plan.recipe.decoding})
    return lm, replace(outcome, version=replace(outcome.version, description=description))


def _train_network(run: Run, plan: Plan, output: Path, clock: Clock, notes: list[str]) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        check_memory(plan, device)
        descent = LstmTrainer(run, plan, device)
        network = descent.finish(clock.seconds, clock.show)
    except SociolectError as error:
        if isinstance(error, Diverged) or not run.has_checkpoint:
            run.discard()
        raise
    output.mkdir(exist_ok=True)
    LstmBackbone.save(network, plan, output)
    shutil.copy(run.folder / TOKENIZER, output)
    notes.append(
        f"The network has {sum(it.numel() for it in network.parameters()):,} weights and "
        f"{plan.vocabulary:,} pieces of words, and read its messages {descent.epochs:.1f} times over."
    )
