"""`pad_image`, against the same pictures loaded one by one and padded by NumPy."""

import numpy as np
import pytest

from tests.cli.inputs import encode, write_files
from tests.python.package import st
from tests.python.shapes.pictures import SIZES, load, pixels

JITTER = st.ColorJitter(0.4, 0.4, 0.4, 0.1)

# The ops, the arguments of pad_image, and the axis of the height in a row.
CASES = {
    "bytes": ([], {}, 0),
    "multiple": ([st.Resize(17)], {"multiple_of": 8, "value": 114}, 0),
    "planar": ([st.RandomFlip(), st.Normalize()], {"multiple_of": 3}, 1),
    "halves": ([JITTER, st.Normalize(dtype="float16", layout="nhwc")], {"value": -1.5}, 0),
    "channels_last": ([st.Normalize(layout="channels_last"), st.RandomErasing()], {}, 1),
    "fixed": ([], {"height": 64, "width": 80}, 0),
    "one_size": ([st.CenterCrop(20)], {"multiple_of": 16}, 0),
    "cast": ([st.Cast("int64")], {"value": -100}, 0),
}


def pad(row, axis, shape, value):
    widths = [(0, 0)] * row.ndim
    widths[axis : axis + 2] = [(0, to - row.shape[axis + i]) for i, to in enumerate(shape)]
    return np.pad(row, widths, constant_values=value)


@pytest.mark.parametrize("case", CASES)
def test_each_picture_is_in_the_corner_of_its_row(folder, device, case):
    ops, keys, axis = CASES[case]
    source = st.Pipeline(st.ImageFolder(folder)).subset(range(50, 61))
    alone = [b["image"][0] for b in load(source.field("image", st.DecodeImage(), *ops))]
    padded = source.field("image", st.DecodeImage(), *ops, st.PadImage(**keys)).batch(4, "pad")
    batches = load(padded, device=device, workers=2)
    assert [len(batch.samples) for batch in batches] == [4, 4, 3]
    for batch in batches:
        rows = [alone[sample - 50] for sample in batch.samples]
        sizes = [row.shape[axis : axis + 2] for row in rows]
        assert batch["image_size"].tolist() == [[*s] for s in sizes] + [[0, 0]] * (4 - len(rows))
        multiple = keys.get("multiple_of", 1)
        shape = -(-np.max(sizes, 0) // multiple) * multiple
        shape = keys.get("height", shape[0]), keys.get("width", shape[1])
        value = keys.get("value", 0)
        expected = [pad(row, axis, shape, value) for row in rows]
        expected += [np.full_like(expected[0], value)] * (4 - len(rows))
        np.testing.assert_array_equal(batch["image"], expected, strict=True)


@pytest.mark.parametrize("join", [[], [st.Pad(value=9)], [st.Concat()]], ids=str)
def test_masks_that_follow_are_padded_alike(tmp_path, device, join):
    lines = ["image,mask,objects"]
    for n, size in enumerate(SIZES[:4]):
        write_files(tmp_path, {f"{n}.png": encode(pixels(n, size))})
        write_files(tmp_path, {f"m{n}.png": encode(pixels(n, size)[..., 0])})
        np.save(tmp_path / f"{n}.npy", pixels(n, size).transpose(2, 0, 1)[:n])
        lines.append(f"{n}.png,m{n}.png,{n}.npy")
    (tmp_path / "all.csv").write_text("\n".join(lines))
    moves = st.RandomVerticalFlip(), st.RandomFlip()
    pipeline = (
        st.Pipeline(st.Manifest(tmp_path / "all.csv", files=["image", "mask", "objects"]))
        .field("image", st.DecodeImage(), *moves, st.PadImage(multiple_of=4))
        .field("mask", st.DecodeImage("unchanged"), st.Cast("int64"), follow="image", fill=255)
        .field("objects", st.DecodeNpy(), st.AsMasks(), *join, follow="image")
        .batch(4)
    )
    (batch,) = load(pipeline, device=device)
    is_joined = "objects_offsets" in batch.tensors
    if is_joined:
        assert batch["objects_offsets"].tolist() == [0, 0, 1, 3, 6]
        objects = np.split(batch["objects"], [0, 1, 3])
    else:
        assert batch["objects_length"].tolist() == [0, 1, 2, 3]
        objects = batch["objects"]
    for n, (height, width) in enumerate(batch["image_size"]):
        image = batch["image"][n]
        expected = pad(image[:height, :width, :1], 0, batch.shape, 255)
        np.testing.assert_array_equal(batch["mask"][n], expected)
        np.testing.assert_array_equal(objects[n][:n], image.transpose(2, 0, 1)[:n])
        assert (objects[n][n:] == (9 if join else 0)).all()
    for name in ("mask_size", "objects_size"):
        np.testing.assert_array_equal(batch[name], batch["image_size"])


def test_a_picture_larger_than_a_fixed_size_is_a_bad_sample(folder):
    pipeline = st.Pipeline(st.ImageFolder(folder)).subset([60])
    pipeline = pipeline.field("image", st.DecodeImage(), st.PadImage(width=64))
    with pytest.raises(st.SampleError, match=r"060\.png: .*pad_image's width is 64"):
        load(pipeline)
    (batch,) = load(pipeline.on_error("mask"))
    assert (batch["image"].shape, batch["image_size"].tolist()) == ((1, 1, 64, 3), [[0, 0]])


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([st.PadImage(), st.Normalize()], "put it before pad_image"),
        ([st.PadImage(), st.Pad()], "put it before pad_image"),
        ([st.PadImage(value=-1)], "put normalize or a cast before pad_image"),
        ([st.PadImage(multiple_of=0)], "multiple_of"),
        ([st.PadImage(multiple_of=32, height=100)], "100 is not a multiple"),
        ([st.RandomRotation(9, "lanczos")], '"lanczos" only resizes'),
        ([st.TimmRandAugment(interpolation="lanczos")], '"lanczos" only resizes'),
    ],
)
def test_mistakes(folder, ops, message):
    with pytest.raises(st.PipelineError, match=message):
        st.Pipeline(st.ImageFolder(folder)).field("image", st.DecodeImage(), *ops)


def test_a_field_cannot_have_the_name_of_the_sizes(folder):
    pipeline = st.Pipeline(st.ImageFolder(folder)).field("image", st.DecodeImage(), st.PadImage())
    with pytest.raises(st.PipelineError, match=r"pad_image in fields\.image adds a tensor"):
        load(pipeline.field("image_size", from_="label"))
