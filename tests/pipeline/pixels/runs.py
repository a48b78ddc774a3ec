"""Runs a pipeline through `stoker run`, and compares what it dumps with the reference."""

import json
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.pipeline.pixels import reference

SEED = 2**40 + 7


def op(name, **arguments):
    return {"op": name, **arguments}


def rgb(*ops):
    return [op("decode_image"), *ops]


def gray(*ops):
    return [op("decode_image", mode="gray"), *ops]


def batches(stoker, device, files, fields, *, batch_size, shuffle=False, epochs=1):
    """Yields each batch's digest and tensors. Sample i is `files[i]`."""
    with tempfile.TemporaryDirectory(prefix="stoker-pixels-") as name:
        folder = Path(name)
        (folder / "images").mkdir()
        for index, file in enumerate(files):
            (folder / "images" / f"{index:06}-{file.stem}.jpg").symlink_to(file)
        pipeline = {
            "source": {"type": "image_folder", "path": "images"},
            "fields": {field: {"from": "image", "ops": ops} for field, ops in fields.items()},
            "batch_size": batch_size,
            "shuffle": shuffle,
            "seed": SEED,
        }
        (folder / "pipeline.json").write_text(json.dumps(pipeline))
        flags = ["--device", device, "--workers", 2, "--epochs", epochs, "--digest"]
        done = stoker("run", folder / "pipeline.json", *flags, "--dump", folder / "dump")
        for number, line in enumerate(done.stdout.splitlines()):
            dumps = {field: folder / "dump" / f"{number:06}.{field}.npy" for field in fields}
            yield json.loads(line), {field: np.load(dump) for field, dump in dumps.items()}


def difference(found, expected):
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype} {found.shape} instead of {expected.dtype} {expected.shape}"
    if found.tobytes() == expected.tobytes():
        return None
    gaps = np.abs(found.astype(np.float64) - expected)
    return f"{np.count_nonzero(gaps)} of {gaps.size} values differ, by up to {gaps.max()}"


def assert_equal_to_pillow(stoker, device, files, fields, *, batch_size=1, shuffle=False, epochs=1):
    """Every field of every file, bit for bit. With `batch_size` 1, sizes may vary."""
    assert files
    seen, wrong = [], []
    run = batches(
        stoker, device, files, fields, batch_size=batch_size, shuffle=shuffle, epochs=epochs
    )
    for digest, tensors in run:
        for row, index in enumerate(digest["index"]):
            seen.append(index)
            place = {"epoch": digest["epoch"], "position": digest["step"] * batch_size + row}
            with Image.open(files[index]) as image:
                for field, ops in fields.items():
                    expected = reference.apply(ops, image, seed=SEED, field=field, **place)
                    if problem := difference(tensors[field][row], expected):
                        wrong.append(f"{files[index]} {image.size}, {field}: {problem}")
    assert sorted(seen) == sorted(list(range(len(files))) * epochs)
    assert not wrong, "\n".join([f"{len(wrong)} differ from Pillow, among them:", *wrong[:25]])
