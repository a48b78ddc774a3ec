"""Generated pictures, so that every comparison also runs without the public test files."""

import numpy as np
from PIL import Image


def noise(width, height, mode="RGB"):
    """Any wrong tap shows in noise, and bicubic overshoots at its blacks and whites."""
    count = width * height * Image.getmodebands(mode)
    values = np.random.default_rng([width, height]).integers(-40, 296, count).clip(0, 255)
    return Image.frombytes(mode, (width, height), values.astype(np.uint8).tobytes())


def saved(image, path, **options):
    image.save(path, **options)
    return path


def noise_files(folder, sizes):
    """A JPEG and a PNG of each width and height."""
    return [
        saved(noise(width, height), folder / f"{width}x{height}{suffix}")
        for width, height in sizes
        for suffix in (".jpg", ".png")
    ]


def photo_files(folder):
    """Stand-ins for photos: many sizes, in the samplings and scans that real collections mix."""
    sizes = np.random.default_rng(0).integers(90, 520, (18, 2)).tolist()
    return [
        saved(
            noise(width, height, "L" if number % 9 == 8 else "RGB"),
            folder / f"photo{number}.jpg",
            subsampling=number % 3,
            progressive=number % 4 == 3,
            restart_marker_rows=int(number % 5 == 4),
        )
        for number, (width, height) in enumerate(sizes)
    ]
