"""The source `coco`, compared with pycocotools."""

import codecs
import gzip
import json
import os
import random

import numpy as np
import pytest

from tests.cli.inputs import write_files
from tests.data.sources.detection.support import HEIGHT, WIDTH, picture, write_coco
from tests.python.package import st


def random_outline(draw, height, width):
    masks = pytest.importorskip("pycocotools.mask")
    kind = draw.randrange(5)
    if kind > 1:
        # Corners fall outside the picture, on pixels' edges and centres, and on each other.
        def corner(side):
            return round(draw.uniform(-0.4, 1.4) * side, draw.choice([0, 1, 2]))

        return [
            [corner(side) for _ in range(draw.randint(3, 9)) for side in (width, height)]
            for _ in range(draw.randint(1, 3))
        ]
    noise = np.random.default_rng(draw.getrandbits(32)).random((height, width))
    mask = np.asfortranarray(noise < draw.choice([0, 0.01, 0.5, 0.99, 1]), np.uint8)
    if kind == 0:
        return {"size": [height, width], "counts": masks.encode(mask)["counts"].decode()}
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0))
    return {"size": [height, width], "counts": np.diff([0, *changes, mask.size]).tolist()}


def random_dataset(folder, seed, count):
    draw = random.Random(seed)
    images, annotations, files = [], [], {}
    for image_id in draw.sample(range(10**6), count):
        height, width, name = draw.randint(1, 60), draw.randint(1, 60), f"é {image_id}.png"
        images.append({"id": image_id, "file_name": name, "height": height, "width": width})
        files[name] = picture(width, height)
        annotations += [
            {
                "id": draw.getrandbits(60),
                "image_id": image_id,
                "category_id": draw.choice([1, 3, 90]),
                "bbox": [round(draw.uniform(0, 60), 2) for _ in range(4)],
                "area": draw.uniform(0, 999),
                "attributes": {"occluded": False, "rotation": 90.0},
                "iscrowd": draw.randrange(2),
                "keypoints": [draw.randrange(3) * n for _ in range(5) for n in (7, 9, 1)],
                "segmentation": random_outline(draw, height, width),
            }
            for _ in range(draw.randint(0, 8))
        ]
    draw.shuffle(annotations)
    categories = [{"id": 90, "name": "brush"}, {"id": 1, "name": "cat"}, {"id": 3, "name": "é"}]
    return write_coco(folder, annotations, images, files, categories=categories, info={"a": [1]})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_reads_as_pycocotools_does(tmp_path):
    file = random_dataset(tmp_path, 0, int(os.environ.get("STOKER_TEST_COCO_IMAGES", "150")))
    reference, source = pytest.importorskip("pycocotools.coco").COCO(file), st.Coco(file)
    for sample, (image_id, image) in zip(source, sorted(reference.imgs.items()), strict=True):
        objects = reference.loadAnns(reference.getAnnIds(image_id))
        height, width = image["height"], image["width"]
        assert (sample["image_id"], sample["height"], sample["width"]) == (image_id, height, width)
        assert sample["image"] == (tmp_path / image["file_name"]).read_bytes()
        boxes = np.float32([each["bbox"] for each in objects]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        expected = {
            "boxes": boxes,
            "labels": np.int64([each["category_id"] for each in objects]),
            "crowd": np.int64([each["iscrowd"] for each in objects]),
            "area": np.float32([each["area"] for each in objects]),
            "keypoints": np.float32([each["keypoints"] for each in objects]).reshape(-1, 5, 3),
            "masks": np.uint8(list(map(reference.annToMask, objects))).reshape(-1, height, width),
        }
        for name, values in expected.items():
            np.testing.assert_array_equal(sample[name], values, f"{name} {image}", strict=True)
    with st.Loader(
        st.Pipeline(source).field("image_id").batch(1), workers=1, device="cpu"
    ) as loader:
        assert list(loader.classes[:4]) == ["N/A", "cat", "N/A", "é"]
        assert loader.classes[90] == "brush"


def test_crowds_and_backgrounds_can_be_left_out(tmp_path):
    images = [{"id": n, "file_name": "0.png"} for n in range(3)]
    crowd = {"iscrowd": 1, "category_id": 5}
    file = write_coco(tmp_path, [{}, crowd, crowd | {"image_id": 1}], images)

    def labels(**keys):
        return [sample["labels"].tolist() for sample in st.Coco(file, **keys)]

    assert labels() == [[1, 5], [5], []]
    assert labels(crowds=False) == [[1], [], []]
    assert labels(backgrounds=False) == [[1, 5], [5]]
    assert labels(crowds=False, backgrounds=False) == [[1]]


def test_the_file_may_be_saved_in_any_way(tmp_path):
    # It is longer than what is read at once, so values lie across the ends of the parts.
    many = [{"bbox": [n, 1e-3, 2, 3], "note": 'é\U0001f600"' * (n % 7)} for n in range(1500)]
    file = write_coco(tmp_path, many, licenses=[1, [2]], info={"text": "x" * 200_000})
    whole, expected = json.loads(file.read_text()), st.Coco(file)[0]["boxes"]
    assert expected[:, 0].tolist() == list(range(1500))
    text = json.dumps(dict(reversed(whole.items())), indent=1, ensure_ascii=False)
    for content in [
        codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        text.encode("utf-16"),
        text.replace('"category_id": 1', '"category_id": "1", "score": NaN').encode(),
        text.replace('"image_id": 0', '"image_id": 0.0').replace("0.png", ".\\\\0.png").encode(),
        gzip.compress(text.encode()),
    ]:
        file.write_bytes(content)
        np.testing.assert_array_equal(st.Coco(file)[0]["boxes"], expected)


def test_ids_may_be_text(tmp_path):
    images = [{"id": name, "file_name": "0.png"} for name in ("b", "007", "a")]
    source = st.Coco(write_coco(tmp_path, [{"image_id": "a"}], images))
    assert [(s["image_id"], len(s["boxes"])) for s in source] == [("007", 0), ("a", 1), ("b", 0)]


@pytest.mark.parametrize(
    ("json_name", "folder"),
    [
        ("annotations/instances_val2017.json", "val2017"),
        ("annotations/person_keypoints_val2017.json", "images/val2017"),
        ("annotations/instances_default.json", "images"),
        ("valid/_annotations.coco.json", "valid"),
        ("labels.json", "data"),
    ],
)
def test_the_images_are_found(tmp_path, json_name, folder):
    text = write_coco(tmp_path / "made").read_bytes()
    files = {json_name: text, f"{folder}/0.png": picture(), "train2017/0.png": b"another"}
    assert st.Coco(write_files(tmp_path / "set", files) / json_name)[0]["image"] == picture()


def test_missing_images_are_refused_or_left_out(tmp_path):
    images = [{"id": n, "file_name": f"{n}.png"} for n in range(3)]
    file = write_coco(tmp_path, [{"image_id": 1}, {"image_id": 0, "category_id": 7}], images)
    with pytest.raises(st.PipelineError, match=r'1\.png is missing \(2 in all.*"missing"'):
        len(st.Coco(file))
    assert [sample["labels"].tolist() for sample in st.Coco(file, leave_out=["missing"])] == [[7]]
    with pytest.raises(st.PipelineError, match="all its images are missing"):
        len(st.Coco(file, root=tmp_path / "elsewhere"))


@pytest.mark.parametrize(
    "folder", ["..\\..\\label-studio\\media\\upload\\4\\", "/data/upload/4/", "images/4/", "val/"]
)
def test_names_may_start_with_folders_that_the_export_lacks(tmp_path, folder):
    files = {"images/a.png": picture(8, 8), "images/more/a.png": picture(9, 9)}
    images = [{"id": n, "file_name": folder + name[7:]} for n, name in enumerate(files)]
    file = write_coco(tmp_path, images=images, files=files)
    for source in (st.Coco(file, root=tmp_path / "images"), st.Coco(file)):
        if folder == "val/" and source.root is None:  # These might be the pictures of "train".
            with pytest.raises(st.PipelineError, match=r"source\.root"):
                len(source)
        else:
            assert [sample["image"] for sample in source] == list(files.values())


ONE = '"images": [{"id": 0, "file_name": "0.png"}]'
OBJECT = '"bbox": [1, 2, 3, 4], "image_id": 0, "category_id"'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"image_id": 0}]', "a list, as a model's results are"),
        ("PK\x03\x04....", "zip archive"),
        ("{}", 'no "images"'),
        ("{" + ONE[:-3], "cut short"),
        ("{" + ONE + ',\n"annotations": [{"a": 1,}]}', "line 2 is not valid JSON"),
        ("{" + ONE + ', "annotations": [{"image_id": 0, "caption": "x"}]}', 'has "caption"'),
        ("{" + ONE + ', "annotations": [{' + OBJECT + ': "cat"}]}', r'annotations\[0\].*"cat"'),
        ("{" + ONE + ', "annotations": [{"image_id": 5, "category_id": 1}]}', '"unlisted"'),
        (
            "{" + ONE + ', "annotations": [{' + OBJECT + ': 0}], "categories": [{"id": 1}]}',
            "pairing",
        ),
        ("{" + ONE[:-1] + ', {"id": 0, "file_name": "1.png"}]}', "both have the id 0"),
        (
            "{" + ONE + ', "categories": [{"id": 1, "name": "cat"}, {"id": 1, "name": "dog"}]}',
            '"cat" and "dog" both have the id 1',
        ),
        ('{"images": [{"id": 0, "file_name": "1.png"}]}', r"source\.root"),
    ],
)
def test_a_file_that_is_not_clear_is_refused(tmp_path, text, message):
    file = write_coco(tmp_path)
    file.write_text(text)
    with pytest.raises(st.PipelineError, match=message):
        len(st.Coco(file))


@pytest.mark.parametrize(
    ("flaw", "column", "message"),
    [
        ({"bbox": [1, 2, 3]}, "boxes", "has 3 numbers"),
        ({"bbox": [1, 2, 3, float("nan")]}, "boxes", "not a list of numbers"),
        ({"keypoints": [1, 2]}, "keypoints", "has 2 numbers"),
        ({"keypoints": [12, 12, 15, 15, 20, 20]}, "keypoints", "the visibility 15"),
        (
            {"attributes": {"rotation": 45.0}, "segmentation": []},
            "boxes",
            "a rotation of 45 degrees",
        ),
        ({"segmentation": []}, "masks", 'no "segmentation"'),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5]}}, "masks", "cover 5 pixels"),
        ({"segmentation": {"size": [WIDTH, HEIGHT], "counts": [1200]}}, "masks", "30 wide"),
    ],
)
def test_a_flawed_object_spoils_only_its_column(tmp_path, load, error, flaw, column, message):
    good = {"keypoints": [1, 2, 2], "segmentation": [[0, 0, 9, 0, 9, 9]]}
    source = {"type": "coco", "path": write_coco(tmp_path, [good, good | flaw])}
    assert message in error(source, column, status=1)
    assert load(source, "labels").tolist() == [[1, 1]]


def test_a_large_file_is_parsed_once(tmp_path, cache, stoker, pipeline):
    polygon = {"segmentation": [[round(n * 0.37, 2) for n in range(60)]]}
    file = write_coco(tmp_path, [polygon] * 4000)
    assert len(st.Coco(file)) == 1
    (entry,) = cache.rglob("whole.*")
    written = entry.stat().st_ino
    assert len(st.Coco(file)) == 1
    assert [each.stat().st_ino for each in cache.rglob("whole.*")] == [written]

    write_coco(tmp_path, [polygon | {"category_id": 2}] * 4000)
    stoker("index", pipeline({"type": "coco", "path": file}, "labels"))
    assert list((tmp_path / ".stoker").iterdir())
    sample = st.Coco(file)[0]
    assert (set(sample["labels"]), sample["masks"].shape) == ({2}, (4000, HEIGHT, WIDTH))
