"""The programs in examples/own_code/."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.cli.outputs import dumped

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "own_code"

pytestmark = pytest.mark.unsanitized  # The sanitizers' builds have no examples.


@pytest.fixture
def worker(bin_folder):
    return bin_folder / "stoker-example-worker"


def test_spirals_lie_on_two_arms(stoker, worker, tmp_path):
    file, env = EXAMPLES / "spirals.json", {"STOKER_WORKER": str(worker)}
    stoker("run", file, "--device", "cpu", "--workers", 2, "--dump", tmp_path, env=env)
    points, labels = dumped(tmp_path, "point"), dumped(tmp_path, "label")
    assert len(np.unique(points, axis=0)) == 10000
    assert points[labels == 0, 0].mean() > 0.2 > -0.2 > points[labels == 1, 0].mean()
    assert "10,000 samples checked: 0 bad" in stoker("check", file, env=env).stdout


def test_solarize_equals_pillow(load, error, tmp_path):
    (tmp_path / "images" / "a").mkdir(parents=True)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8))
    image.save(tmp_path / "images" / "a" / "0.png")
    source = {"type": "image_folder", "path": "images"}
    ops = ["decode_image", {"op": "resize", "size": 10}, {"op": "my.solarize", "threshold": 120}]
    batches = load(source, {"x": ["image", *ops]}, "--epochs", 20)
    small = image.resize((15, 10), Image.BILINEAR)
    expected = {small.tobytes(), ImageOps.solarize(small, 120).tobytes()}
    assert {batch["x"].tobytes() for batch in batches} == expected
    refusal = error(2, source, {"x": ["image", "my.solarize"]})
    assert "(my.solarize): it needs uint8 pixels" in refusal


def test_translation_pairs_come_with_little_padding(bin_folder, tmp_path):
    random = np.random.default_rng(0)
    lengths = random.integers(10, 200, 20000)
    sides = {"a.en": lengths, "a.de": lengths + random.integers(0, 9, len(lengths))}
    for name, side in sides.items():
        (tmp_path / name).write_text("".join("x" * length + "\n" for length in side))

    def run(*files):
        command = [bin_folder / "stoker-example-translation", *files]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=120
        )

    pairs, tokens, padding = map(int, re.findall(r"\d+", run(*sides).stdout))
    assert (pairs, tokens) == (20000, sum((side + 1).sum() for side in sides.values()))
    assert padding < 0.05 * tokens
    assert "source (my.sentence_pairs): cannot read" in run("a.en", "missing").stderr
