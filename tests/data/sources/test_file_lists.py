"""Parts that are missing, empty, named twice, or paired with the wrong ones."""

import numpy as np
import pytest

from tests.data.sources.writers import image_record, tf_record, write_tar


def write_part(kind, path, number):
    """Writes one sample that holds the number. Returns the source's keys, and the column."""
    path.parent.mkdir(exist_ok=True)
    if kind == "webdataset":
        write_tar(path, [("1.a", bytes([number]))])
        return {}, "a"
    if kind == "recordio":
        path.write_bytes(image_record(0, bytes([number])))
        return {}, "image"
    if kind == "tfrecord":
        path.write_bytes(tf_record(a=[bytes([number])]))
        return {}, "a"
    path.write_bytes(bytes([number]))
    return {"dtype": "uint8", "length": 1}, "tokens"


@pytest.mark.parametrize("kind", ["webdataset", "recordio", "tfrecord", "tokens"])
def test_every_source_of_several_files(tmp_path, load, error, kind):
    for number in [0, 1, 3]:
        keys, column = write_part(kind, tmp_path / f"p{number}.x", number)
    source = {"type": kind, "path": "p*.x", **keys}

    def numbers(**change):
        return [row[0] for row in load(source | change, column)]

    assert "p2.x is missing among" in error(source, column)
    assert "p2.x is missing (2 in all" in error(source | {"path": "p{0..4}.x"}, column)
    assert numbers(path="p{0..4}.x", leave_out=["missing"]) == [0, 1, 3]
    (tmp_path / "p2.x").symlink_to("/unmounted/p2.x")
    assert "p2.x is a link to nowhere" in error(source, column)
    (tmp_path / "p2.x").unlink()
    (tmp_path / "p2.x").touch()
    assert '"empty"' in error(source, column)
    assert numbers(leave_out=["empty"]) == [0, 1, 3]

    (tmp_path / "latest.x").symlink_to("p3.x")
    assert "latest.x is the same file as" in error(source | {"path": ["p3.x", "l*.x"]}, column)
    twice = ["p[01].x", "p1.x"]
    assert "p1.x is named twice" in error(source | {"path": twice}, column)
    assert numbers(path=twice, leave_out=["duplicates"]) == [0, 1]
    assert numbers(path=twice, accept=["duplicates"]) == [0, 1, 1]


@pytest.mark.parametrize(
    ("names", "pattern", "missing"),
    [
        ("a-000-of-003 a-001-of-003", "a-*", "a-002-of-003 is missing"),
        ("a-1-of-3", "a-*", "(2 in all"),
        ("a-2-of-3 a-3-of-3", "a-*", "a-1-of-3 is missing"),
        ("s0098 s0099 s0101", "s*", "s0100 is missing"),
        ("a-1-of-2 a-2-of-2", "a-*", None),
        ("a-1-of-3 a-2-of-3", "a-[12]-*", None),
        ("p0 p1 p3", "p[013]", None),
        ("p0 p1 p3", "p{0,1,3}", None),
        ("y2019 y2021 y2022", "y*", None),
        ("n1 n10 n100", "n*", None),
        ("a0 a2 b0", "??", None),
    ],
)
def test_gaps_in_the_numbers_of_files(tmp_path, load, error, names, pattern, missing):
    for name in names.split():
        keys, column = write_part("tokens", tmp_path / "d" / name, 1)
    source = {"type": "tokens", "path": f"d/{pattern}", **keys}
    if missing:
        assert missing in error(source, column)
    else:
        assert len(load(source, column)) == len(names.split())


@pytest.mark.parametrize("pattern", ["d/*/a.tar", "d/**/*.tar"])
def test_a_pattern_does_not_pass_over_a_disk_that_is_not_mounted(tmp_path, error, pattern):
    (tmp_path / "d").mkdir()
    write_part("webdataset", tmp_path / "d/one/a.tar", 1)
    (tmp_path / "d/two").symlink_to("/unmounted/two")
    assert "d/two is a link to nowhere" in error({"type": "webdataset", "path": pattern}, "a")


@pytest.mark.parametrize(
    ("xs", "ys", "paired"),
    [
        ("x1 x2 x10", "y01 y02 y10", False),
        ("x_cat x_dog x_emu", "y_ant y_cat y_dog", False),
        ("x1 x2 x10", "y", False),
        ("x1 x2 x10", "y1 y2 y10", True),
        ("x01 x02 x10", "y", True),
        ("xa xb xc", "y0 y1 y2", True),
    ],
)
def test_columns_are_paired_from_the_right_files(tmp_path, load, error, xs, ys, paired):
    for names in [xs.split(), ys.split()]:
        for name, part in zip(names, np.split(np.arange(6), len(names)), strict=True):
            np.save(tmp_path / name, part)
    source = {"type": "npy", "columns": {"x": "x*.npy", "y": "y*.npy"}}
    if paired:
        np.testing.assert_array_equal(*load(source, "x", "y"))
    else:
        assert 'add "pairing" to source.accept' in error(source, "x")
        assert len(load(source | {"accept": ["pairing"]}, "x")) == 6
