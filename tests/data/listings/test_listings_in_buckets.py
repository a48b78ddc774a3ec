"""Listings that are stored beside the data in a bucket."""

import pytest

from tests.cli.outputs import error_line
from tests.data.listings import datasets


@pytest.mark.parametrize("kind", ["webdataset", "manifest"])
def test_a_bucket_is_scanned_once(tmp_path, stoker, pipeline, digests, cache, minio, s3, kind):
    source, *columns = datasets.write(tmp_path / "data", kind)
    expected = digests(pipeline(source, *columns, batch_size=1), "--batches", 1)
    bucket = minio.bucket(tmp_path / "data")
    file = pipeline({**source, "path": f"s3://{bucket}/*.data"}, *columns, batch_size=1)
    assert "--output" in error_line(stoker("index", file, check=False), 2)
    assert f"to s3://{bucket}/" in stoker("index", file, "-o", tmp_path / "out").stdout
    minio.upload(tmp_path / "out", bucket)

    datasets.empty(cache)
    assert digests(file, "--batches", 1) == expected
    assert "listing" not in digests.log
    assert not list(cache.rglob("webdataset*"))

    # Other samples of the same size: the new ETag outdates the listing.
    content = (tmp_path / "data/1.data").read_bytes().replace(b"Sample 57", b"Sample 75")
    minio.call("PUT", f"/{bucket}/1.data", body=content)
    assert digests(file, "--batches", 1) == expected
    assert "1.data has other dates or another ETag" in digests.log


def test_listings_that_were_uploaded_with_the_data(tmp_path, stoker, pipeline, digests, minio, s3):
    source, *columns = datasets.write(tmp_path / "data", "recordio")
    expected = digests(pipeline(source, *columns))
    stoker("index", pipeline(source, *columns))
    datasets.spoil_for_scanning(tmp_path / "data", "recordio")
    source |= {"path": f"s3://{minio.bucket(tmp_path / 'data')}/*.data", "accept": ["copies"]}
    assert digests(pipeline(source, *columns)) == expected
