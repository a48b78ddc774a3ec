"""Parquet and Arrow files through the daemon."""

import json

import pytest

from tests.cli.outputs import error_line
from tests.data.sources.tables import tables

pytestmark = pytest.mark.usefixtures("arrow")


def write(file, source, **keys):
    fields = {"image": {}, "label": {}, "ids": {"ops": [{"op": "pad"}]}}
    spec = {"source": source, "fields": fields, "shuffle": True, **keys}
    file.write_text(json.dumps(spec, default=str))
    return file


@pytest.mark.parametrize("writer", [tables.parquet, tables.arrow])
def test_clients_get_the_batches_of_a_loader(place, serve, digests, writer):
    source = writer(place / "data/table", tables.photos(ids=tables.TOKENS))
    daemon = serve("--root", place / "data")
    for keys in {"batch_size": 8}, {"batch_tokens": {"max": 32}}:
        file = write(place / "pipeline.json", source, **keys)
        assert digests(file, "--connect", daemon.socket) == digests(file) != []


def test_a_file_that_a_row_names_must_be_under_a_root(place, serve, run):
    (place / "outside.jpg").write_bytes(tables.PHOTOS[0])
    row = {"image": {"bytes": None, "path": "../outside.jpg"}, "label": 0, "ids": [1]}
    source = tables.parquet(place / "data/table", tables.pa.Table.from_pylist([row]))
    daemon = serve("--root", place / "data")
    done = run(write(place / "pipeline.json", source), "--connect", daemon.socket, check=False)
    assert "outside the folders that the daemon serves" in error_line(done, 1)
