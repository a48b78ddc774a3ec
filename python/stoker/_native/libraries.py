"""The global state of Pillow and torchvision that decides what a dataset gives."""

from __future__ import annotations

import sys

from stoker._catalog import Limits
from stoker._native.stock import UnsupportedError, require_stock_functions

_FUNCTIONALS = (
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "adjust_sharpness",
    "affine",
    "autocontrast",
    "center_crop",
    "crop",
    "equalize",
    "erase",
    "hflip",
    "horizontal_flip",
    "invert",
    "normalize",
    "pad",
    "pil_to_tensor",
    "posterize",
    "resize",
    "resized_crop",
    "rgb_to_grayscale",
    "rotate",
    "solarize",
    "to_image",
    "to_tensor",
    "vertical_flip",
    "vflip",
)


def require_stock_libraries() -> None:
    if ".post" in sys.modules["PIL"].__version__:
        raise UnsupportedError("Pillow-SIMD is installed, and it resizes to other pixels")
    require_stock_functions("PIL.Image", "open", "fromarray", "Image.convert", "Image.resize")
    require_stock_functions("torchvision.datasets.folder", "pil_loader")
    require_stock_functions("torchvision.transforms.functional", *_FUNCTIONALS)
    require_stock_functions("torchvision.transforms.v2.functional", *_FUNCTIONALS)
    modules = sys.modules["torch.nn.modules.module"]
    if modules._global_forward_hooks or modules._global_forward_pre_hooks:
        raise UnsupportedError("a forward hook is registered for all modules")


def pillow_limits() -> Limits:
    """Limits under which a file that Pillow would warn of or refuse is left to Pillow."""
    png = sys.modules.get("PIL.PngImagePlugin")
    if png is not None and (png.MAX_TEXT_CHUNK < 1 << 20 or png.MAX_TEXT_MEMORY < 64 << 20):
        raise UnsupportedError("Pillow's limits on the text in a PNG have been lowered")
    most = sys.modules["PIL.Image"].MAX_IMAGE_PIXELS
    if most is None or most >= Limits().image_pixels:
        return Limits()
    return Limits(image_pixels=max(int(most), 1))
