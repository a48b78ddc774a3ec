"""What ranks download through their caches, and what a small or full cache changes."""

import itertools
import json
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.cli.outputs import indices, parse_lines
from tests.data.sources.writers import write_tar

SHARDS, EACH = 4, 397


@pytest.fixture(scope="module")
def shards(minio, stoker, tmp_path_factory):
    """Pipeline files for 50 MB of shards: `local`, and `remote` in a bucket with listings."""
    folder, draw = tmp_path_factory.mktemp("cached"), random.Random(0)
    (data := folder / "data").mkdir()
    for shard in range(SHARDS):
        sizes = [draw.randrange(20_000, 40_000) for _ in range(EACH)]
        members = [(f"{i}.bin", draw.randbytes(size)) for i, size in enumerate(sizes)]
        write_tar(data / f"{shard}.tar", members)
    bucket = minio.bucket(data)

    def write(name, root, window=16):
        spec = {"source": {"type": "webdataset", "path": f"{root}/*.tar"}, "fields": {"bin": {}}}
        spec |= {"shuffle": {"block": 16, "window": window}, "batch_size": 4}
        (folder / name).write_text(json.dumps(spec))
        return folder / name

    remote, local = write("remote.json", f"s3://{bucket}"), write("local.json", data)
    environment = minio.environment() | {"STOKER_CACHE_DIR": str(folder)}
    stoker("index", remote, "-o", folder / "listings", env=environment)
    minio.upload(folder / "listings", bucket)
    narrow = {
        "narrow": write("narrow.json", f"s3://{bucket}", window=4),
        "narrow_local": write("narrow_local.json", data, window=4),
    }
    size = sum(file.stat().st_size for file in data.iterdir())
    return SimpleNamespace(remote=remote, local=local, size=size, **narrow)


def downloads(s3, shards):
    """As a multiple of the data's size."""
    ranges = s3.ranges()
    print(f"{sum(ranges) / shards.size:.3f} times the data, in {len(ranges)} requests")
    return sum(ranges) / shards.size


@pytest.mark.unsanitized
def test_eight_machines_download_the_data_about_once(s3, shards, run, tmp_path):
    def epoch(rank, epochs=1):
        cache = {"STOKER_CACHE_DIR": str(tmp_path / str(rank))}
        cache["STOKER_CACHE_SIZE"] = str(shards.size // 4)
        return run(
            shards.remote, "--shard", f"{rank}/8", "--epochs", epochs, workers=1, env=cache
        ).stdout

    with ThreadPoolExecutor(2) as ranks:
        digests = list(ranks.map(epoch, range(8)))
    assert downloads(s3, shards) < 1.3
    assert sorted(indices(parse_lines("".join(digests)))) == list(range(SHARDS * EACH))
    assert digests[5] == run(shards.local, "--shard", "5/8").stdout

    # A rank keeps most of its blocks, so the next epoch is largely in its cache already.
    s3.requests.clear()
    epoch(5, epochs=2)
    assert downloads(s3, shards) < 1 / 8 / 2


@pytest.mark.unsanitized
def test_jobs_that_share_a_cache_download_once(s3, shards, run):
    s3.hold = lambda _: time.sleep(0.005)
    with ThreadPoolExecutor(3) as jobs:
        digests = set(jobs.map(lambda _: run(shards.remote).stdout, range(3)))
    assert downloads(s3, shards) < 1.3
    assert digests == {run(shards.local).stdout}


def test_data_streams_through_a_smaller_cache(s3, shards, run, cache):
    """Two windows fit in a quarter of it."""
    limit = shards.size // 2
    done = run(shards.narrow, env={"STOKER_CACHE_SIZE": str(limit)})
    assert downloads(s3, shards) < 1.3
    assert sum(file.stat().st_blocks * 512 for file in cache.rglob("*")) < 1.05 * limit
    assert done.stdout == run(shards.narrow_local).stdout
    assert "evicted" in done.stderr


def test_a_cache_that_is_damaged_and_cleared_under_a_run(s3, shards, run, stoker, cache):
    def clear(request):
        if request.target.endswith(".tar") and next(reads) == 8:
            cleared.append(stoker("cache", "--clear"))

    local = run(shards.local, "--batches", 100).stdout
    run(shards.remote, "--batches", 4)
    for file in cache.glob("*/ranges/*/*"):
        with file.open("r+b") as opened:
            for at in range(100, min(file.stat().st_size, 1 << 20), 16384):
                os.pwrite(opened.fileno(), b"damage", at)
    done = run(shards.remote, "--batches", 4)
    assert ("damaged part" in done.stderr, local.startswith(done.stdout)) == (True, True)

    stoker("cache", "--clear")
    reads, cleared, s3.fault = itertools.count(), [], clear
    assert (run(shards.remote, "--batches", 100).stdout, len(cleared)) == (local, 1)


@pytest.fixture
def on_small_disk(bin_folder, tmp_path):
    """Runs a pipeline, as "$@" of a shell script, with its cache on a tmpfs with those options."""

    def start(options, script, pipeline, *flags):
        (disk := tmp_path / "disk").mkdir()
        mount = f"mount -t tmpfs -o {options} small {disk} && cd {disk} || exit; "
        shell = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
        if subprocess.run([*shell, mount], capture_output=True).returncode != 0:
            pytest.skip("this user cannot mount a small disk")
        command = [bin_folder / "stoker", "run", pipeline, "--digest", "--device", "cpu", *flags]
        done = subprocess.run(
            [*shell, mount + script, "sh", *command],
            env=os.environ | {"STOKER_CACHE_DIR": str(disk), "TMPDIR": str(disk)},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done

    return start


def test_the_cache_leaves_its_disk_some_inodes(s3, bucket, pipeline, on_disk, on_small_disk):
    script = 'seq 500 | xargs touch; "$@" && touch checkpoint-1 checkpoint-2'
    done = on_small_disk("size=64M,nr_inodes=600", script, pipeline(bucket, "file_list"))
    assert done.stdout == on_disk("file_list")


@pytest.mark.parametrize("free", ["0", "3M"])
def test_a_full_disk_does_not_end_a_run(s3, shards, run, on_small_disk, free):
    script = f'head -c {free} /dev/zero >free; cat /dev/zero >rest 2>/dev/null; rm free; "$@"'
    done = on_small_disk("size=8M", script, shards.remote, "--batches", "60")
    assert done.stdout == run(shards.local, "--batches", 60).stdout
    assert free != "0" or "no room for" in done.stderr
