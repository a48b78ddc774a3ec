"""With the same draws, each op gives what torchvision's transform does."""

import itertools

import numpy as np
import pytest
from PIL import Image

from tests.data.codecs import pictures
from tests.pipeline.pixels.runs import SEED, batches, difference, gray, op, rgb

CROP = op("random_resized_crop", size=[56, 72])
JITTER = op("color_jitter", brightness=0.8, contrast=[0.3, 2.5], saturation=1.5, hue=0.5, p=0.9)


@pytest.fixture(params=["generated", "imagenet"])
def photos(request, tmp_path):
    if request.param == "generated":
        return pictures.photo_files(tmp_path)[:9]
    return sorted((request.getfixturevalue("data") / "imagenet").glob("*/*"))[::8]


@pytest.fixture
def pairs(stoker, device, oracle):
    """Yields a name, Stoker's row and torchvision's."""

    def compare(files, fields, batch_size=16):
        images = {}
        for file in set(files):
            with Image.open(file) as image:
                images[file] = image.copy()
        seen = 0
        for digest, tensors in batches(stoker, device, files, fields, batch_size=batch_size):
            for row, index in enumerate(digest["index"]):
                seen += 1
                for field, ops in fields.items():
                    place = {"seed": SEED, "field": field, "epoch": 0, "position": index}
                    expected = oracle.apply(ops, images[files[index]], **place)
                    yield f"{field} of sample {index}", tensors[field][row], expected
        assert seen == len(files)

    return compare


def assert_all_equal(pairs):
    wrong = [f"{name}: {problem}" for name, *rows in pairs if (problem := difference(*rows))]
    assert not wrong, "\n".join([f"{len(wrong)} differ from torchvision:", *wrong[:25]])


def test_ops_equal_torchvisions(pairs, photos):
    solarize, erase = op("random_solarize", threshold=99.5), op("random_erasing", p=0.9)
    flips = [op("random_vertical_flip"), op("random_flip")]
    fields = {
        "colours": rgb(CROP, JITTER, op("random_grayscale", p=0.3), solarize, *flips),
        "flips": rgb(CROP, *flips, erase | {"value": [1, 99, 255]}, JITTER),
        "gray": gray(CROP, JITTER, op("random_grayscale"), op("rand_augment", fill=7), erase),
        "late crop": rgb(op("resize", size=50), JITTER, CROP, solarize),
        "rand": rgb(CROP, op("rand_augment", num_ops=5, interpolation="bicubic", fill=[1, 2, 250])),
        "many": rgb(CROP, op("rand_augment", num_ops=17, magnitude=2, num_magnitude_bins=11)),
        "modern": rgb(
            op("random_resized_crop", size=224),
            op("random_flip"),
            op("trivial_augment", interpolation="bilinear"),
            op("normalize", dtype="bfloat16"),
            erase,
        ),
        "erased": rgb(
            CROP,
            op("normalize", dtype="float16", layout="nhwc"),
            erase | {"value": [0.1, -2, 3], "scale": [0.5, 1]},
            erase | {"value": 0.3, "ratio": [2, 9]},
        ),
    }
    assert_all_equal(pairs(photos, fields))


def test_posterize_equals_torchvisions_for_any_number_of_bits(pairs, tmp_path):
    fields = {f"{bits} bits": rgb(op("random_posterize", bits=bits)) for bits in range(9)}
    fields["gray"] = gray(JITTER, op("random_posterize", bits=3, p=0.9))
    assert_all_equal(pairs(pictures.noise_files(tmp_path, [(31, 18)]) * 16, fields))


def test_every_operation_of_trivial_augment_equals_torchvisions(pairs, tmp_path):
    dull = pictures.noise(21, 21).point(lambda level: 40 + level // 2)
    wide = pictures.noise(31, 18)
    fields = {
        kind: rgb(op("trivial_augment", interpolation=kind, fill=128))
        for kind in ("nearest", "bilinear", "bicubic")
    }
    fields["right angles"] = rgb(op("trivial_augment", num_magnitude_bins=4, p=0.9))
    for image in (dull, wide):
        file = pictures.saved(image, tmp_path / "picture.png")
        assert_all_equal(pairs([file] * 600, fields, batch_size=600))


def test_auto_augment_and_the_simple_colour_ops_equal_torchvisions(pairs, tmp_path):
    dull = pictures.noise(23, 19).point(lambda level: 40 + level // 2)
    fields = {
        "imagenet": rgb(op("auto_augment")),
        "cifar10": rgb(op("auto_augment", policy="cifar10", interpolation="bilinear", fill=9)),
        "svhn": gray(op("auto_augment", policy="svhn", p=0.9)),
        "simple": rgb(
            op("random_adjust_sharpness", sharpness_factor=2.5),
            *map(op, ("random_autocontrast", "random_invert", "random_equalize")),
        ),
    }
    file = pictures.saved(dull, tmp_path / "picture.png")
    assert_all_equal(pairs([file] * 400, fields, batch_size=400))


def test_timms_rand_augment_equals_timms(pairs, tmp_path):
    pytest.importorskip("timm")
    timm = op("timm_rand_augment")
    fields = {
        "usual": rgb(
            op("random_resized_crop", size=17, interpolation="random"),
            timm | {"magnitude": 9, "magnitude_std": 0.5, "increasing": True},
        ),
        "fixed": rgb(timm | {"magnitude": 5, "op_p": 1, "interpolation": "nearest"}),
        "gray": gray(timm | {"fill": [3], "interpolation": "bicubic", "op_p": 0.9}),
    }
    strong = timm | {"magnitude": 30, "magnitude_max": 25, "uniform_magnitude": True, "op_p": 1}
    fields |= {f"strong {each}": rgb(strong | {"increasing": each}) for each in (False, True)}
    file = pictures.saved(pictures.noise(20, 27), tmp_path / "picture.png")
    assert_all_equal(pairs([file] * 120, fields, batch_size=120))


def test_rotations_and_affine_warps_equal_torchvisions(pairs, tmp_path):
    everything = {"translate": [0.3, 0.1], "scale": [0.4, 2], "shear": [-40, 10, -20, 30]}
    fields = {
        "any angle": rgb(op("random_rotation", degrees=360, fill=[1, 2, 3])),
        "off centre": gray(op("random_rotation", degrees=[5, 50], center=[3, 7.5], p=0.8)),
        "smooth": rgb(op("random_rotation", degrees=30, interpolation="bicubic")),
        "shift": rgb(op("random_affine", degrees=0, translate=[0.2, 0.4], fill=77)),
        "zoom": rgb(op("random_affine", degrees=0, scale=[0.5, 1.5])),
        "shear": gray(op("random_affine", degrees=10, shear=25, center=[0, 0])),
        "far": rgb(op("random_affine", degrees=1e-3, center=[50_000, 9])),
    }
    for kind in ("nearest", "bilinear", "bicubic"):
        fields[kind] = rgb(op("random_affine", degrees=180, interpolation=kind, **everything))
    # Fixed amounts put many points exactly on the edges of pixels.
    for degrees in (0, 45, 90, 180, -270, 360):
        fields[f"rotate {degrees}"] = rgb(op("random_rotation", degrees=[degrees] * 2))
        fields[f"affine {degrees}"] = rgb(
            op("random_affine", degrees=[degrees] * 2, shear=[45, 45])
        )
    for scale in (0.5, 0.75, 1.25, 1.5, 3):
        fields[f"scale {scale}"] = rgb(op("random_affine", degrees=0, scale=[scale] * 2))
    files = pictures.noise_files(tmp_path, [(40, 40), (45, 18), (1, 2)]) * 6
    assert_all_equal(pairs(files, fields, batch_size=1))


def test_padding_modes_equal_torchvisions(pairs, tmp_path):
    fields = {"constant": rgb(op("pad_edges", padding=[1, 2, 3, 4], fill=[9, 8, 7]))}
    for mode in ("edge", "reflect", "symmetric"):
        crop = op("random_crop", size=[6, 9], padding=[5, 7], padding_mode=mode)
        pad = op("pad_edges", padding=[3, 40, 70, 0], padding_mode=mode)
        flips = [op("random_flip"), op("random_vertical_flip")]
        fields[f"{mode} crop"] = rgb(crop, *flips)
        fields[f"{mode} after flips"] = gray(*flips, pad, op("pad_edges", padding=2, fill=5))
        fields[f"{mode} after a crop"] = rgb(op("random_crop", size=1), pad)
        fields[f"{mode} twice"] = rgb(op("resize", size=[11, 7]), pad, crop, op("resize", size=8))
    files = pictures.noise_files(tmp_path, [(32, 32), (2, 5), (9, 1)]) * 6
    assert_all_equal(pairs(files, fields, batch_size=1))


def test_images_of_a_few_pixels_equal_torchvisions(pairs, tmp_path):
    files = pictures.noise_files(tmp_path, [(1, 1), (2, 5), (3, 3), (9, 1)]) * 2
    ops = rgb(JITTER, op("rand_augment", num_ops=9, interpolation="bicubic"), op("random_erasing"))
    assert_all_equal(pairs(files, {"image": ops}, batch_size=1))


def test_hue_equals_torchvisions_across_the_colour_cube(pairs, tmp_path):
    levels = [*range(0, 255, 4), 254, 255]
    cube = np.uint8(list(itertools.product(levels, repeat=3))).reshape(-1, len(levels), 3)
    file = pictures.saved(Image.fromarray(cube), tmp_path / "cube.png")
    assert_all_equal(pairs([file] * 4, {"image": rgb(op("color_jitter", hue=0.5))}))


def test_blur_is_within_a_level_of_torchvisions(pairs, photos):
    fields = {
        "usual": rgb(CROP, op("gaussian_blur", kernel_size=23, p=0.9)),
        "wide": gray(CROP, op("gaussian_blur", kernel_size=[41, 3], sigma=[1, 30])),
        "fixed": rgb(CROP, JITTER, op("gaussian_blur", kernel_size=5, sigma=1.5)),
    }
    gaps = [np.abs(found.astype(int) - expected) for _, found, expected in pairs(photos, fields)]
    assert max(gap.max() for gap in gaps) <= 1
    assert np.mean([gap.mean() for gap in gaps]) < 0.002


MIXUP, CUTMIX = op("mixup", alpha=0.4, num_classes=7), op("cutmix", num_classes=7)
SMOOTH = {"label_smoothing": 0.1, "p": 0.8}


@pytest.mark.parametrize(
    ("dtype", "layout", "batch_ops"),
    [
        ("float32", "nchw", [op("one_of", ops=[MIXUP | SMOOTH, CUTMIX | SMOOTH])]),
        ("bfloat16", "channels_last", [MIXUP, CUTMIX]),
        ("float16", "nhwc", [CUTMIX, MIXUP]),
        ("uint8", "nhwc", [CUTMIX]),
    ],
)
def test_mixes_equal_torchvisions_and_leave_out_padding_rows(
    oracle, arrays, write, load, device, dtype, layout, batch_ops
):
    random = np.random.default_rng(0)
    labels = random.integers(7, size=301)
    labels[[0, 17, 39, 50, 51]] = [7, -1, 7, 100, 7]
    source = arrays(image=random.integers(256, size=(301, 9, 13, 3), dtype=np.uint8), label=labels)
    ops = [] if dtype == "uint8" else [op("normalize", dtype=dtype, layout=layout)]
    fields = {"image": {"ops": [op("random_flip"), *ops]}, "label": {}}
    keys = {"batch_size": 37, "last_batch": "pad", "on_error": "mask"}
    flags = ["--shard", "1/2"] if dtype == "bfloat16" else []
    plain = load(write(source, fields, **keys), *flags)
    mixed = load(write(source, fields, **keys, batch_ops=batch_ops), *flags, device=device)
    assert len(plain) == len(mixed) > 4
    axes = (0, 3, 1, 2) if layout == "nhwc" else (0, 1, 2, 3)
    for before, after in zip(plain, mixed, strict=True):
        real = (before["label"] >= 0) & (before["label"] < 7)
        assert after["index"] == np.where(real, before["index"], -1).tolist()
        assert not after["image"][~real].any() and not after["label"][~real].any()
        images, soft = oracle.mix(
            batch_ops,
            before["image"][real].transpose(axes),
            before["label"][real],
            dtype=dtype,
            classes=7,
            seed=SEED,
            epoch=0,
            position=before["index"][0],
        )
        np.testing.assert_array_equal(after["image"][real].transpose(axes), images, strict=True)
        np.testing.assert_array_equal(after["label"][real], soft, strict=True)
