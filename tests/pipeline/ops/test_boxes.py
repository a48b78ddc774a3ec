"""Boxes, keypoints and masks that follow their picture."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.cli.outputs import error_line, parse_lines
from tests.conftest import ROOT
from tests.pipeline.ops.scenes import IGNORED, NPY, fields_for, scene, write_scenes
from tests.pipeline.pixels.runs import SEED, op, rgb

FLIP = op("random_flip")
MEAN = [123, 117, 104]
WARP = op("random_affine", degrees=40, translate=[0.3, 0.2], scale=[0.6, 1.7], shear=[-9, 20, 0, 9])
JITTER = op("color_jitter", contrast=0.5, hue=0.2)
SSD = [op("random_photometric_distort"), op("random_zoom_out", fill=MEAN), op("random_iou_crop")]
CASES = {
    "nothing": [],
    "flips": [FLIP, op("random_vertical_flip")],
    "flips after colours": [JITTER, FLIP, op("random_vertical_flip")],
    "resize": [op("resize", size=29, max_size=36), op("resize", size=[90, 17])],
    "center_crop": [op("center_crop", size=[20, 31])],
    "random_crop": [op("random_crop", size=30, padding=9, fill=MEAN)],
    "pad_edges": [op("center_crop", size=25), op("pad_edges", padding=[1, 2, 30, 4], fill=7)],
    "random_resized_crop": [op("random_resized_crop", size=33), FLIP],
    "random_rotation": [op("random_rotation", degrees=180, center=[9, 20], fill=MEAN)],
    "random_affine": [WARP | {"interpolation": "bilinear"}],
    "warps among crops": [FLIP, WARP, op("random_crop", size=35), JITTER, WARP, FLIP],
    "a warp first": [WARP, FLIP, op("resize", size=50)],
    "random_shortest_size": [op("random_shortest_size", min_size=[9, 50, 80], max_size=100)],
    "scale_jitter": [op("scale_jitter", target_size=[50, 70])],
    "fixed_size_crop": [op("fixed_size_crop", size=55, fill=MEAN)],
    "random_zoom_out": [op("random_zoom_out", side_range=[1.1, 2.3], p=0.8)],
    "random_iou_crop": [op("random_iou_crop", sampler_options=[0, 0.2, 0.2, 0.6, 1], trials=9)],
    "random_photometric_distort": [op("random_photometric_distort", hue=[-0.4, 0.2], p=0.7)],
    "ssd without a resize": [*SSD, FLIP],
    "two crops by boxes": [op("resize", size=40), FLIP, SSD[2], SSD[2] | {"trials": 3}],
}
RECIPES = sorted(file.stem for file in (ROOT / "examples" / "detection").glob("*.json"))


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    scenes = [scene(number) for number in range(15)]
    return scenes, write_scenes(tmp_path_factory.mktemp("scenes"), scenes)


def assert_equal_to_torchvision(oracle, batch, ops, scenes):
    for row, index in enumerate(batch["index"]):
        expected = oracle.apply(ops, scenes[index], seed=SEED, position=row)
        count, (height, width) = len(expected["labels"]), batch["image_size"][row]
        for name in ("boxes", "labels", "keypoints", "masks"):
            assert batch[f"{name}_length"][row] == count
        assert batch["labels"][row].tolist() == [
            *expected["labels"],
            *[-100] * (batch["labels"].shape[1] - count),
        ]
        np.testing.assert_allclose(batch["boxes"][row, :count], expected["boxes"], 1e-6, 3e-5)

        points, visibility = np.split(batch["keypoints"][row, :count], [2], axis=2)
        np.testing.assert_allclose(points, expected["keypoints"], 1e-6, 3e-5)
        assert ((visibility[..., 0] == expected["visibility"]) | (visibility[..., 0] == 0)).all()
        assert not visibility[((points < -3) | (points > [width + 3, height + 3])).any(2)].any()

        is_planar = batch["image"].dtype != np.uint8
        image = batch["image"][row]
        image = image[:, :height, :width] if is_planar else image[:height, :width]
        np.testing.assert_array_equal(image, expected["image"], strict=True)
        classes = batch["classes"][row, :height, :width]
        np.testing.assert_array_equal(classes, expected["classes"], strict=True)

        # A warp's pixel may fall either side of an edge: torchvision finds it in float32.
        wrong = batch["masks"][row, :count, :height, :width] != expected["masks"]
        warps = any(each["op"] in ("random_rotation", "random_affine") for each in ops)
        assert wrong.sum() <= (0.002 * wrong.size if warps else 0)


@pytest.mark.parametrize("case", CASES)
def test_an_op_equals_torchvisions(detection_oracle, scenes, write, load, device, case):
    (batch,) = load(write(scenes[1], fields_for(CASES[case]), batch_size=15), device=device)
    assert_equal_to_torchvision(detection_oracle, batch, CASES[case], scenes[0])
    if "crop" in case and case != "fixed_size_crop":
        assert 0 < batch["boxes_length"].sum() < 30


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_equals_torchvisions(detection_oracle, scenes, write, load, device, name):
    text = (ROOT / "examples" / "detection" / f"{name}.json").read_text()
    ops = json.loads(re.sub(r"//.*", "", text))["fields"]["image"]["ops"][1:]
    rows = [2, 1] if name in ("multi_scale", "large_scale_jitter") else list(range(15))
    file = write(scenes[1], fields_for(ops), batch_size=len(rows), subset={"indices": rows})
    (batch,) = load(file, device=device)
    assert_equal_to_torchvision(detection_oracle, batch, ops, scenes[0])


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_keeps_a_box_on_its_object(tmp_path, load, device, name):
    picture = Image.new("RGB", (64, 48))
    picture.paste("white", (8, 12, 40, 36))
    for folder in ("train2017", "annotations"):
        (tmp_path / "coco" / folder).mkdir(parents=True)
    picture.save(tmp_path / "coco" / "train2017" / "a.png")
    annotations = {
        "images": [{"id": 1, "file_name": "a.png", "width": 64, "height": 48}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 5, "bbox": [8, 12, 32, 24]}],
        "categories": [{"id": 5, "name": "square"}],
    }
    (tmp_path / "coco/annotations/instances_train2017.json").write_text(json.dumps(annotations))
    file = Path(shutil.copy(ROOT / "examples" / "detection" / f"{name}.json", tmp_path))
    (batch,) = load(file, device=device)
    assert batch["labels"].tolist() == [[5]]
    red = batch["image"][0, 0]
    rows, columns = np.nonzero(red > (red.min() + red.max()) / 2)
    around = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(batch["boxes"][0, 0], around, atol=2)


@pytest.mark.parametrize(
    "policy",
    [
        op("rand_augment", num_ops=6),
        op("trivial_augment"),
        op("auto_augment", policy="svhn"),
        op("timm_rand_augment", num_ops=5, interpolation="nearest", fill=0),
    ],
    ids=lambda policy: policy["op"],
)
def test_followers_take_the_warps_of_a_policy(arrays, write, load, device, policy):
    """torchvision refuses these. A black and white picture shows where its own pixels went."""
    mask = np.zeros((40, 1, 48, 56), np.uint8)
    mask[..., 14:30, 20:41] = 1
    source = arrays(image=mask[:, 0] * 255, masks=mask, boxes=np.tile([20, 14, 41, 30], (40, 1)))
    fields = {
        "image": {"ops": [policy]},
        "depth": {"from": "image", "follow": "image", "ops": [op("cast", dtype="float64")]},
        "masks": {"follow": "image", "ops": [op("as_masks", per_box=False)]},
        "boxes": {"follow": "image", "ops": [op("as_boxes"), op("pad")]},
    }
    (batch,) = load(write(source, fields, batch_size=40), device=device)
    np.testing.assert_array_equal(batch["depth"][..., 0], batch["masks"][:, 0] * 255)
    assert (batch["masks"] != mask).any(axis=(1, 2, 3)).sum() > 4
    aligned = 0
    for image, (found,), (box,) in zip(batch["image"], batch["masks"], batch["boxes"], strict=True):
        rows, columns = np.nonzero(found)
        if len(rows) > 300:
            around = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            # A box is tight after one warp, and grows with each further one.
            slack = (np.array(around) - box) * [1, 1, -1, -1]
            assert (
                -1.5 < slack.min() <= slack.max() < (2 if policy["op"] == "trivial_augment" else 20)
            )
        aligned += np.array_equal(image[..., 0] > image.max() // 2, found)
    assert aligned > 15  # The others were inverted, solarized or sharpened.


def test_any_pixels_follow_a_warp(arrays, write, load, device):
    pixels = np.random.default_rng(0).integers(256, size=(8, 20, 30, 3), dtype=np.uint8)
    source = arrays(image=pixels, flow=pixels[..., :2].astype(np.float32))
    ops = [op("random_crop", size=18, padding=3, fill=9), WARP | {"fill": 9}, FLIP]
    smooth = [WARP | {"interpolation": "bicubic"}, op("resize", size=13, interpolation="bicubic")]
    fields = {
        "image": {"ops": ops},
        "flow": {"follow": "image", "fill": 9},
        "smooth": {"from": "image", "ops": smooth},
        "twin": {"from": "image", "follow": "smooth", "interpolation": "bicubic"},
    }
    (batch,) = load(write(source, fields, batch_size=8), device=device)
    np.testing.assert_array_equal(batch["flow"], batch["image"][..., :2])
    np.testing.assert_array_equal(batch["twin"], batch["smooth"])


def test_formats_and_units(arrays, write, load):
    stored = {
        "xywh": [10, 4, 20, 6],
        "cxcywh": [20, 7, 20, 6],
        "yxyx": [4, 10, 10, 30],
        "fractions": [0.25, 0.2, 0.75, 0.5],
        "points": [0.25, 0.2, 2, 0.9, 0.5, 1, 0.05, 0.5, 2],
    }
    columns = {name: np.array([numbers]) for name, numbers in stored.items()}
    source = arrays(image=np.zeros((1, 20, 40), np.uint8), **columns)

    def follower(column, *ops):
        return {"from": column, "follow": "image", "ops": ops}

    fields = {name: follower(name, op("as_boxes", format=name)) for name in list(stored)[:3]}
    fields |= {
        "fractions": follower("fractions", op("as_boxes", normalized=True)),
        "detr": follower(
            "xywh", op("as_boxes", format="xywh", output="cxcywh", normalize_output=True)
        ),
        "points": follower(
            "points",
            op("as_keypoints", shape=[3, 3], normalized=True, flip_pairs=[[0, 1]], per_box=False),
        ),
        "image": {"ops": [op("center_crop", size=[20, 34]), op("random_flip", p=1)]},
    }
    (batch,) = load(write(source, fields))
    for name in ("xywh", "cxcywh", "yxyx", "fractions"):
        np.testing.assert_array_equal(batch[name], np.float32([[[7, 4, 27, 10]]]), strict=True)
    np.testing.assert_allclose(batch["detr"], [[[0.5, 0.35, 20 / 34, 0.3]]], 1e-6)
    assert batch["points"].tolist() == [[[[0, 10, 1], [26, 4, 2], [34, 10, 0]]]]


@pytest.mark.parametrize("keys", [{"shape": [2, 2], "has_sides": False}, {"shape": [1, 2]}])
def test_points_without_sides_keep_their_places_in_a_flip(arrays, write, load, keys):
    source = arrays(image=np.zeros((1, 9, 12), np.uint8), points=np.array([[1, 2, 5, 6]]))
    fields = {
        "image": {"ops": [op("random_flip", p=1)]},
        "points": {"follow": "image", "ops": [op("as_keypoints", **keys)]},
    }
    (batch,) = load(write(source, fields))
    assert batch["points"].ravel().tolist() == [10, 2, 6, 6]


@pytest.mark.parametrize(
    ("keys", "kept"),
    [
        ({}, [0, 1, 2]),
        ({"min_size": 3}, [0, 2]),
        ({"min_area": 20}, [0, 1]),
        ({"min_visibility": 0.5}, [0, 2]),
        ({"min_size": 0, "min_area": 0}, [0, 1, 2, 3, 4]),
    ],
)
def test_which_boxes_are_kept(arrays, write, load, keys, kept):
    boxes = [[5, 5, 15, 15], [0, 0, 7, 30], [12, 12, 18, 15], [0, 0, 4, 4], [6, 6, 6.5, 9]]
    source = arrays(image=np.zeros((1, 20, 20), np.uint8), boxes=[boxes], labels=[range(5)])
    fields = {
        "image": {"ops": [op("center_crop", size=10)]},
        "boxes": {"follow": "image", "ops": [op("as_boxes", **keys), op("concat")]},
        "labels": {"follow": "boxes", "ops": [op("concat")]},
        "second": {"from": "boxes", "follow": "boxes", "ops": [op("as_boxes", min_size=9)]},
    }
    (batch,) = load(write(source, fields))
    assert batch["labels"].tolist() == kept
    np.testing.assert_array_equal(batch["boxes"], np.clip(np.array(boxes)[kept] - 5, 0, 10))
    np.testing.assert_array_equal(batch["second"][0], batch["boxes"])


def test_masks_of_another_size_and_the_exact_nearest(detection_oracle, arrays, write, load):
    masks = np.random.default_rng(0).integers(2, size=(1, 3, 10, 15), dtype=np.uint8)
    source = arrays(image=np.zeros((1, 20, 30), np.uint8), masks=masks)
    padding = op("pad_edges", padding=4, padding_mode="reflect")
    fields = {
        "image": {"ops": [op("resize", size=[13, 47]), padding]},
        "masks": {"follow": "image", "ops": [op("as_masks", nearest_exact=True)]},
    }
    (batch,) = load(write(source, fields))
    doubled = detection_oracle.torch.from_numpy(masks.repeat(2, axis=2).repeat(2, axis=3))
    resized = detection_oracle.functional.resize(doubled, [13, 47], "nearest-exact")
    expected = np.pad(resized, [(0, 0), (0, 0), (4, 4), (4, 4)], "reflect")
    np.testing.assert_array_equal(batch["masks"], expected, strict=True)


BAD = {
    'box 1, [9, 9, 3, 12], is inverted; if it is not "xyxy"': {
        "boxes": np.array([[0, 0, 5, 5], [9, 9, 3, 12]])
    },
    "box 0, [0, nan, 5, 5], is not finite": {"boxes": np.array([[0, np.nan, 5, 5]] * 2)},
    "set normalized in as_boxes": {"boxes": np.array([[0.1, 0.2, 0.5, 1]] * 2)},
    "needs four numbers for each box, and it is float64 [2, 5]": {"boxes": np.ones((2, 5))},
    "its boxes is 2, and a field that follows them has 3 rows": {"labels": np.arange(3)},
    "flip_pairs names point 4, and an object has only 4": {"keypoints": np.ones((2, 4, 3))},
    "cannot be lined up": {"masks": np.ones((2, 9, 90), np.uint8)},
    "as_masks needs uint8": {"masks": np.ones((2, 9, 9), np.int32)},
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_annotation_is_named(stoker, tmp_path, write, message):
    file = write(write_scenes(tmp_path, [scene(2) | BAD[message]]), fields_for([FLIP]))
    done = stoker("run", file, "--device", "cpu", "--workers", 0, check=False)
    assert message in error_line(done, 1)


def test_a_bad_sample_leaves_a_row_with_no_objects(tmp_path, write, load, device):
    scenes = [scene(3) | {"labels": np.arange(9)}, scene(2)]
    file = write(write_scenes(tmp_path, scenes), fields_for([]), batch_size=2, on_error="mask")
    (batch,) = load(file, device=device)
    assert batch["boxes_length"].tolist() == batch["masks_length"].tolist() == [0, 2]
    assert batch["labels"].tolist() == [[-100, -100], [20, 21]]
    assert (batch["classes"][0] == IGNORED).all()


def test_a_crop_that_no_window_satisfies_gives_up(tmp_path, write, load):
    source = write_scenes(tmp_path, [{"image": Image.new("RGB", (40, 30)), "boxes": [1, 1, 3, 3]}])
    fields = {
        "image": {"ops": rgb(op("random_iou_crop", sampler_options=[0.9], boxes="boxes"))},
        "boxes": {"follow": "image", "ops": [NPY, op("as_boxes")]},
        "other": {"from": "boxes", "follow": "image", "ops": [NPY, op("as_boxes")]},
    }
    (batch,) = load(write(source, fields))
    assert batch["image"].shape == (1, 30, 40, 3)
    assert batch["other"].tolist() == [[[1, 1, 3, 3]]]


def test_digests_are_equal_whoever_loads_and_after_a_resume(
    stoker, scenes, write, tmp_path, device
):
    ops = [*SSD, FLIP, op("scale_jitter", target_size=40), op("fixed_size_crop", size=40), WARP]
    file = write(scenes[1], fields_for(ops), batch_size=4, shuffle=True)

    def digests(*flags, on=device):
        done = stoker("run", file, "--digest", "--epochs", 2, "--device", on, *flags)
        return parse_lines(done.stdout)

    expected = digests("--workers", 0, on="cpu")
    assert len({batch["crc32"]["boxes"] for batch in expected}) == 8
    assert digests("--workers", 3) == expected
    state = tmp_path / "state.json"
    first = digests("--workers", 1, "--batches", 3, "--save-state", state)
    assert first + digests("--workers", 2, "--resume", state) == expected


def test_boxes_follow_past_a_users_op_that_keeps_the_size(bin_folder, arrays, write, load):
    source = arrays(image=np.zeros((1, 9, 12, 3), np.uint8), boxes=[[1, 2, 5, 6]])
    fields = {
        "boxes": {"follow": "image", "ops": [op("keep"), op("as_boxes"), op("keep")]},
        "image": {"ops": [op("keep"), op("random_flip", p=1), op("keep")]},
    }
    own = ["--worker-program", bin_folder.parent / "tests" / "extended_worker"]
    (batch,) = load(write(source, fields), *own)
    assert batch["boxes"].tolist() == [[[7, 2, 11, 6]]]
