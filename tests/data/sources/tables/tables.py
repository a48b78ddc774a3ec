"""Tables for the tests, and what pyarrow reads in them."""

import datetime
import decimal
import json

import numpy as np
import pytest

from tests.cli import inputs

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

ROWS = 50
CLASSES = ["cat", "dog", "fox"]
PHOTOS = [inputs.encode(inputs.noise(i, 40 + i, 32), "JPEG") for i in range(ROWS)]
LABELS = [i * i % 5 % 3 for i in range(ROWS)]
TOKENS = [list(range(i, i + i % 7)) for i in range(ROWS)]

# How Hugging Face stores images today, and pyarrow's defaults, with which it used to.
VERBATIM = {"compression": "none", "use_dictionary": False, "data_page_size": 4096}
COMPRESSED = {}


def common_types():
    """The types that every library can write."""
    rows = range(ROWS)
    return pa.table(
        {
            "small": pa.array([i - 25 for i in rows], pa.int8()),
            "count": pa.array([i * 1000 for i in rows], pa.uint16()),
            "id": [2**62 + i for i in rows],
            "score": pa.array([i / 7 for i in rows], pa.float32()),
            "exact": [i / 3 for i in rows],
            "flag": [i % 3 == 0 for i in rows],
            "day": [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in rows],
            "time": [datetime.datetime(2020, 1, 1, second=i) for i in rows],
            "price": pa.array([decimal.Decimal(i - 9) / 100 for i in rows], pa.decimal128(9, 2)),
            "text": ["é\n" * i for i in rows],
            "kind": pa.array([CLASSES[label] for label in LABELS]).dictionary_encode(),
            "blob": PHOTOS,
            "tokens": pa.array(TOKENS, pa.list_(pa.int32())),
            "vector": pa.array([[i, -i, 0.5] for i in rows], pa.list_(pa.float32(), 3)),
            "boxes": [[[i, j, 2.0, 3.0] for j in range(i % 3)] for i in rows],
            "words": [['a "b"\\', f"\t{i}"][: i % 3] for i in rows],
            "meta": [{"size": {"width": i, "height": -i}, "name": f"no. {i}"} for i in rows],
            "objects": [[{"area": j / 2, "id": i} for j in range(i % 4)] for i in rows],
        }
    )


def photos(labels=LABELS, classes=CLASSES, **more):
    """A table as Hugging Face makes them."""
    images = [{"bytes": photo, "path": f"{i}.jpg"} for i, photo in enumerate(PHOTOS)]
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": classes}}
    table = pa.table({"image": images, "label": labels, **more})
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return table.replace_schema_metadata(metadata)


def parquet(file, table, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, file, **{"row_group_size": 12, **options})
    return {"type": "parquet", "path": file}


def arrow(file, table, form="stream", **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    new = pa.ipc.new_stream if form == "stream" else pa.ipc.new_file
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=12)
    return {"type": "arrow", "path": file}


def read_with_pyarrow(file):
    head = file.read_bytes()[:4]
    if head == b"PAR1":
        return pq.read_table(file)
    return (pa.ipc.open_file if head == b"ARRO" else pa.ipc.open_stream)(file).read_all()


def is_list(type_):
    return hasattr(type_, "value_field")


def leaves(table):
    """Each leaf's name, and its number of axes, its innermost type and its cells."""

    def member(cell, name):
        if isinstance(cell, list):
            return [member(each, name) for each in cell]
        return None if cell is None else cell[name]

    def walk(name, type_, axes, cells):
        if is_list(type_):
            yield from walk(name, type_.value_type, axes + 1, cells)
        elif pa.types.is_dictionary(type_):
            yield from walk(name, type_.value_type, axes, cells)
        elif pa.types.is_struct(type_):
            for field in type_:
                inner = [member(cell, field.name) for cell in cells]
                yield from walk(f"{name}.{field.name}", field.type, axes, inner)
        else:
            yield name, (axes, type_, cells)

    found = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_temporal(column.type):
            column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
        found.update(walk(name, column.type, 0, column.to_pylist()))
    return found


def dtype_for(type_):
    """None for text and bytes."""
    if pa.types.is_boolean(type_):
        return np.uint8
    if pa.types.is_decimal(type_):
        return np.float64
    is_number = pa.types.is_integer(type_) or pa.types.is_floating(type_)
    return type_.to_pandas_dtype() if is_number else None
