"""Pictures with objects in them, and the fields that load all that is known about those."""

import json

import numpy as np
from PIL import Image

from tests.data.codecs import pictures
from tests.pipeline.pixels.runs import op

FLIP_PAIRS = [[1, 2], [4, 3]]
IGNORED = 255
NPY = op("decode_npy")
FOLLOWERS = {
    "labels": {"follow": "boxes", "ops": [NPY, op("pad", value=-100)]},
    "keypoints": {
        "follow": "boxes",
        "ops": [NPY, op("as_keypoints", flip_pairs=FLIP_PAIRS), op("pad")],
    },
    "masks": {"follow": "boxes", "ops": [NPY, op("as_masks"), op("pad")]},
    "boxes": {"follow": "image", "ops": [NPY, op("as_boxes"), op("pad")]},
    "classes": {"follow": "image", "fill": IGNORED, "ops": [op("decode_image", mode="unchanged")]},
}


def scene(number):
    """Every fifth has no object. Masks are noise, so that no wrong pixel goes unseen."""
    random = np.random.default_rng(number)
    width, height = (int(side) for side in random.integers(41, 72, size=2))
    count = number % 5
    corners = random.uniform(0, 0.8, (count, 2))
    ends = np.minimum(corners + random.uniform(0.03, 0.6, (count, 2)), 1)
    points = random.uniform(0, 1, (count, 5, 2)) * [width - 1, height - 1]
    return {
        "image": pictures.noise(width, height),
        "classes": Image.fromarray(random.integers(20, size=(height, width), dtype=np.uint8)),
        "boxes": np.float32(np.hstack([corners, ends]) * ([width, height] * 2)),
        "labels": 10 * number + np.arange(count),
        "keypoints": np.float32(np.dstack([points, random.integers(3, size=(count, 5))])),
        "masks": random.integers(2, size=(count, height, width), dtype=np.uint8),
    }


def write_scenes(folder, scenes):
    """Saves each value as a file, and returns the source."""
    rows = []
    for number, values in enumerate(scenes):
        rows.append({})
        for name, value in values.items():
            is_picture = isinstance(value, Image.Image)
            file = folder / f"{number}-{name}.{'png' if is_picture else 'npy'}"
            value.save(file) if is_picture else np.save(file, value)
            rows[-1][name] = file.name
    (folder / "scenes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {"type": "manifest", "path": str(folder / "scenes.jsonl"), "files": list(rows[0])}


def fields_for(ops):
    """The followers come first, so that nothing can depend on the order of the fields."""
    if not ops or ops[-1]["op"] != "pad_image":
        ops = [*ops, op("pad_image")]
    return {**FOLLOWERS, "image": {"ops": [op("decode_image"), *ops]}}
