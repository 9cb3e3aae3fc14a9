import numpy as np
import torch

from sociolect.engines import Style
from sociolect.engines.glba.backbones.language_model import LanguageModel
from sociolect.engines.glba.generation.ranking import impression
from sociolect.engines.glba.generation.sampling import Sampler
from sociolect.engines.glba.profiles import named
from sociolect.engines.glba.training.chats import Entry
from sociolect.engines.glba.training.critic import Graded, fit_critic, read_drafts
from sociolect.engines.glba.training.starter import find_starter
from sociolect.engines.text.prompt import Line

# Neither the prompts nor the replies are among the graded drafts.
SENSE_AND_NONSENSE = {
    "we adopted two rabbits": ("aww, what are their names", "oof, what did you eat"),
    "my uncle had a fall": ("Oh no, is he okay?", "That's the best news! Do you have a key?"),
    "how do I keep basil alive": ("give it sun and water it often", "go with the basil, it's in your pocket"),
    "I won the bake sale": ("Congratulations! What did you make?", "That's terrible! Did you try again?"),
    "the lift is out of order": ("ugh, how many floors is it", "nice, i'm there too, what's the name"),
    "I'm off to bed": ("Sleep well! See you tomorrow.", "Good morning! I hope you slept in the shop."),
}


def test_the_shipped_critic_prefers_sense_to_nonsense():
    lm = LanguageModel(named("small"))
    critic = lm.critic
    assert critic is not None, "the shipped critic no longer fits the shipped adapter"
    chats = [
        [Entry(Line(False, prompt)), Entry(Line(True, ""), drafts={sense: 1.0, nonsense: 0.0})]
        for prompt, (sense, nonsense) in SENSE_AND_NONSENSE.items()
    ]
    grades = [it.impressions @ critic for chat in chats for it in read_drafts(lm, chat)]
    assert sum(sense > nonsense for sense, nonsense in grades) >= 5


def test_another_backbone_gets_no_critic(tiny_lm):
    assert tiny_lm.critic is None


def test_fitting_learns_an_order_that_holds_for_prompts_it_never_saw():
    generator = torch.Generator().manual_seed(0)
    sense = torch.randn(32, generator=generator)
    # Each prompt shifts all its drafts' states far more than their sense does.
    seen = [
        torch.randn(4, 32, generator=generator) + 9 * torch.randn(32, generator=generator) for _ in range(300)
    ]
    graded = [Graded(it, (it @ sense).argsort().argsort().float()) for it in seen]
    weights = fit_critic(graded[:200])
    assert sum((it @ weights).argmax() == (it @ sense).argmax() for it in seen[200:]) > 70  # chance is 25


def test_a_draft_makes_the_impression_that_the_critic_was_fitted_on(tiny_lm, engine_folder):
    rng = np.random.default_rng(0)
    sampler = Sampler(tiny_lm, find_starter(tiny_lm, engine_folder), Style("male"), rng)
    [prompt] = tiny_lm.run([tiny_lm.prefill(tiny_lm.format.prompt([Line(False, "hello")], Style()))])
    [drafts] = tiny_lm.run([sampler.write(prompt, 8)])
    draft = next(it for it in drafts if it.ended)
    [whole] = tiny_lm.backbone.forward([(prompt, draft.tokens)])
    torch.testing.assert_close(impression(torch.stack(draft.states)), impression(whole.states))
