"""Masks that follow their images."""

import numpy as np
import pytest
from PIL import Image

from tests.data.codecs import pictures
from tests.pipeline.pixels import reference
from tests.pipeline.pixels.runs import SEED, op, rgb

UNCHANGED = op("decode_image", mode="unchanged")
SOURCE = {"type": "manifest", "path": "pairs.csv", "files": ["image", "mask"]}


def write_pairs(folder, pairs):
    for number, (image, mask) in enumerate(pairs):
        image.save(folder / f"{number}.png")
        mask.save(folder / f"{number}-mask.png")
    lines = [f"{number}.png,{number}-mask.png\n" for number in range(len(pairs))]
    (folder / "pairs.csv").write_text("".join(["image,mask\n", *lines]))


def with_palette(classes):
    mask = classes.copy()
    mask.putpalette(bytes(reversed(range(256))) * 3)
    return mask


@pytest.mark.parametrize(
    "moves",
    [
        [op("random_resized_crop", size=40, interpolation="bicubic"), op("random_flip")],
        [op("resize", size=30), op("random_crop", size=40, pad_if_needed=True, fill=[1, 2, 3])],
        [op("random_flip"), op("center_crop", size=[70, 20]), op("random_flip")],
    ],
)
def test_a_mask_takes_its_images_moves_with_nearest_sampling_and_its_own_fill(
    write, load, device, tmp_path, moves
):
    sizes = [(60 + 4 * number, 84 - 4 * number) for number in range(8)]
    masks = [pictures.noise(*size, "L").point(lambda level: 1 + level % 20) for size in sizes]
    masks[3] = masks[3].resize((36, 36), Image.Resampling.NEAREST)
    pairs = zip(sizes, masks, strict=True)
    write_pairs(tmp_path, [(pictures.noise(*size), with_palette(mask)) for size, mask in pairs])
    colour = op("color_jitter", brightness=0.5)
    wide = [UNCHANGED, op("cast", dtype="int64")]
    fields = {
        "mask": {"follow": "image", "fill": 255, "ops": [UNCHANGED]},
        "image": {"ops": rgb(moves[0], colour, *moves[1:], op("normalize"))},
        "wide": {"from": "mask", "follow": "image", "fill": 255, "ops": wide},
    }
    (batch,) = load(write(SOURCE, fields, batch_size=8), device=device)

    nearest = {"interpolation": "nearest"}
    ops = [
        m | nearest if "resize" in m["op"] else m | {"fill": 0} if "fill" in m else m for m in moves
    ]
    for row, (size, mask) in enumerate(zip(sizes, masks, strict=True)):
        mask = mask.resize(size, Image.Resampling.NEAREST)
        expected = reference.apply(ops, mask, seed=SEED, field="image", epoch=0, position=row)
        np.testing.assert_array_equal(batch["mask"][row], np.where(expected == 0, 255, expected))
    np.testing.assert_array_equal(batch["wide"], batch["mask"].astype(np.int64), strict=True)


def test_a_follower_lines_up_with_its_image(arrays, write, load, device):
    pixels = np.random.default_rng(0).integers(256, size=(16, 20, 30, 3), dtype=np.uint8)
    source = arrays(image=pixels, depth=pixels[..., 0].astype(np.float32))
    ops = [op("random_resized_crop", size=12), op("random_grayscale", p=0)]
    ops += [op("random_vertical_flip"), op("random_flip")]
    cropped = [op("random_crop", size=9, padding=2), *ops[1:]]
    fields = {
        "image": {"ops": ops},
        "twin": {"from": "image", "follow": "image", "interpolation": "bilinear"},
        "cropped": {"from": "image", "ops": cropped},
        "depth": {"follow": "cropped"},
    }
    (batch,) = load(write(source, fields, batch_size=16), device=device)
    np.testing.assert_array_equal(batch["twin"], batch["image"])
    np.testing.assert_array_equal(batch["depth"], batch["cropped"][..., :1])


def test_a_mask_gets_the_size_of_an_image_that_is_not_moved(write, load, device, tmp_path):
    mask = pictures.noise(20, 15, "L")
    write_pairs(tmp_path, [(pictures.noise(40, 30), mask)])
    fields = {"mask": {"follow": "image", "ops": [UNCHANGED]}}
    fields["image"] = {"ops": rgb(op("normalize"))}
    (batch,) = load(write(SOURCE, fields), device=device)
    expected = np.asarray(mask).repeat(2, axis=0).repeat(2, axis=1)
    np.testing.assert_array_equal(batch["mask"][0, ..., 0], expected, strict=True)


@pytest.mark.parametrize("moves", [[], [op("random_flip")]])
def test_a_mask_of_another_shape_is_a_bad_sample(stoker, write, tmp_path, moves):
    write_pairs(tmp_path, [(pictures.noise(40, 30), pictures.noise(30, 40, "L"))])
    fields = {"image": {"ops": rgb(*moves)}}
    fields["mask"] = {"follow": "image", "ops": [UNCHANGED]}
    done = stoker("run", write(SOURCE, fields), "--device", "cpu", "--workers", 1, check=False)
    assert done.returncode == 1
    assert "30 wide and 40 high, and cannot be lined up" in done.stderr


def test_a_users_op_may_come_before_the_moves_but_not_between(
    stoker, bin_folder, arrays, write, load, device
):
    source = arrays(image=np.random.default_rng(0).integers(256, size=(8, 9, 9, 3), dtype=np.uint8))
    own = ["--worker-program", bin_folder.parent / "tests" / "extended_worker"]
    crop, rest = op("random_crop", size=5), [op("color_jitter", hue=0.3), op("random_flip")]

    def file(*ops):
        fields = {"mask": {"from": "image", "follow": "image"}, "image": {"ops": ops}}
        return write(source, fields, batch_size=8)

    (expected,) = load(file(crop, *rest))
    (found,) = load(file(op("keep"), crop, *rest), *own, device=device)
    assert found["crc32"] == expected["crc32"]
    done = stoker("run", file(crop, op("keep"), *rest), "--device", "cpu", *own, check=False)
    assert "fields.image.ops[1] (keep) may move pixels" in done.stderr


@pytest.mark.parametrize("ops", [[], [op("cast", dtype="int64")]], ids=["as decoded", "cast"])
def test_a_padding_row_of_a_mask_holds_its_fill(write, load, tmp_path, device, ops):
    write_pairs(tmp_path, [(Image.new("RGB", (7, 5), "white"), Image.new("L", (7, 5), 3))] * 2)
    (tmp_path / "1.png").write_bytes(b"bad")
    fields = {
        "image": {"ops": [op("decode_image"), op("random_flip")]},
        "mask": {"follow": "image", "fill": 250, "ops": [UNCHANGED, *ops]},
    }
    file = write(SOURCE, fields, batch_size=3, last_batch="pad", on_error="mask")
    (batch,) = load(file, device=device)
    assert [np.unique(row).tolist() for row in batch["mask"]] == [[3], [250], [250]]
    assert [np.unique(row).tolist() for row in batch["image"]] == [[255], [0], [0]]
