"""Image folders as people really have them."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.cli.inputs import DECODE, encode, noise, write_files
from tests.cli.outputs import dumped


@pytest.fixture
def load(run, pipeline, tmp_path):
    """Writes the files, and returns the images and labels loaded from them, and stderr."""

    def call(files):
        folder = write_files(tmp_path / "images", files)
        done = run(pipeline(folder, [DECODE], batch_size=4), "--dump", tmp_path)
        return dumped(tmp_path, "image"), dumped(tmp_path, "label").tolist(), done.stderr

    return call


def numbered(names):
    """PNG files, and their pixels in the order of the names."""
    pixels = [noise(i) for i in range(len(names))]
    return dict(zip(names, map(encode, pixels), strict=True)), np.stack(pixels)


def pillow_pixels(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))


def test_files_are_decoded_by_content(load):
    files = {
        "a/a.JPEG": encode(noise(0), "PNG"),
        "a/b.bmp": encode(noise(1), "JPEG"),
        "a/c.png": encode(noise(2), "JPEG"),
        "a/d.jpg": encode(noise(3), "JPEG", progressive=True) + b"bytes after the end",
    }
    images, _, _ = load(files)
    np.testing.assert_array_equal(images, [pillow_pixels(content) for content in files.values()])


def test_clutter_is_neither_a_sample_nor_a_class(load):
    files, pixels = numbered(["cat/a.png", "dog/a.png"])
    clutter = [".DS_Store", "LICENSE.txt", "cat/._a.png", "cat/.DS_Store", "cat/Thumbs.db"]
    clutter += [".ipynb_checkpoints/a.png", "cat/.ipynb_checkpoints/a.png", "__MACOSX/cat/._a.png"]
    images, labels, _ = load(files | dict.fromkeys(clutter, b"clutter"))
    np.testing.assert_array_equal(images, pixels)
    assert labels == [0, 1]


def test_odd_names_come_in_the_order_of_torchvision(load):
    names = ["Zebra/10.png", "Zebra/9.png", "ant/B.JPG", "ant/a b.Jpeg", "ant/z.png", "ant/é.png"]
    names += ["ant/deep/a.png", "ant/deep/er/a.png", "猫/写真.png"]
    files, pixels = numbered(names)
    images, labels, _ = load(dict(reversed(files.items())))
    np.testing.assert_array_equal(images, pixels)
    assert labels == [0, 0, 1, 1, 1, 1, 1, 1, 2]


def test_shards_in_the_place_of_a_folder_lead_to_a_pipeline_file(tmp_path, stoker):
    (tmp_path / "train-0.tar").write_bytes(bytes(1024))
    for argument in tmp_path, "http://127.0.0.1:1/train-*.tar":
        done = stoker("run", argument, check=False)
        assert done.returncode == 2
        assert "a pipeline" in done.stderr


def test_an_empty_class_keeps_its_number(tmp_path, run, pipeline):
    folder = write_files(tmp_path / "images", numbered(["ant/a.png", "cat/a.png"])[0])
    (folder / "bare").mkdir()
    assert "images/bare has no images" in run(pipeline(folder), check=False).stderr
    source = {"type": "image_folder", "path": str(folder), "leave_out": ["empty"]}
    run(pipeline(folder, [], source=source, fields={"label": {}}, batch_size=2), "--dump", tmp_path)
    assert dumped(tmp_path, "label").tolist() == [0, 2]


def test_images_without_class_folders_are_one_class(load):
    files, pixels = numbered(["a.png", "b.png"])
    images, labels, _ = load(files)
    np.testing.assert_array_equal(images, pixels)
    assert labels == [0, 0]


def test_relative_paths_start_at_the_pipeline_file(digests, pipeline, tmp_path):
    write_files(tmp_path / "images", numbered(["a/a.png", "a/b.png"])[0])
    assert len(digests(pipeline("images"), cwd="/")) == 2


@pytest.fixture(scope="module")
def huge_photo():
    stream = io.BytesIO()
    large = Image.fromarray(noise(0, 87, 58)).resize((8700, 5800), Image.Resampling.NEAREST)
    large.save(stream, "JPEG")
    expected = Image.open(stream).resize((64, 48), Image.Resampling.BILINEAR)
    return stream.getvalue(), np.asarray(expected)


def test_a_50_megapixel_photo_just_loads(run, pipeline, tmp_path, huge_photo, device):
    content, expected = huge_photo
    files = {"a/huge.jpg": content, "a/small.png": encode(noise(0, 64, 48))}
    ops = [DECODE, {"op": "resize", "size": [48, 64]}]
    file = pipeline(write_files(tmp_path / "images", files), ops, batch_size=2)
    run(file, "--device", device, "--dump", tmp_path)
    np.testing.assert_array_equal(dumped(tmp_path, "image"), [expected, noise(0, 64, 48)])


def test_a_class_without_a_folder_keeps_its_label(tmp_path, run, pipeline):
    folder = write_files(tmp_path / "images", {"dog/1.jpg": b"x"})
    source = {"type": "image_folder", "path": str(folder), "classes": ["cat", "dog"]}
    file = pipeline(folder, [], source=source, fields={"label": {}})
    assert "images/cat is missing" in run(file, check=False).stderr
    source["leave_out"] = ["missing"]
    run(pipeline(folder, [], source=source, fields={"label": {}}), "--dump", tmp_path)
    assert dumped(tmp_path, "label").tolist() == [1]
    file = pipeline(folder, [], source=source | {"classes": ["cat", "fox"]})
    assert 'no class folder "cat", nor any' in run(file, check=False).stderr
