"""Parquet and Arrow files in a bucket."""

import functools
import json
import random
import shutil

import pytest

from tests.cli.outputs import error_line
from tests.data.sources.tables import tables
from tests.data.sources.tables.tables import ROWS, pa
from tests.data.storage.test_same_bytes import FAULTS, now_and_then

# Most of each file is this column, which no test reads.
UNUSED = [random.Random(row).randbytes(100_000) for row in range(ROWS)]

WRITERS = {
    "verbatim": lambda file, table: tables.parquet(file, table, **tables.VERBATIM),
    "compressed": tables.parquet,
    "stream": tables.arrow,
    "file": lambda file, table: tables.arrow(file, table, "file", compression="lz4"),
}


@pytest.fixture
def dataset(tmp_path):
    def write(form):
        table = tables.photos(ids=tables.TOKENS, unused=UNUSED)
        suffix = "arrow" if form in ("stream", "file") else "parquet"
        for name in "train-00000-of-00002", "train-00001-of-00002", "test-00000-of-00001":
            source = WRITERS[form](tmp_path / f"hub/data/{name}.{suffix}", table)
        return source | {"path": tmp_path / "hub", "split": "train"}

    return write


@pytest.fixture
def load(pipeline, run):
    fields = {"image": {}, "label": {}, "ids": {"ops": [{"op": "pad"}]}}
    return lambda source, *flags, **keywords: run(
        pipeline(source, fields=fields, shuffle=True, batch_size=16), "--digest", *flags, **keywords
    )


@pytest.mark.unsanitized
@pytest.mark.parametrize("form", WRITERS)
def test_a_failing_bucket_gives_the_same_batches_and_state(
    tmp_path, minio, s3, dataset, load, form
):
    source = dataset(form)
    on_disk = load(source, "--save-state", tmp_path / "disk.json").stdout
    s3.fault = now_and_then(FAULTS, every=9)
    source["path"] = f"s3://{minio.bucket(tmp_path / 'hub')}"
    assert load(source, "--save-state", tmp_path / "bucket.json").stdout == on_disk
    states = [json.loads((tmp_path / f"{name}.json").read_text()) for name in ("disk", "bucket")]
    assert states[0] == states[1]
    assert sum(s3.ranges()) < 0.25 * 2 * sum(map(len, UNUSED))


def test_with_stored_listings_a_sample_costs_only_its_own_bytes(
    tmp_path, minio, s3, stoker, dataset, pipeline, run, cache
):
    source, one_sample = dataset("verbatim"), {"subset": {"indices": [7]}}
    on_disk = run(pipeline(source, "unused", **one_sample), "--digest").stdout
    bucket = minio.bucket(tmp_path / "hub")
    file = pipeline(source | {"path": f"s3://{bucket}"}, "unused", **one_sample)
    stoker("index", file, "--output", tmp_path / "listings/data")
    minio.upload(tmp_path / "listings", bucket)
    shutil.rmtree(cache)
    before = sum(s3.ranges())
    assert run(file, "--digest").stdout == on_disk
    assert sum(s3.ranges()) - before < 2 * len(UNUSED[7])


def test_an_object_that_changes_before_it_is_decoded_is_an_error(tmp_path, minio, s3, load):
    """The listing reads the footer and the labels, and the first image is decoded after that."""
    table = tables.photos(ids=tables.TOKENS)
    table = table.set_column(0, "image", pa.array(UNUSED))
    source = tables.parquet(tmp_path / "old/table", table)
    bucket = minio.bucket(tmp_path / "old")
    tables.parquet(tmp_path / "new/table", table.take(list(reversed(range(ROWS)))))

    upload = functools.cache(lambda: minio.upload(tmp_path / "new", bucket))

    def replace(request):
        first, _, last = request.headers.get("range", "bytes=0-0")[6:].partition("-")
        if last and int(last) - int(first) > 500_000:
            upload()

    s3.fault = replace
    done = load(source | {"path": f"s3://{bucket}/table"}, check=False)
    assert "has changed" in error_line(done, 1)
