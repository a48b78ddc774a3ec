"""What ranks download through their caches, and what a small or full cache changes."""

import contextlib
import json
import os
import random
import subprocess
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

    def write(name, root):
        spec = {"source": {"type": "webdataset", "path": f"{root}/*.tar"}, "fields": {"bin": {}}}
        spec |= {"shuffle": {"block": 16, "window": 16}, "batch_size": 4}
        (folder / name).write_text(json.dumps(spec))
        return folder / name

    remote, local = write("remote.json", f"s3://{bucket}"), write("local.json", data)
    environment = minio.environment() | {"STOKER_CACHE_DIR": str(folder)}
    stoker("index", remote, "-o", folder / "listings", env=environment)
    minio.upload(folder / "listings", bucket)
    size = sum(file.stat().st_size for file in data.iterdir())
    return SimpleNamespace(remote=remote, local=local, size=size)


def downloads(s3, shards):
    """As a multiple of the data's size."""
    print(f"{s3.sent_bytes / shards.size:.3f} times the data, in {len(s3.requests)} requests")
    return s3.sent_bytes / shards.size


def test_eight_machines_download_the_data_about_once(s3, shards, run, tmp_path):
    def epoch(rank, epochs=1):
        cache = {"STOKER_CACHE_DIR": str(tmp_path / str(rank))}
        cache["STOKER_CACHE_SIZE"] = str(shards.size // 4)
        return run(shards.remote, "--shard", f"{rank}/8", "--epochs", epochs, env=cache).stdout

    s3.latency = 0.005
    with ThreadPoolExecutor(8) as ranks:
        digests = list(ranks.map(epoch, range(8)))
    assert downloads(s3, shards) < 1.3
    assert sorted(indices(parse_lines("".join(digests)))) == list(range(SHARDS * EACH))
    assert digests[5] == run(shards.local, "--shard", "5/8").stdout

    # A rank keeps most of its blocks, so the next epoch is largely in its cache already.
    s3.sent_bytes, s3.requests = 0, []
    epoch(5, epochs=2)
    assert downloads(s3, shards) < 1 / 8 / 2


def test_jobs_that_share_a_cache_download_once(s3, shards, run):
    s3.latency = 0.005
    with ThreadPoolExecutor(3) as jobs:
        digests = set(jobs.map(lambda _: run(shards.remote).stdout, range(3)))
    assert downloads(s3, shards) < 1.3
    assert digests == {run(shards.local).stdout}


def test_data_streams_through_a_smaller_cache(s3, shards, run, cache):
    limit = shards.size // 2
    done = run(shards.remote, env={"STOKER_CACHE_SIZE": str(limit)})
    assert downloads(s3, shards) < 1.3
    assert sum(file.stat().st_blocks * 512 for file in cache.rglob("*")) < 1.05 * limit
    assert done.stdout == run(shards.local).stdout
    assert "evicted" in done.stderr


def test_a_cache_that_is_damaged_and_cleared_under_a_run(s3, shards, run, stoker, cache):
    def meddle(_request):
        if len(s3.requests) == 40:
            stoker("cache", "--clear")
        if len(s3.requests) not in (20, 30, 60, 80):
            return
        for file in cache.glob("*/ranges/*/*"):
            with contextlib.suppress(OSError), file.open("r+b") as opened:
                for at in range(draw.randrange(4096), file.stat().st_size, 16384):
                    opened.seek(at)
                    opened.write(b"damage")

    draw, s3.fault = random.Random(0), meddle
    done = run(shards.remote, "--batches", 200)
    assert "damaged part" in done.stderr
    assert done.stdout == run(shards.local, "--batches", 200).stdout


@pytest.mark.parametrize("free", ["0", "3M"])
def test_a_full_disk_does_not_end_a_run(s3, shards, run, bin_folder, tmp_path, free):
    (disk := tmp_path / "disk").mkdir()
    script = f"mount -t tmpfs -o size=8M full {disk} && head -c {free} /dev/zero >{disk}/free && "
    script += f'{{ cat /dev/zero >{disk}/rest 2>/dev/null; rm {disk}/free; exec "$@"; }}'
    launcher = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*launcher, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot mount a small disk")
    flags = ["--digest", "--batches", "60"]
    done = subprocess.run(
        [*launcher, bin_folder / "stoker", "run", shards.remote, "--device", "cpu", *flags],
        env=os.environ | {"STOKER_CACHE_DIR": str(disk), "TMPDIR": str(disk)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout == run(shards.local, "--batches", 60).stdout
    assert free != "0" or "no room for" in done.stderr
