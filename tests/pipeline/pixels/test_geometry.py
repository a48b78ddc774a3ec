"""Resizes, crops and flips, alone and chained, at the sizes where their rules differ."""

import itertools

from PIL import Image

from tests.data.codecs.pictures import noise, noise_files, saved
from tests.pipeline.pixels.runs import assert_equal_to_pillow, gray, op, rgb

INTERPOLATIONS = ("bilinear", "bicubic", "nearest", "lanczos")

TINY = [(1, 1), (1, 9), (9, 1), (2, 2), (3, 5)]

# Around a crop of 32, every remainder modulo 4 of the difference, on both sides of zero.
AROUND_32 = [(side, 64 - side) for side in range(27, 38)]

# Pillow shrinks vertically first once the height is over 100 widths.
SLENDER = [(5, 500), (5, 501), (7, 1500), (1500, 7)]

ORDINARY = [(64, 48), (97, 131), (250, 33), (333, 500)]


def test_resizes_equal_pillows(stoker, device, tmp_path):
    sizes = {
        "down": {"size": 13},
        "capped": {"size": 40, "max_size": 61},
        "up": {"size": [150, 210]},
        "taller": {"size": [700, 3]},
        "one_axis": {"size": [48, 100]},
        "point": {"size": [1, 1]},
    }
    fields = {
        f"{name}_{kind}": rgb(op("resize", interpolation=kind, **size))
        for (name, size), kind in itertools.product(sizes.items(), INTERPOLATIONS)
    }
    fields["gray"] = gray(op("resize", size=[37, 23], interpolation="bicubic"))
    files = noise_files(tmp_path, TINY + SLENDER + ORDINARY + [(1201, 960)])
    assert_equal_to_pillow(stoker, device, files, fields)


def test_nearest_accumulates_its_step_as_pillow_does(stoker, device, tmp_path):
    # Where a pixel's centre falls exactly between two, the sum's rounding decides.
    files = [saved(noise(side, side + 2), tmp_path / f"{side}.png") for side in range(2, 130, 2)]
    fields = {
        f"to{side}": rgb(op("resize", size=[side, side], interpolation="nearest"))
        for side in (7, 15, 49, 99)
    }
    fields["part"] = [*fields["to99"], op("random_flip"), op("random_crop", size=40)]
    assert_equal_to_pillow(stoker, device, files, fields, batch_size=32)


def test_crops_and_flips_equal_pillows(stoker, device, tmp_path):
    needed = {"size": [32, 30], "pad_if_needed": True}
    fields = {
        "centre": rgb(op("center_crop", size=32)),
        "centre_pair": gray(op("center_crop", size=[5, 40])),
        "padded": rgb(op("random_crop", size=9, padding=4)),
        "mostly_padding": rgb(op("random_crop", size=4, padding=[50, 20], fill=200)),
        "four_sides": rgb(op("random_crop", **needed, padding=[1, 2, 3, 4], fill=[10, 20, 30])),
        "needed": gray(op("random_crop", **needed, fill=99)),
        "shaped": rgb(op("random_resized_crop", size=[20, 31], scale=[0.5, 2], ratio=[0.1, 0.5])),
        "sliver": rgb(op("random_resized_crop", size=8, ratio=[0.003, 0.01])),
        "never": rgb(op("center_crop", size=9), op("random_flip", p=0)),
        "always": rgb(op("random_flip", p=1), op("center_crop", size=32)),
    }
    for kind in INTERPOLATIONS:
        crop = op("random_resized_crop", size=33, interpolation=kind)
        fields[kind] = rgb(crop, op("random_flip"))
    files = noise_files(tmp_path, TINY + AROUND_32 + SLENDER + ORDINARY)
    assert_equal_to_pillow(stoker, device, files, fields, batch_size=20, shuffle=True, epochs=3)


def test_chains_round_after_each_op_as_pillow_does(stoker, device, tmp_path):
    flip = op("random_flip")
    bicubic = op("resize", size=[45, 52], interpolation="bicubic")
    nearest = op("resize", size=[70, 33], interpolation="nearest")
    crop = op("random_resized_crop", size=28)

    def pad(size, fill):
        return op("random_crop", size=size, padding=6, pad_if_needed=True, fill=fill)

    fields = {
        "two_resizes": rgb(bicubic, crop),
        "three_resizes": gray(crop, nearest, flip, bicubic, op("center_crop", size=47)),
        "same_op_twice": rgb(flip, crop, flip, crop, flip),
        "flip_first": rgb(flip, nearest),
        "padding_is_resized": rgb(pad(40, [255, 0, 77]), flip, bicubic),
        "padding_is_not_resized": rgb(bicubic, pad(50, 128), op("normalize")),
        "two_fills": rgb(pad(36, 60), flip, pad(40, 190), op("center_crop", size=43), crop),
        "tall_in_between": rgb(op("resize", size=[450, 4]), bicubic),
    }
    files = noise_files(tmp_path, TINY + SLENDER + ORDINARY)
    assert_equal_to_pillow(stoker, device, files, fields, batch_size=16, epochs=3)


def test_a_50_megapixel_photo_loads_among_small_ones(stoker, device, tmp_path):
    large = noise(1089, 723).resize((8712, 5784), Image.Resampling.NEAREST)
    files = noise_files(tmp_path, ORDINARY)
    files.insert(3, saved(large, tmp_path / "large.jpg"))
    fields = {
        "training": rgb(op("random_resized_crop", size=224, scale=[0.6, 1]), op("random_flip")),
        "validation": rgb(op("resize", size=256), op("center_crop", size=224), op("normalize")),
    }
    assert_equal_to_pillow(stoker, device, files, fields, batch_size=8)
