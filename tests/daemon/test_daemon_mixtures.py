"""A mixture through the daemon."""

import json

import numpy as np

from tests.cli.outputs import error_line


def write(file, **weights):
    parts = [
        {
            "name": name,
            "weight": weight,
            "source": {"type": "npy", "columns": {"x": f"{name}/x.npy"}},
        }
        for name, weight in weights.items()
    ]
    source = {"type": "mixture", "parts": parts}
    spec = {"source": source, "fields": {"x": {}, "part": {}}, "shuffle": True, "batch_size": 4}
    file.write_text(json.dumps(spec))
    return file


def test_a_client_resumes_with_other_weights_as_a_loader_does(place, serve, run, digests):
    for name, dtype in {"a": "uint16", "b": "int32", "outside": "int32"}.items():
        (place / name).mkdir()
        np.save(place / name / "x.npy", np.arange(20, dtype=dtype))
    connect = "--connect", serve("--root", place / "a", "--root", place / "b").socket
    first, state = write(place / "first.json", a=3, b=1), place / "state.json"
    assert digests(first, *connect, "--batches", 3, "--save-state", state) == digests(first)[:3]
    second = write(place / "second.json", b=5, a=1), "--resume", state
    assert digests(*second, *connect) == digests(*second) != []

    done = run(write(place / "third.json", a=1, outside=1), *connect, check=False)
    assert "outside the folders that the daemon serves" in error_line(done, 2)
