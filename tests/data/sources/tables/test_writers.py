"""Files of each library read as pyarrow reads them."""

import itertools
import json
import wave

import numpy as np
import pytest

from tests.cli.outputs import dumped
from tests.data.sources.tables import tables
from tests.data.sources.tables.tables import CLASSES, LABELS, PHOTOS, ROWS, pa

V2 = {
    "use_dictionary": False,
    "data_page_version": "2.0",
    "write_page_checksum": True,
    "column_encoding": {
        "blob": "DELTA_LENGTH_BYTE_ARRAY",
        "text": "DELTA_BYTE_ARRAY",
        "id": "DELTA_BINARY_PACKED",
        "score": "BYTE_STREAM_SPLIT",
    },
}


def pandas_frame(table):
    pytest.importorskip("pandas")
    return table.to_pandas()


def polars_frame(table):
    return pytest.importorskip("polars").from_arrow(table)


def duckdb(file, table, options):
    settings = {"autoinstall_known_extensions": False, "threads": 1}
    with pytest.importorskip("duckdb").connect(config=settings) as connection:
        connection.register("given", table)
        connection.execute(f"COPY given TO '{file}' (FORMAT parquet, {options})")


WRITERS = {
    "pyarrow": lambda file, table: tables.parquet(file, table),
    "pyarrow-plain": lambda file, table: tables.parquet(file, table, **tables.VERBATIM),
    "pyarrow-dictionary": lambda file, table: tables.parquet(file, table, compression="none"),
    "pyarrow-v2": lambda file, table: tables.parquet(file, table, compression="none", **V2),
    "pyarrow-v2-zstd": lambda file, table: tables.parquet(file, table, compression="zstd", **V2),
    "pyarrow-as-spark": lambda file, table: tables.parquet(
        file, table, compression="gzip", flavor="spark", version="1.0", store_schema=False
    ),
    "pyarrow-stream": lambda file, table: tables.arrow(file, table),
    "pyarrow-stream-zstd": lambda file, table: tables.arrow(file, table, compression="zstd"),
    "pyarrow-stream-old": lambda file, table: tables.arrow(
        file, table, use_legacy_format=True, metadata_version=pa.ipc.MetadataVersion.V4
    ),
    "pyarrow-file": lambda file, table: tables.arrow(file, table, "file"),
    "pandas": lambda file, table: pandas_frame(table).to_parquet(file),
    "pandas-feather": lambda file, table: pandas_frame(table).to_feather(file, chunksize=20),
    "polars": lambda file, table: polars_frame(table).write_parquet(file, row_group_size=20),
    "polars-plain": lambda file, table: polars_frame(table).write_parquet(
        file, compression="uncompressed"
    ),
    "polars-file": lambda file, table: polars_frame(table).write_ipc(file),
    "polars-stream-lz4": lambda file, table: polars_frame(table).write_ipc_stream(
        file, compression="lz4"
    ),
    "duckdb": lambda file, table: duckdb(file, table, "COMPRESSION snappy"),
    "duckdb-v2": lambda file, table: duckdb(
        file, table, "COMPRESSION uncompressed, PARQUET_VERSION v2"
    ),
}


@pytest.fixture
def compare(pipeline, run):
    """Loads every leaf of a file, in a shuffled order, and compares it with pyarrow's."""

    def call(file):
        leaves = tables.leaves(tables.read_with_pyarrow(file))
        fields = {"row": {"from": "__key__"}}
        for number, (name, (axes, type_, _)) in enumerate(leaves.items()):
            is_joined = axes > 0 and tables.dtype_for(type_)
            fields[f"f{number}"] = {"from": name, "ops": [{"op": "concat"}] if is_joined else []}
        source = {"type": "parquet" if file.read_bytes()[:4] == b"PAR1" else "arrow", "path": file}
        spec = pipeline(source, fields=fields, shuffle=True)
        folder = spec.with_suffix("")
        run(spec, "--dump", folder)

        def split(field):
            ends = itertools.pairwise(dumped(folder, f"{field}_offsets"))
            return [dumped(folder, field)[begin:end] for begin, end in ends]

        order = [int(key.tobytes().split(b", row ")[1]) for key in split("row")]
        assert sorted(order) == list(range(ROWS)) != order
        for number, (name, (axes, type_, cells)) in enumerate(leaves.items()):
            field, dtype = f"f{number}", tables.dtype_for(type_)
            cells = [cells[row] for row in order]
            if dtype:
                assert dumped(folder, field).dtype == dtype, name
                loaded = split(field) if axes else dumped(folder, field)
                cells = [np.array(cell, dtype).tolist() for cell in cells]
                assert [cell.tolist() for cell in loaded] == cells, name
            elif axes:
                assert [json.loads(cell.tobytes()) for cell in split(field)] == cells, name
            else:
                cells = [cell.encode() if isinstance(cell, str) else cell for cell in cells]
                assert [cell.tobytes() for cell in split(field)] == cells, name
        return set(leaves)

    return call


@pytest.mark.parametrize("writer", WRITERS)
def test_every_column(tmp_path, compare, writer):
    table = tables.common_types()
    WRITERS[writer](tmp_path / "table", table)
    assert compare(tmp_path / "table") == set(tables.leaves(table))


@pytest.mark.parametrize("write", [tables.parquet, tables.arrow])
def test_rarer_types(tmp_path, compare, write):
    rows = range(ROWS)
    columns = {
        "half": np.arange(ROWS, dtype=np.float16) / 3,
        "huge": pa.array([2**64 - 1 - i for i in rows], pa.uint64()),
        "wait": pa.array(rows, pa.duration("ms")),
        "wide": pa.array(rows, pa.int64()).cast(pa.decimal256(40, 3)),
        "hash": pa.array([bytes([i]) * 4 for i in rows], pa.binary(4)),
        "large": pa.array(PHOTOS, pa.large_binary()),
        "view": pa.array(["x" * i for i in rows], pa.string_view()),
        "tokens": pa.array(tables.TOKENS, pa.large_list(pa.uint16())),
        "masks": [[j % 3 == 0 for j in range(i)] for i in rows],
        "grid": pa.array([[[i, 1], [2, 3]] for i in rows], pa.list_(pa.list_(pa.int8(), 2), 2)),
        "groups": [[["a"] * j for j in range(i % 3)] for i in rows],
        "coded": pa.array([i % 3 * 100 for i in rows]).dictionary_encode(),
    }
    write(tmp_path / "table", pa.table(columns))
    assert compare(tmp_path / "table") == set(columns)


def test_hugging_face(tmp_path, datasets, compare, load, decoded):
    with wave.open(str(tmp_path / "clip.wav"), "wb") as clip:
        clip.setparams((1, 2, 8000, 0, "NONE", ""))
        clip.writeframes(bytes(range(200)))
    sound = (tmp_path / "clip.wav").read_bytes()
    features = {
        "image": datasets.Image(),
        "audio": datasets.Audio(),
        "label": datasets.ClassLabel(names=CLASSES),
        "input_ids": datasets.List(datasets.Value("int32")),
    }
    audio = [{"bytes": sound, "path": "clip.wav"}] * ROWS
    table = tables.photos(audio=audio, input_ids=tables.TOKENS).replace_schema_metadata()
    rows = datasets.Dataset(table).cast(datasets.Features(features))

    rows.to_parquet(tmp_path / "new/train.parquet", batch_size=20)
    rows.save_to_disk(tmp_path / "saved", num_shards=3)
    tables.parquet(tmp_path / "old/train.parquet", rows.data.table)
    for kind, folder in [("parquet", "new"), ("arrow", "saved"), ("parquet", "old")]:
        source = {"type": kind, "path": tmp_path / folder}
        images, clips, labels = load(source, "image", "audio", "label")
        assert (images, clips, labels.tolist()) == (PHOTOS, [sound] * ROWS, LABELS)
        # Only the older layout has to be decoded.
        assert len(decoded()) == (10 if folder == "old" else 0)

    rows.save_to_disk(tmp_path / "whole")
    compare(tmp_path / "new/train.parquet")
    compare(tmp_path / "whole/data-00000-of-00001.arrow")
