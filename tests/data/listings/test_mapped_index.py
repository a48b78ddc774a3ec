"""Indexes that are large enough to be mapped from the cache."""

import json
import os
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.data.listings import datasets

RECORD = np.dtype([("head", "<u4", 3), ("label", "<f4"), ("ids", "<u8", 2), ("image", "<u8")])
SOURCE = {"type": "recordio", "path": "*.rec"}
SOME = ["--batches", 6]


def write_records(path, count, first=0):
    records = np.zeros(count, RECORD)
    records["head"] = 0xCED7230A, 32, 0
    records["image"] = np.arange(first, first + count)
    records["label"] = records["image"] % 7
    records.tofile(path)


def indexes(cache):
    return sorted(path for path in cache.glob("index-*/*") if path.name != "lock")


def flip_every_block(path):
    with path.open("r+b") as file:
        for at in range(40_000, path.stat().st_size, 30_000):
            byte = os.pread(file.fileno(), 1, at)
            os.pwrite(file.fileno(), bytes([byte[0] ^ 8]), at)


@pytest.fixture
def file(tmp_path, pipeline):
    for part in range(2):
        write_records(tmp_path / f"{part}.rec", 40_000, 40_000 * part)
    return pipeline(SOURCE, "image", "label", shuffle=True)


@pytest.fixture
def running(bin_folder):
    """Starts a run that stops, with its pipe full, until its output is read."""
    started = []

    def start(file, *flags):
        command = [bin_folder / "stoker", "run", file, "--device", "cpu", "--workers", "1"]
        command += ["--digest", *map(str, flags)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        started.append(process)
        process.first = process.stdout.readline()
        tasks = Path(f"/proc/{process.pid}/task").iterdir()
        (process.worker,) = [int(n) for t in tasks for n in (t / "children").read_text().split()]
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_ranks_map_one_file_and_read_what_was_written(file, digests, running, cache, load):
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: digests(file, *SOME), range(3)))) == 1
    (index,) = indexes(cache)
    inode = index.stat().st_ino
    for rank in range(2):
        process = running(file, "--shard", f"{rank}/2")
        for pid in (process.pid, process.worker):
            maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
            assert any(f" {inode} " in line and "r--s" in line for line in maps)
    images, keys = load(SOURCE, "image", "__key__")
    assert images == [struct.pack("<Q", n) for n in range(80_000)]
    assert keys[-1] == b"1.rec, record 39999"
    assert [path.stat().st_ino for path in indexes(cache)] == [inode]


def test_a_changed_shard_replaces_the_index(tmp_path, file, digests, cache):
    before = digests(file, *SOME)
    (old,) = indexes(cache)
    write_records(tmp_path / "other", 40_000, 7)
    datasets.overwrite_keeping_date(tmp_path / "1.rec", (tmp_path / "other").read_bytes())
    assert digests(file, *SOME) != before
    assert len(indexes(cache)) == 1
    assert not old.exists()


@pytest.mark.parametrize("weights", [{}, {"weights": "balanced"}])
def test_a_damaged_index_is_made_again(file, pipeline, digests, cache, weights):
    file = pipeline(SOURCE, "image", shuffle=True, **weights)
    expected = digests(file, *SOME)
    (index,) = indexes(cache)
    whole = index.read_bytes()
    for damage in [flip_every_block, lambda path: os.truncate(path, 900_000), Path.unlink]:
        damage(index)
        assert digests(file, *SOME) == expected
        assert index.read_bytes() == whole


def test_a_new_worker_does_without_a_cache_that_was_removed(file, digests, running, cache):
    expected = digests(file)
    process = running(file)
    datasets.empty(cache)
    os.kill(process.worker, signal.SIGKILL)
    assert process.first + process.stdout.read() == expected
    assert process.wait() == 0


def test_without_room_in_the_cache(file, digests, cache):
    expected = digests(file, *SOME)
    datasets.empty(cache)
    assert digests(file, *SOME, env={"XDG_CACHE_HOME": str(file), "TMPDIR": str(file)}) == expected
    assert "each rank holds an index of its own" in digests.log


@pytest.mark.unsanitized
def test_a_large_stored_listing_is_copied_as_it_is_used(tmp_path, stoker, pipeline, digests, cache):
    write_records(tmp_path / "00.rec", 250_000)
    for part in range(1, 28):
        os.link(tmp_path / "00.rec", tmp_path / f"{part:02}.rec")
    file = pipeline({**SOURCE, "accept": ["duplicates"]}, "image", shuffle=True, batch_size=50)
    stoker("index", file)
    datasets.empty(cache)

    def check_batches(*flags):
        stoker("run", file, "--device", "cpu", "--workers", 1, *flags, "--dump", tmp_path / "out")
        for line in digests(file, *flags).splitlines()[-1:]:
            last = sorted((tmp_path / "out").glob("*.f0.npy"))[-1]
            wanted = [index % 250_000 for index in json.loads(line)["index"]]
            assert np.load(last).view("<u8").tolist() == wanted

    check_batches("--batches", 2)
    (partial,) = indexes(cache)
    assert partial.name.startswith("partial")
    assert partial.stat().st_blocks * 512 < 24 << 20
    assert not list(cache.rglob("recordio*"))

    # What the copy lacks must now come from a scan.
    (stored,) = tmp_path.glob(".stoker/*.index")
    flip_every_block(stored)
    check_batches("--batches", 12)
    assert [path.name.partition(".")[0] for path in indexes(cache)] == ["partial", "whole"]


def test_an_index_that_cannot_be_reused_is_still_shared(tmp_path, pipeline, digests, cache):
    (tmp_path / ("n" * 200)).write_bytes(b"content")
    names = ["n" * 200, "./" + "n" * 200] * 45_000
    (tmp_path / "list").write_text("\0".join(names))
    file = pipeline({"type": "file_list", "path": "list"}, "file", "__key__")
    expected = digests(file, *SOME)
    (index,) = indexes(cache)
    flip_every_block(index)
    assert digests(file, *SOME) == expected
    assert indexes(cache) == [index]
