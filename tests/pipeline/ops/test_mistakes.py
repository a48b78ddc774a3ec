"""Pipelines that cannot work are refused, by the key that is wrong."""

import numpy as np
import pytest

from tests.cli.outputs import error_line
from tests.pipeline.pixels.runs import op

NORMALIZE = op("normalize")
MIXUP = op("mixup", num_classes=3)
AS_BOXES = op("as_boxes")
IOU_CROP = op("random_iou_crop")


def image(*ops, **fields):
    return {"fields": {"image": {"ops": list(ops)}, "label": {}, **fields}}


def mixing(*ops, **fields):
    return image(NORMALIZE, **fields) | {"batch_ops": list(ops)}


def mask(**keys):
    return {"mask": {"from": "image", "follow": "image", **keys}}


def boxes(*ops, **keys):
    return {"boxes": {"from": "boxes", "follow": "image", "ops": ops or [AS_BOXES], **keys}}


MISTAKES = {
    "ops[1] (color_jitter): put it before normalize": image(NORMALIZE, op("color_jitter")),
    "hue (color_jitter): expected 0 to 0.5, found 0.6": image(op("color_jitter", hue=0.6)),
    "contrast (color_jitter): expected the least": image(op("color_jitter", contrast=[2, 1])),
    "p (random_grayscale): expected 0 to 1": image(op("random_grayscale", p=2)),
    "expected an odd number": image(op("gaussian_blur", kernel_size=4)),
    "sigma (gaussian_blur)": image(op("gaussian_blur", kernel_size=3, sigma=0)),
    "scale of 0 to 255": image(op("random_solarize", threshold=0.5)),
    "bits (random_posterize): expected 0 to 8": image(op("random_posterize", bits=9)),
    "magnitude (rand_augment): expected 0 to 30": image(op("rand_augment", magnitude=31)),
    "degrees (random_rotation): expected 0 to 360": image(op("random_rotation", degrees=-5)),
    "center (random_rotation): expected x and y": image(
        op("random_rotation", degrees=1, center=[1])
    ),
    "shear (random_affine): expected 0 to 89": image(op("random_affine", degrees=0, shear=90)),
    "version (auto_augment): expected 1 to 2": image(op("auto_augment", version=3)),
    "padding (pad_edges): expected 1, 2 or 4": image(op("pad_edges", padding=[1, 2, 3])),
    "table (map_levels): expected 256 numbers": image(op("map_levels", table=[0, 1])),
    '"random" is only for': image(op("resize", size=4, interpolation="random")),
    'did you mean "trivial_augment"': image(op("trivial_augment_wide")),
    "needs uint8 pixels": image(op("cast", dtype="float32"), op("trivial_augment")),
    "put random_erasing after normalize": image(op("random_erasing", value="random")),
    'numbers or "random"': image(NORMALIZE, op("random_erasing", value="noise")),
    "a whole number from 0 to 255": image(op("random_erasing", value=0.5)),
    'put it in "batch_ops"': image(MIXUP),
    'unknown op "mix_up"; did you mean "mixup"': mixing(op("mix_up")),
    "end its ops with normalize": image(op("random_flip")) | {"batch_ops": [MIXUP]},
    "the source names no classes": mixing(op("mixup")),
    "batch_ops[0].alpha (mixup)": mixing(MIXUP | {"alpha": 0}),
    'there is no field "labels"': mixing(MIXUP | {"labels": "labels"}),
    "expected a class number or probabilities": mixing(MIXUP | {"labels": "image"}),
    "ops[1] (cutmix): give it the same": mixing(op("one_of", ops=[MIXUP, op("cutmix")])),
    "a weight for each of 1 ops": mixing(op("one_of", ops=[MIXUP], p=[1, 1])),
    "batch_ops[0].ops: expected a list": mixing(op("one_of")),
    "batch_size of at most 16384": mixing(MIXUP) | {"batch_size": 16385},
    "mix both or neither": mixing(MIXUP, **mask()),
    "one fixed size": mixing(
        MIXUP | {"op": "cutmix"}, small={"from": "image", "ops": [op("center_crop", size=2)]}
    ),
    'mask.follow: there is no field "imag"': image(**mask(follow="imag")),
    '"mask" follows "mask" itself': image(**mask(follow="mask")),
    "out of line": image(op("random_flip"), **mask(ops=[op("random_flip")])),
    "mask.fill (follow): expected 0 to 255": image(op("random_flip"), **mask(fill=256)),
    'only with "follow"': image(**mask(follow="", fill=255)),
    'give the field the key "follow"': image(**boxes(follow="")),
    "needs four numbers for each box": image(**boxes(**{"from": "image"})),
    'needs a picture to follow, and "label" holds int64': image(**boxes(follow="label")),
    "fields.labels: it would keep the rows of boxes that are dropped": image(
        **boxes(), labels={"from": "boxes", "ops": [op("pad")]}
    ),
    "fields.area: it would keep the rows": image(**boxes(), area={"from": "boxes"}),
    "fields.iscrowd: it would keep the rows": image(
        **boxes(), iscrowd={"from": "boxes", "ops": [op("pad")]}
    ),
    "would not move with the picture; give it the op as_keypoints": image(
        op("random_flip"), **boxes(), keypoints={"from": "boxes", "follow": "boxes"}
    ),
    "set per_box to false in as_keypoints": image(
        **boxes(), points=boxes(op("as_keypoints", shape=[4, 2]))["boxes"]
    ),
    "set per_box to false in as_masks": image(**boxes(), **mask(ops=[op("as_masks")])),
    "an earlier op says how": image(**boxes(AS_BOXES, op("as_keypoints"))),
    "the field has a row for each object": image(**boxes(AS_BOXES, op("resize", size=4))),
    "point 1 is there twice": image(**boxes(op("as_keypoints", shape=[4, 2], flip_pairs=[[1, 1]]))),
    "flip_pairs (as_keypoints): expected 0 to 1": image(
        **boxes(op("as_keypoints", shape=[2, 2], flip_pairs=[[0, 2]]))
    ),
    'points of 2 or 3 numbers, or else the key "shape"': image(**boxes(op("as_keypoints"))),
    "if there are none, set has_sides to false": image(
        op("random_flip"), **boxes(op("as_keypoints", shape=[4, 2]))
    ),
    "has_sides (as_keypoints): it is false": image(
        **boxes(op("as_keypoints", shape=[4, 2], flip_pairs=[[0, 1]], has_sides=False))
    ),
    "needs [objects, height, width]": image(**boxes(op("as_masks"))),
    "ops[0] (pad_edges) pads with copies of the picture": image(
        op("pad_edges", padding=1, padding_mode="reflect"), **boxes()
    ),
    "would then describe only one of each pair": mixing(MIXUP, **boxes()),
    '(random_iou_crop): it needs boxes, and no field follows "image"': image(IOU_CROP),
    'name one with the key "boxes"': image(IOU_CROP, **boxes(), more=boxes()["boxes"]),
    "sampler_options (random_iou_crop): the list is empty": image(
        IOU_CROP | {"sampler_options": []}, **boxes()
    ),
    "side_range (random_zoom_out)": image(op("random_zoom_out", side_range=[0.5, 2])),
    "min_size (random_shortest_size)": image(op("random_shortest_size", min_size=[4, 0])),
    "hue (random_photometric_distort)": image(op("random_photometric_distort", hue=[0, 0.6])),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(stoker, arrays, write, message):
    source = arrays(
        image=np.zeros((2, 8, 8, 3), np.uint8), label=np.arange(2), boxes=np.ones((2, 2, 4))
    )
    file = write(source, **MISTAKES[message])
    done = stoker("run", file, "--device", "cpu", "--workers", 0, check=False)
    assert message in error_line(done, 2)


@pytest.mark.parametrize("first", [[], [op("own")]])
def test_a_wrong_order_is_refused_before_the_data_is_looked_for(stoker, write, first):
    fields = {"image": {"ops": [*first, op("decode_image"), NORMALIZE, op("random_flip")]}}
    file = write({"type": "image_folder", "path": "absent"}, fields)
    line = error_line(stoker("run", file, "--device", "cpu", check=False), 2)
    assert f"{file}: fields.image.ops[{len(first) + 2}] (random_flip): put it before" in line


def test_a_label_that_is_no_class_is_a_bad_sample(stoker, arrays, write):
    source = arrays(image=np.zeros((2, 8, 8, 3), np.uint8), label=np.float32([1, 3]))
    done = stoker("run", write(source, **mixing(MIXUP)), "--device", "cpu", check=False)
    assert "its label is 3, and with num_classes 3 a class is from 0 to 2" in error_line(done, 1)
