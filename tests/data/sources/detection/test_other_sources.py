"""Boxes from sources that are not made for them."""

import functools
import json

import numpy as np
import pytest

from tests.cli.inputs import write_files
from tests.data.sources.detection.support import HEIGHT, WIDTH, box_of, objects, picture, rows_of
from tests.data.sources.writers import tf_record
from tests.python.package import st

# The first picture has no object, and the next has only whole numbers.
BOXES = [[], [[10, 6, 30, 15]], [[0, 7.5, 20, 30], [5, 0, 10, 15]]]
LABELS = [[], [3], [1, 2]]
SAMPLES = list(zip(BOXES, LABELS, strict=True))


def assert_all_there(pipeline):
    rows = rows_of(pipeline)
    assert [row["boxes"].tolist() for row in rows] == BOXES
    assert [row["labels"].tolist() for row in rows] == LABELS


def as_records(boxes, labels):
    return [{"bbox": box, "category": label} for box, label in zip(boxes, labels, strict=True)]


def as_columns(boxes, labels):
    return {"bbox": boxes, "category": labels}


def test_a_csv_file(tmp_path):
    text = "image,boxes,labels\n" + "".join(f'a.png,"{b}","{n}"\n' for b, n in SAMPLES)
    write_files(tmp_path, {"a.png": picture(), "a.csv": text.encode()})
    assert_all_there(objects(st.Manifest(tmp_path / "a.csv", files=["image"])))


@pytest.mark.parametrize("nest", [as_records, as_columns])
def test_nested_json_lines(tmp_path, nest):
    text = "\n".join(json.dumps({"image": "a.png", "objects": nest(*each)}) for each in SAMPLES)
    write_files(tmp_path, {"a.png": picture(), "a.jsonl": text.encode()})
    source = st.Manifest(tmp_path / "a.jsonl", files=["image"])
    assert_all_there(objects(source, "objects.bbox", "objects.category"))


@pytest.mark.usefixtures("arrow")
@pytest.mark.parametrize("nest", [as_records, as_columns])
def test_the_objects_of_hugging_face(tmp_path, nest):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    rows = [{"image": {"bytes": picture(), "path": ""}, "objects": nest(*each)} for each in SAMPLES]
    parquet.write_table(arrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert_all_there(
        objects(st.Parquet(tmp_path / "a.parquet"), "objects.bbox", "objects.category")
    )


@pytest.mark.parametrize("nest", [as_records, as_columns])
def test_a_python_dataset(nest):
    dataset = [(picture(), nest(*each)) for each in SAMPLES]
    assert_all_there(objects(st.Dataset(dataset), "target.bbox", "target.category"))


@pytest.mark.parametrize("told", ["xyxy", "xywh", "cxcywh", "yxyx"])
def test_the_boxes_of_torchvision_are_read_in_their_own_format(told):
    tv_tensors = pytest.importorskip("torchvision.tv_tensors")
    items = [
        {
            "image": picture(),
            "boxes": tv_tensors.BoundingBoxes([box], format=own, canvas_size=(HEIGHT, WIDTH)),
            "labels": [1],
        }
        for own, box in [
            ("XYXY", [4, 2, 24, 8]),
            ("XYWH", [4, 2, 20, 6]),
            ("CXCYWH", [14, 5, 20, 6]),
        ]
    ]
    rows = rows_of(objects((item for item in items), format=told))
    assert [row["boxes"].tolist() for row in rows] == [[[4, 2, 24, 8]]] * 3


def as_xywh(numbers):
    from torchvision import tv_tensors

    return tv_tensors.BoundingBoxes(numbers, format="XYWH", canvas_size=(HEIGHT, WIDTH))


def test_a_function_may_return_the_boxes_of_torchvision():
    pytest.importorskip("torchvision")
    pipeline = (
        st.Pipeline(st.Dataset([{"image": picture(), "boxes": [[4, 2, 20, 6]]}]))
        .field("image", st.DecodeImage())
        .field("boxes", as_xywh, st.AsBoxes(), follow="image")
    )
    with st.Loader(pipeline.batch(1), workers=0, device="cpu") as loader:
        assert next(loader.epoch(0)).to_host("boxes").tolist() == [[[4, 2, 24, 8]]]


def test_boxes_for_another_canvas_are_a_bad_sample():
    pytest.importorskip("torchvision")
    items = (
        {"image": picture(width), "boxes": as_xywh([[4, 2, 20, 6]]), "labels": [1]}
        for width in (WIDTH, 2 * WIDTH)
    )
    with pytest.raises(st.SampleError, match=r"canvas_size \(30, 40\).*are \(30, 80\)"):
        rows_of(objects(items))


def test_a_background_may_lack_the_keys_of_objects_as_in_torchvision():
    masks = np.ones((1, HEIGHT, WIDTH), np.uint8)
    whole = {"image_id": 1, "boxes": [[1, 1, 9, 9]], "labels": [3], "masks": masks}

    def counts(first):
        dataset = st.Dataset([(picture(), first), (picture(), whole)])
        pipeline = objects(dataset, "target.boxes", "target.labels").field(
            "masks", st.AsMasks(), st.Pad(), from_="target.masks", follow="boxes"
        )
        return [
            [len(row[key]) for key in ("boxes", "labels", "masks")] for row in rows_of(pipeline)
        ]

    assert counts({"image_id": 0}) == [[0, 0, 0], [1, 1, 1]]
    with pytest.raises(st.SampleError, match="in the first good sample"):
        counts({"image_id": 0, "bbox": [[1, 1, 9, 9]]})


@pytest.mark.parametrize("follower", ["boxes", "mask"])
@pytest.mark.parametrize("form", ["nested", "adjacent", "sequential", "functional", "subclass"])
def test_a_flip_of_torchvision_that_would_leave_a_follower_behind_is_refused(form, follower):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    steps = [v2.ToPILImage(), v2.RandomApply([v2.RandomHorizontalFlip()])]
    functions = {
        "nested": [v2.Compose(steps)],
        "adjacent": [*steps, v2.Grayscale()],
        "sequential": [pytest.importorskip("torch").nn.Sequential(*steps)],
        "functional": [steps[0], v2.Lambda(functools.partial(v2.functional.horizontal_flip))],
        "subclass": [steps[0], type("Mine", (v2.RandomHorizontalFlip,), {})()],
    }[form]
    pipeline = (
        st.Pipeline([{"image": picture(), "mask": picture(), "boxes": [[1, 1, 9, 9]]}])
        .field("image", st.DecodeImage(), *functions)
        .field(follower, st.AsBoxes() if follower == "boxes" else st.DecodeImage(), follow="image")
    )
    with pytest.raises(st.PipelineError, match=f'lip would move .* "{follower}"'):
        rows_of(pipeline)


def test_empty_arrays_have_any_type():
    # NumPy makes an empty list float64.
    items = [{"image": picture(), "boxes": np.array(b), "labels": np.array(n)} for b, n in SAMPLES]
    assert_all_there(objects(st.Dataset(items)))


def test_a_generator_that_starts_with_a_background():
    items = ({"image": picture(), "boxes": boxes, "labels": labels} for boxes, labels in SAMPLES)
    assert_all_there(objects(items))


def test_a_background_has_an_empty_list_of_keypoints():
    points = [[[[3, 4, 2], [5, 6, 1]]], []]
    items = (
        {"image": picture(), "boxes": [[1, 1, 9, 9]] * len(own), "labels": [1] * len(own), "k": own}
        for own in points
    )
    pipeline = objects(items).field("k", st.AsKeypoints(), st.Pad(), follow="boxes")
    assert [row["k"].tolist() for row in rows_of(pipeline)] == points


def test_a_background_has_an_empty_list_of_any_rows():
    scores = [[[3, 4, 2], [5, 6, 1]], []]
    items = (
        {"image": picture(), "boxes": [[1, 1, 9, 9]] * len(own), "labels": [1] * len(own), "s": own}
        for own in scores
    )
    rows = rows_of(objects(items).field("s", st.Pad(), follow="boxes"))
    assert [row["s"].tolist() for row in rows] == scores
    assert rows[1]["s"].shape == (0, 3)


def detection_record(boxes, labels, **more):
    edges = (np.reshape(boxes, (-1, 4)) / ([WIDTH, HEIGHT] * 2)).T.tolist()
    lists = dict(zip(["bbox/xmin", "bbox/ymin", "bbox/xmax", "bbox/ymax"], edges, strict=True))
    lists |= {"class/label": labels, "class/text": [b'"%d"' % n for n in labels]}
    lists |= {"mask": [picture(box=tuple(map(int, box))) for box in boxes]} | more
    features = {f"image/object/{name}": values for name, values in lists.items() if values}
    return tf_record(**features, **{"image/encoded": [picture()]})


def test_the_detection_layout_of_tensorflow(tmp_path):
    file = tmp_path / "a.tfrecord"
    file.write_bytes(b"".join(detection_record(*each) for each in SAMPLES))
    assert_all_there(objects(st.TFRecord(file), image="image/encoded"))
    for sample, (boxes, labels) in zip(st.TFRecord(file), SAMPLES, strict=True):
        assert json.loads(sample["image/object/class/text"]) == [f'"{n}"' for n in labels]
        assert [box_of(mask) for mask in sample["masks"]] == np.int64(boxes).tolist()

    file.write_bytes(detection_record(*SAMPLES[1], **{"class/label": [1, 2]}))
    with pytest.raises(st.SampleError, match='class/label" has 2 items'):
        st.TFRecord(file)[0]


@pytest.mark.parametrize("exif", [False, True])
@pytest.mark.parametrize("kind", ["manifest", "tfrecord"])
def test_a_turned_picture_needs_the_view_that_its_boxes_were_drawn_on(tmp_path, kind, exif):
    file = picture(box=(10, 6, 30, 15), orientation=6)
    box, size = ([10, 6, 30, 15], [WIDTH, HEIGHT]) if exif else ([6, 10, 15, 30], [HEIGHT, WIDTH])
    edges = zip(["xmin", "ymin", "xmax", "ymax"], box, size * 2, strict=True)
    features = {f"image/object/bbox/{name}": [edge / side] for name, edge, side in edges}
    record = tf_record(**features, **{"image/object/class/label": [1], "image/encoded": [file]})
    line = json.dumps({"image": "a.png", "boxes": [box], "labels": [1]}).encode()
    write_files(tmp_path, {"a.png": file, "a.jsonl": line, "a.tfrecord": record})
    if kind == "manifest":
        source, column = st.Manifest(tmp_path / "a.jsonl", files=["image"]), "image"
    else:
        source, column = st.TFRecord(tmp_path / "a.tfrecord"), "image/encoded"

    right, wrong = ("upright", "stored") if exif else ("stored", "upright")
    (row,) = rows_of(objects(source, image=column, exif=exif, drawn_on=right))
    np.testing.assert_allclose(row["boxes"], [box_of(row["image"])], atol=1e-4)
    for drawn_on, message in [("auto", "nothing tells"), (wrong, "the other view")]:
        with pytest.raises(st.SampleError, match=f"orientation 6.*{message}"):
            rows_of(objects(source, image=column, exif=exif, drawn_on=drawn_on))


def test_records_that_other_tools_wrote(data):
    files = sorted((data / "formats/tfrecord/datumaro").rglob("*.tfrecord"))
    samples = [sample for file in files for sample in st.TFRecord(file) if "boxes" in sample]
    assert sum(len(sample["boxes"]) for sample in samples) > 2
    for sample in samples:
        width = sample["image/width"]
        lefts = np.ravel(sample.get("image/object/bbox/xmin", [])) * width
        np.testing.assert_allclose(sample["boxes"][:, 0], lefts)
        assert len(json.loads(sample["image/object/class/text"])) == len(lefts)
