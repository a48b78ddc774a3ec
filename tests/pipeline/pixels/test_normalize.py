"""`normalize` against float32 `(x / 255 - mean) / std`, for every value of every channel."""

import itertools

import numpy as np
from PIL import Image

from tests.data.codecs.pictures import saved
from tests.pipeline.pixels.runs import assert_equal_to_pillow, gray, op, rgb

DTYPES = ("float32", "float16", "bfloat16")


def test_normalize_equals_the_formula(stoker, device, tmp_path):
    random = np.random.default_rng(0)
    files = []
    for number in range(3):
        channels = [random.permutation(13 * 21).reshape(13, 21) % 256 for _ in range(3)]
        image = Image.fromarray(np.dstack(channels).astype(np.uint8))
        files.append(saved(image, tmp_path / f"{number}.png"))

    fields = {}
    for dtype, layout in itertools.product(DTYPES, ("nchw", "nhwc", "channels_last")):
        fields[f"{dtype}_{layout}"] = rgb(op("normalize", dtype=dtype, layout=layout))
    for dtype in DTYPES:
        fields[f"{dtype}_gray"] = gray(op("normalize", mean=0.5, std=0.25, dtype=dtype))
        # Values that are subnormal in float16, values near its greatest, and an exact zero.
        extremes = op("normalize", mean=[0.3, 0, 1], std=[3e4, 1.6e-5, 1], dtype=dtype)
        fields[f"{dtype}_extremes"] = rgb(extremes)
    assert_equal_to_pillow(stoker, device, files, fields, batch_size=2)
