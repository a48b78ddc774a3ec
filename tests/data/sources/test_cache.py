import fcntl
import gzip
import json
import os
import random
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.processes import children_of
from tests.data.sources.writers import write_tar

SOURCE = {"type": "webdataset", "path": "*.tar"}


def entries(cache):
    """Each entry, with what tells whether it was written again."""
    files = (file for file in cache.glob("*/*") if file.name != "lock")
    return {file: (file.stat().st_ino, file.stat().st_mtime_ns) for file in files}


@pytest.mark.parametrize(("mode", "count"), [("w", 1), ("w:gz", 2)])
def test_a_shard_is_indexed_once_until_it_changes(tmp_path, load, cache, mode, count):
    shard = write_tar(tmp_path / "a.tar", [("1.a", b"x"), ("1.b", b"y")], mode)
    assert load(SOURCE, "a") == [b"x"]
    first = entries(cache)
    assert len(first) == count
    assert load(SOURCE, "a") == [b"x"]
    assert entries(cache) == first

    before = shard.stat()  # As `cp -p` would, keep the time; the plain tar keeps its size too.
    write_tar(shard, [("1.b", b"x"), ("1.a", b"y")], mode)
    os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load(SOURCE, "a") == [b"y"]
    assert len(entries(cache)) == count


def test_what_a_crash_leaves_is_made_again(tmp_path, load, cache):
    write_tar(tmp_path / "a.tar", [("1.a", b"x")], "w:gz")
    load(SOURCE, "a")
    whole = {file: file.read_bytes() for file in entries(cache)}
    inflated, listing = sorted(whole)
    for file, damaged in [
        (inflated, whole[inflated][:600]),
        (listing, b""),
        (listing, bytes(len(whole[listing]) - 32) + whole[listing][-32:]),
    ]:
        file.write_bytes(damaged)
        draft = file.with_name("draft.elsewhere")
        draft.touch()
        os.utime(draft, (0, 0))
        assert load(SOURCE, "a") == [b"x"]
        assert {file: file.read_bytes() for file in entries(cache)} == whole


def test_without_a_writable_home(tmp_path, load):
    write_tar(tmp_path / "a.tar", [("1.a", b"x")])
    write_tar(tmp_path / "b.tgz", [("1.a", b"y")], "w:gz")
    packed = {**SOURCE, "path": "b.tgz"}
    # Unlike permissions, a file in a folder's place stops root too.
    no_home = {"XDG_CACHE_HOME": "", "HOME": str(tmp_path / "a.tar")}
    assert load(packed, "a", env=no_home) == [b"y"]
    (fallback,) = (tmp_path / "temporary").iterdir()
    assert len(entries(fallback)) == 2

    fallback.chmod(0o777)  # Anyone might now have written what is in it.
    assert load(SOURCE, "a", env=no_home) == [b"x"]
    assert "indexed anew at every start" in load.log
    assert load(packed, "a", env=no_home) == [b"y"]
    assert "unpacked into memory" in load.log
    assert "set STOKER_CACHE_DIR" in load.log


@pytest.mark.parametrize("packing", ["gzip", "zstd"])
def test_a_copy_with_no_room_anywhere_is_unpacked_at_each_read(tmp_path, stoker, packing):
    """A limit on the size of files stands for a full disk, and for 1 GiB of copies in memory."""
    draw = random.Random(0)
    rows = [f"{i} {draw.randbytes(20).hex() * draw.randrange(500, 3000)}" for i in range(100)]
    text = "".join(f'{{"text": "{row}"}}\n' for row in rows).encode()
    compress = (
        gzip.compress
        if packing == "gzip"
        else pytest.importorskip("pyarrow").Codec("zstd").compress
    )
    (tmp_path / "plain.jsonl").write_bytes(text)
    (tmp_path / "packed.jsonl").write_bytes(b"".join(map(compress, [text[:999], text[999:]])))

    def run(name):
        source = {"type": "manifest", "path": str(tmp_path / name)}
        spec = {"source": source, "fields": {"text": {}}, "batch_size": 1, "shuffle": True}
        (tmp_path / "pipeline.json").write_text(json.dumps(spec))
        flags = ["--digest", "--device", "cpu", "--workers", 0, "--memory", "2M"]
        return stoker(
            "run", tmp_path / "pipeline.json", *flags, preexec_fn=limit, restore_signals=False
        )

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, 4 << 20))

    done = run("packed.jsonl")
    assert "unpacked again at every read" in done.stderr
    assert done.stdout == run("plain.jsonl").stdout


def test_many_ranks_at_once(tmp_path, pipeline, run, cache):
    for shard in range(12):
        members = [(f"{i}.a", bytes([shard, i])) for i in range(20)]
        write_tar(tmp_path / f"{shard}.tar", members, "w:gz")
    file = pipeline(SOURCE, "a")
    with ThreadPoolExecutor(6) as pool:
        digests = set(pool.map(lambda _: run(file, "--digest").stdout, range(6)))
    assert len(entries(cache)) == 24
    assert digests == {run(file, "--digest").stdout}


def test_waiting_for_another_rank_is_reported_and_is_no_hang(
    tmp_path, pipeline, run, cache, bin_folder
):
    write_tar(tmp_path / "a.tar", [("1.a", b"x")])
    file = pipeline(SOURCE, "a")
    assert "indexing" not in run(file).stderr
    (entry,) = entries(cache)
    entry.unlink()
    command = [bin_folder / "stoker", "run", file, "--device", "cpu", "--workers", "1"]
    with entry.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        start = time.monotonic()
        with subprocess.Popen([*command, "--timeout", "1"], stderr=subprocess.PIPE) as waiting:
            assert b"indexing" in waiting.stderr.readline()
            assert time.monotonic() - start > 2
            assert not entry.exists()
            lock.close()
            assert b"worker" not in waiting.stderr.readline()
            waiting.communicate(timeout=60)
    assert waiting.returncode == 0
    assert entry.exists()


def test_far_more_shards_than_descriptors(tmp_path, load):
    for shard in range(300):
        write_tar(tmp_path / f"{shard:03}.tar", [("1.a", b"%d" % shard)])
    loaded = load(
        SOURCE, "a", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    )
    assert loaded == [b"%d" % shard for shard in range(300)]


def packed_shards(folder, names):
    """Each unpacks to a little over 1 MiB."""
    for name in names:
        write_tar(folder / f"{name}.tar", [("1.a", name.encode() * (1 << 20))], "w:gz")


def copies(cache):
    return sorted(file.parent.name[0] for file in entries(cache) if file.stat().st_size > 1 << 20)


def test_the_oldest_copies_are_evicted_but_none_that_a_run_needs(tmp_path, load, cache):
    packed_shards(tmp_path, "abc")
    limit = {"STOKER_CACHE_SIZE": "2.7M"}
    for name in "abac":
        load({**SOURCE, "path": f"{name}.tar"}, "a", env=limit)
    assert copies(cache) == ["a", "c"]
    assert len(entries(cache)) == 2 + 3  # Listings are small, and outlast copies.
    assert [value[:1] for value in load(SOURCE, "a", env=limit)] == [b"a", b"b", b"c"]
    assert copies(cache) == ["a", "b", "c"]


def test_stoker_cache_shows_and_clears_what_no_loader_uses(
    tmp_path, load, pipeline, stoker, cache, bin_folder
):
    def shown(*flags):
        done = stoker("cache", "--json", *flags, env={"STOKER_CACHE_SIZE": "1G"})
        return json.loads(done.stdout)["folders"]

    sizes = {"limit_bytes": 1 << 30, "download_bytes": 0, "derived_bytes": 0}
    assert shown() == [{"folder": str(cache), **sizes}]
    packed_shards(tmp_path, "ab")
    load(SOURCE, "a")
    assert 2 << 20 < shown()[0]["derived_bytes"] < 2.2 * (1 << 20)
    assert f"{cache}: 2." in stoker("cache").stdout

    command = [bin_folder / "stoker", "run", pipeline({**SOURCE, "path": "a.tar"}, "a"), "--digest"]
    command += ["--device", "cpu", "--workers", "1", "--epochs", "1000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        try:
            running.stdout.readline()
            shown("--clear")
            assert copies(cache) == ["a"]
        finally:
            workers = children_of(running.pid)
            running.kill()
    for worker in workers:
        while os.path.exists(f"/proc/{worker}/fd/0"):
            time.sleep(0.01)
    assert shown("--clear") == [{"folder": str(cache), **sizes}]


@pytest.mark.parametrize(
    ("variable", "expected"), [("STOKER_CACHE_SIZE", "a size"), ("STOKER_CACHE_DIR", "an absolute")]
)
def test_a_malformed_setting_is_refused(tmp_path, error, variable, expected):
    write_tar(tmp_path / "a.tar", [("1.a", b"x")])
    assert f"{variable}: expected {expected}" in error(SOURCE, "a", env={variable: "plenty"})
