import torch
from torch.nn.functional import cross_entropy

from sociolect.engines import Style
from sociolect.engines.glba.backbones.adapter import Adapter
from sociolect.engines.glba.backbones.formats import LogFormat
from sociolect.engines.glba.backbones.plain import PlainBackbone
from sociolect.engines.glba.training.adapter import fit_adapter
from sociolect.engines.glba.training.chats import FOLDER, Entry, group_chats
from sociolect.engines.text.prompt import Line


def test_a_fitted_adapter_makes_the_bots_lines_likelier_and_not_the_members(tiny_backbone, tmp_path):
    prompt_format, path = LogFormat(tiny_backbone), tmp_path / "adapter.safetensors"
    asked, answered = Line(False, "what a long week", "Ana"), Line(True, "hello there", "Moss")
    chats = [[Entry(asked), Entry(answered)]] * 700
    fit_adapter(tiny_backbone, prompt_format, chats, lambda *_: None).save(path, "tiny")

    def gain(prompt, text):
        prompt, [reply] = prompt_format.opening + prompt, prompt_format.encode([text])
        losses = []
        for adapter in (None, Adapter.load(path, "tiny")):
            backbone = PlainBackbone(tiny_backbone, torch.device("cpu"), adapter)
            [past] = backbone.forward([(None, prompt + reply)])
            losses.append(
                cross_entropy(backbone.logits(past.states[len(prompt) - 1 : -1]), torch.tensor(reply))
            )
        return losses[0] - losses[1]

    assert gain(prompt_format.prompt([asked], Style(name="Moss")), answered.text) > 1
    assert gain(prompt_format.header(asked), asked.text) < 0.5
    assert Adapter.load(path, "another backbone") is None


def test_in_the_shipped_chats_notes_come_before_a_members_line():
    entries = [entry for chat in group_chats(*(it.stem for it in FOLDER.glob("*.txt"))) for entry in chat]
    assert sum(bool(entry.notes) for entry in entries) > 100
    assert not any(entry.notes and entry.line.own for entry in entries)


def test_the_mean_of_two_passes_lies_between_them():
    down, matrix = torch.ones(1, 2), torch.zeros(2, 2)
    passes = [Adapter({"it.down": down, "it.up": torch.full((2, 1), up)}) for up in (1.0, 3.0)]
    assert Adapter.mean(passes).applied("it", matrix).tolist() == [[2, 2], [2, 2]]
