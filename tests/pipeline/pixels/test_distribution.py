"""The windows that Stoker really crops follow torchvision's distribution.

The pictures' red is x and their green is y, so that a crop shows where it came from.
"""

import numpy as np
import pytest
from PIL import Image

from tests.data.codecs.pictures import saved
from tests.pipeline.pixels.runs import batches, op, rgb

SAMPLES = 4000


def stokers_windows(stoker, folder, image_width, image_height):
    """Rows of left, top, width, height and whether the crop was mirrored."""
    x, y = np.meshgrid(np.arange(image_width), np.arange(image_height))
    file = saved(Image.fromarray(np.dstack([x, y, x]).astype(np.uint8)), folder / "places.png")
    # Enlarged by `nearest`, a window keeps its corners.
    crop = op("random_resized_crop", size=[image_height, image_width], interpolation="nearest")
    fields = {"crop": rgb(crop, op("random_flip"))}
    run = batches(stoker, "cpu", [file] * 500, fields, batch_size=250, epochs=SAMPLES // 500)
    crops = np.concatenate([tensors["crop"] for _, tensors in run])
    first, last = crops[:, 0, 0, :2].astype(int), crops[:, -1, -1, :2].astype(int)
    return np.column_stack(
        [np.minimum(first, last), abs(last - first) + 1, first[:, 0] > last[:, 0]]
    )


def torchvisions_windows(image_width, image_height, count):
    """RandomResizedCrop's defaults, on NumPy's generator, for a picture wider than it is high."""
    random = np.random.default_rng(0)
    area = image_width * image_height * random.uniform(0.08, 1, (count, 10))
    ratio = np.exp(random.uniform(np.log(3 / 4), np.log(4 / 3), (count, 10)))
    widths, heights = np.rint(np.sqrt([area * ratio, area / ratio])).astype(int)
    fits = (widths > 0) & (widths <= image_width) & (heights > 0) & (heights <= image_height)
    found, first = fits.any(axis=1), (np.arange(count), fits.argmax(axis=1))
    width = np.where(found, widths[first], min(image_width, round(image_height * 4 / 3)))
    height = np.where(found, heights[first], image_height)
    left = np.where(found, random.integers(image_width - width + 1), (image_width - width) // 2)
    top = random.integers(image_height - height + 1)
    return np.column_stack([left, top, width, height, random.random(count) < 0.5])


def measures(windows):
    left, top, width, height, mirrored = windows.T
    return {
        "left": left,
        "top": top,
        "width": width,
        "height": height,
        "area": width * height,
        "ratio": width / height,
        "right": left + width,
        "bottom": top + height,
        "diagonal": left + top,
        "mirrored": mirrored,
        "mirrored width": mirrored * width,
    }


def kolmogorov_smirnov(first, second):
    """The two-sample statistic, scaled so that chance exceeds 1.95 once in 1000 at most."""
    values = np.union1d(first, second)
    below = [np.searchsorted(np.sort(one), values, "right") / len(one) for one in (first, second)]
    return np.abs(below[0] - below[1]).max() / np.sqrt(1 / len(first) + 1 / len(second))


# In the second, about one crop in eight runs out of tries and falls back to the centre.
@pytest.mark.parametrize("size", [(64, 48), (100, 24)])
def test_crops_follow_torchvisions_distribution(stoker, tmp_path, size):
    found = measures(stokers_windows(stoker, tmp_path, *size))
    expected = measures(torchvisions_windows(*size, 25 * SAMPLES))
    assert len(found["left"]) == SAMPLES
    statistics = {name: kolmogorov_smirnov(found[name], expected[name]) for name in found}
    assert max(statistics.values()) < 1.95, statistics
