"""What a dataset may return, and what it may tell about its samples."""

import collections
import fractions
import io

import numpy as np
import pytest
from PIL import Image

from tests.python.package import st

# isort: split
from tests.python.user_code.support import Made, load, on_host, plain


def with_fields(dataset, *names, batch=4):
    pipeline = st.Pipeline(dataset).batch(batch)
    for name in names:
        pipeline = pipeline.field(name)
    return pipeline


def test_every_kind_of_value_arrives_with_its_type(device):
    def make(i):
        grid = np.arange(24, dtype=np.int16).reshape(4, 6) + i
        return {
            "int": i - 2,
            "float": i / 4,
            "flag": i % 2 == 0,
            "half": np.float16(i),
            "strided": grid[::-1, ::2],
            "transposed": grid.T,
            "swapped": grid.astype(">f4"),
            "listed": [[i, 1], [2, 3]],
            "mixed": [0.5, i],
            "picture": Image.new("RGB", (3, 2), (i, 1, 2)),
            "bits": Image.new("1", (3, 2), i % 2),
            "inner": {"box": (i, 0.5), "pair": (np.uint8(i), None)},
            "text": f"n\u00b0 {i}",
            "raw": bytearray([i, 0]),
            "unread": object() if i else [1, [2]],
        }

    dtypes = {"int": "int64", "float": "float64", "flag": "uint8", "half": "float16"}
    dtypes |= {"strided": "int16", "transposed": "int16", "swapped": "float32", "listed": "int64"}
    dtypes |= {"mixed": "float64", "picture": "uint8", "bits": "uint8"}
    names = (*dtypes, "inner.box", "inner.pair.0", "text", "raw")
    (batch,) = load(with_fields(Made(4, make), *names), device=device)
    for name, dtype in dtypes.items():
        expected = np.stack([np.asarray(make(i)[name]) for i in range(4)]).astype(dtype)
        np.testing.assert_array_equal(batch[name], expected, strict=True, err_msg=name)
    assert batch["inner.box"].tolist() == [[i, 0.5] for i in range(4)]
    assert batch["inner.pair.0"].tolist() == [0, 1, 2, 3]
    assert batch["text"] == [f"n\u00b0 {i}".encode() for i in range(4)]
    assert batch["raw"] == [bytes([i, 0]) for i in range(4)]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ([(1, 2), (3, 4)], {"x": [1, 3], "y": [2, 4]}),
        ([(1, 2), (3, 4)], {"1": [2, 4]}),
        (st.Dataset([[1, 2], [3, 4]], columns=("x", "y")), {"y": [2, 4]}),
        ([collections.namedtuple("Pair", "a b")(1, 2)] * 2, {"b": [2, 2]}),
        ([[1, 2], [3, 4]], {"ids": [[1, 2], [3, 4]]}),
        (np.array([5, 6]), {"x": [5, 6]}),
    ],
)
def test_columns_are_named_by_the_sample_the_fields_or_columns(source, expected):
    assert plain(load(with_fields(source, *expected))) == [expected | {"index": [0, 1]}]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(1, 2, 3)], r"has 3 values, and the fields name \['label'\]"),
        ([{"labels": 1}], 'no column "label"; did you mean "labels"'),
        ([{"label": None}], 'sample 0: the column "label" is a NoneType'),
        (st.Dataset([{"a": 1}], columns=["label"]), "omit `columns`"),
        (st.Dataset([1], lengths={"other": [1]}), 'lengths: there is no column "other"'),
        (st.Dataset([1], targets=[1, 2]), "targets: expected a whole number for each of the 1"),
        ([], "the dataset is empty"),
    ],
)
def test_a_dataset_that_does_not_suit_its_pipeline_is_refused(source, message):
    with pytest.raises(st.PipelineError, match=message):
        load(with_fields(source, "label"))


def test_one_value_cannot_fill_two_fields():
    with pytest.raises(st.PipelineError, match=r"is one Fraction, and cannot fill \['x', 'y'\]"):
        load(with_fields([fractions.Fraction(1, 2)], "x", "y"))


def test_keys_that_no_field_reads_may_come_and_go():
    samples = [{"in": {"x": 0, "note": [""]}, "more": 1}, {"in": {"x": 1, "other": 1}}, {"in": {}}]
    pipeline = with_fields(samples, "in.x")
    assert load(pipeline.subset([0, 1]))[0]["in.x"].tolist() == [0, 1]
    with pytest.raises(st.SampleError, match=r'sample 2.*"in" is a dict of \[\]'):
        load(pipeline)


def test_what_a_dataset_must_tell_is_asked_for_by_its_keyword():
    pipeline = st.Pipeline([[1], [2, 3]]).field("ids", st.Pad())
    with pytest.raises(st.PipelineError, match=r"Dataset\(dataset, targets="):
        load(pipeline.weights("balanced"))
    with pytest.raises(st.PipelineError, match=r'Dataset\(dataset, lengths=\{"ids"'):
        load(pipeline.batch_tokens(8))
    fixed = st.Pipeline([[1], [2, 3]]).field("ids", st.Pad(length=4)).batch_tokens(8)
    assert load(fixed)[0]["ids"].shape == (2, 4)


def test_a_sample_unlike_the_first_is_named_whatever_on_error():
    row = np.zeros(3, np.float32)
    odd = {
        "is float64 [3], and float32 [3] in the first": (row.astype(float), 1),
        "is float32 [2], and float32 [3] in the first": (row[:2], 1),
        '"y" is float64 [], and int64 []': (row, 1.5),
        '"y" is a str, and int64 []': (row, "1"),
        '"y" is a NoneType': (row, None),
        '"y" is a int': (row, 2**70),
        "the sample is a tuple of 3, and a tuple of 2": (row, 1, 2),
        "the sample is a dict of ['x'], and a tuple of 2": {"x": row},
    }
    samples = [sample for each in odd.values() for sample in ((row, 0), each)]
    pipeline = with_fields(samples, "x", "y", batch=2).on_error("replace")
    with st.Loader(pipeline, workers=1, device="cpu") as loader:
        batches = loader.epoch(0)
        for number, message in enumerate(odd):
            with pytest.raises(st.SampleError) as raised:
                next(batches)
            assert message in str(raised.value)
            assert raised.value.index == 2 * number + 1


def training(source, *first):
    ops = (*first, st.RandomResizedCrop(24), st.RandomFlip(), st.Normalize())
    return st.Pipeline(source).field("image", *ops).field("label").shuffle().batch(5)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A folder of JPEGs of several sizes, and its samples as (bytes, label)."""
    folder = tmp_path_factory.mktemp("photos")
    random = np.random.default_rng(0)
    samples = []
    for number in range(10):
        file = folder / str(number // 5) / f"{number}.jpg"
        file.parent.mkdir(exist_ok=True)
        coarse = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
        coarse.resize((320 + 16 * number, 240 + 8 * number)).save(file, quality=90)
        samples.append((file.read_bytes(), number // 5))
    return folder, samples


def test_encoded_and_decoded_images_give_the_bytes_of_the_built_in_source(photos, device):
    folder, samples = photos
    expected = plain(load(training(st.ImageFolder(folder), st.DecodeImage())))
    with st.Loader(
        training(samples, st.DecodeImage()), device=device, workers=2, jpeg="gpu"
    ) as run:
        assert plain(map(on_host, run.epoch(0))) == expected
        assert run.stats().gpu_images == (10 if device == "cuda" else 0)
    opened = Made(10, lambda i: (Image.open(io.BytesIO(samples[i][0])), samples[i][1]))
    assert plain(load(training(opened), device=device)) == expected


def test_shapes_may_differ_between_batches_of_one():
    batches = load(with_fields(Made(3, lambda i: np.ones((i + 1, 4 - i))), "x", batch=1))
    assert [batch["x"].shape for batch in batches] == [(1, 1, 4), (1, 2, 3), (1, 3, 2)]


def test_lists_are_padded_in_the_type_of_the_first_that_has_one():
    pipeline = st.Pipeline([[], [0.5], [1, 2]]).field("x", st.Pad(value=-1)).batch(3)
    (batch,) = plain(load(pipeline))
    assert batch["x"] == [[-1, -1], [0.5, -1], [1, 2]]
    assert batch["x_length"] == [0, 1, 2]


def test_classes_and_targets_give_balanced_weights():
    dataset = Made(40, lambda i: int(i >= 36))
    dataset.classes, dataset.targets = ["common", "rare"], [0] * 36 + [1] * 4
    with st.Loader(with_fields(dataset, "y", batch=40).weights("balanced"), workers=1) as loader:
        assert loader.classes == ["common", "rare"]
        assert abs(next(loader.epoch(0)).to_host("y").sum() - 20) <= 1


def test_targets_that_are_no_classes_are_left_alone():
    dataset = Made(2, int)
    dataset.classes, dataset.targets = 2, [{"boxes": []}, -1]
    assert len(load(with_fields(dataset, "y"))) == 1


def test_numbers_can_be_weights():
    source = st.Dataset(range(4), numbers={"w": [0, 1, 0, 1.0]})
    (batch,) = load(with_fields(source, "x", "w").weights("w"))
    assert sorted(batch["x"]) == [1, 1, 3, 3]
    assert batch["w"].tolist() == [1.0] * 4


def test_lengths_fill_a_token_budget():
    rows = [[n] * (1 + n % 7) for n in range(50)]
    source = st.Dataset(rows, lengths={"ids": [len(row) for row in rows]})
    batches = load(st.Pipeline(source).field("ids", st.Pad()).batch_tokens(24))
    assert all(batch["ids"].size <= 24 for batch in batches)
    found = [
        row[:length].tolist()
        for batch in batches
        for row, length in zip(batch["ids"], batch["ids_length"], strict=True)
    ]
    assert sorted(found) == rows
