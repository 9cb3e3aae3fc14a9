"""Makes the shipped adapter, head and critic again, in place: `python -m sociolect.engines.glba.training`."""

from tqdm import tqdm

from sociolect.engines.glba import shipped
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.critic import save_critic
from sociolect.engines.glba.training.adapting import fit_adapter
from sociolect.engines.glba.training.grading import fit_critic, graded_drafts, impressions
from sociolect.engines.glba.training.starter import PLAIN_GROUPS, starter_chat, train_starter
from sociolect.engines.glba.training.teaching import HELD_OUT_SHARE
from sociolect.engines.text import hub


def main() -> None:
    folder = hub.fetch(shipped.DEFAULT_BACKBONE)
    # The adapter sits under every server's head, so the playful styles must stay out of it.
    exchanges = [
        (it.lines, [it.replies[group] for group in PLAIN_GROUPS])
        for it in starter_chat()
        if it.lot > HELD_OUT_SHARE
    ]
    with tqdm(total=100) as bar:

        def show(stage: str, done: float) -> None:
            bar.set_description(stage, refresh=False)
            bar.update(int(100 * done) - bar.n)

        adapter = fit_adapter(folder, exchanges, show)
        adapter.save(shipped.adapter_file(), hub.fingerprint(folder.glob("model*.safetensors")))
        bar.reset()
        lm = LanguageModel(shipped.DEFAULT_BACKBONE)
        train_starter(lm, show).save(shipped.head_folder())
    graded = graded_drafts()
    seen = [impressions(lm, it) for it in tqdm(graded, "Reading the graded drafts")]
    save_critic(fit_critic(graded, seen), shipped.critic_file(), lm.fingerprint)


if __name__ == "__main__":
    main()
