"""The daemon reads URLs, and with --root only those under a root."""

import json
import subprocess

import pytest

from tests.cli.outputs import error_line
from tests.data.storage import every_source
from tests.support.proxy import Answer, Proxy

OUTSIDE = "outside the folders that the daemon serves"


@pytest.fixture
def tars(place):
    def write(path):
        spec = json.loads(every_source.pipeline_text("tar_glob", ""))
        spec["source"]["path"] = str(path)
        (place / "tars.json").write_text(json.dumps(spec))
        return place / "tars.json"

    for folder in "open", "open-not":
        every_source.write_tars(place / "data" / folder, 1, 12)
    return write


def test_a_bucket_under_a_root(s3, minio, place, tars, serve, run):
    name = minio.bucket(place / "data")
    connect = ["--connect", serve("--root", f"s3://{name}/open/").socket]
    inside = f"s3://{name}/open/*.tar"
    assert run(tars(inside), *connect).stdout == run(tars(place / "data/open/*.tar")).stdout

    # The daemon lists again, rather than serve what has been replaced.
    minio.upload(every_source.write_tars(place / "new" / "open", 1, 5).parent, name)
    assert run(tars(inside), *connect).stdout == run(tars(place / "new/open/*.tar")).stdout

    s3.requests.clear()
    for path in "open-not/part-00.tar", "open/../open-not/part-00.tar", "*/*.tar":
        assert OUTSIDE in error_line(run(tars(f"s3://{name}/{path}"), *connect, check=False), 2)
    assert OUTSIDE in error_line(run(tars(place / "data/open/*.tar"), *connect, check=False), 2)
    assert not s3.requests


def test_redirects_stay_under_a_root(nginx, place, tars, serve, run):
    site = nginx.serve(place / "data")
    with Proxy(nginx.port) as proxy, Proxy(nginx.port) as other:
        daemon = serve("--root", f"{proxy.url}{site}/open")

        def fetch(path, leads_to=None):
            away = Answer(302, headers={"location": leads_to})
            proxy.fault = lambda request: away if "/link.tar" in request.target else None
            return run(tars(f"{proxy.url}{site}/{path}"), "--connect", daemon.socket, check=False)

        local = run(tars(place / "data/open/*.tar")).stdout
        assert fetch("open/link.tar?key=sesame", "part-00.tar").stdout == local
        assert "sesame" not in json.dumps(daemon.status()) + daemon.log()
        for path in "../open-not", "%2e%2e/open-not", "..%2Fopen-not":
            assert OUTSIDE in error_line(fetch(f"open/{path}/part-00.tar"), 2)
            assert OUTSIDE in error_line(fetch("open/link.tar", f"{path}/part-00.tar"), 2)
        assert OUTSIDE in error_line(
            fetch("open/link.tar", f"{other.url}{site}/open/part-00.tar"), 2
        )
        assert not other.requests
        assert not any("open-not" in request.target for request in proxy.requests)


def test_folders_as_roots_allow_no_url(nginx, place, tars, serve, run, bin_folder):
    with Proxy(nginx.port) as proxy:
        file = tars(f"{proxy.url}{nginx.serve(place / 'data')}/open/part-00.tar")
        done = run(file, "--connect", serve("--root", "/").socket, check=False)
        assert (OUTSIDE in error_line(done, 2), proxy.requests) == (True, [])
        command = [bin_folder / "stokerd", "--socket", place / "s", "--root", f"{proxy.url}?sesame"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=30)
    assert (done.returncode, "no password or query" in done.stderr) == (2, True)
