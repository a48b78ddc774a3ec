"""Image ops on arrays, on masks, and on pictures that need turning."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.pipeline.pixels import reference
from tests.pipeline.pixels.runs import SEED, difference, op
from tests.workers.program.sources import arrays, noise, shard

FLIP = op("random_flip")
PICKING = {
    "padded": [op("random_crop", size=[30, 33], padding=4, fill=9, pad_if_needed=True), FLIP],
    "window": [op("random_crop", size=7), FLIP],
    "picked": [op("random_resized_crop", size=[19, 41], interpolation="nearest"), FLIP],
}
BLENDING = {
    "resized": [op("random_resized_crop", size=24), FLIP],
    "twice": [op("resize", size=50, interpolation="bicubic"), op("resize", size=[9, 8])],
    "normalized": [op("normalize", mean=0.5, std=0.25, dtype="float16")],
    "recipe": [*PICKING["padded"], op("normalize", mean=0.4, std=0.3)],
}


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def picked(ops, array, **place):
    """Pillow moves the numbers of the pixels, so that the pixels may be of any type."""
    array = np.atleast_3d(array)
    numbers = np.arange(100, 100 + array[..., 0].size, dtype=np.int32).reshape(array.shape[:2])
    moved = reference.apply(ops, Image.fromarray(numbers), **place)[..., 0]
    fills = np.arange(100).repeat(array.shape[2]).reshape(100, -1).astype(array.dtype)
    return np.concatenate([fills, array.reshape(-1, array.shape[2])])[moved]


def blended(ops, array, **place):
    return reference.apply(ops, Image.fromarray(array.squeeze()), **place)


def assert_rows(batches, chains, values, expect):
    rows = [(batch, row) for batch in batches for row in range(len(batch["index"]))]
    assert len(rows) == len(values)
    for position, (batch, row) in enumerate(rows):
        for name, ops in chains.items():
            place = {"seed": SEED, "field": name, "epoch": 0, "position": position}
            expected = expect(ops, values[batch["index"][row]], **place)
            assert difference(batch[name][row], expected) is None, (name, position)


@pytest.mark.parametrize("shape", [(32, 32, 3), (28, 29), (27, 40, 1)])
def test_rows_of_pixels(load, tmp_path, shape):
    values = noise(21, *shape)
    chains = PICKING | BLENDING
    fields = {name: ["x", *ops] for name, ops in chains.items()}
    source = arrays(tmp_path, x=values)
    assert_rows(load(source, fields, batch_size=8, shuffle=True), chains, values, blended)
    # A column that no other field shares is read straight into the slot.
    batches = load(source, {"recipe": fields["recipe"]}, batch_size=8)
    assert_rows(batches, {"recipe": chains["recipe"]}, values, blended)


def test_arrays_of_any_size_from_files(load, tmp_path):
    values = [noise(30, 41, 3), noise(33, 20), noise(12, 50, 3)]
    fields = {name: ["npy", op("decode_npy"), *ops] for name, ops in BLENDING.items()}
    batches = load(shard(tmp_path, [{"npy": value} for value in values]), fields)
    assert_rows(batches, BLENDING, values, blended)


def test_pixels_of_other_types_are_picked(load, tmp_path):
    values = [noise(20, 31, 2), noise(25, 22, 4, dtype=np.float64), noise(9, 40, dtype=np.int16)]
    fields = {name: ["npy", op("decode_npy"), *ops] for name, ops in PICKING.items()}
    batches = load(shard(tmp_path, [{"npy": value} for value in values]), fields)
    assert_rows(batches, PICKING, values, picked)


def test_four_channels_are_normalized(load, tmp_path):
    values = noise(2, 5, 6, 4)
    chains = {"x": [FLIP, op("normalize", mean=[0.1, 0.2, 0.3, 0.4], std=0.5)]}
    batches = load(arrays(tmp_path, x=values), {"x": ["x", *chains["x"]]}, batch_size=2)
    assert_rows(batches, chains, values, blended)


def test_masks_keep_their_numbers(load, tmp_path):
    palette = Image.fromarray(noise(37, 45) % 21)
    palette.putpalette(noise(768).tobytes())
    others = [noise(40, 31, dtype=np.uint16), *(noise(33, 34, c) for c in (2, 3, 4))]
    files = [encoded(image, "PNG") for image in [palette, *map(Image.fromarray, others)]]
    files.append(encoded(Image.fromarray(noise(48, 64)), "JPEG"))
    values = [np.asarray(Image.open(io.BytesIO(file))) for file in files]
    source = shard(tmp_path, [{"png": file} for file in files])
    decode = op("decode_image", mode="unchanged")
    chains = PICKING | {"whole": []}
    fields = {name: ["png", decode, *ops] for name, ops in chains.items()}
    assert_rows(load(source, fields), chains, values, picked)

    fields = {name: [*chain, op("cast", dtype="int64")] for name, chain in fields.items()}
    assert_rows(load(source, fields), chains, [v.astype(np.int64) for v in values], picked)


@pytest.mark.parametrize("jpeg", ["workers", "gpu"])
@pytest.mark.parametrize("exif", [False, True])
def test_orientation_comes_before_the_crop(load, tmp_path, exif, jpeg):
    samples, values = [], []
    for orientation in range(1, 9):
        tags = Image.Exif()
        tags[274] = orientation
        for suffix, kind in [("jpg", "JPEG"), ("png", "PNG")]:
            samples.append({suffix: encoded(Image.fromarray(noise(50, 83, 3)), kind, exif=tags)})
            image = Image.open(io.BytesIO(samples[-1][suffix]))
            values.append(np.asarray(ImageOps.exif_transpose(image) if exif else image))
    chains = {"x": BLENDING["resized"]}
    fields = {"x": ["jpg;png", op("decode_image", exif=exif), *chains["x"]]}
    batches = load(shard(tmp_path, samples), fields, "--jpeg", jpeg, batch_size=16)
    assert_rows(batches, chains, values, blended)


def test_preview_draws_arrays_and_stretches_masks(stoker, pipeline, tmp_path):
    colour, gray = noise(1, 60, 60, 3), noise(1, 60, 60)
    mask = gray.astype(np.int64) % 4
    source = arrays(tmp_path, colour=colour, gray=gray, mask=mask, label=np.arange(1))
    fields = {"colour": ["colour"], "gray": ["gray"], "label": ["label"]}
    fields["mask"] = ["mask", op("center_crop", size=60)]
    stoker("preview", pipeline(source, fields), "-o", tmp_path / "sheet.png")
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    gap = (sheet.shape[0] - 60) // 2
    assert sheet.shape[1] == 3 * (60 + gap) + gap
    for column, expected in enumerate([colour[0], gray[0], mask[0] * 85]):
        left = gap + column * (60 + gap)
        assert (sheet[gap:-gap, left : left + 60] == np.atleast_3d(expected)).all()
