"""The pipeline files in examples/."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli import inputs
from tests.data.codecs import pictures

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
PHOTOS = (4, 3, 224, 224)
SHAPES = {
    "imagenet_modern": {"image": PHOTOS, "label": (4, 3)},
    "imagenet_eval": {"image": PHOTOS, "label": (4,)},
    "two_view": {"view1": PHOTOS, "view2": PHOTOS},
    "cifar": {"image": (5, 3, 32, 32), "label": (5,)},
    "segmentation": {"image": (4, 3, 480, 480), "mask": (4, 480, 480, 1)},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A few samples in each place that an example names."""
    folder = tmp_path_factory.mktemp("examples")
    for split in ("train", "val"):
        inputs.make_folder(folder / "imagenet" / split, 4)
    record = pictures.noise(32, 32).tobytes()
    batches = {f"data_batch_{n}.bin": bytes([n]) + record for n in range(1, 6)}
    inputs.write_files(folder / "cifar-10-batches-bin", batches)
    inputs.write_files(
        folder / "segmentation", {"train.csv": b"image,mask\n" + b"a.jpg,a.png\n" * 4}
    )
    pictures.noise(60, 40).save(folder / "segmentation" / "a.jpg")
    Image.new("L", (60, 40), 3).save(folder / "segmentation" / "a.png")
    for name in SHAPES:
        file = Path(shutil.copy(EXAMPLES / f"{name}.json", folder))
        file.write_text(file.read_text().replace('"discard"', '"keep"'))
    return folder


@pytest.mark.parametrize("name", SHAPES)
def test_an_example_loads_and_is_previewed(stoker, load, folder, device, name):
    (batch,) = load(folder / f"{name}.json", device=device)
    assert {field: batch[field].shape for field in batch["crc32"]} == SHAPES[name]
    stoker("preview", folder / f"{name}.json", "-o", folder / "sheet.png", "--workers", 1)
    sheet = np.asarray(Image.open(folder / "sheet.png"))
    assert sheet.std() > 10
    if name == "imagenet_modern":
        np.testing.assert_allclose(batch["label"].sum(axis=1), 1, atol=1e-6)
    if name == "segmentation":
        assert np.unique(batch["mask"]).tolist() == [3, 255]
        assert (sheet == [128, 128, 0]).all(axis=2).mean() > 0.4
