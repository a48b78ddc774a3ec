"""Batches from a server equal those from the same files on disk, whatever goes wrong."""

import itertools
import os
import signal
import subprocess
from urllib.parse import unquote

import pytest

from tests.cli import inputs
from tests.cli.processes import children_of
from tests.data.storage.every_source import SOURCES
from tests.support.proxy import Proxy, s3_error

FAULTS = [s3_error(503, "SlowDown"), "reset", "short", s3_error(500, "InternalError")]


def now_and_then(faults, every=3):
    """Each fault in turn, on every third request, but never twice for the same bytes."""
    turns = itertools.cycle(f for fault in faults for f in [fault, *[None] * (every - 1)])
    struck = set()

    def choose(request):
        asked = request.target, request.headers.get("range")
        if asked in struck or (fault := next(turns)) is None:
            return None
        struck.add(asked)
        return fault

    return choose


@pytest.mark.parametrize("name", SOURCES)
def test_every_source_from_a_failing_bucket(s3, bucket, pipeline, run, on_disk, name):
    s3.fault = now_and_then(FAULTS)
    assert run(pipeline(bucket, name)).stdout == on_disk(name)


@pytest.mark.parametrize(
    "name", ["folder", "odd_names", "manifest", "tar_glob", "recordio", "cifar"]
)
def test_from_a_failing_web_server(nginx, site, pipeline, run, on_disk, name):
    """These sources find their files in ways that differ from a bucket's."""
    with Proxy(nginx.port) as proxy:
        proxy.fault = now_and_then(FAULTS[::-1])
        assert run(pipeline(proxy.url + site, name)).stdout == on_disk(name)


@pytest.mark.parametrize("name", ["manifest", "tar_glob"])
@pytest.mark.parametrize(("workers", "room"), [(0, "1G"), (2, "0")])
def test_without_workers_or_without_a_cache(
    s3, bucket, pipeline, run, on_disk, name, workers, room
):
    s3.fault = now_and_then(FAULTS)
    done = run(pipeline(bucket, name), workers=workers, env={"STOKER_CACHE_SIZE": room})
    assert done.stdout == on_disk(name)


def test_a_stalled_request_is_hedged(s3, bucket, pipeline, run, on_disk):
    def stall(request):
        is_first = request.target.endswith(".png") and not request.is_hedge and stalls
        return stalled.setdefault(request.target, stalls.pop()) if is_first else None

    stalls, stalled, s3.fault = ["stall", "stall_in_body"], {}, stall
    assert run(pipeline(bucket, "folder")).stdout == on_disk("folder")
    assert {request.target for request in s3.requests if request.is_hedge} & stalled.keys()


def test_a_stalled_listing_is_asked_for_again(s3, bucket, pipeline, run, on_disk):
    s3.fault = lambda _: "stall" if len(s3.requests) == 1 else None
    assert run(pipeline(bucket, "folder"), "--timeout", 4, workers=0).stdout == on_disk("folder")


def test_killed_workers(s3, bucket, pipeline, on_disk, bin_folder):
    """Each dies while it waits for a range that it has claimed in the cache."""
    command = [bin_folder / "stoker", "run", pipeline(bucket, "folder"), "--digest"]
    command += ["--device", "cpu", "--workers", "2"]
    reads, process = itertools.count(), None

    def kill(request):
        if "range" in request.headers and next(reads) in (20, 45):
            for worker in children_of(process.pid):
                os.kill(worker, signal.SIGKILL)

    s3.fault = kill
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    digests, log = process.communicate(timeout=120)
    assert (digests, "starting another" in log) == (on_disk("folder"), True)


@pytest.mark.parametrize("name", ["tar_glob", "odd_names"])
def test_a_second_run_reads_the_cache_and_mends_it(s3, bucket, pipeline, run, on_disk, cache, name):
    def ranges_asked_for():
        s3.requests.clear()
        assert run(pipeline(bucket, name)).stdout == on_disk(name)
        asked = [request for request in s3.requests if "/.stoker/" not in request.target]
        return sum("range" in request.headers for request in asked)

    assert ranges_asked_for() > 0
    assert ranges_asked_for() == 0
    for number, file in enumerate(sorted(f for f in cache.rglob("*") if f.is_file())):
        content = file.read_bytes()
        flipped = bytes(byte ^ (at % 1000 == 999) for at, byte in enumerate(content[:200_000]))
        file.write_bytes(
            content[: len(content) // 2] if number % 3 else flipped + content[200_000:]
        )
    assert ranges_asked_for() > 0


def test_a_state_from_disk_resumes_from_a_bucket(
    s3, bucket, files, pipeline, run, on_disk, tmp_path
):
    state = tmp_path / "state.json"
    for name in "folder", "tar_glob":
        first = run(pipeline(files, name), "--batches", 2, "--save-state", state).stdout
        assert first + run(pipeline(bucket, name), "--resume", state).stdout == on_disk(name)


def test_a_policy_that_allows_only_one_folder(s3, bucket, pipeline, run, error, on_disk):
    def police(request):
        path, _, query = unquote(request.target).partition("?")
        is_inside = path.startswith(f"{bucket[4:]}/cifar/") or "prefix=cifar/" in query
        return None if is_inside else s3_error(403, "AccessDenied")

    s3.fault = police
    assert run(pipeline(bucket, "cifar")).stdout == on_disk("cifar")
    assert "access is denied" in error(pipeline(bucket, "tokens"))


def test_redirects_and_servers_without_ranges(nginx, site, pipeline, run, on_disk):
    for quirk in "/moved", "/without-ranges":
        assert run(pipeline(nginx.url + quirk + site)).stdout == on_disk()


def test_a_listing_of_several_pages(s3, minio, tmp_path, pipeline, run):
    """The real pages have a thousand names, so the proxy asks for shorter ones."""
    root = inputs.make_folder(tmp_path / "data" / "folder", 12).parent
    name = minio.bucket(root, public=True)

    def shorten(request):
        request.target = request.target.replace("max-keys=1000", "max-keys=2")
        del request.headers["authorization"]

    s3.fault = shorten
    assert run(pipeline(f"s3://{name}", "folder")).stdout == run(pipeline(root, "folder")).stdout
    assert sum("continuation-token" in request.target for request in s3.requests) >= 4
