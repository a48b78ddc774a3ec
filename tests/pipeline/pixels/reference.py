"""What each op must give: torchvision's rules for sizes and places, and Pillow's pixels."""

import collections
import math

import numpy as np
from PIL import Image

from tests.pipeline.pixels.draws import Draws, key_of


def height_and_width(size):
    return (size, size) if isinstance(size, int) else tuple(size)


def padded(image, left, top, right, bottom, fill=0):
    color = (fill,) * len(image.getbands()) if isinstance(fill, int) else tuple(fill)
    canvas = Image.new(image.mode, (left + image.width + right, top + image.height + bottom), color)
    canvas.paste(image, (left, top))
    return canvas


def decode_image(image, draws, mode="rgb"):
    if image.mode == "I;16":
        # The one deliberate difference: Pillow would clip these to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert({"rgb": "RGB", "gray": "L"}[mode])


def resize(image, draws, size, interpolation="bilinear", max_size=None):
    if isinstance(size, int):
        short, long = size, int(size * max(image.size) / min(image.size))
        if max_size is not None and long > max_size:
            # Where torchvision's short side would be 0, and it fails, Stoker's is 1.
            short, long = max(int(max_size * short / long), 1), max_size
        size = (long, short) if image.width <= image.height else (short, long)
    return image.resize((size[1], size[0]), Image.Resampling[interpolation.upper()])


def center_crop(image, draws, size):
    height, width = height_and_width(size)
    across, down = max(width - image.width, 0), max(height - image.height, 0)
    image = padded(image, across // 2, down // 2, (across + 1) // 2, (down + 1) // 2)
    left, top = round((image.width - width) / 2), round((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


def random_crop(image, draws, size, padding=0, pad_if_needed=False, fill=0):
    height, width = height_and_width(size)
    sides = [padding] if isinstance(padding, int) else padding
    image = padded(image, *(sides * 4)[:4], fill)
    if pad_if_needed:
        across, down = max(width - image.width, 0), max(height - image.height, 0)
        image = padded(image, across, down, across, down, fill)
    top = draws.below(image.height - height + 1)
    left = draws.below(image.width - width + 1)
    return image.crop((left, top, left + width, top + height))


def random_window(image_width, image_height, draws, scale, ratio):
    """Left, top, width and height."""
    for _ in range(10):
        area = image_width * image_height * draws.uniform(*scale)
        shape = draws.log_uniform(*ratio)
        width, height = round(math.sqrt(area * shape)), round(math.sqrt(area / shape))
        if 0 < width <= image_width and 0 < height <= image_height:
            top = draws.below(image_height - height + 1)
            return draws.below(image_width - width + 1), top, width, height
    width, height = image_width, image_height
    if image_width / image_height < ratio[0]:
        height = max(round(width / ratio[0]), 1)
    elif image_width / image_height > ratio[1]:
        width = max(round(height * ratio[1]), 1)
    return (image_width - width) // 2, (image_height - height) // 2, width, height


def random_resized_crop(
    image, draws, size, scale=(0.08, 1.0), ratio=(3 / 4, 4 / 3), interpolation="bilinear"
):
    left, top, width, height = random_window(*image.size, draws, scale, ratio)
    window = image.crop((left, top, left + width, top + height))
    if interpolation == "random":
        interpolation = ("bilinear", "bicubic")[draws.below(2)]
    return resize(window, draws, height_and_width(size), interpolation)


def random_flip(image, draws, p=0.5):
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if draws.uniform() < p else image


def rounded_to_bfloat16(values):
    """Keeps 8 significant bits. A dump holds such values as float32."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


def normalize(
    image,
    draws,
    mean=(0.485, 0.456, 0.406),
    std=(0.229, 0.224, 0.225),
    dtype="float32",
    layout="nchw",
):
    values = np.atleast_3d(image).astype(np.float32)
    values = (values / np.float32(255) - np.float32(mean)) / np.float32(std)
    values = rounded_to_bfloat16(values) if dtype == "bfloat16" else values.astype(dtype)
    return values if layout == "nhwc" else values.transpose(2, 0, 1)


OPS = {
    op.__name__: op
    for op in (
        decode_image,
        resize,
        center_crop,
        random_crop,
        random_resized_crop,
        random_flip,
        normalize,
    )
}


def apply(ops, image, *, seed, field, epoch, position):
    """One row of a field."""
    occurrences = collections.Counter()
    for op in ops:
        arguments = dict(op)
        name = arguments.pop("op")
        draws = Draws(key_of(seed, field, name, occurrences[name]), epoch, position)
        occurrences[name] += 1
        image = OPS[name](image, draws, **arguments)
    return np.atleast_3d(image)
