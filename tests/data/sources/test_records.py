"""RecordIO and TFRecord."""

import gzip
import io
import itertools
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.cli.outputs import indices, parse_lines
from tests.data.sources.im2rec import make as im2rec
from tests.data.sources.writers import RECORD_MAGIC, field, framed, image_record, tf_record

REC = {"type": "recordio", "path": "a.rec"}
TF = {"type": "tfrecord", "path": "a.tfrecord"}


def test_a_public_rec_without_an_idx(load, pipeline, run, data):
    path = data / "formats/recordio/classify/val.rec"
    source = {**REC, "path": path}
    # No record of this file is in parts, so the magic number alone separates them.
    parts = path.read_bytes().split(RECORD_MAGIC)[1:]
    records = [part[4 : 4 + int.from_bytes(part[:4], "little")] for part in parts]
    images, labels = load(source, "image", "label")
    assert len(images) == 392
    assert images == [record[24:] for record in records]
    assert labels.dtype == np.float32
    assert labels.tolist() == [struct.unpack_from("<f", record, 4)[0] for record in records]

    file = pipeline(source, "label", batch_size=50, shuffle=True)
    steps = parse_lines(run(file, "--digest", "--epochs", 2).stdout)
    assert [step["epoch"] for step in steps] == [0] * 8 + [1] * 8
    assert sorted(indices(steps[:8])) == list(range(392))
    assert np.ptp(steps[0]["index"]) > 300


@pytest.mark.parametrize("with_idx", [True, False])
@pytest.mark.parametrize("name", ["encoded", "passed"])
def test_what_im2rec_wrote(tmp_path, load, name, with_idx):
    for suffix in ["rec", "idx"][: 1 + with_idx]:
        (tmp_path / f"a.{suffix}").write_bytes((im2rec.HERE / f"{name}.{suffix}").read_bytes())
    images, labels = load(REC, "image", "label")
    numbers = range(im2rec.PICTURES)
    assert labels.tolist() == [[n, n + 0.5] if name == "passed" else n for n in numbers]
    for number, image in zip(numbers, images, strict=True):
        np.testing.assert_array_equal(Image.open(io.BytesIO(image)), im2rec.picture(number))


def test_records_in_parts_and_with_several_labels(tmp_path, load):
    magic_label = struct.unpack("<f", RECORD_MAGIC)[0]
    images = [b"plain", RECORD_MAGIC, b"abcd" + RECORD_MAGIC * 2 + b"e", b"x" + RECORD_MAGIC]
    labels = [[1, 2], [3, 4], [magic_label, 6], [7, 8]]
    (tmp_path / "a.rec").write_bytes(b"".join(map(image_record, labels, images)))
    loaded = load(REC, "image", "label")
    assert (loaded[0], loaded[1].tolist()) == (images, labels)


def test_an_idx_gives_the_order_and_leaves_out_only_what_is_meant(tmp_path, load, error):
    records = [image_record(i, b"x" * i) for i in (1, 2, 3)] + [image_record([4, 5], b"")]
    offsets = [0, *itertools.accumulate(map(len, records))]
    (tmp_path / "a.rec").write_bytes(b"".join(records))
    assert "its record 3 has no image" in error(REC, "label")
    faces = REC | {"leave_out": ["empty"]}
    assert load(faces, "label").tolist() == [1, 2, 3]
    (tmp_path / "a.idx").write_text("".join(f"{i}\t{offsets[i]}\r\n" for i in (3, 2, 0, 2)))
    message = error(faces, "label")
    assert "a.idx does not list its record 1" in message
    assert "a.idx lists its record 2 again" in message
    chosen = REC | {"leave_out": ["empty", "unlisted"], "accept": ["duplicates"]}
    assert load(chosen, "label").tolist() == [3, 1, 3]
    (tmp_path / "a.idx").write_text("0\t0\n1\t12\n")
    assert "line 2 of" in error(REC, "label")


def test_a_rec_of_several_pieces_is_walked_whole(tmp_path, load):
    size = 100 << 20
    with (tmp_path / "a.rec").open("wb") as file:  # Sparse: only the headers take room.
        for i in range(7):
            file.write(RECORD_MAGIC + struct.pack("<IIfQQ", 24 + size, 0, i, 0, 0))
            file.seek(size, io.SEEK_CUR)
            file.write(image_record(i + 0.5, b"abcd" + RECORD_MAGIC))
    assert load(REC, "label").tolist() == [i / 2 for i in range(14)]


def test_damaged_recs(tmp_path, error):
    record = image_record(1, b"12345678")
    for tail, words, status in [
        (record[:-3], "within the record at offset 40", 2),
        (b"x" * 40, "the record at offset 40 has a damaged header", 2),
        (record[:8] + b"\xff" + record[9:], "a.rec, record 1: the record is too short", 1),
    ]:
        (tmp_path / "a.rec").write_bytes(record + tail)
        assert words in error(REC, "image", status=status)


def test_public_tfrecords(load, data):
    folder = data / "formats/tfrecord"
    source = {**TF, "path": folder / "tfrecord-lite/test.tfrecord"}
    numbers, names, reals = load(source, "feature1", "feature2", "feature3")
    # TensorFlow's tutorial, which this file follows, picks each name by the number.
    assert names == [[b"cat", b"dog", b"chicken", b"horse", b"goat"][i] for i in numbers]
    assert (numbers.dtype, reals.dtype) == (np.int64, np.float32)
    assert reals[0] == struct.unpack("<f", b"\x0f\xd7\x8f\xbf")[0]

    for path, columns in [
        ("tfrecord-lite/images.tfrecord", ["image_raw", "width", "height"]),
        ("datumaro/tf_*/*.tfrecord", ["image/encoded", "image/width", "image/height"]),
    ]:
        images, widths, heights = load({**TF, "path": folder / path}, *columns)
        sizes = [Image.open(io.BytesIO(image)).size for image in images]
        assert sizes == list(zip(widths, heights, strict=True)) != []


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zlib.compress])
def test_features_of_every_type(tmp_path, load, pack):
    rows = [{"s": [b"x" * i], "i": [-i, 2**62], "f": [i / 4]} for i in range(5)]
    (tmp_path / "a.tfrecord").write_bytes(pack(b"".join(tf_record(**row) for row in rows)))
    strings, integers, floats = load(TF, "s", "i", "f")
    assert strings == [row["s"][0] for row in rows]
    assert integers.tolist() == [row["i"] for row in rows]
    assert floats.tolist() == [row["f"][0] for row in rows]


def test_numbers_that_are_not_packed_and_fields_that_are_unknown(tmp_path, load):
    floats = field(2, b"".join(b"\x0d" + struct.pack("<f", x) for x in (0.5, 2)))
    integers = field(3, b"\x08\x05" + field(9, b"unknown") + field(1, b"\x06\x07"))
    entries = [field(1, b"f") + field(2, floats), field(1, b"i") + field(2, integers)]
    example = field(1, b"".join(field(1, entry) for entry in entries)) + b"\x10\x01"
    (tmp_path / "a.tfrecord").write_bytes(framed(example))
    assert [column.tolist() for column in load(TF, "f", "i")] == [[[0.5, 2]], [[5, 6, 7]]]


def test_a_length_that_looks_like_a_zlib_header(tmp_path, load):
    records = (tf_record(s=[bytes(size)]) for size in range(300, 400))
    record = next(record for record in records if record.startswith(b"\x78\x01"))
    (tmp_path / "a.tfrecord").write_bytes(record)
    assert len(load(TF, "s")) == 1


def test_damaged_tfrecords(tmp_path, error):
    record = tf_record(s=[b"value"])
    for tail, words, status in [
        (record.replace(b"value", b"valve"), "record 1: the record is damaged: its checksum", 1),
        (b"\x01" + record[1:], f"offset {len(record)} has a damaged header", 2),
        (record[:-1], f"within the record at offset {len(record)}", 2),
        (framed(field(1, b"cut short")[:-1]), "record 1: the record is not a tf.Example", 1),
        (framed(b"\x08\x01"), "record 1: the record is not a tf.Example", 1),
        (tf_record(t=[1]), 'has no "s"; it has "t"', 1),
        (tf_record(s=[1]), "holds int64 here", 1),
        (tf_record(s=[b"a", b"b"]), "holds 2 byte strings", 1),
    ]:
        (tmp_path / "a.tfrecord").write_bytes(record + tail)
        assert words in error(TF, "s", status=status)
