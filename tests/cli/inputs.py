"""Makes image folders and pipeline files."""

import hashlib
import io
import json

import numpy as np
from PIL import Image

DECODE = {"op": "decode_image"}
AUGMENT = [DECODE, {"op": "random_resized_crop", "size": 16}, {"op": "random_flip"}]
CLASSES = 3


def noise(seed, width=32, height=24):
    """RGB pixels that no release of any library can change."""
    stream = hashlib.shake_128(str(seed).encode()).digest(height * width * 3)
    return np.frombuffer(stream, np.uint8).reshape(height, width, 3)


def encode(pixels, codec="PNG", **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, codec, **options)
    return stream.getvalue()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def label_of(index, count):
    return index * CLASSES // count


def name_of(index, count):
    return f"class{label_of(index, count)}/{index:04}.png"


def make_folder(folder, count):
    """Sample i is the PNG of `noise(i)`."""
    return write_files(folder, {name_of(i, count): encode(noise(i)) for i in range(count)})


def write_pipeline(file, folder, ops=AUGMENT, **keys):
    pipeline = {
        "source": {"type": "image_folder", "path": str(folder)},
        "fields": {"image": {"ops": ops}, "label": {}},
        **keys,
    }
    file.write_text(json.dumps(pipeline))
    return file
