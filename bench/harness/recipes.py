"""What Stoker is asked to load, as pipeline files. Other data is made on first use."""

import json
import os
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import containers, pictures
from .plan import Setup

Pipeline = dict[str, Any]

ROW_BYTES = 1 << 19
_BATCHES = {"batch_size": 256, "shuffle": True, "seed": 42, "last_batch": "discard"}
_TRAINING_OPS = [
    {"op": "decode_image"},
    {"op": "random_resized_crop", "size": 224},
    {"op": "random_flip"},
    {"op": "normalize", "dtype": "bfloat16"},
]


def made_once(setup: Setup, name: str, make: Callable[[Path], object]) -> Path:
    folder = setup.scratch / name
    if not folder.exists():
        folder.mkdir()
        make(folder)
        os.sync()
    return folder


def _pipeline(source: dict[str, Any], **fields: dict[str, Any]) -> Pipeline:
    return {"source": source, "fields": fields, **_BATCHES}


def training(setup: Setup) -> Pipeline:
    """The ImageNet training recipe."""
    source = {"type": "image_folder", "path": str(setup.images)}
    return _pipeline(source, image={"ops": _TRAINING_OPS}, label={})


def picture_folder(setup: Setup, name: str) -> Path:
    def make(folder: Path) -> None:
        pictures.write_set(pictures.SETS[name], setup.images, setup.files, folder)

    return made_once(setup, f"pictures-{name}", make)


def training_from_pictures(name: str, setup: Setup) -> Pipeline:
    source = {"type": "image_folder", "path": str(picture_folder(setup, name))}
    return training(setup) | {"source": source}


def modern(setup: Setup) -> Pipeline:
    """torchvision's recipe for classification."""
    augment = {"op": "trivial_augment", "interpolation": "bilinear"}
    ops = [*_TRAINING_OPS[:3], augment, _TRAINING_OPS[3], {"op": "random_erasing", "p": 0.1}]
    classes = max(1000, sum(path.is_dir() for path in setup.images.iterdir()))
    labels = {"num_classes": classes}
    mixes = [{"op": "mixup", "alpha": 0.2, **labels}, {"op": "cutmix", **labels}]
    fields = {"image": {"ops": ops}, "label": {}}
    return training(setup) | {"fields": fields, "batch_ops": [{"op": "one_of", "ops": mixes}]}


def two_views(setup: Setup) -> Pipeline:
    """BYOL's recipe."""

    def view(blur: float, solarize: float) -> dict[str, Any]:
        jitter = {"brightness": 0.4, "contrast": 0.4, "saturation": 0.2, "hue": 0.1}
        colours = [
            {"op": "color_jitter", **jitter, "p": 0.8},
            {"op": "random_grayscale", "p": 0.2},
            {"op": "gaussian_blur", "kernel_size": 23, "p": blur},
            {"op": "random_solarize", "threshold": 128, "p": solarize},
        ]
        return {"from": "image", "ops": [*_TRAINING_OPS[:3], *colours, _TRAINING_OPS[3]]}

    return training(setup) | {"fields": {"view1": view(1, 0), "view2": view(0.1, 0.2)}}


def _shards(setup: Setup, kind: str, write: Callable[..., None]) -> dict[str, Any]:
    folder = made_once(setup, kind, lambda to: containers.write_shards(setup.images, to, write))
    return {"type": kind, "path": str(folder / "*.shard")}


def training_from_tar(setup: Setup) -> Pipeline:
    return _pipeline(
        _shards(setup, "webdataset", containers.write_tar),
        image={"from": "jpg", "ops": _TRAINING_OPS},
        label={"from": "cls", "ops": [{"op": "parse_int"}]},
    )


def training_from_recordio(setup: Setup) -> Pipeline:
    return training(setup) | {"source": _shards(setup, "recordio", containers.write_recordio)}


def training_from_tfrecord(setup: Setup) -> Pipeline:
    return training(setup) | {"source": _shards(setup, "tfrecord", containers.write_tfrecord)}


def training_from_parquet(setup: Setup) -> Pipeline:
    return training(setup) | {"source": _shards(setup, "parquet", containers.write_parquet)}


def large_rows(setup: Setup) -> Pipeline:
    """Rows of an array, unchanged. There are as many bytes of them as of photos, about."""

    def make(folder: Path) -> None:
        count = max(256, setup.files // 5)
        header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({count}, {ROW_BYTES // 4})}}"
        row = random.Random(0).randbytes(ROW_BYTES)
        with (folder / "rows.npy").open("wb") as file:
            file.write(b"\x93NUMPY\x01\x00\x76\x00" + header.ljust(117).encode() + b"\n")
            file.writelines(row for _ in range(count))

    path = made_once(setup, "rows", make) / "rows.npy"
    return _pipeline({"type": "npy", "columns": {"row": str(path)}}, row={}) | {"batch_size": 128}


def cifar_file(setup: Setup) -> Path:
    """As large as CIFAR-10's training set, in its binary format, but of noise."""

    def make(folder: Path) -> None:
        noise = random.Random(0).randbytes
        records = (bytes([number % 10]) + noise(3 * 32 * 32) for number in range(50_000))
        (folder / "data_batch_1.bin").write_bytes(b"".join(records))

    return made_once(setup, "cifar", make) / "data_batch_1.bin"


def cifar(setup: Setup) -> Pipeline:
    ops = [{"op": "random_crop", "size": 32, "padding": 4}, *_TRAINING_OPS[2:]]
    source = {"type": "cifar", "path": str(cifar_file(setup))}
    return _pipeline(source, image={"ops": ops}, label={})


def sentences_file(setup: Setup) -> Path:
    """Lists of tokens, with lengths spread like sentences': log-normal, around 25."""

    def make(folder: Path) -> None:
        draw = random.Random(0)
        lengths = (min(1 + int(draw.lognormvariate(3.1, 0.6)), 200) for _ in range(100_000))
        rows = ({"tokens": draw.choices(range(1, 32_000), k=length)} for length in lengths)
        (folder / "tokens.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    return made_once(setup, "sentences", make) / "tokens.jsonl"


def padded_tokens(setup: Setup) -> Pipeline:
    source = {"type": "manifest", "path": str(sentences_file(setup))}
    return _pipeline(source, tokens={"ops": [{"op": "pad"}]})
