"""The lists that detectors take, `stoker preview` and `stoker check`."""

import numpy as np
import pytest
from PIL import Image

from tests.data.sources.detection.support import box_of, objects, picture, write_coco
from tests.python.package import st

SIZES = [(40, 30), (20, 50), (33, 17)]
BOXES = [[[4, 13, 10, 6], [20, 5, 15, 20]], [], [[3, 6, 20, 9]]]
GAP = 4


@pytest.fixture
def source(tmp_path):
    images = [{"id": n, "file_name": f"{n}.png"} for n in range(3)]
    annotations = [
        {"image_id": n, "category_id": n + 1, "bbox": [x, y, w, h], "keypoints": [x + 3, y + 3, 2]}
        | {"segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]]}
        for n, boxes in enumerate(BOXES)
        for x, y, w, h in boxes
    ]
    files = {f"{n}.png": picture(*size) for n, size in enumerate(SIZES)}
    return st.Coco(write_coco(tmp_path, annotations, images, files))


def everything(source, collate, layout="nchw", **as_boxes):
    return (
        st.Pipeline(source)
        .field(
            "image", st.DecodeImage(), st.Normalize(0, 1, layout=layout), st.PadImage(multiple_of=8)
        )
        .field("boxes", st.AsBoxes(**as_boxes), collate, follow="image")
        .field("labels", collate, follow="boxes")
        .field("keypoints", st.AsKeypoints(), collate, follow="boxes")
        .field("masks", st.AsMasks(), collate, follow="boxes")
        .field("image_id")
    )


@pytest.mark.parametrize(
    ("collate", "layout"), [(st.Pad(), "nchw"), (st.Concat(), "channels_last")]
)
def test_lists_have_no_padding_and_do_not_wait(source, device, collate, layout):
    torch, stoker_torch = pytest.importorskip("torch"), pytest.importorskip("stoker.torch")
    pipeline = everything(source, collate, layout).batch(4, "pad")
    with stoker_torch.DataLoader(pipeline, device=device, workers=1) as loader:
        (batch,) = loader
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("error")
        try:
            images, targets = batch.to(device).to_lists()
        finally:
            if device == "cuda":
                torch.cuda.set_sync_debug_mode("default")
    assert [tuple(image.shape) for image in images] == [(3, h, w) for w, h in SIZES]
    for target, sample in zip(targets, source, strict=True):
        assert list(target) == ["boxes", "labels", "keypoints", "masks", "image_id"]
        for name, tensor in target.items():
            assert tensor.device.type == device
            np.testing.assert_array_equal(tensor.cpu().numpy(), sample[name], name, strict=True)


def test_the_preview_draws_objects_where_they_are(source, stoker, tmp_path):
    def draw(pipeline):
        (tmp_path / "pipeline.json").write_text(pipeline.batch(3).to_json())
        stoker("preview", tmp_path / "pipeline.json", "-o", tmp_path / "sheet.png", "--workers", 1)
        return np.asarray(Image.open(tmp_path / "sheet.png"))

    sheet = draw(everything(source, st.Pad()))
    other = everything(source, st.Concat(), "nhwc", output="cxcywh", normalize_output=True)
    np.testing.assert_array_equal(draw(other), sheet)

    # The first picture is enlarged ten times. Its second object is in the right half.
    half = sheet[GAP : GAP + 300, GAP + 180 : GAP + 400].astype(int)
    caption_height = 14
    assert box_of(half.sum(-1)) == [20, 50 - caption_height, 170, 250]
    assert half[249, 100].tolist() == [80, 255, 80]  # The frame.
    assert half[200, 100].sum() < half[249, 100].sum()  # The mask.
    assert half[80, 50].tolist() == [255, 80, 80]  # The keypoint.
    assert not sheet[GAP : GAP + 400, 2 * GAP + 400 : 2 * GAP + 560].any()


def test_the_preview_shows_the_number_of_a_class_whose_name_it_cannot_write(stoker, tmp_path):
    def draw(name):
        file = write_coco(tmp_path, [{}], categories=[{"id": 1, "name": name}])
        (tmp_path / "pipeline.json").write_text(objects(st.Coco(file)).to_json())
        stoker("preview", tmp_path / "pipeline.json", "-o", tmp_path / "sheet.png", "--workers", 1)
        return Image.open(tmp_path / "sheet.png").tobytes()

    assert draw("行人") == draw("1") != draw("2")


def test_check_finds_boxes_that_are_wrong(stoker, tmp_path):
    boxes = [[-0.5, 0, 41, 30], [9, 2, -3, 4], [30, 2, 20, 4], [0.2, 0.3, 0.5, 0.5]]
    images = [{"id": n, "file_name": f"{n}.png"} for n in range(4)]
    annotations = [{"image_id": n, "bbox": box} for n, box in enumerate(boxes)]
    file = write_coco(tmp_path, annotations, images, {f"{n}.png": picture() for n in range(4)})
    (tmp_path / "pipeline.json").write_text(objects(st.Coco(file)).batch(2).to_json())
    done = stoker("check", tmp_path / "pipeline.json", "--workers", 1, check=False)
    *lines, summary = done.stdout.splitlines()
    assert (done.returncode, summary) == (1, "4 samples checked: 2 bad, 1 damaged")
    for number, problem in enumerate(["inverted", "outside", "fractions"], 1):
        assert f"{number}.png" in lines[number - 1]
        assert problem in lines[number - 1]
