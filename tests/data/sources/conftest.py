import itertools
import json

import numpy as np
import pytest

from tests.cli.outputs import error_line


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Stoker's folder in a cache of this test's own."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "stoker"


@pytest.fixture
def pipeline(tmp_path):
    """`pipeline(source, *columns, **keys)` writes a pipeline file in `tmp_path`."""
    files = (tmp_path / f"pipeline{number}.json" for number in itertools.count())

    def write(source, *columns, **keys):
        fields = {f"f{i}": {"from": column} for i, column in enumerate(columns)}
        file = next(files)
        spec = {"source": source, "fields": fields, "batch_size": 500, **keys}
        file.write_text(json.dumps(spec, default=str))
        return file

    return write


@pytest.fixture
def run(stoker):
    return lambda file, *flags, **keywords: stoker(
        "run", file, "--device", "cpu", "--workers", 1, *flags, **keywords
    )


@pytest.fixture
def load(pipeline, run):
    """`load(source, *columns)` is each column whole: an array, or a list of bytes.

    `load.log` is then what the run wrote to stderr.
    """

    def column(folder, field):
        files = sorted(folder.glob(f"*.{field}.npy"))
        offsets = sorted(folder.glob(f"*.{field}_offsets.npy"))
        if not offsets:
            return np.concatenate([np.load(file) for file in files])
        return [
            joined[begin:end].tobytes()
            for joined, ends in zip(map(np.load, files), map(np.load, offsets), strict=True)
            for begin, end in itertools.pairwise(ends)
        ]

    def call(source, *columns, **keywords):
        file = pipeline(source, *columns)
        call.log = run(file, "--dump", file.with_suffix(""), **keywords).stderr
        loaded = [column(file.with_suffix(""), f"f{i}") for i in range(len(columns))]
        return loaded if len(loaded) > 1 else loaded[0]

    return call


@pytest.fixture
def error(pipeline, run):
    """The error of a run that must fail: when listing (status 2), or at a sample (status 1)."""
    return lambda source, *columns, status=2, **keywords: error_line(
        run(pipeline(source, *columns), check=False, **keywords), status
    )
