"""Each feed of the training benchmark gives a model what it needs."""

import json
import os
import subprocess
import sys

import pytest
from PIL import Image

from tests.conftest import ROOT

# A ResNet would take minutes on a CPU. These models only have to tell black (class 0) from white
# (class 1). Afterwards, the script prints each one's logits for a black and for a white pixel.
WITH_TINY_MODELS = """
import json
import sys
import torch
import torchvision
from torch import nn
from bench import training

models = {}

def tiny(name, num_classes):
    models[name] = nn.Sequential(nn.Conv2d(3, num_classes, 1, 224, bias=False), nn.Flatten())
    nn.init.zeros_(models[name][0].weight)
    return models[name]

torchvision.models.get_model = tiny
training.main(*sys.argv[1:])

normalize = torchvision.transforms.Normalize(training.peer.MEAN, training.peer.STD)
pixels = normalize(torch.stack([torch.zeros(3, 1, 1), torch.ones(3, 1, 1)]))
print(json.dumps({name: model.cpu()(pixels)[:, :2].tolist() for name, model in models.items()}))
"""


def test_every_feed_trains(bin_folder, tmp_path, device):
    pytest.importorskip("torchvision")
    package = bin_folder.parent / "python"
    if not (package / "stoker").exists():
        pytest.skip("this build has no Python module")
    for number in range(300):
        shade = number % 2
        (tmp_path / str(shade)).mkdir(exist_ok=True)
        Image.new("RGB", (16, 16), (255 * shade,) * 3).save(tmp_path / f"{shade}/{number}.jpg")

    # Each feed trains a model of its own, which is named after it.
    runs = [f"{feed}:{feed}:1" for feed in ("stoker", "torch", "resident")]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(package), *sys.path])}
    if device == "cpu":
        env["CUDA_VISIBLE_DEVICES"] = ""
    command = [sys.executable, "-c", WITH_TINY_MODELS, tmp_path, "0.01", *runs]
    lines = subprocess.check_output(command, cwd=ROOT, env=env, text=True, timeout=600)

    ours, theirs, resident, logits = map(json.loads, lines.splitlines())
    # A model starts with no preference. Only the right images with the right labels give it these.
    for feed in ("stoker", "torch"):
        black, white = logits[feed]
        assert black[0] - black[1] > 2, feed
        assert white[1] - white[0] > 2, feed
    assert ours["workers"] == 1
    assert min(each["samples_per_second"] for each in (ours, theirs, resident)) > 0
