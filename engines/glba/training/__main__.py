"""Builds a profile's adapter, starter head and critic, in its folder:

    python -m sociolect.engines.glba.training large-2

The folder needs only `profile.json`. Parts that it has already are kept, so delete one to make it again.
"""

import click
from tqdm import tqdm

from sociolect.engines.glba import profiles
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.formats import FORMATS
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.training.adapter import fit_adapter
from sociolect.engines.glba.training.chats import group_chats
from sociolect.engines.glba.training.critic import fit_critic, read_drafts, save_critic
from sociolect.engines.glba.training.starter import train_starter
from sociolect.engines.text import hub

_PARTS = ("adapter", "starter", "critic")


@click.command(help=__doc__)
@click.argument("name", default=profiles.SMALL)
@click.option("--without", multiple=True, type=click.Choice(_PARTS), help="A part to leave out.")
@click.option("--layers", default=0.67, help="The share of the layers to adapt, from the top.")
@click.option("--exchanges", default=200, help="How many the starter head reads in context.")
def main(name: str, without: tuple[str], layers: float, exchanges: int) -> None:
    profile = profiles.named(name)
    if not profile.revision:
        raise click.ClickException(f"No profile with a model and a revision is called {name}.")
    missing = {part for part in _PARTS if part not in without and not getattr(profile, part).exists()}
    folder = hub.fetch(profile.model, profile.revision)
    with tqdm(total=100) as bar:

        def show(stage: str, done: float) -> None:
            bar.set_description(stage, refresh=False)
            bar.update(int(100 * done) - bar.n)

        passes: list[Adapter] = []
        for names in profile.chats if "adapter" in missing else ():
            chats, start = list(group_chats(*names)), passes[-1] if passes else None
            passes.append(fit_adapter(folder, FORMATS[profile.format](folder), chats, show, layers, start))
            bar.reset()
        if passes:
            adapter = Adapter.mean(passes) if profile.averaged else passes[-1]
            adapter.save(profile.adapter, hub.fingerprint(folder.glob("model*.safetensors")))
        lm = LanguageModel(profile)
        if "starter" in missing:
            starter = train_starter(lm, show, exchanges)
            profile.starter.mkdir()
            starter.save(profile.starter)
    if "critic" in missing:
        graded = tqdm(list(group_chats("graded")), "Reading the graded drafts")
        critic = fit_critic([it for chat in graded for it in read_drafts(lm, chat)])
        save_critic(critic, profile.critic, lm.fingerprint)


if __name__ == "__main__":
    main()
