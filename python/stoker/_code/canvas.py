"""Checks that torchvision's boxes and transforms keep a picture and what follows it together."""

from __future__ import annotations

import functools
import importlib
import inspect
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from stoker._code.public import BadData, Joined
from stoker._code.structure import Boxes, Leaf
from stoker._code.values import Packed
from stoker._errors import PipelineError

_ORIENTATION = 0x0112
_TORCHVISION = "torchvision.transforms"

# Those that can keep a picture's size. The workers notice one that changes it.
_MOVING_TRANSFORMS = re.compile(
    r"Random(HorizontalFlip|VerticalFlip|Rotation|Affine|Perspective|Crop|ResizedCrop)"
    r"|ElasticTransform|AutoAugment|RandAugment|TrivialAugmentWide|AugMix"
    r"|[hv]flip|(horizontal|vertical)_flip|rotate|affine|perspective"
)


def require_followers_in_place(fields: Mapping[str, Any], name: str, function: object) -> None:
    """Refuses a function of the field `name` that is known to move a picture that is followed."""
    follower = next((other for other, each in fields.items() if each.get("follow") == name), None)
    if follower is None:
        return
    for transform in _torchvision_transforms_in(function):
        if _MOVING_TRANSFORMS.fullmatch(transform):
            raise PipelineError(
                f"fields.{name}: torchvision's {transform} would move the picture without the "
                f'field "{follower}"; use one of Stoker\'s ops, or move both in a Map'
            )


def _torchvision_transforms_in(function: Any) -> Iterator[str]:
    """The names of those that it is, derives from or is made of."""
    kinds = [function] if inspect.isfunction(function) else type(function).__mro__
    own = [each.__name__ for each in kinds if str(each.__module__).startswith(_TORCHVISION)]
    yield from own
    parts: Iterable[object] = ()
    if "Lambda" in own:
        parts = [function.lambd]
    elif own:
        parts = getattr(function, "transforms", ())
    elif type(function).__module__ == "torch.nn.modules.container":
        parts = function.children()
    elif isinstance(function, functools.partial):
        parts = [function.func]
    elif isinstance(function, Joined):
        parts = function.first, function.second
    for part in parts:
        yield from _torchvision_transforms_in(part)


def require_boxes_on_canvas(
    leaves: Iterable[Leaf], packed: Sequence[Packed | None], pictures: Collection[str]
) -> None:
    """`pictures` names the columns that boxes follow. Each canvas must be the size of one."""
    given = [(leaf, value) for leaf, value in zip(leaves, packed, strict=True) if value is not None]
    own = [value for leaf, value in given if leaf.name in pictures]
    for leaf, _ in given:
        if not isinstance(leaf, Boxes) or leaf.canvas is None:
            continue
        name, canvas = leaf.name, leaf.canvas
        sizes = [_size_of(picture, canvas) for picture in own]
        if sizes and None not in sizes and canvas not in sizes:
            raise BadData(
                f'the column "{name}" has the canvas_size {canvas}, and the height and width of '
                f"its picture are {sizes[0]}; give the boxes and canvas_size of that picture"
            )


def _size_of(picture: Packed, canvas: tuple[int, ...]) -> tuple[int, ...] | None:
    """Its height and width, if those are known. A file counts as turned if that fits `canvas`."""
    if isinstance(picture, tuple):
        return tuple(picture[1].shape[:2])
    if not isinstance(picture, bytes):
        return None
    try:
        with importlib.import_module("PIL.Image").open(io.BytesIO(picture)) as image:
            size = (image.height, image.width)
            # Pillow decodes a PNG to find its orientation, so that is asked for last.
            if size != canvas == size[::-1] and _ORIENTATION in image.getexif():
                return canvas
            return size
    except Exception:  # The field's decoder reports a bad file.
        return None
