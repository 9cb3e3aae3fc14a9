import torch
from torch.nn.functional import cross_entropy

from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.formats import Line, PromptFormat
from sociolect.engines.glba.backbones.plain import PlainBackbone
from sociolect.engines.glba.training.adapting import fit_adapter


def test_a_fitted_adapter_makes_its_replies_likelier(tiny_backbone, tmp_path):
    lines, prompt_format, path = (
        [Line(False, "hi")],
        PromptFormat(tiny_backbone),
        tmp_path / "adapter.safetensors",
    )
    fit_adapter(tiny_backbone, [(lines, ["good to see you", "hello there"])] * 160, lambda *_: None).save(
        path, "tiny"
    )
    prompt, [reply] = (
        prompt_format.opening + prompt_format.prompt(lines),
        prompt_format.encode(["hello there"]),
    )

    def loss(adapter):
        backbone = PlainBackbone(tiny_backbone, torch.device("cpu"), adapter)
        [past] = backbone.forward([(None, prompt + reply)])
        return cross_entropy(backbone.logits(past.states[len(prompt) - 1 : -1]), torch.tensor(reply))

    assert loss(Adapter.load(path, "tiny")) < loss(None) - 2
    assert Adapter.load(path, "another backbone") is None
