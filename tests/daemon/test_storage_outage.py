"""Storage that fails or hangs, in a loader of its own and through the daemon."""

import json
import subprocess
import time

import pytest

from tests.cli.outputs import error_line, indices, parse_lines
from tests.cli.processes import wait_for

TIMEOUT = 0.3


@pytest.fixture
def down(place):
    """While this file exists the mount is down. Its size counts the reads that were tried."""
    (place / "down").touch()
    return place / "down"


@pytest.fixture
def command(bin_folder, place, down, serve):
    """The command line that runs or checks the source `mount`, by itself or through a daemon."""

    def make(way, workers, timeout, **source):
        source = {"type": "mount", "down": str(down), **source}
        file = place / "mount.json"
        file.write_text(json.dumps({"source": source, "fields": {"x": {}}, "batch_size": 200}))
        flags = ["--workers", workers, "--timeout", timeout]
        flags += ["--worker-program", bin_folder.parent / "tests" / "extended_worker"]
        if way == "daemon":
            flags = ["--connect", serve(*flags).socket]
        verb = ["check"] if way == "check" else ["run", "--device", "cpu", "--digest"]
        return [str(word) for word in (bin_folder / "stoker", *verb, file, *flags)]

    return make


def finish(command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("way", ["run", "check", "daemon"])
def test_a_dead_mount_raises_within_four_timeouts(command, down, way, workers):
    line = error_line(finish(command(way, workers, TIMEOUT, hangs=True)), 1)
    assert f"no progress within the timeout of {TIMEOUT} s" in line
    assert down.stat().st_size <= 4 * workers + 1


def test_a_batch_fails_with_its_first_row_that_hangs(command, down):
    line = error_line(finish(command("run", 1, TIMEOUT, hangs=True, every=2)), 1)
    assert "mount sample 0: " in line
    assert down.stat().st_size <= 4


@pytest.mark.parametrize("way", ["run", "daemon"])
def test_a_passing_fault_is_waited_out(command, down, way):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(way, 1, 60), **pipes) as process:
        try:
            wait_for(lambda: down.stat().st_size >= 6)
        finally:
            down.unlink()
        out, err = process.communicate(timeout=60)
    assert process.returncode == 0, err
    assert indices(parse_lines(out)) == list(range(2000))


@pytest.mark.parametrize("every", [1, 2])
def test_a_fault_that_stays_is_raised_after_one_timeout(command, every):
    began = time.monotonic()
    done = finish(command("run", 2, 1, every=every))
    assert 1 <= time.monotonic() - began < 20  # A wait for each row would take 50 s or more.
    assert "mount sample 0: mount: the mount is away" in error_line(done, 1)
    assert "starting another" not in done.stderr
