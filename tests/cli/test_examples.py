"""The programs and the pipeline file in examples/."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.outputs import dumped

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="module")
def example(bin_folder):
    def call(name, *arguments):
        command = [bin_folder / f"stoker-example-{name}", *map(str, arguments)]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300)
        return done.stdout

    return call


def test_the_generated_folder_is_sound(example, stoker, tmp_path):
    example("make-folder", tmp_path / "shapes")
    assert len(list((tmp_path / "shapes").iterdir())) == 8
    assert len({Image.open(file).size for file in tmp_path.glob("shapes/ring/*.jpg")}) > 50
    assert stoker("check", tmp_path / "shapes").stdout == "600 samples checked: 0 bad, 0 damaged\n"


def test_the_checkpointed_model_ends_the_same(example, folder_of, tmp_path):
    expected = example("checkpoint", folder_of(65), tmp_path / "calm")
    assert expected.startswith("finished")
    assert expected != example("checkpoint", folder_of(64), tmp_path / "other")
    said = [example("checkpoint", folder_of(65), tmp_path / "rough", 2) for _ in range(5)]
    assert [text.split()[0] for text in said[:4]] == ["stopped"] * 4
    assert said[4] == expected


def test_the_imagenet_file_is_the_training_recipe(digests, folder_of, tmp_path):
    shutil.copytree(folder_of(257), tmp_path / "imagenet" / "train")
    file = shutil.copy(EXAMPLES / "imagenet.json", tmp_path)
    assert digests(file) == digests(folder_of(257))[:1]


def test_the_training_loop_learns_the_mean_colours(example, run, folder_of, tmp_path, gpu):
    table = [line.split() for line in example("train-loop", folder_of(257)).splitlines()[1:-1]]

    run(folder_of(257), "--epochs", 2, "--dump", tmp_path)
    colours = dumped(tmp_path, "image").mean(axis=(2, 3), dtype=np.float64)
    labels = dumped(tmp_path, "label")
    shutil.rmtree(tmp_path)  # 300 MB, which pytest would keep.
    groups = {f"class{label}": colours[labels == label] for label in range(3)} | {"(all)": colours}
    assert [row[-1] for row in table] == list(groups)
    expected = [[len(group), *group.mean(axis=0)] for group in groups.values()]
    np.testing.assert_allclose(np.float64([row[:-1] for row in table]), expected, atol=1e-4)
