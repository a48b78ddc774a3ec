"""Where credentials come from, how they are renewed, and that they stay secret.

No GCS is at hand, so the proxy stands in for its tokens, in front of a public bucket of MinIO's.
"""

import base64
import json
import subprocess
import time
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from tests.support.proxy import Answer, Proxy, s3_error
from tests.support.servers import ACCESS_KEY, SECRET_KEY

KEYS = f"aws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"


@pytest.fixture
def aws_files(s3, tmp_path, monkeypatch):
    """The paths of AWS's config and credentials. The environment has no keys."""
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    return tmp_path / "config", tmp_path / "credentials"


def test_profiles(aws_files, s3, bucket, pipeline, run, error, on_disk):
    config, credentials = aws_files
    file = pipeline(bucket)
    credentials.write_text(f"[default]\n# a comment\n{KEYS}")
    assert run(file).stdout == on_disk()
    credentials.write_text(f"[lab]\n{KEYS}")
    config.write_text(f"[profile lab]\nendpoint_url = {s3.url}/\n[profile role]\nrole_arn = x\n")
    assert run(file, env={"AWS_PROFILE": "lab", "AWS_ENDPOINT_URL": ""}).stdout == on_disk()
    assert "no such profile" in error(file, env={"AWS_PROFILE": "other"})
    assert "install botocore" in error(file, env={"AWS_PROFILE": "role"})


def test_a_public_bucket_needs_none(aws_files, minio, files, pipeline, run, on_disk):
    name = minio.bucket(files / "tars", public=True)
    assert run(pipeline("", source={"path": f"s3://{name}/*.tar"})).stdout == on_disk()


@pytest.mark.parametrize("how", ["refused", "expiring", "file"])
def test_renewal(aws_files, s3, minio, bucket, pipeline, run, on_disk, tmp_path, how):
    config, credentials = aws_files
    first, second = minio.temporary_credentials(), minio.temporary_credentials()
    printed = tmp_path / "printed.json"

    def issue(keys, seconds):
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))
        text = json.dumps({"Version": 1, "Expiration": expiry, **keys})
        if how == "file":
            text = "[default]\naws_access_key_id={AccessKeyId}\naws_session_token={SessionToken}\n"
            text = (text + "aws_secret_access_key={SecretAccessKey}").format(**keys)
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").replace(credentials if how == "file" else printed)

    def expire(request):
        if len(s3.requests) == 10:
            issue(second, 3600)
            time.sleep(1.6 if how == "expiring" else 0)
        is_old = request.headers["x-amz-security-token"] == first["SessionToken"]
        if is_old and len(s3.requests) >= 10 and how != "expiring":
            return s3_error(400, "ExpiredToken")
        return None

    config.write_text(f"[default]\ncredential_process = cat {printed}\n")
    issue(first, 3 if how == "expiring" else 3600)
    s3.fault = expire
    assert run(pipeline(bucket, "folder"), workers=1).stdout == on_disk("folder")
    tokens = [request.headers["x-amz-security-token"] for request in s3.requests]
    assert (tokens[0], second["SessionToken"] in tokens) == (first["SessionToken"], True)


def test_expired_variables_are_reported_at_once(s3, bucket, pipeline, error):
    s3.fault = lambda _: s3_error(400, "ExpiredToken")
    assert "the credentials have expired" in error(pipeline(bucket), timeout=100)


def test_the_region_and_the_time_are_learnt(s3, bucket, pipeline, run, on_disk):
    def correct(request):
        if "/us-east-1/" not in request.headers["authorization"]:
            return Answer(301, headers={"x-amz-bucket-region": "us-east-1"})
        if request.headers["x-amz-date"] < time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(ahead - 60)):
            skewed = s3_error(403, "RequestTimeTooSkewed")
            skewed.headers["date"] = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(ahead))
            return skewed
        return None

    ahead = time.time() + 600
    s3.fault = correct
    assert run(pipeline(bucket), env={"AWS_REGION": "eu-west-3"}).stdout == on_disk()


def unpadded(text):
    return base64.urlsafe_b64decode(text + "===")


@pytest.mark.parametrize("kind", ["service_account", "authorized_user", "command", "variable"])
def test_google(minio, files, pipeline, run, error, on_disk, tmp_path, monkeypatch, kind):
    def openssl(*arguments, **keywords):
        subprocess.run(["openssl", *arguments], cwd=tmp_path, check=True, **keywords)

    def stand_in(request):
        if request.target == "/token":
            forms.append({k: v for k, [v] in parse_qs(request.body.decode()).items()})
            return Answer(200, json.dumps({"access_token": token[0], "expires_in": 3600}).encode())
        if len(google.requests) == 4 and kind != "variable":
            token[0] = "second"
            (tmp_path / "token").write_text("second\n")
        return (
            None
            if request.headers.pop("authorization", "") == f"Bearer {token[0]}"
            else Answer(401)
        )

    forms, token = [], ["first"]
    file = pipeline("", source={"path": f"gs://{minio.bucket(files / 'tars', public=True)}/*.tar"})
    with Proxy(minio.port) as google:
        google.fault = stand_in
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", google.url)
        assert "access is denied (HTTP 401; no credentials were found" in error(file)
        account = {"type": kind, "token_uri": f"{google.url}/token", "client_email": "a@b"}
        account |= {"client_id": "id", "client_secret": "s&t", "refresh_token": "1//r"}
        if kind == "service_account":
            openssl("genrsa", "-out", "key.pem", "1024")
            account["private_key"] = (tmp_path / "key.pem").read_text()
        (tmp_path / "account.json").write_text(json.dumps(account))
        (tmp_path / "token").write_text("first\n")
        variable = {
            "command": {"STOKER_GCS_TOKEN_COMMAND": f"cat {tmp_path}/token"},
            "variable": {"GOOGLE_OAUTH_ACCESS_TOKEN": "first"},
        }.get(kind, {"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "account.json")})
        assert run(file, env=variable).stdout == on_disk()
    if kind == "authorized_user":
        assert (forms[0]["client_secret"], forms[0]["refresh_token"]) == ("s&t", "1//r")
    if kind == "service_account":
        message, _, signature = forms[0]["assertion"].rpartition(".")
        claims = json.loads(unpadded(message.partition(".")[2]))
        assert (claims["iss"], claims["aud"]) == ("a@b", account["token_uri"])
        (tmp_path / "signature").write_bytes(unpadded(signature))
        verify = ["dgst", "-sha256", "-prverify", "key.pem", "-signature", "signature"]
        openssl(*verify, input=message.encode())


@pytest.fixture
def traces(stoker, run, cache, tmp_path):
    """`traces(file)` runs and checks it, and returns the digests and all else that was written."""

    def collect(file, *flags, workers=1):
        keywords = {"check": False, "env": {"STOKER_LOG": "debug"}}
        state = tmp_path / "state.json"
        done = run(file, "--save-state", state, *flags, workers=workers, **keywords)
        checked = stoker("check", file, "--workers", workers, *flags, **keywords)
        kept = [path for path in [state, *cache.rglob("*")] if path.is_file()]
        text = done.stderr + checked.stdout + checked.stderr + repr(list(cache.rglob("*")))
        return done.stdout, text + "".join(path.read_bytes().decode("latin-1") for path in kept)

    return collect


@pytest.mark.unsanitized
def test_secrets_in_urls(nginx, minio, bucket, site, pipeline, traces, on_disk):
    with Proxy(nginx.port) as proxy:
        proxy.fault = lambda _: "reset" if len(proxy.requests) % 7 == 0 else None
        root = proxy.url.replace("//", f"//{nginx.LOGIN}@") + "/private" + site
        for name, path in [
            ("odd_names", "/odd/"),
            ("manifest", "/lists/rows.csv"),
            ("tar_glob", "/tars/*.tar"),
            ("tar_gz", "/packed.tar.gz"),
        ]:
            digests, text = traces(pipeline("", name, {"path": f"{root}{path}?token=sesame"}))
            assert (digests, "sesame" in text) == (on_disk(name), False)
        shards = [request.target for request in proxy.requests if ".tar" in request.target]
        assert all(target.endswith("?token=sesame") for target in shards)
        for path in (
            f"{root}/no.tar?sesame",
            root.replace("open-", "no-") + "/x",
            root.replace("open-", "op/en?") + "/x",
            "s3://a:sesame@b/c",
        ):
            digests, text = traces(pipeline("", source={"path": path}))
            assert (digests, "error" in text, "sesame" in text) == ("", True, False)
        for path in [[[root]], "ftp://a:sesame@b/c"]:
            assert "sesame" not in traces(pipeline("", source={"path": path}))[1]

    signed = [minio.presigned(f"{bucket[4:]}/tars/part-0{shard}.tar") for shard in range(4)]
    digests, text = traces(pipeline("", source={"path": signed}))
    assert (digests, "X-Amz" in text) == (on_disk(), False)


def test_a_manifest_of_signed_urls(minio, bucket, files, pipeline, run, error, on_disk, tmp_path):
    def sign(name):
        return minio.presigned(f"{bucket[4:]}/{name[3:]}").replace(" ", "%20")

    header, *rows = (files / "lists/rows.csv").read_text().splitlines()
    rows = [f"{sign(name)},{label}" for name, label in (row.split(",") for row in rows)]
    manifest = tmp_path / "rows.csv"
    file = pipeline("", "manifest", {"path": str(manifest)})
    manifest.write_text("\n".join([header, *rows]))
    assert run(file).stdout == on_disk("manifest")
    for row, problem in [
        (f"{sign('../no.png')},0", "no.png is missing"),
        (rows[0].replace("Signature=", "Signature=0"), "access is denied"),
    ]:
        manifest.write_text("\n".join([header, *rows, row]))
        message = error(file)
        assert (problem in message, "X-Amz" in message) == (True, False)


@pytest.mark.unsanitized
def test_the_signatures_in_a_manifest_reach_no_file(minio, bucket, pipeline, run, stoker, tmp_path):
    def write(path, rows):
        (tmp_path / "data").mkdir(exist_ok=True)
        (manifest := tmp_path / "data" / "rows.csv").write_text("file\n" + f"{path}\n" * rows)
        source = {"type": "manifest", "path": str(manifest), "files": ["file"]}
        spec = {"source": source, "fields": {"file": {}}, "batch_size": 2}
        (tmp_path / "signed.json").write_text(json.dumps(spec))
        return tmp_path / "signed.json"

    path, state = f"{bucket[4:]}/y.npy", tmp_path / "state.json"
    first = minio.presigned(path)
    # An index of 1 MiB would be kept in the cache, and one of 16 MiB shared through it.
    file = write(first, (17 << 20) // len(first))
    run(file, "--batches", 1, workers=0)
    file = write(first, 4)
    assert "the index is not stored" in stoker("index", file).stderr
    for kept in tmp_path.rglob("*"):
        assert not kept.is_file() or kept.name == "rows.csv" or b"X-Amz" not in kept.read_bytes()

    # Signatures expire, and a state outlives them.
    whole = run(file).stdout
    start = run(file, "--batches", 1, "--save-state", state).stdout
    file = write(minio.presigned(path, seconds=7200), 4)
    assert start + run(file, "--resume", state).stdout == whole


def test_keys_stay_secret(aws_files, s3, bucket, pipeline, traces):
    config, credentials = aws_files
    # S3 quotes the signed text, with the token, when it refuses a signature.
    s3.fault = lambda request: Answer(403, f"<Error><Code>No</Code>{request.headers}".encode())
    credentials.write_text(f"[default]\n{KEYS}aws_session_token = sesame")
    text = traces(pipeline(bucket))[1]
    credentials.unlink()
    for command in "echo sesame; echo sesame >&2; false", """echo '{"SessionToken": "sesame" !'""":
        config.write_text(f"[default]\ncredential_process = {command}\n")
        text += traces(pipeline(bucket), "--timeout", 0.2, workers=0)[1]
    assert all(
        each in text for each in ("access is denied", "failed (run it", "did not print JSON")
    )
    assert not any(secret in text for secret in ("sesame", SECRET_KEY, ACCESS_KEY))


def test_no_credentials_follow_a_redirect_elsewhere(
    s3, bucket, nginx, site, pipeline, run, on_disk
):
    with Proxy(nginx.port) as other, Proxy(nginx.port) as first:

        def away(request):
            shard = Path(request.target.partition("?")[0]).name
            if not shard.endswith(".tar"):
                return None
            return Answer(307, headers={"location": f"{other.url}{site}/tars/{shard}"})

        first.fault = s3.fault = away
        login = first.url.replace("//", f"//{nginx.LOGIN}@")
        for root in bucket, login:
            query = "" if root == bucket else "?token=sesame"
            path = f"{root}/tars/part-{{00..03}}.tar{query}"
            assert run(pipeline("", source={"path": path})).stdout == on_disk()
        assert other.requests
        for request in other.requests:
            assert ("authorization" in request.headers, "?" in request.target) == (False, False)
