import importlib
import itertools
import json

import numpy as np
import pytest

from tests.cli.outputs import parse_lines
from tests.pipeline.pixels.runs import SEED


@pytest.fixture(scope="session")
def oracle():
    pytest.importorskip("torchvision")
    return importlib.import_module("tests.pipeline.ops.oracle")


@pytest.fixture(scope="session")
def detection_oracle(oracle):
    return importlib.import_module("tests.pipeline.ops.detection_oracle")


@pytest.fixture
def arrays(tmp_path):
    """`arrays(name=rows, ...)` is a source with those columns."""

    def source(**columns):
        for name, rows in columns.items():
            np.save(tmp_path / f"{name}.npy", rows)
        return {"type": "npy", "columns": {name: f"{name}.npy" for name in columns}}

    return source


@pytest.fixture
def write(tmp_path):
    """`write(source, fields, **keys)` writes a pipeline file."""
    files = (tmp_path / f"pipeline{number}.json" for number in itertools.count())

    def call(source, fields, **keys):
        file = next(files)
        file.write_text(json.dumps({"source": source, "fields": fields, "seed": SEED, **keys}))
        return file

    return call


@pytest.fixture
def load(stoker):
    """`load(file, *flags)` gives each batch's digest, with its tensors added by name."""

    def call(file, *flags, device="cpu"):
        dump = file.with_suffix(".dump")
        flags = ["--device", device, "--workers", 1, "--digest", "--dump", dump, *flags]
        batches = parse_lines(stoker("run", file, *flags).stdout)
        for number, batch in enumerate(batches):
            for name in batch["crc32"]:
                tensor = dump / f"{number:06}.{name}.npy"
                batch[name] = np.load(tensor)
                tensor.unlink()
        return batches

    return call
