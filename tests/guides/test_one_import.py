"""Runs the programs that change one import, with that import and without it, and compares them."""

import re
import sys
import types

import numpy as np
import pytest

from tests.cli.inputs import encode, noise, write_files
from tests.guides.pages import PROGRAMS, blocks
from tests.python.package import st  # noqa: F401

torch = pytest.importorskip("torch")
stoker_torch = pytest.importorskip("stoker.torch")

CLASSES = ["cat", "dog", "fox"]
SIZES = {"train": 14, "val": 5}


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Returns the variables of the program as it is written, and whether each loop was native.

    Each photo is mostly red, green or blue, which shows through any augmentation. The model must be
    trained on the same order of colours, and validated on the same tensors.
    """
    for split, count in SIZES.items():
        photos = [
            noise(n, 48, 40) // 4 + np.eye(3, dtype=np.uint8)[n % 3] * 190 for n in range(count)
        ]
        files = {f"{CLASSES[n % 3]}/{n}.jpg": encode(photos[n], "JPEG") for n in range(count)}
        write_files(tmp_path / "data" / split, files)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    # These undo what Lightning's `seed_everything` sets.
    monkeypatch.setenv("PL_GLOBAL_SEED", "0")
    monkeypatch.setenv("PL_SEED_WORKERS", "0")
    loaders, begin = [], stoker_torch.DataLoader.__iter__
    monkeypatch.setattr(
        stoker_torch.DataLoader, "__iter__", lambda self: loaders.append(self) or begin(self)
    )

    def run(code):
        seen = {True: [], False: []}

        def record(module, inputs):
            if isinstance(module, torch.nn.Conv2d) and module.in_channels == 3:
                seen[module.training].append(inputs[0].detach().cpu())

        program = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", program)
        torch.manual_seed(0)
        with torch.nn.modules.module.register_module_forward_pre_hook(record):
            exec(code, vars(program))
        colours = [images.mean((2, 3)).argmax(1).tolist() for images in seen[True]]
        return program, colours, torch.cat(seen[False])

    def compare(command):
        name, *arguments = command.split()
        monkeypatch.setattr(sys, "argv", [name, *arguments, "--epochs=2", "--batch-size=4"])
        code = (PROGRAMS / name).read_text()
        before, changes = re.subn(r"^from stoker.*  # was: ", "", code, flags=re.M)
        assert changes == 1
        _, expected_colours, expected_images = run(before)
        assert loaders == []
        program, colours, images = run(code)
        assert colours == expected_colours and len(colours) >= 6
        assert torch.equal(images, expected_images)
        return program, {loader.native for loader in loaders}

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield compare
    torch.set_num_threads(threads)


@pytest.fixture
def tiny_model(monkeypatch):
    """Makes torchvision give a model of two layers under any name."""

    def make(name, num_classes):
        layers = [torch.nn.Conv2d(3, 4, 3), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten()]
        return torch.nn.Sequential(*layers, torch.nn.Linear(4, num_classes))

    monkeypatch.setattr(pytest.importorskip("torchvision.models"), "get_model", make)


def test_the_imagenet_loop(compare, tiny_model, capsys):
    _, native = compare("imagenet_loop.py data --size 32 --workers 1")
    assert native == {True}
    assert re.search(r"epoch 1: \d of 5 correct\n$", capsys.readouterr().out)


def test_timm_fine_tuning(compare):
    pytest.importorskip("timm")
    _, native = compare("timm_fine_tuning.py data --model test_resnet --random-weights --workers 1")
    assert native == {True}


def test_the_lightning_module(compare, tiny_model):
    pytest.importorskip("lightning")
    program, native = compare("lightning_module.py data --size 32 --workers 1")
    assert native == {True}
    assert program.trainer.global_step == 8


def test_the_hugging_face_trainer(compare, tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    config = pytest.importorskip("datasets").config
    pytest.importorskip("accelerate")
    monkeypatch.setattr(config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(config, "HF_DATASETS_CACHE", tmp_path / "cache")
    sizes = dict.fromkeys(["hidden_size", "intermediate_size", "patch_size", "image_size"], 16)
    transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=1, **sizes).save_pretrained(
        "vit"
    )

    program, native = compare("hugging_face_trainer.py data --config vit --workers 0")
    assert native == {False}

    # The guide goes on to put pipelines in the place of the datasets.
    exec(blocks("guides/hugging-face-trainer.md")[1], vars(program))
    assert program.trainer.state.global_step == 8
    labels = program.trainer.predict(program.trainer.eval_dataset).label_ids
    assert labels.tolist() == list(program.splits["validation"]["label"])
