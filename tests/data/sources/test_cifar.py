import os
import pickle
import struct
import tarfile

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
PLANES = RANDOM.integers(0, 256, (24, 3072), np.uint8)
IMAGES = PLANES.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
TEN, COARSE, FINE = (RANDOM.integers(0, classes, 24) for classes in (10, 20, 100))
TEN_FILES = {f"data_batch_{i + 1}": slice(4 * i, 4 * i + 4) for i in range(5)}
TEN_FILES["test_batch"] = slice(20, 24)
HUNDRED_FILES = {"train": slice(20), "test": slice(20, 24)}


class Python2Pickler(pickle._Pickler):
    """Writes every string as Python 2's str, as the real downloads have them."""

    def save_str(self, value):
        data = value.encode() if isinstance(value, str) else value
        short = len(data) < 256
        self.write(b"U" + bytes([len(data)]) if short else b"T" + struct.pack("<i", len(data)))
        self.write(data)
        self.memoize(value)

    dispatch = pickle._Pickler.dispatch | {str: save_str, bytes: save_str}


def write_pickle(path, content, form):
    with path.open("wb") as file:
        (Python2Pickler(file, 2) if form == "py2" else pickle.Pickler(file, form)).dump(content)


def write_download(folder, form, files, labels):
    folder.mkdir()
    for name, rows in files.items():
        if form == "bin":
            table = np.column_stack([*(column[rows] for column in labels.values()), PLANES[rows]])
            table.astype(np.uint8).tofile(folder / f"{name}.bin")
            continue
        batch = {key: column[rows].tolist() for key, column in labels.items()}
        batch |= {b"data": PLANES[rows], b"filenames": [b"a.png"] * 4, b"batch_label": "one"}
        write_pickle(folder / name, batch, form)
    return folder


def cifar(path, **keys):
    return {"type": "cifar", "path": path, **keys}


@pytest.mark.parametrize("form", ["bin", "py2", 1, 2, 3, 4, 5])
def test_cifar_10(tmp_path, load, form):
    folder = write_download(tmp_path / "cifar-10-batches", form, TEN_FILES, {b"labels": TEN})
    with tarfile.open(tmp_path / "download.tar.gz", "w:gz") as tar:
        for file in sorted(folder.iterdir(), reverse=True):
            tar.add(file, f"{folder.name}/{file.name}")
    for source, rows in [
        (cifar(folder.name), slice(20)),
        (cifar(".", split="test"), slice(20, 24)),
        (cifar("download.tar.gz"), slice(20)),
    ]:
        images, labels = load(source, "image", "label")
        np.testing.assert_array_equal(images, IMAGES[rows], strict=True)
        np.testing.assert_array_equal(labels, TEN[rows], strict=True)


@pytest.mark.parametrize("form", ["bin", "py2"])
def test_cifar_100(tmp_path, load, form):
    labels = {b"coarse_labels": COARSE, b"fine_labels": FINE}
    write_download(tmp_path / "c", form, HUNDRED_FILES, labels)
    assert load(cifar("c"), "label").tolist() == FINE[:20].tolist()
    images, coarse = load(cifar("c", split="test", labels="coarse"), "image", "label")
    np.testing.assert_array_equal(images, IMAGES[20:])
    assert coarse.tolist() == COARSE[20:].tolist()


@pytest.mark.parametrize("form", [2, 4, 5])
@pytest.mark.parametrize("kind", [np.asarray, list])
def test_labels_that_numpy_pickled(tmp_path, load, form, kind):
    write_pickle(tmp_path / "train", {"data": PLANES, "fine_labels": kind(FINE)}, form)
    assert load(cifar("train"), "label").tolist() == FINE.tolist()


def test_a_pickle_is_never_run(tmp_path, error):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write_pickle(tmp_path / "train", {"data": Call(), "fine_labels": [0]}, 2)
    assert "another object where numbers are expected" in error(cifar("train"), "label")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("form", ["bin", "py2"])
def test_cifar_mistakes(tmp_path, load, error, form):
    folder = write_download(tmp_path / "c", form, TEN_FILES, {b"labels": TEN})
    assert "no coarse labels" in error(cifar("c", labels="coarse"), "label")
    assert "no batch of the split" in error(cifar("temporary"), "label")
    next(folder.glob("data_batch_3*")).unlink()
    assert 'add "missing" to source.leave_out' in error(cifar("c"), "label")
    assert len(load(cifar("c", leave_out=["missing"]), "label")) == 16
    assert "only 4 of CIFAR-10's 5" in load.log
    if form == "bin":
        (folder / "batches.meta.txt").write_text("cat\ndog\n\n")
    else:
        write_pickle(folder / "batches.meta", {"label_names": ["cat", "dog"]}, form)
    assert "names for only 2 classes" in error(cifar("c"), "label")
    cut = next(folder.glob("data_batch_2*"))
    os.truncate(cut, 5000)
    assert f"{cut.name}: " in error(cifar("c"), "label")
    assert "cut short" in error(cifar("c"), "label")
