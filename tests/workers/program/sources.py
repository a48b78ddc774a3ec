"""Small datasets, each written into a folder and returned as a pipeline's `source`."""

import io
import json
import tarfile

import numpy as np


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def shard(folder, samples):
    """Each sample maps suffixes to bytes or arrays."""
    with tarfile.open(folder / "shard.tar", "w") as tar:
        for number, sample in enumerate(samples):
            for suffix, value in sample.items():
                content = value if isinstance(value, bytes) else saved(value)
                member = tarfile.TarInfo(f"{number:04}.{suffix}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return {"type": "webdataset", "path": "shard.tar"}


def arrays(folder, **columns):
    for name, array in columns.items():
        np.save(folder / f"{name}.npy", array)
    return {"type": "npy", "columns": {name: f"{name}.npy" for name in columns}}


def lines(folder, rows):
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {"type": "manifest", "path": "rows.jsonl"}


def noise(*shape, dtype=np.uint8, seed=0):
    random = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    return random.normal(size=shape).astype(dtype)
