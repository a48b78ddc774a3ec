"""A state resumes on data that has moved, and not on data in another order."""

import numpy as np
import pytest

from tests.cli.outputs import error_line, indices, parse_lines
from tests.data.sources.writers import image_record, tf_record, write_tar


def tokens(folder, names):
    for name in names:
        (folder / name).write_bytes(name.encode() * 4)
    paths = [folder / name for name in names]
    return {"type": "tokens", "path": paths, "dtype": "uint16", "length": 1}, "tokens"


def tfrecord(folder, names):
    for name in names:
        (folder / name).write_bytes(tf_record(text=[name.encode()]) * 2)
    return {"type": "tfrecord", "path": [folder / name for name in names]}, "text"


def recordio(folder, names):
    for name in names:
        (folder / name).write_bytes(image_record(0, name.encode()) * 2)
    return {"type": "recordio", "path": [folder / name for name in names]}, "image"


def webdataset(folder, names):
    paths = [write_tar(folder / name, [("1.a", b""), ("2.a", b"")]) for name in names]
    return {"type": "webdataset", "path": paths}, "a"


def second_npy_column(folder, names):
    np.save(folder / "x.npy", np.arange(4))
    for name in names:
        np.save(folder / name, np.full(2, ord(name)))
    columns = {"x": folder / "x.npy", "y": [folder / f"{name}.npy" for name in names]}
    return {"type": "npy", "columns": columns}, "y"


def json_lines(folder, names):
    path = folder / f"{folder.name}.jsonl"
    path.write_text("".join(f'{{"text": "{name}"}}\n' * 2 for name in names))
    return {"type": "manifest", "path": path}, "text"


@pytest.mark.parametrize(
    "write", [tokens, tfrecord, recordio, webdataset, second_npy_column, json_lines]
)
def test_data_may_move_but_not_change_its_order(tmp_path, pipeline, run, write):
    def file(folder, names):
        (tmp_path / folder).mkdir()
        return pipeline(*write(tmp_path / folder, names), batch_size=2)

    state = tmp_path / "state.json"
    run(file("first", "ab"), "--batches", 1, "--save-state", state)
    moved = run(file("moved", "ab"), "--resume", state, "--digest")
    assert indices(parse_lines(moved.stdout)) == [2, 3]
    swapped = run(file("swapped", "ba"), "--resume", state, check=False)
    assert "the fingerprint of the data" in error_line(swapped, 2)
