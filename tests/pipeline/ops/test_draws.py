"""The draws that torchvision leaves to PyTorch's distributions, and the stream as a whole."""

import numpy as np
import pytest

from tests.cli.outputs import parse_lines
from tests.data.codecs import pictures
from tests.pipeline.pixels.runs import op, rgb
from tests.pipeline.pixels.test_distribution import kolmogorov_smirnov

FLOATS = op("normalize", mean=0, std=1)


@pytest.mark.parametrize("alpha", [0.2, 1, 8])
def test_a_rows_share_follows_the_beta_distribution(arrays, write, load, alpha):
    source = arrays(image=np.zeros((1200, 1, 1), np.uint8), label=np.tile(np.eye(2), (600, 1)))
    fields = {"image": {"ops": [FLOATS]}, "label": {}}
    file = write(source, fields, batch_size=2, batch_ops=[op("mixup", alpha=alpha)])
    shares = [batch["label"][0, 0] for batch in load(file)]
    expected = np.float32(np.random.default_rng(0).beta(alpha, alpha, 50_000))
    assert kolmogorov_smirnov(shares, expected) < 1.95


def test_one_of_follows_its_weights(arrays, write, load):
    source = arrays(image=np.zeros((800, 1, 1), np.uint8), label=np.arange(800) % 2)
    ops = [op("mixup", alpha=50, num_classes=2, p=p) for p in (0, 1, 0)]
    fields = {"image": {"ops": [FLOATS]}, "label": {}}
    file = write(source, fields, batch_size=2, batch_ops=[op("one_of", ops=ops, p=[0, 3, 1])])
    assert 0.68 < np.mean([batch["label"][0, 0] < 1 for batch in load(file)]) < 0.82


def test_random_erasing_writes_independent_normal_noise(arrays, write, load, device):
    source = arrays(image=np.zeros((40, 64, 64, 3), np.uint8))
    ops = [FLOATS, op("random_erasing", p=1, value="random")]
    (batch,) = load(write(source, {"image": {"ops": ops}}, batch_size=40), device=device)
    erased = batch["image"] != 0
    for mask in erased:
        assert (mask == np.outer(mask[0].any(axis=1), mask[0].any(axis=0))).all() and mask.any()
    noise = batch["image"][erased]
    assert kolmogorov_smirnov(noise, np.random.default_rng(0).normal(size=500_000)) < 1.95
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.02
    assert len(np.unique(noise)) > 0.99 * len(noise)


def every_op(*first):
    colours = [
        op("color_jitter", brightness=0.4, contrast=0.4, saturation=0.4, hue=0.1, p=0.8),
        op("random_grayscale"),
        op("gaussian_blur", kernel_size=9, p=0.5),
        op("random_solarize", threshold=128, p=0.2),
        op("trivial_augment", interpolation="bilinear"),
        op("rand_augment"),
    ]
    crop = op("random_resized_crop", size=24)
    last = [op("normalize", dtype="bfloat16"), op("random_erasing", value="random")]
    ops = [*first, crop, op("random_vertical_flip"), *colours, *last]
    mixes = [op(name, num_classes=5, label_smoothing=0.1) for name in ("mixup", "cutmix")]
    return {
        "fields": {"image": {"ops": ops}, "label": {}},
        "batch_ops": [op("one_of", ops=mixes)],
        "shuffle": True,
    }


def test_the_draws_and_the_bytes_never_change(arrays, write, load, device):
    pixels = (np.arange(128 * 30 * 30 * 3) ** 2 // 977 % 256).astype(np.uint8)
    source = arrays(image=pixels.reshape(128, 30, 30, 3), label=np.arange(128) % 5)
    batches = load(write(source, **every_op(), batch_size=32), device=device)
    assert [tuple(batch["crc32"].values()) for batch in batches] == [
        (2207578761, 3043975027),
        (4291203771, 1237276679),
        (2127741588, 745127436),
        (3905457170, 1059457921),
    ]


def test_digests_are_the_same_for_any_workers_cut_and_resume(stoker, write, device, tmp_path):
    (tmp_path / "photos" / "a").mkdir(parents=True)
    pictures.photo_files(tmp_path / "photos" / "a")
    file = write({"type": "image_folder", "path": "photos"}, **every_op(*rgb()), batch_size=4)

    def digests(*flags):
        return parse_lines(stoker("run", file, "--digest", "--epochs", 2, *flags).stdout)

    expected = digests("--device", "cpu", "--workers", 0)
    assert len(expected) == 10
    state = tmp_path / "state.json"
    first = ["--workers", 3, "--jpeg", "workers", "--batches", 3, "--save-state", state]
    rest = ["--workers", 2, "--jpeg", "gpu", "--resume", state]
    assert digests("--device", device, *first) + digests("--device", device, *rest) == expected
