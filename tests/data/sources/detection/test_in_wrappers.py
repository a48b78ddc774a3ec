"""`coco` and `yolo` as the parts of a mixture, and under a map."""

import pytest

from tests.cli.inputs import write_files
from tests.data.sources.detection.support import (
    HEIGHT,
    WIDTH,
    box_of,
    objects,
    picture,
    rows_of,
    write_coco,
)
from tests.python.package import st

BOX = (4, 3, 14, 9)


@pytest.fixture
def parts(tmp_path):
    """Each has one turned picture of a dog, which is 3 in the first and 1 in the second."""
    turned = picture(box=BOX, orientation=6)
    coco = write_coco(
        tmp_path / "coco",
        [{"bbox": [4, 3, 10, 6], "category_id": 3}],
        files={"0.png": turned},
        categories=[{"id": 1, "name": "cat"}, {"id": 3, "name": "dog"}],
    )
    files = {
        "images/a.png": turned,
        "labels/a.txt": b"1 0.225 0.2 0.25 0.2",
        "classes.txt": b"cat\ndog\n",
    }
    return [("coco", st.Coco(coco)), ("yolo", st.Yolo(write_files(tmp_path / "yolo", files)))]


def assert_on_the_pixels(row):
    assert row["boxes"].tolist() == [pytest.approx(box_of(row["image"]), abs=1e-3)]


@pytest.mark.parametrize(
    ("classes", "exif"), [(["cat", "cow", "dog"], False), (["N/A", "cat", "N/A", "dog"], True)]
)
def test_a_mixture_renumbers_objects_and_keeps_them_in_place(parts, classes, exif):
    rows = rows_of(objects(st.Mixture(parts, classes=classes), exif=exif).field("part"))
    assert sorted(int(row["part"]) for row in rows) == [0, 1]
    for row in rows:
        assert row["labels"].tolist() == [classes.index("dog")]
        assert_on_the_pixels(row)


def test_a_mixture_refuses_unlike_classes_and_aspect_groups(parts):
    with pytest.raises(st.PipelineError, match='"labels" would mean several things'):
        rows_of(objects(st.Mixture(parts)))
    with pytest.raises(st.PipelineError, match=r"batch_shapes: .* a mixture's proportions"):
        objects(st.Mixture(parts, accept=["classes"])).batch_shapes()


def test_a_field_of_sizes_needs_no_column_in_the_parts(parts):
    pipeline = st.Pipeline(st.Mixture(parts))
    pipeline = pipeline.field("image", st.DecodeImage(exif=True), st.PadImage())
    rows = rows_of(pipeline.field("ids", st.SizeAndCrop(), follow="image"))
    assert [row["ids"].tolist() for row in rows] == [[HEIGHT, WIDTH, 0, 0, HEIGHT, WIDTH]] * 2


@pytest.mark.parametrize("exif", [False, True])
def test_a_map_gets_objects_as_the_picture_will_be_decoded(parts, exif):
    mixture = st.Mixture(parts, accept=["classes"])
    mapped = st.Map(mixture, lambda sample: dict(sample), columns=["image", "boxes", "labels"])
    first, second = rows_of(objects(mapped, exif=exif))
    assert_on_the_pixels(first)
    assert_on_the_pixels(second)
