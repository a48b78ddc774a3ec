"""npy, idx and tokens."""

import gzip
import os
import struct

import numpy as np
import pytest


def arrays(**columns):
    return {"type": "npy", "columns": columns}


def assert_same(loaded, expected):
    """A complex number comes as a pair of floats, and a boolean as a byte."""
    if expected.dtype.kind == "c":
        expected = np.stack([expected.real, expected.imag], axis=-1)
    dtype = np.uint8 if expected.dtype == bool else expected.dtype.newbyteorder("=")
    np.testing.assert_array_equal(loaded, expected.astype(dtype), strict=True)


@pytest.mark.filterwarnings("ignore:.*created on Python 2")
def test_public_arrays(load, data):
    files = sorted((data / "formats/npy").glob("*/*.npy"))
    assert len(files) >= 15
    for file in files:
        assert_same(load(arrays(x=file), "x"), np.load(file))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("endian", ["<", ">"])
def test_every_type_in_every_layout(tmp_path, load, order, endian):
    types = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]
    values = np.random.default_rng(0).integers(0, 30000, (7, 2, 3, 5))
    for i, name in enumerate(types):
        array = (values - (1j if name[0] == "c" else 0)).astype(endian + name, order=order)
        with (tmp_path / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version=(1 + i % 3, 0))
    loaded = load(arrays(**{name: f"{name}.npy" for name in types}), *types)
    for name, array in zip(types, loaded, strict=True):
        assert_same(array, np.load(tmp_path / f"{name}.npy"))


@pytest.mark.filterwarnings("ignore:.*created on Python 2")
@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (3L, 2L), }",
        "{'descr': '<i2', 'fortran_order': True, 'shape': (3, 2,)}",
        '{"shape":(3,2),"fortran_order":False,"descr":">i2"}',
    ],
)
def test_headers_of_other_writers(tmp_path, load, header):
    start = b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header) + 1)
    (tmp_path / "x.npy").write_bytes(start + header.encode() + b"\n" + bytes(range(12)))
    assert_same(load(arrays(x="x.npy"), "x"), np.load(tmp_path / "x.npy"))


def test_a_column_may_span_files(tmp_path, load):
    values = np.arange(40).reshape(10, 4)
    for i, part in enumerate(np.split(values, [3, 3, 4])):
        np.save(tmp_path / f"x{i}.npy", part)
    np.save(tmp_path / "y.npy", values[:, 0])
    x, y = load(arrays(x="x*.npy", label="y.npy") | {"leave_out": ["empty"]}, "x", "label")
    assert_same(x, values)
    assert_same(y, values[:, 0])


def test_arrays_that_are_refused(tmp_path, error):
    np.save(tmp_path / "objects.npy", np.array([{}, []], dtype=object))
    np.save(tmp_path / "structured.npy", np.zeros(2, [("a", "i4")]))
    np.save(tmp_path / "text.npy", np.array(["a"]))
    np.save(tmp_path / "single.npy", np.float32(1))
    np.save(tmp_path / "none.npy", np.zeros((0, 3)))
    np.save(tmp_path / "two.npy", np.zeros(2))
    np.save(tmp_path / "three.npy", np.zeros(3, np.int8))
    np.savez(tmp_path / "zip.npz", a=np.zeros(2))
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": True, "shape": (2**20, 2**20)}
        np.lib.format.write_array_header_1_0(file, header)
    for path, words in {
        "objects.npy": "pickled Python objects",
        "structured.npy": "structured array",
        "text.npy": '"<U1"',
        "single.npy": "no rows",
        "none.npy": "no rows",
        "zip.npz": "a zip archive",
        "huge.npy": "cut short",
        "{two,three}.npy": "are float64 [], and those of",
    }.items():
        assert words in error(arrays(x=path), "x")
    assert '"x" has 2 rows, and "y" has 3' in error(arrays(x="two.npy", y="three.npy"), "x")


@pytest.mark.parametrize("labels", ["t10k-labels-idx1-ubyte", "t10k-labels-idx1-ubyte.gz"])
def test_mnist(load, data, labels):
    folder = data / "formats/idx/mnist"
    images = folder / "t10k-images-idx3-ubyte.gz"
    loaded = load({"type": "idx", "images": images, "labels": folder / labels}, "image", "label")
    pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
    assert_same(loaded[0], pixels.reshape(10000, 28, 28, 1))
    digits = np.fromfile(folder / "t10k-labels-idx1-ubyte", np.uint8, offset=8)
    assert_same(loaded[1], digits.astype(np.int64))


def test_idx_of_other_types_and_its_mistakes(tmp_path, load, error):
    def write(name, code, array):
        header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
        (tmp_path / name).write_bytes(header + array.tobytes())
        return array

    images = write("images", 0x0D, np.arange(48).astype(">f4").reshape(2, 2, 4, 3))
    write("labels", 0x0C, np.array([[300, 1], [7, 2]], ">i4"))
    write("few", 0x08, np.zeros(1, np.uint8))
    source = {"type": "idx", "images": "images", "labels": "labels"}
    loaded = load(source, "image", "label")
    assert_same(loaded[0], images)
    assert loaded[1].tolist() == [300, 7]
    assert "has 1 labels" in error({**source, "labels": "few"}, "image")
    assert "are these the labels?" in error({**source, "images": "few"}, "image")
    os.truncate(tmp_path / "images", 100)
    assert "cut short" in error(source, "image")


@pytest.mark.parametrize("stride", [None, 1, 3, 11])
def test_token_windows_stay_within_their_files(tmp_path, load, stride):
    parts = np.split(np.arange(60000, 60100, dtype=np.uint16), [40, 43, 51, 80])
    parts[0].tofile(tmp_path / "0.bin")
    parts[1].tofile(tmp_path / "1.bin")
    np.save(tmp_path / "2.npy", parts[2].astype(">u2"))
    (tmp_path / "3.bin.gz").write_bytes(gzip.compress(parts[3].tobytes()))
    llm_c = struct.pack("<3i", 20240520, 1, len(parts[4])).ljust(1024, b"\0")
    (tmp_path / "4.bin").write_bytes(llm_c + parts[4].tobytes())
    source = {"type": "tokens", "path": "[0-9].*", "dtype": "uint16", "length": 8, "stride": stride}
    windows = [p[at : at + 8] for p in parts for at in range(0, len(p) - 7, stride or 8)]
    assert_same(load(source | {"leave_out": ["empty"]}, "tokens"), np.array(windows))
    assert "1.bin has fewer tokens" in load.log


def test_token_mistakes(tmp_path, error):
    (tmp_path / "a.bin").write_bytes(bytes(6))
    np.save(tmp_path / "a.npy", np.zeros(9, np.int32))
    source = {"type": "tokens", "path": "a.bin", "dtype": "uint16", "length": 2}
    for change, words in [
        ({"dtype": "int32"}, "not a whole number of int32"),
        ({"path": "a.npy"}, "its header says int32"),
        ({"length": 4}, "fewer tokens"),
        ({"length": 0}, "source.length: expected"),
        ({"stride": 0}, "source.stride: expected"),
    ]:
        assert words in error({**source, **change}, "tokens")
