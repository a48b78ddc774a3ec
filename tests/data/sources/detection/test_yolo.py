"""The source `yolo`."""

import codecs
import random

import numpy as np
import pytest

from tests.cli.inputs import write_files
from tests.data.sources.detection.support import HEIGHT, WIDTH, box_of, objects, picture, rows_of
from tests.python.package import st

LINE = "1 0.5 0.5 0.25 0.2\n"
BOX = [15, 12, 25, 18]
NAMES = "names: [cat, dog]\n"


def dataset(folder, files):
    encoded = {
        name: text.encode() if isinstance(text, str) else text for name, text in files.items()
    }
    return write_files(folder, encoded)


def one_file(folder, text, **keys):
    return st.Yolo(dataset(folder, {"images/a.png": picture(), "labels/a.txt": text}), **keys)


def split_in(images, labels):
    """Two pictures, of which one is a background."""
    return {f"{images}/a.b.PNG": picture(), f"{images}/c.png": picture(), f"{labels}/a.b.txt": LINE}


ULTRALYTICS = split_in("images/val", "labels/val") | {"images/train/x.png": picture()}
ROBOFLOW = split_in("valid/images", "valid/labels") | {"train/images/x.png": picture()}
SPLITS = "train: images/train\nval: images/val\n"

# Each is the files, the path and the split.
LAYOUTS = {
    "folder": (ULTRALYTICS | {"classes.txt": "cat\r\ndog\r\n\r\n"}, "", "val"),
    "images": (ULTRALYTICS | {"data.yaml": SPLITS + NAMES}, "images/val", None),
    "yaml": (
        ULTRALYTICS | {"set.yml": f"path: ../datasets/gone\n{SPLITS}names:\n  0: cat\n  1: dog\n"},
        "set.yml",
        "val",
    ),
    "another_machine": (
        ULTRALYTICS | {"data.yaml": "val: C:\\Users\\me\\set\\images\\val\ntest:\n" + NAMES},
        "",
        None,
    ),
    "roboflow": (
        ROBOFLOW | {"data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 2\n" + NAMES},
        "",
        "valid",
    ),
    "label_studio": (split_in("images", "labels") | {"classes.txt": "cat\ndog"}, "", None),
    "side_by_side": (
        split_in(".", ".") | {"classes.txt": "cat\ndog", "README.txt": "Hello", "._c.txt": LINE},
        "",
        None,
    ),
    "cvat": (
        split_in("obj_train_data", "obj_train_data")
        | {"obj.names": "cat\ndog\n"}
        | {"train.txt": "data/obj_train_data/c.png\r\ndata/obj_train_data/a.b.PNG\r\n"},
        "",
        None,
    ),
    "list": (
        ULTRALYTICS
        | {"val.txt": "./images/val/a.b.PNG\n./images/val/c.png"}
        | {"data.yaml": "val: [val.txt]\n" + NAMES},
        "",
        None,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_samples(tmp_path, layout):
    files, path, split = LAYOUTS[layout]
    source = st.Yolo(dataset(tmp_path / "set", files) / path, split=split)
    first, background = source
    np.testing.assert_allclose(first["boxes"], [BOX], rtol=1e-6)
    assert (first["labels"].tolist(), first["crowd"].tolist(), first["image_id"]) == ([1], [0], 0)
    assert (background["boxes"].shape, background["image"]) == ((0, 4), picture())
    with st.Loader(st.Pipeline(source).field("labels").batch(1), workers=1, device="cpu") as loader:
        assert list(loader.classes) == ["cat", "dog"]


def test_random_boxes_come_back_however_they_are_written(tmp_path):
    draw = random.Random(0)
    files, expected = {}, []
    for number in range(60):
        width, height = draw.randint(1, 99), draw.randint(1, 99)
        rows = [[draw.randrange(80), *(draw.random() for _ in range(4))] for _ in range(number % 5)]
        blank, mark = draw.choice([(" ", "."), ("\t", "."), (",", "."), (", ", "."), (" ", ",")])
        end, style = draw.choice(["\n", "\r\n", " \r", "\n\n"]), draw.choice(["", ".9f", ".18e"])
        text = end.join(blank.join(format(n, style).replace(".", mark) for n in r) for r in rows)
        encoding = draw.choice(["utf-8", "utf-8-sig", "utf-16"])
        files[f"images/{number:02}.png"] = picture(width, height)
        files[f"labels/{number:02}.txt"] = text.encode(encoding)
        table = np.reshape(rows, (-1, 5))
        centre, half = table[:, 1:3], table[:, 3:] / 2
        expected.append(
            (table[:, 0], np.hstack([centre - half, centre + half]) * ([width, height] * 2))
        )
    for sample, (labels, boxes) in zip(st.Yolo(dataset(tmp_path, files)), expected, strict=True):
        np.testing.assert_array_equal(sample["labels"], labels)
        np.testing.assert_allclose(sample["boxes"], boxes, atol=2e-5)


def test_polygons_give_boxes_and_masks(tmp_path):
    sample = one_file(tmp_path, "0 0.25 0.2 0.75 0.2 0.75 0.6 0.25 0.6")[0]
    np.testing.assert_allclose(sample["boxes"], [[10, 6, 30, 18]], rtol=1e-6)
    assert sample["masks"].shape == (1, HEIGHT, WIDTH)
    assert (box_of(sample["masks"]), sample["masks"].sum()) == ([10, 6, 30, 18], 20 * 12)


def test_keypoints_need_their_shape(tmp_path):
    line = "0 0.5 0.7 0.2 0.2 0.45 0.7 2 0 0 0"
    with pytest.raises(st.PipelineError, match="keypoint_shape"):
        len(one_file(tmp_path, line))
    (tmp_path / "data.yaml").write_text(NAMES)
    with pytest.raises(st.PipelineError, match="keypoint_shape"):
        len(one_file(tmp_path, line))
    expected = [[[18, 21, 2], [0, 0, 0]]]
    np.testing.assert_allclose(
        one_file(tmp_path, line, keypoint_shape=[2, 3])[0]["keypoints"], expected
    )
    (tmp_path / "data.yaml").write_bytes(codecs.BOM_UTF8 + b"nc: 1\r\nkpt_shape: [2, 2]\r\n")
    np.testing.assert_allclose(
        one_file(tmp_path, line.replace(" 2 0", ""))[0]["keypoints"], expected
    )


def test_a_flip_swaps_the_keypoints_that_flip_idx_pairs(tmp_path):
    def flipped(flip_idx, wrap=lambda source: source, **keys):
        """Which of the file's points comes first, second and third."""
        (tmp_path / "data.yaml").write_text(f"nc: 1\nkpt_shape: [3, 3]\nflip_idx: {flip_idx}")
        source = one_file(tmp_path, "0 0.5 0.5 1 1  0.5 0.1 2  0.4 0.2 2  0.6 0.3 2")
        (row,) = rows_of(
            st.Pipeline(wrap(source))
            .field("image", st.DecodeImage(), st.RandomFlip(p=1))
            .field("keypoints", st.AsKeypoints(**keys), st.Pad(), follow="image")
        )
        return (row["keypoints"][0, :, 1] * 10 / HEIGHT).round().tolist()

    assert flipped([0, 2, 1]) == [1, 3, 2]
    assert flipped([0, 2, 1], lambda source: st.Mixture([("only", source)])) == [1, 3, 2]
    assert flipped([0, 1, 2]) == flipped([0, 2, 1], has_sides=False) == [1, 2, 3]
    assert flipped([0, 2, 2], flip_pairs=[[0, 1]]) == [2, 1, 3]
    for wrong in ([0, 2, 2], [1, 2, 0], [1, 0], [0, 1, 3], [[0, 1], [2, 2], [2, 2]]):
        with pytest.raises(st.PipelineError, match="flip_idx does not give each of the 3 points"):
            flipped(wrong)
    with pytest.raises(st.PipelineError, match="name the left and right points"):
        flipped("")


def test_boxes_are_not_converted_twice(tmp_path):
    with pytest.raises(st.PipelineError, match='already turned its boxes into "xyxy"'):
        rows_of(objects(one_file(tmp_path, LINE), format="cxcywh"))
    with pytest.raises(st.SampleError, match="which is no fraction"):
        rows_of(objects(one_file(tmp_path, LINE), normalized=True))


def test_boxes_that_would_stay_behind_need_another_name(tmp_path):
    source = st.Pipeline(one_file(tmp_path, LINE))
    flipped = source.field("image", st.DecodeImage(), st.RandomFlip(p=1))
    with pytest.raises(st.PipelineError, match="follow the picture and give it the op as_boxes"):
        rows_of(flipped.field("boxes", st.Pad()))
    (row,) = rows_of(flipped.field("stored", st.Pad(), from_="boxes"))
    np.testing.assert_allclose(row["stored"], [BOX], rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINE + "0 20 15 10 6", r"a\.txt: line 2: it has 10, which is not a fraction"),
        ("cat 0.5 0.5 0.1 0.1", "not a class's number"),
        ("2 0.5 0.5 0.1 0.1", "only the classes 0 to 1"),
        ("0 0.5 0.5 0.1", "has 4 numbers"),
        ("0 0.5 0.5 0.1 0.1 0.93", "confidence"),
        (LINE + "\0\0", "zero byte"),
    ],
)
def test_a_wrong_line_is_a_bad_sample(tmp_path, text, message):
    (tmp_path / "classes.txt").write_text("cat\ndog\n")
    with pytest.raises(st.SampleError, match=message):
        one_file(tmp_path, text)[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (ULTRALYTICS, r'splits "train" and "val" \(name one in source\.split'),
        (split_in(".", ".") | split_in("test", "test"), 'the split "test", and .* has more'),
        ({"images/a.png": picture(), "annotations/a.txt": LINE}, r"no image in.*labels/a\.txt"),
        (
            ULTRALYTICS | {"data.yaml": "train: [images/val, images/train]\n" + NAMES},
            "no image in .*images/train/ has a label file",
        ),
        (split_in("images", "labels") | {"labels/c.png.txt": LINE}, r"c\.png\.txt has no image"),
        (split_in("images", "labels") | {"images/a.b.jpg": picture()}, "would share"),
        (ULTRALYTICS | {"data.yaml": "val: /gone/val/images\n" + NAMES}, "which is not in"),
        (ULTRALYTICS | {"data.yaml": SPLITS + "nc: 3\n" + NAMES}, "nc is 3"),
        (ULTRALYTICS | {"data.yaml": "names:\n\t0: cat"}, "line 2: its YAML cannot be read"),
        (
            split_in(".", ".") | {"classes.txt": "cat\n \ndog\nfox"},
            r"classes\.txt.*line 2 is blank",
        ),
        (split_in(".", ".") | {"obj.names": "\r\ncat\r\ndog"}, "line 1 is blank"),
        (split_in("images", "labels") | {"train.txt": "images/c.png\nimages/d.png"}, r"d\.png"),
    ],
)
def test_a_dataset_that_is_not_clear_is_refused(tmp_path, files, message):
    with pytest.raises(st.PipelineError, match=message):
        len(st.Yolo(dataset(tmp_path / "set", files)))


@pytest.mark.parametrize(
    "settings", ["path: {}\nval: images/val", "path: ../v1\nval: images/val", "val: {}/images/val"]
)
def test_a_copy_whose_settings_lead_to_the_original_is_refused(tmp_path, settings):
    yaml = {"data.yaml": NAMES + settings.format(tmp_path / "v1")}
    original = dataset(tmp_path / "v1", ULTRALYTICS | yaml)
    with pytest.raises(st.PipelineError, match=r"lead to .*v1/images/val/, and it has .*v2/images"):
        len(st.Yolo(dataset(tmp_path / "v2", ULTRALYTICS | yaml)))
    assert len(st.Yolo(tmp_path / "v2/images/val")) == 2

    (tmp_path / "link").symlink_to(original)
    for folder in (original, tmp_path / "link", dataset(tmp_path / "settings", yaml)):
        assert len(st.Yolo(folder)) == 2


@pytest.mark.parametrize(
    ("own", "settings", "count"),
    [
        (ROBOFLOW, "train: ../train/images\nval: ../other/valid/images", 1),
        (ROBOFLOW, "val: [../valid/images, ../other/valid/images]", 3),
        (ROBOFLOW, "val: [valid/images, {}/other/valid/images]", 3),
        ({"images/logo.png": picture()}, "path: ../other/valid\nval: images", 1),
        ({}, "path: ../other/valid/images\nval: .", 1),
    ],
)
def test_settings_may_lead_to_another_dataset(tmp_path, own, settings, count):
    dataset(tmp_path / "other/valid", {"images/z.png": picture(), "labels/z.txt": LINE})
    folder = dataset(tmp_path / "set", own | {"data.yaml": NAMES + settings.format(tmp_path)})
    assert len(st.Yolo(folder, split="val")) == count


def test_a_split_that_is_not_there_is_not_taken_from_elsewhere(tmp_path):
    dataset(tmp_path, split_in("test/images", "test/labels"))
    yaml = {"data.yaml": "val: ../valid/images\ntest: ../test/images\n" + NAMES}
    folder = dataset(tmp_path / "set", ROBOFLOW | yaml)
    with pytest.raises(st.PipelineError, match='its split "test" is "test/images", which is not'):
        len(st.Yolo(folder, split="test"))
    with pytest.raises(st.PipelineError, match='"test" and "val", but not "train"'):
        len(st.Yolo(folder, split="train"))


def test_labels_may_leave_zero_to_the_background(tmp_path):
    folder = dataset(tmp_path, split_in("images", "labels") | {"classes.txt": "cat\ndog"})
    source = st.Yolo(folder, first_label=1)
    with st.Loader(objects(source).batch(1), workers=1, device="cpu") as loader:
        assert list(loader.classes) == ["N/A", "cat", "dog"]
        assert next(loader.epoch(0)).to_host("labels").tolist() == [[2]]
    with pytest.raises(st.PipelineError, match="first_label: expected 0 or 1"):
        st.Yolo(folder, first_label=2)[0]
