"""Objects lie on the decoded pixels, whatever a picture's orientation and stated size."""

import numpy as np
import pytest
from PIL import Image

from tests.cli.inputs import write_files
from tests.data.sources.detection.support import (
    HEIGHT,
    TURNS,
    WIDTH,
    box_of,
    objects,
    picture,
    rows_of,
    write_coco,
)
from tests.python.package import st

BOX = (4, 3, 14, 9)


def annotation(left, top, right, bottom):
    return {
        "bbox": [int(n) for n in (left, top, right - left, bottom - top)],
        "segmentation": [[int(n) for n in (left, top, right, top, right, bottom, left, bottom)]],
        "keypoints": [int(left), int(top), 2],
    }


def turned_set(folder, drawn_on, orientations, kind="PNG"):
    """Each picture has a white box, and an annotation around it."""
    upright = Image.new("L", (WIDTH, HEIGHT))
    upright.paste(255, BOX)
    images, annotations, files = [], [], {}
    for number in orientations:
        view = upright if drawn_on == "upright" else upright.transpose(TURNS[number])
        images += [
            {"id": number, "file_name": str(number), "width": view.width, "height": view.height}
        ]
        annotations += [annotation(*box_of(view)) | {"image_id": number}]
        files[str(number)] = picture(box=BOX, orientation=number, kind=kind)
    return write_coco(folder, annotations, images, files)


@pytest.mark.parametrize("exif", [False, True])
@pytest.mark.parametrize(
    ("drawn_on", "kind"), [("upright", "PNG"), ("stored", "PNG"), ("stored", "TIFF")]
)
def test_every_orientation(tmp_path, drawn_on, kind, exif):
    source = st.Coco(turned_set(tmp_path, drawn_on, TURNS, kind), drawn_on=drawn_on)
    pipeline = objects(source, exif=exif).field("masks", st.AsMasks(), st.Pad(), follow="boxes")
    for row in rows_of(pipeline):
        assert row["boxes"].tolist() == [box_of(row["image"])]
        np.testing.assert_array_equal(row["masks"][0] * 255, row["image"][..., 0])


@pytest.mark.parametrize("exif", [False, True])
@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
def test_the_stated_size_tells_a_quarter_turn(tmp_path, drawn_on, exif):
    # Stored with the orientation 8, the box would fit both views.
    orientations = [6, 8] if drawn_on == "upright" else [6]
    pipeline = objects(st.Coco(turned_set(tmp_path, drawn_on, orientations)), exif=exif)
    for row in rows_of(pipeline.field("keypoints", st.AsKeypoints(), st.Pad(), follow="boxes")):
        left, top, right, bottom = box_of(row["image"])
        assert row["boxes"].tolist() == [[left, top, right, bottom]]
        x, y, _ = row["keypoints"][0, 0]
        assert (x in (left, right - 1), y in (top, bottom - 1)) == (True, True)


def test_yolo_labels_are_for_the_upright_picture(tmp_path):
    files = {"a.png": picture(box=BOX, orientation=6), "a.txt": b"0 0.225 0.2 0.25 0.2"}
    for exif in (False, True):
        (row,) = rows_of(objects(st.Yolo(write_files(tmp_path, files)), exif=exif))
        np.testing.assert_allclose(row["boxes"], [box_of(row["image"])], atol=1e-5)


@pytest.mark.parametrize(
    ("file", "box", "message"),
    [
        (picture(orientation=3), BOX, r"orientation 3.*source\.drawn_on"),
        (picture(HEIGHT, WIDTH, orientation=6), (1, 1, 5, 39), r"source\.drawn_on"),
        (picture(HEIGHT, WIDTH, orientation=6), BOX, r"source\.drawn_on"),
        (picture(HEIGHT, WIDTH), BOX, "40 wide and 30 high, and this one is 30 wide.*swapped"),
        (picture(20, 15), BOX, '"resized"'),
    ],
    ids=["half_turn", "boxes_disagree", "boxes_fit_both", "transposed", "resized"],
)
def test_a_picture_that_may_not_fit_is_a_bad_sample(tmp_path, file, box, message):
    with pytest.raises(st.SampleError, match=message):
        st.Coco(write_coco(tmp_path, [annotation(*box)], files={"0.png": file}))[0]


def test_resized_pictures_can_be_accepted(tmp_path):
    file = write_coco(tmp_path, [annotation(*BOX)], files={"0.png": picture(80, 60)})
    sample = st.Coco(file, accept=["resized"])[0]
    assert sample["boxes"].tolist() == [[8, 6, 28, 18]]
    assert sample["keypoints"].tolist() == [[[8, 6, 2]]]
