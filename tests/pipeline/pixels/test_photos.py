"""The usual recipes on photos: ImageNet's, and generated ones."""

import pytest

from tests.data.codecs import pictures
from tests.pipeline.pixels.runs import assert_equal_to_pillow, gray, op, rgb


@pytest.fixture(params=["generated", "imagenet"])
def photos(request, tmp_path):
    if request.param == "generated":
        return pictures.photo_files(tmp_path)
    return sorted((request.getfixturevalue("data") / "imagenet").glob("*/*"))


def test_decoded_and_resized_photos_equal_pillows(stoker, device, photos):
    fields = {
        "decoded": rgb(),
        "gray": gray(),
        "bilinear": rgb(op("resize", size=128)),
        "lanczos": rgb(op("resize", size=130, interpolation="lanczos")),
        "bicubic": rgb(op("resize", size=120, max_size=150, interpolation="bicubic")),
        "nearest": rgb(op("resize", size=111, interpolation="nearest")),
    }
    assert_equal_to_pillow(stoker, device, photos, fields)


def test_batches_of_cropped_photos_equal_pillows(stoker, device, photos):
    fields = {
        "training": rgb(
            op("random_resized_crop", size=224),
            op("random_flip"),
            op("normalize", dtype="bfloat16"),
        ),
        "validation": rgb(op("resize", size=256), op("center_crop", size=224)),
        "centre": rgb(op("center_crop", size=[97, 130])),
        "anywhere": rgb(op("random_crop", size=128, padding=16, pad_if_needed=True)),
        "bicubic": rgb(op("random_resized_crop", size=[96, 160], interpolation="bicubic")),
        "nearest": gray(op("random_resized_crop", size=100, interpolation="nearest")),
    }
    assert_equal_to_pillow(stoker, device, photos, fields, batch_size=64, shuffle=True)
