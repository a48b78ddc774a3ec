"""`stoker preview`."""

import os

import numpy as np
import pytest
from PIL import Image

from tests.cli.inputs import DECODE, encode, noise, write_files
from tests.cli.outputs import error_line

GAP = 4
WIDTH, HEIGHT = 100, 60


@pytest.fixture
def sheet(stoker, tmp_path):
    def draw(file):
        stoker("preview", file, "-o", tmp_path / "sheet.png", "--workers", 1)
        return np.asarray(Image.open(tmp_path / "sheet.png"))

    return draw


def test_normalize_is_undone_in_every_layout(sheet, pipeline, tmp_path):
    pictures = [noise(i, WIDTH, HEIGHT) for i in range(3)]
    folder = write_files(tmp_path / "a", {f"{i}.png": encode(p) for i, p in enumerate(pictures)})
    chains = [
        [DECODE],
        [DECODE, {"op": "normalize"}],
        [DECODE, {"op": "normalize", "layout": "nhwc", "mean": 0.5, "std": [1, 2, 0.25]}],
        [DECODE, {"op": "normalize", "layout": "channels_last", "dtype": "float16"}],
        [DECODE | {"mode": "gray"}, {"op": "normalize", "mean": 0.4, "std": 0.3}],
    ]
    fields = {f"view{i}": {"from": "image", "ops": ops} for i, ops in enumerate(chains)}
    drawn = sheet(pipeline(folder, fields=fields | {"label": {}}, batch_size=3))

    assert drawn.shape == (3 * (HEIGHT + GAP) + GAP, 5 * (WIDTH + GAP) + GAP, 3)
    for row, picture in enumerate(pictures):
        gray = np.asarray(Image.fromarray(picture).convert("L").convert("RGB"))
        for column, expected in enumerate([picture] * 4 + [gray]):
            top, left = GAP + row * (HEIGHT + GAP), GAP + column * (WIDTH + GAP)
            np.testing.assert_array_equal(drawn[top : top + HEIGHT, left : left + WIDTH], expected)


def test_a_large_batch_makes_a_bounded_sheet(sheet, pipeline, folder_of):
    ops = [DECODE, {"op": "resize", "size": [60, 600], "interpolation": "nearest"}]
    drawn = sheet(pipeline(folder_of(65), ops, batch_size=65))
    assert drawn.shape == (8 * (20 + GAP) + GAP, 8 * (200 + GAP) + GAP, 3)
    expected = Image.fromarray(noise(0)).resize((600, 60), Image.Resampling.NEAREST).reduce(3)
    np.testing.assert_allclose(drawn[GAP : GAP + 20, GAP : GAP + 200], expected, atol=1)


def test_a_pipeline_without_images_is_an_error(stoker, pipeline, folder_of, tmp_path):
    file = pipeline(folder_of(3), fields={"label": {}})
    assert "decode_image" in error_line(stoker("preview", file, check=False, cwd=tmp_path), 2)


def test_a_folder_whose_name_is_not_utf8(sheet, tmp_path):
    files = {"a/0.png": encode(noise(0))}
    plain, odd = (
        write_files(tmp_path / os.fsdecode(name), files) for name in (b"cafe", b"caf\xe9")
    )
    np.testing.assert_array_equal(sheet(odd), sheet(plain))
