"""torchvision's transforms on a picture and its objects, with Stoker's random numbers."""

import collections
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional

from tests.pipeline.ops import oracle
from tests.pipeline.ops.scenes import FLIP_PAIRS, IGNORED
from tests.pipeline.pixels import reference
from tests.pipeline.pixels.draws import Draws, key_of


def drawn_by(draws, transform):
    def rand(count):
        fractions = [(draws.bits() >> 40) / 2**24 for _ in range(count or 1)]
        return torch.tensor(fractions).reshape(count)

    def randint(*bounds, high=None, **_):
        return torch.tensor(draws.below(high or bounds[0]))

    def uniform_(low, high):
        return torch.tensor(draws.uniform(float(low), float(high)))

    def make_params(inputs, make=transform.make_params):
        # The transform's own work needs the real `torch.empty`.
        empty = mock.Mock(return_value=SimpleNamespace(uniform_=uniform_))
        ours = mock.patch.multiple(torch, rand=rand, randint=randint, empty=empty)
        with oracle.drawing_from(draws), ours:
            return make(inputs)

    transform.make_params = make_params

    def call(sample):
        with mock.patch.object(torch, "rand", rand):
            return transform(sample)

    return call


def each(sample, function, *arguments, **keywords):
    return {name: function(value, *arguments, **keywords) for name, value in sample.items()}


def padded(sample, padding, fill):
    fills = {"image": fill, "classes": IGNORED}
    return {
        name: functional.pad(value, padding, fill=fills.get(name, 0))
        for name, value in sample.items()
    }


def random_crop(sample, draws, size, padding=0, fill=0):
    sample = padded(sample, [padding] * 4, fill)
    top = draws.below(sample["image"].height - size + 1)
    left = draws.below(sample["image"].width - size + 1)
    return each(sample, functional.crop, top, left, size, size)


def random_resized_crop(sample, draws, size):
    window = reference.random_window(*sample["image"].size, draws, (0.08, 1), (3 / 4, 4 / 3))
    left, top, width, height = window
    sample = each(sample, functional.crop, top, left, height, width)
    return whole(v2.Resize, sample, draws, size=(size, size))


def fixed_size_crop(sample, draws, size, fill=0):
    """As in torchvision's reference scripts, which its package does not include."""
    width, height = sample["image"].size
    along = torch.tensor((draws.bits() >> 40) / 2**24)
    left, top = (int(max(side - size, 0) * along) for side in (width, height))
    sample = each(sample, functional.crop, top, left, min(height, size), min(width, size))
    return padded(sample, [0, 0, max(size - width, 0), max(size - height, 0)], fill)


def whole(transform, sample, draws, **arguments):
    """The mask of classes is a Pillow image too, so it takes a run with arguments of its own."""
    if "interpolation" in arguments:  # Older versions of torchvision take no string.
        arguments["interpolation"] = v2.InterpolationMode(arguments["interpolation"])
    own = dict(arguments)
    parameters = transform.__init__.__code__.co_varnames
    if "interpolation" in parameters:
        own["interpolation"] = v2.InterpolationMode.NEAREST
    if "fill" in parameters:
        own["fill"] = IGNORED
        arguments["fill"] = {Image.Image: arguments.get("fill", 0), "others": 0}
    start = draws.count
    classes = {name: sample[name] for name in ("classes", "boxes")}
    classes = drawn_by(draws, transform(**own))(classes)["classes"]
    draws.count = start
    rest = {name: value for name, value in sample.items() if name != "classes"}
    return drawn_by(draws, transform(**arguments))(rest) | {"classes": classes}


MOVES = {
    "resize": v2.Resize,
    "center_crop": v2.CenterCrop,
    "pad_edges": v2.Pad,
    "random_flip": v2.RandomHorizontalFlip,
    "random_vertical_flip": v2.RandomVerticalFlip,
    "random_rotation": v2.RandomRotation,
    "random_affine": v2.RandomAffine,
    "random_shortest_size": v2.RandomShortestSize,
    "scale_jitter": v2.ScaleJitter,
    "random_zoom_out": v2.RandomZoomOut,
    "random_iou_crop": v2.RandomIoUCrop,
}
BY_HAND = {op.__name__: op for op in (random_crop, random_resized_crop, fixed_size_crop)}


def transformed(name, arguments, sample, draws):
    if name in BY_HAND:
        return BY_HAND[name](sample, draws, **arguments)
    if name in ("random_rotation", "random_affine", "random_photometric_distort"):
        draws.uniform()  # Stoker's own `p`.
    if name == "scale_jitter":
        arguments["target_size"] = np.broadcast_to(arguments["target_size"], 2).tolist()
    if name == "normalize":
        arguments = {key: [number] * 3 for key, number in arguments.items()}
    if name in MOVES:
        return whole(MOVES[name], sample, draws, **arguments)
    if name == "random_photometric_distort":
        distort = drawn_by(draws, v2.RandomPhotometricDistort(**arguments))
        return sample | {"image": distort(sample["image"])}
    return sample | {"image": oracle.transformed(name, arguments, sample["image"], draws)}


def apply(ops, scene, *, seed, position):
    """The scene after the ops, clamping and `SanitizeBoundingBoxes`, as arrays."""
    canvas = {"canvas_size": (scene["image"].height, scene["image"].width)}
    sample = {
        "image": scene["image"],
        "classes": scene["classes"],
        "boxes": tv_tensors.BoundingBoxes(scene["boxes"].copy(), format="XYXY", **canvas),
        "keypoints": tv_tensors.KeyPoints(scene["keypoints"][..., :2].copy(), **canvas),
        "masks": tv_tensors.Mask(scene["masks"]),
    }
    order = np.arange(scene["keypoints"].shape[1])
    occurrences = collections.Counter()
    for op in ops:
        arguments = dict(op)
        name = arguments.pop("op")
        key = key_of(seed, "image", name, occurrences[name])
        occurrences[name] += 1
        if "flip" in name and Draws(key, 0, position).uniform() < arguments.get("p", 0.5):
            for pair in FLIP_PAIRS:
                order[pair] = order[pair[::-1]]
        if name != "pad_image":
            sample = transformed(name, arguments, sample, Draws(key, 0, position))
    # A resize can round a box's edge to just outside the picture, and sanitizing would drop it.
    clamped = functional.clamp_bounding_boxes(sample["boxes"])
    boxes, kept = functional.sanitize_bounding_boxes(clamped)
    return {
        "image": np.asarray(sample["image"]),
        "classes": np.asarray(sample["classes"])[..., None],
        "boxes": boxes.numpy(),
        "labels": scene["labels"][kept.numpy()],
        "keypoints": sample["keypoints"][kept].numpy()[:, order],
        "visibility": scene["keypoints"][kept.numpy()][:, order, 2],
        "masks": sample["masks"][kept].numpy(),
    }
