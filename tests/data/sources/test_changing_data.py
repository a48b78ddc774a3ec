"""Data that changes under a run, and copies in the cache that are damaged or deleted."""

import fcntl
import gzip
import json
import os
import shutil
import signal
import subprocess
import threading

import numpy as np
import pytest

from tests.cli.outputs import error_line, parse_lines
from tests.data.sources.writers import image_record, write_tar

EPOCHS = 150
ROWS = np.random.default_rng(0).integers(1, 256, (2, 40, 1000), np.uint8)


@pytest.fixture
def interrupted(bin_folder, run):
    """Calls `change` during a run. Returns its status, and whether its batches were the right ones.

    The run prints far more than a pipe holds, so it cannot end before `change` has returned.
    """

    def call(file, change):
        flags = ["--digest", "--epochs", str(EPOCHS)]
        calm = run(file, *flags).stdout.splitlines()
        command = [bin_folder / "stoker", "run", file, "--device", "cpu", "--workers", "2", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "pipesize": 4096}
        with subprocess.Popen(command, bufsize=0, **pipes) as process:
            # By then, each worker has its files open.
            lines = [process.stdout.readline().decode().rstrip() for _ in range(12)]
            change()
            out, errors = process.communicate(timeout=100)
        lines += out.decode().splitlines()
        assert lines == calm[: len(lines)]
        assert (process.returncode == 0) == (lines == calm)
        return process.returncode, errors.decode()

    return call


def tar(path, rows, mode="w"):
    write_tar(path, [(f"{i:02}.x", row.tobytes()) for i, row in enumerate(rows)], mode)
    return {"type": "webdataset", "path": path}, "x"


def rec(path, rows):
    path.write_bytes(b"".join(image_record(0, row.tobytes()) for row in rows))
    return {"type": "recordio", "path": path}, "image"


def tokens(path, rows):
    path.write_bytes(rows.tobytes())
    return {"type": "tokens", "path": path, "dtype": "uint8", "length": 1000}, "tokens"


def pictures(path, rows):
    path.mkdir(exist_ok=True)
    for i, row in enumerate(rows):
        (path / f"{i:02}.jpg").write_bytes(row.tobytes())
    return {"type": "image_folder", "path": path}, "image"


def listed_files(path, rows):
    pictures(path, rows)
    if not (path / "list").exists():
        (path / "list").write_text("".join(f"{i:02}.jpg 0\n" for i in range(len(rows))))
    return {"type": "manifest", "path": path / "list"}, "path"


@pytest.mark.parametrize("write", [tar, rec, tokens, pictures, listed_files])
def test_data_that_is_overwritten_ends_the_run(tmp_path, pipeline, interrupted, write):
    file = pipeline(*write(tmp_path / "a", ROWS[0]), batch_size=10, on_error="replace")
    status, errors = interrupted(file, lambda: write(tmp_path / "a", ROWS[1]))
    assert status == 1
    assert "has changed since the loader was made" in errors


def test_setting_the_time_back_hides_nothing(tmp_path, pipeline, interrupted):
    shard = tmp_path / "a"
    file = pipeline(*tar(shard, ROWS[0]), batch_size=10)
    before = shard.stat()

    def change():
        tar(tmp_path / "b", ROWS[1])
        with shard.open("r+b") as opened:
            opened.write((tmp_path / "b").read_bytes())
        os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert interrupted(file, change)[0] == 1
    status, _ = interrupted(file, lambda: shard.chmod(0o600))
    assert status == 0


def test_an_older_picture_that_is_moved_into_place(tmp_path, pipeline, interrupted):
    pictures(tmp_path / "older", ROWS[1])
    file = pipeline(*pictures(tmp_path / "a", ROWS[0]), batch_size=10)
    assert interrupted(file, lambda: (tmp_path / "a/07.jpg").chmod(0o600))[0] == 0
    move = lambda: (tmp_path / "older/07.jpg").rename(tmp_path / "a/07.jpg")  # noqa: E731
    status, errors = interrupted(file, move)
    assert status == 1
    assert "has changed since the loader was made" in errors


def damage(cache):
    for entry in cache.glob("*/inflated.*"):
        with entry.open("r+b") as opened:
            opened.seek(20000)
            opened.write(bytes(3000))


def delete(cache):
    shutil.rmtree(cache, ignore_errors=True)  # Workers may be filling it again already.


@pytest.mark.parametrize("harm", [damage, delete])
def test_a_run_outlives_its_copies_in_the_cache(tmp_path, pipeline, interrupted, cache, harm):
    # These two share a slot among a worker's open files, so each is opened again and again.
    for number in range(257):
        rows = ROWS[number % 255] if number in (0, 256) else []
        write_tar(
            tmp_path / f"{number:03}.tar",
            [(f"{i}.x", r.tobytes()) for i, r in enumerate(rows)],
            "w:gz" if len(rows) else "w",
        )
    source = {"type": "webdataset", "path": "*.tar", "leave_out": ["empty"]}
    file = pipeline(source, "x", batch_size=20, shuffle=True)
    assert interrupted(file, lambda: harm(cache))[0] == 0


def test_a_copy_that_was_damaged_between_runs_is_made_again(tmp_path, load, cache):
    (tmp_path / "a.gz").write_bytes(gzip.compress(ROWS[0].tobytes()))
    source = {"type": "tokens", "path": "a.gz", "dtype": "uint8", "length": 1000}
    load(source, "tokens")
    damage(cache)
    np.testing.assert_array_equal(load(source, "tokens"), ROWS[0])
    assert "was damaged, and is made again" in load.log


def test_inflation_has_a_limit_and_leaves_nothing(tmp_path, pipeline, run, error, cache):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"\1" * (1 << 24)) * 17)
    source = {"type": "tokens", "path": "a.gz", "dtype": "uint8", "length": 8}
    assert "raise limits.inflation" in error(source, "tokens")
    assert "it is not a tar file" in error({"type": "webdataset", "path": "a.gz"}, "x")
    (tmp_path / "b.gz").write_bytes(gzip.compress(b"no array"))
    error({"type": "npy", "columns": {"x": "b.gz"}}, "x")
    assert [path for path in cache.iterdir() if path.is_dir()] == []
    run(pipeline(source, "tokens", limits={"inflation": 2000}), "--batches", 1)
    shutil.rmtree(cache)


def test_a_lease_on_a_file_is_waited_for(tmp_path, load):
    source, column = tokens(tmp_path / "a", ROWS[0])
    asked = threading.Event()
    with (tmp_path / "a").open("r+b") as leased:
        # A file server holds a lease until its client has written the file back.
        def give_up(*_):
            asked.set()
            threading.Timer(0.3, fcntl.fcntl, [leased, fcntl.F_SETLEASE, fcntl.F_UNLCK]).start()

        previous = signal.signal(signal.SIGIO, give_up)
        try:
            fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            np.testing.assert_array_equal(load(source, column), ROWS[0])
        finally:
            signal.signal(signal.SIGIO, previous)
    assert asked.is_set()


@pytest.mark.parametrize("what", ["a", "mount"])
def test_what_is_gone_for_a_moment_is_waited_for(tmp_path, pipeline, interrupted, what):
    def change():
        (tmp_path / what).rename(tmp_path / "away")
        threading.Timer(0.5, (tmp_path / "away").rename, [tmp_path / what]).start()

    file = pipeline(*pictures(tmp_path / "a", ROWS[0]), batch_size=10)
    # One picture lies behind a link, so that it can go while its folder stays.
    (tmp_path / "mount").mkdir()
    picture = tmp_path / "a/05.jpg"
    picture.symlink_to(picture.rename(tmp_path / "mount/05.jpg"))
    assert interrupted(file, change)[0] == 0


def one_label(path, rows):
    labels = np.arange(1, 5001)
    labels[1] = rows[0, 0]
    np.save(path.with_name("a.npy"), labels)
    return {"type": "npy", "columns": {"y": path.with_name("a.npy")}}, "y"


def one_size(path, rows):
    write_tar(path, [(f"{i:04}.x", bytes(rows[0, 0] if i == 1 else 1)) for i in range(5000)])
    return {"type": "webdataset", "path": path}, "x"


@pytest.mark.parametrize("write", [tar, rec, tokens, pictures, listed_files, one_label, one_size])
def test_a_state_notices_other_content(tmp_path, pipeline, run, write):
    def file(folder, rows):
        (tmp_path / folder).mkdir()
        return pipeline(*write(tmp_path / folder / "a", rows), batch_size=10)

    state = tmp_path / "state.json"
    run(file("first", ROWS[0]), "--batches", 1, "--save-state", state)
    resume = ["--resume", state, "--batches", 1, "--digest"]
    assert parse_lines(run(file("copy", ROWS[0]), *resume).stdout)[0]["step"] == 1
    other = file("other", ROWS[1])
    assert "the state is of other data" in error_line(run(other, *resume, check=False), 2)

    saved = json.loads(state.read_text())
    del saved["content"]
    state.write_text(json.dumps(saved))
    assert parse_lines(run(other, *resume).stdout)[0]["step"] == 1


@pytest.mark.parametrize(
    ("write", "content"),
    [(rec, "63b507ea33cf36a1"), (tokens, "5ce92752e943adf5"), (one_label, "d746b802a86d0147")],
)
def test_the_content_that_saved_states_hold_never_changes(tmp_path, pipeline, run, write, content):
    rows = (np.arange(40_000) % 251 + 1).astype(np.uint8).reshape(40, 1000)
    state = tmp_path / "state.json"
    run(pipeline(*write(tmp_path / "a", rows)), "--batches", 1, "--save-state", state)
    assert json.loads(state.read_text())["content"] == content
