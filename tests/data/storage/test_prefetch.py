"""Requests are made ahead, many at once, and for no more than is read."""

import threading
import time

import pytest

from tests.cli import inputs
from tests.data.storage import every_source

SHARDS, EACH = 4, 100


@pytest.fixture(scope="module")
def shards(minio, tmp_path_factory):
    folder = every_source.write_tars(tmp_path_factory.mktemp("shards"), SHARDS, EACH, size=96)
    return f"s3://{minio.bucket(folder)}/*.tar", sum(f.stat().st_size for f in folder.iterdir())


@pytest.mark.parametrize("room", ["1G", "0"])
def test_a_tar_is_walked_in_large_requests(s3, shards, pipeline, run, room):
    path, size = shards
    run(pipeline("", source={"path": path}), "--batches", 0, env={"STOKER_CACHE_SIZE": room})
    assert len(s3.ranges()) < SHARDS * EACH / 2
    assert sum(s3.ranges()) < 1.3 * size


@pytest.mark.parametrize("shuffle", [False, {"block": 25, "window": 4}])
def test_neighbours_share_requests(s3, minio, tmp_path, pipeline, run, shuffle):
    """Arrays need no walk, so the cache has only the excerpts when the epoch begins."""
    rows, row_bytes = 1000, 16384
    (tmp_path / "data").mkdir()
    content = inputs.noise(0, row_bytes // 2, rows).tobytes()[: rows * row_bytes]
    (tmp_path / "data" / "tokens.bin").write_bytes(content)
    keys = {"source": {"length": row_bytes // 2, "accept": ["zeros"]}, "batch_size": 50}
    bucket = f"s3://{minio.bucket(tmp_path / 'data')}"
    file = pipeline(bucket, "tokens", shuffle=shuffle, **keys)
    run(file, "--batches", 0)
    s3.requests.clear()
    digests = run(file).stdout
    assert digests == run(pipeline(tmp_path / "data", "tokens", shuffle=shuffle, **keys)).stdout
    assert len(s3.ranges()) < rows / 5
    assert sum(s3.ranges()) < 1.3 * len(content)


@pytest.mark.parametrize("room", ["1G", "0"])
def test_many_requests_are_in_flight(s3, bucket, pipeline, run, on_disk, room):
    """No picture is sent until seven have been asked for."""

    def hold(request):
        if request.target.endswith(".png"):
            asked.add(request.target)
            if len(asked) >= 7:
                enough.set()
            enough.wait(60)

    asked, enough, s3.hold = set(), threading.Event(), hold
    environment = {"STOKER_CACHE_SIZE": room}
    done = run(pipeline(bucket, "file_list"), workers=1, env=environment, timeout=50)
    assert done.stdout == on_disk("file_list")


def test_the_waits_of_a_listing_are_not_blamed_on_batches(s3, bucket, pipeline, run):
    """It waits on many threads, and leaves all the data in the cache."""
    s3.hold = lambda _: time.sleep(0.05)
    report = run(pipeline(bucket), workers=1).stderr
    assert "requests; workers waited 0.0 ms" in report
