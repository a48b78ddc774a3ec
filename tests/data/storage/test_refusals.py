"""Each way in which a server can fail for good has its own error, whatever `on_error` says."""

import itertools
import os
import threading
import time

import pytest

from tests.cli import inputs
from tests.data.storage import every_source
from tests.support.proxy import Answer, Proxy, s3_error
from tests.support.servers import free_port


def test_mistakes_in_the_address(s3, bucket, pipeline, error):
    def path_error(path, name="tar_braces"):
        return error(pipeline(bucket, name, {"path": path}))

    assert f"{bucket}/no.tar: there is no such object (HTTP 404 NoSuchKey)" in path_error(
        f"{bucket}/no.tar"
    )
    assert "part-04.tar is missing" in path_error(f"{bucket}/tars/part-{{00..04}}.tar")
    assert "no file matches" in path_error(f"{bucket}/tars/*.tgz")
    assert "it is a folder" in path_error(f"{bucket}/tars")
    assert "there is no such folder" in path_error(f"{bucket}/fold", "folder")
    assert "there is no such bucket" in path_error("s3://nobody-made-this/a.tar")
    assert "names no host or bucket" in path_error("s3:///a.tar")
    assert "must start with s3://" in path_error("ftp://127.0.0.1/a.tar")
    assert "pathlib" in path_error("s3:/bucket/a.tar")


@pytest.mark.unsanitized
def test_a_server_that_is_not_there_is_reported_before_the_timeout(pipeline, error):
    url = f"http://127.0.0.1:{free_port()}"
    assert f"the request to {url} failed" in error(pipeline(url), timeout=100)


def test_denied(s3, bucket, pipeline, error, monkeypatch):
    # A denied shard must not pass for a missing one.
    file = pipeline(bucket, source={"leave_out": ["missing"]})
    wrong = error(file, env={"AWS_SECRET_ACCESS_KEY": "another"})
    assert "access is denied (HTTP 403 SignatureDoesNotMatch; the keys are from AWS_ACC" in wrong
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "access is denied (HTTP 403 AccessDenied; no credentials were found" in error(file)


@pytest.fixture
def after_listing(s3, minio, tmp_path, pipeline, error):
    """Runs on a new bucket, and calls `act(bucket, key)` just before the first read of a sample."""

    def start(act, *flags, **keywords):
        name = minio.bucket(inputs.make_folder(tmp_path / "data" / "folder", 3).parent)
        acted = {}

        def on_request(request):
            if "range" in request.headers and request.target.endswith("0001.png"):
                if not acted:
                    acted["fault"] = act(f"/{name}/folder/class1/0001.png")
                return acted["fault"] or None
            return None

        s3.fault = on_request
        file = pipeline(f"s3://{name}", "folder", on_error="replace")
        message = error(file, *flags, status=1, **keywords)
        assert f"s3://{name}/folder/class1/0001.png" in message
        return message

    return start


def test_a_changed_object(after_listing, minio):
    def replace(path):
        content = minio.call("GET", path)
        minio.call("PUT", path, content[:-1] + b"x")

    assert "the object has changed since the loader was made" in after_listing(replace)


def test_a_deleted_object(after_listing, minio):
    message = after_listing(lambda path: minio.call("DELETE", path), "--timeout", 2, workers=0)
    assert "there is no such object" in message


def test_an_object_that_is_no_longer_allowed(after_listing):
    assert "access is denied" in after_listing(lambda _: s3_error(403, "AccessDenied"))


def test_a_shard_that_changes_while_it_is_listed(s3, minio, tmp_path, pipeline, run, error):
    name = minio.bucket(every_source.write_tars(tmp_path / "tars", 1, 16))
    path = f"/{name}/part-00.tar"
    file = pipeline("", source={"path": f"s3:/{path}"})
    first = minio.call("GET", path)
    second = first.replace(b"0" + bytes(511), b"7" + bytes(511))

    def replace(_):
        if len(s3.requests) == 3:
            minio.call("PUT", path, second)

    s3.fault = replace
    assert "the object has changed" in error(file)
    # The cache keeps the versions apart.
    digests = run(file).stdout
    minio.call("PUT", path, first)
    assert digests != run(file).stdout == run(pipeline(tmp_path, "tar_glob")).stdout


def test_a_file_that_no_listing_pinned_is_checked_by_its_date(nginx, tmp_path, pipeline, error):
    folder = inputs.make_folder(tmp_path / "data" / "folder", 1)
    inputs.write_files(folder.parent, {"lists/names": b"../folder/class0/0000.png\0"})

    # The date is judged from when a request was sent, so none from before may be answered.
    def refuse(request):
        is_early = request.is_hedge or not rewritten.is_set()
        return Answer(500) if is_early and request.target.endswith(".png") else None

    def hold(request):
        if not request.target.endswith(".png"):
            return
        if next(reads) == 0:
            time.sleep(2)  # A date has whole seconds, and gets the benefit of the doubt.
            os.utime(folder / "class0/0000.png", (0, time.time() + 3600))
            rewritten.set()
        rewritten.wait()

    reads, rewritten = itertools.count(), threading.Event()
    with Proxy(nginx.port) as proxy:
        proxy.fault, proxy.hold = refuse, hold
        file = pipeline(proxy.url + nginx.serve(folder.parent), "file_list")
        assert "has changed since the loader was made" in error(file, status=1)


@pytest.mark.unsanitized
def test_an_outage_ends_the_run_after_the_timeout(s3, bucket, pipeline, error):
    """The worker is not taken for hung, and does not wait as long again for each other row."""
    s3.fault = lambda request: s3_error(503, "SlowDown") if ".png" in request.target else None
    file = pipeline(bucket, "file_list", on_error="replace", batch_size=every_source.COUNT)
    message = error(file, "--timeout", 3, workers=1, status=1, timeout=60)
    assert "the server keeps failing (HTTP 503 SlowDown)" in message


def test_answers_that_could_change_bytes(nginx, site, pipeline, error):
    with Proxy(nginx.port) as proxy:
        file = pipeline(proxy.url + site, "tokens")
        proxy.edit = lambda headers: [headers.pop(name, 0) for name in ("etag", "last-modified")]
        assert "neither ETag nor Last-Modified" in error(file)
        proxy.edit = lambda headers: headers.update({"content-range": "bytes 1-1/6144"})
        assert "other bytes than were asked for" in error(file, "--timeout", 1, workers=0)
        proxy.fault = lambda request: Answer(302, headers={"location": request.target})
        assert "redirects too many times" in error(file)
        proxy.fault = lambda _: Answer(302, headers={"location": f"file://{file}"})
        assert "something other than HTTP" in error(file)
        proxy.fault = lambda _: Answer(200, b'<html><a href="a/">Welcome</a></html>')
        assert "not the index of a folder" in error(pipeline(proxy.url + site, "folder"))


def test_tls_is_verified(nginx, site, pipeline, run, error, on_disk):
    trusting = {"SSL_CERT_FILE": str(nginx.certificate)}
    assert "cannot be verified" in error(pipeline(nginx.tls_url + site))
    assert run(pipeline(nginx.tls_url + site), env=trusting).stdout == on_disk()
    other_name = nginx.tls_url.replace("127.0.0.1", "localhost")
    assert "cannot be verified" in error(pipeline(other_name + site), env=trusting)
    downgraded = pipeline(f"{nginx.tls_url}/to-http{site}")
    assert "from https:// to http://" in error(downgraded, env=trusting)
