"""Draws a streamed Hugging Face dataset with its images as the files that they are stored as."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from stoker._code.hugging_face import image_modes, is_a, label_among


def with_stored_images(dataset: Any, spec: Mapping[str, Any]) -> Any:
    """A copy that decodes only the images which a field takes as pixels, or `datasets` converts."""
    modes = image_modes(spec)
    as_pixels = {
        column
        for name, field in spec["fields"].items()
        for column in field.get("from", name).split(";")
        if not field["ops"] or field["ops"][0]["op"] != "decode_image"
    }
    start = getattr(dataset, "_starting_state_dict", None)
    for name, feature in (dataset.features or {}).items():
        if not is_a(feature, "Image") or not feature.decode or name in as_pixels:
            continue
        if feature.mode is None or modes.get(name, {feature.mode}) == {feature.mode}:
            dataset = dataset.cast_column(name, type(feature)(decode=False))
            dataset._starting_state_dict = start
    return dataset


def classes_of(features: Mapping[str, Any], read: set[str]) -> list[str]:
    label = label_among(features, read)
    return [] if label is None else list(features[label].names)
