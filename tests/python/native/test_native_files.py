"""Every file gives what Pillow makes of it, or raises what Pillow raises."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile, PngImagePlugin

PHOTO = Image.fromarray(np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8))


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def with_chunk(kind, data, error=0):
    png = encoded(PHOTO, "PNG")
    checksum = struct.pack(">I", zlib.crc32(kind + data) ^ error)
    return png[:33] + struct.pack(">I", len(data)) + kind + data + checksum + png[33:]


JPEG, PROGRESSIVE = encoded(PHOTO, "JPEG"), encoded(PHOTO, "JPEG", progressive=True)


@pytest.fixture
def among_others(rig, tmp_path):
    """A dataset of these files, whatever their content, followed by many ordinary ones."""
    from torchvision import datasets, transforms

    def make(files, *steps):
        (tmp_path / "a").mkdir(exist_ok=True)
        (tmp_path / "a" / "usual.jpg").write_bytes(JPEG)
        transform = transforms.Compose([*steps, transforms.Resize((20, 24)), transforms.ToTensor()])
        dataset = datasets.ImageFolder(tmp_path, transform)
        for number, content in enumerate(files):
            (tmp_path / f"{number}.jpg").write_bytes(content)
        own = [(str(tmp_path / f"{number}.jpg"), 10 + number) for number in range(len(files))]
        dataset.samples = own + dataset.samples * (5 * len(files) + 3)
        return dataset

    return make


def test_the_usual_kinds_of_file_need_no_python(rig, among_others, device):
    from torchvision.transforms import Grayscale

    palette, alpha = PHOTO.quantize(50), PHOTO.convert("RGBA")
    alpha.putalpha(PHOTO.getchannel(0))
    files = [
        encoded(PHOTO, "JPEG", exif=turned()),
        encoded(PHOTO.convert("CMYK"), "JPEG"),
        encoded(PHOTO.convert("L"), "JPEG", progressive=True),
        encoded(PHOTO, "MPO", save_all=True, append_images=[PHOTO.rotate(9)]),
        PROGRESSIVE,
        JPEG + b"trailing bytes",
        encoded(palette, "PNG", transparency=3),
        encoded(alpha, "PNG", exif=turned(), icc_profile=b"profile" * 999, dpi=(72, 72)),
        encoded(alpha.convert("LA"), "PNG"),
        encoded(PHOTO.convert("1"), "PNG"),
        encoded(PHOTO, "BMP"),
        encoded(PHOTO.convert("L"), "BMP"),
        encoded(PHOTO, "PPM"),
    ]
    if any(codec.startswith("WebP") for codec in rig.st._core.codecs()):
        files += [encoded(PHOTO, "WEBP", exif=turned()), encoded(alpha, "WEBP", lossless=True)]
    rig.assert_same(among_others(files), device)
    rig.assert_same(among_others(files, Grayscale()), device)


def test_unusual_files_are_left_to_pillow(rig, among_others, monkeypatch, capfd, device):
    deep = Image.fromarray(np.asarray(PHOTO.convert("L")).astype(np.uint16) * 3)
    middle = len(JPEG) // 2
    files = [
        encoded(deep, "PNG"),
        encoded(deep, "PPM"),
        encoded(PHOTO, "TIFF", exif=turned()),
        encoded(PHOTO, "GIF"),
        encoded(PHOTO, "TGA"),
        encoded(PHOTO, "PNG", save_all=True, append_images=[PHOTO.rotate(9)]),
        PROGRESSIVE[: PROGRESSIVE.rindex(b"\xff\xda")] + b"\xff\xd9",
        JPEG[:middle] + b"\xff\xd9",
        JPEG[:middle] + JPEG[middle + 99 :],
        JPEG[:middle],
        JPEG[:-2],
        encoded(PHOTO, "PNG")[:5000],
    ]
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    rig.assert_same(among_others(files), device, left_to_python=range(len(files)))
    assert "mask" not in capfd.readouterr().err


def test_a_file_that_pillow_refuses_raises_its_error(rig, among_others, monkeypatch):
    essay = b"key\0\0" + zlib.compress(bytes(PngImagePlugin.MAX_TEXT_CHUNK + 1))
    for content, error, message in (
        (JPEG[:2000], OSError, "truncated"),
        (JPEG[:2] + b"\xff\xe0\0\6JFIF" + JPEG[2:], Image.UnidentifiedImageError, "0.jpg"),
        (JPEG[:3] + b"\1" + JPEG[4:], Image.UnidentifiedImageError, "0.jpg"),
        (b"", Image.UnidentifiedImageError, "0.jpg"),
        (with_chunk(b"tEXt", b"key\0text", error=1), Image.UnidentifiedImageError, "0.jpg"),
        (with_chunk(b"zTXt", essay), ValueError, "too large"),
    ):
        with pytest.raises(error, match=message):
            rig.load(among_others([content]))

    dataset = among_others([encoded(PHOTO.resize((99, 99)), "JPEG")])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 64 * 48)
    with pytest.raises(Image.DecompressionBombError):
        rig.load(dataset)
    dataset.samples[0] = ("no such file.jpg", 0)
    with pytest.raises(FileNotFoundError):
        rig.load(dataset)


def test_rows_left_to_pillow_draw_by_their_place_alone(rig, among_others):
    import torch
    from torchvision.transforms import RandomRotation

    dataset = among_others([encoded(PHOTO, "TGA")] * 2, RandomRotation(90))
    before = torch.get_rng_state()
    first = rig.load(dataset)[0][0]
    assert torch.equal(torch.get_rng_state(), before)
    torch.rand(1)
    assert torch.equal(rig.load(dataset)[0][0], first)
    assert not torch.equal(first[0], first[1])


def test_a_dataset_of_unusual_files_is_left_to_python_workers(rig, among_others):
    dataset = among_others([encoded(PHOTO, "TIFF"), encoded(PHOTO.resize((9, 9)), "PNG")])
    samples = dataset.samples
    dataset.samples = samples[:1] * 9
    assert "0.jpg, are ones for Pillow" in rig.reason(dataset)
    dataset.samples = samples[1:3]
    del dataset.transform.transforms[0]
    assert "differ in size" in rig.reason(dataset)
