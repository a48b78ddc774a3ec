"""Every kind of image through a pipeline, whole and in windows."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.data.codecs.pictures import noise, saved
from tests.pipeline.pixels.runs import assert_equal_to_pillow, gray, op, rgb

# Pillow's advice to convert such palettes to RGBA: dropping the alpha is what is wanted here.
pytestmark = pytest.mark.filterwarnings("ignore:Palette images with Transparency")

FIELDS = {
    "whole": rgb(),
    "gray": gray(),
    "window": rgb(op("random_crop", size=[19, 13], pad_if_needed=True)),
    "gray_window": gray(op("random_resized_crop", size=24, scale=[0.01, 0.5])),
}


def test_generated_files_equal_pillows(stoker, device, tmp_path):
    picture = noise(75, 53)
    deep = Image.fromarray(np.random.default_rng(0).integers(0, 2**16, (53, 75), np.uint16))
    files = [
        saved(noise(75, 53, "CMYK"), tmp_path / "cmyk.jpg"),
        saved(noise(75, 53, "CMYK"), tmp_path / "cmyk420.jpg", subsampling=2, progressive=True),
        saved(picture, tmp_path / "rgb.jpg", keep_rgb=True),
        saved(picture, tmp_path / "pair.mpo", save_all=True, append_images=[noise(20, 30)]),
        saved(picture, tmp_path / "trailer.jpg"),
        saved(picture.quantize(200), tmp_path / "palette.png", transparency=bytes(range(100))),
        saved(picture.quantize(4), tmp_path / "two_bits.png", bits=2),
        saved(picture.convert("1"), tmp_path / "one_bit.png"),
        saved(deep, tmp_path / "deep.png"),
        *(saved(noise(75, 53, mode), tmp_path / f"{mode}.png") for mode in ("L", "LA", "RGBA")),
    ]
    with (tmp_path / "trailer.jpg").open("ab") as file:
        file.write(b"a camera's own data")
    assert_equal_to_pillow(stoker, device, files, FIELDS)


@pytest.mark.parametrize("name", ["WebP", "BMP", "PPM", "TIFF", "GIF", "AVIF"])
def test_the_other_formats_equal_pillows_or_name_their_package(stoker, device, tmp_path, name):
    modes = ("RGB", "RGBA", "L", "1")
    files = [saved(noise(75, 53).convert(m), tmp_path / f"{m}.jpg", format=name) for m in modes]
    codecs = json.loads(stoker("doctor", "--json", check=False).stdout)["codecs"]
    if any(name in codec for codec in codecs):
        assert_equal_to_pillow(stoker, device, files, FIELDS)
    else:
        done = stoker("run", tmp_path, "--device", device, check=False)
        assert f"install lib{name.lower()}-dev" in done.stderr


def test_files_from_other_tools_equal_pillows(stoker, device, data):
    sets = ("bmp", "jpeg", "pngsuite", "png-tools", "torchvision")
    files = sorted(
        file
        for name in sets
        for file in (data / "formats" / name).rglob("*")
        if file.suffix in (".bmp", ".jpg", ".jpeg", ".mpo", ".png") and file.name != "monkey12.jpg"
    )
    # An orientation tag is ignored, as torchvision ignores it.
    files += sorted((data / "formats" / "exif-orientation").glob("*_6.jpg"))
    assert_equal_to_pillow(stoker, device, files, FIELDS)


def test_a_12_bit_jpeg_is_refused_by_name(stoker, data, tmp_path):
    (tmp_path / "deep.jpg").symlink_to(data / "formats/jpeg/libjpeg-turbo/monkey12.jpg")
    done = stoker("run", tmp_path, "--device", "cpu", check=False)
    assert done.returncode == 1
    assert "deep.jpg: the JPEG has 12-bit samples" in done.stderr
