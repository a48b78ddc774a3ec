"""Real servers on loopback: MinIO for S3, and nginx for HTTP and HTTPS.

`./dev test` fetches both into build/. Elsewhere they are taken from the PATH.
"""

import contextlib
import hashlib
import hmac
import http.client
import itertools
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

BUILD = Path(__file__).resolve().parents[2] / "build"
_PLACES = [BUILD / "minio/bin", BUILD / "nginx/usr/sbin", os.environ.get("PATH", ""), "/usr/sbin"]

ACCESS_KEY = "stoker-test-key"
SECRET_KEY = "stoker-test-secret"


def find_program(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join(map(str, _PLACES)))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def sealed_environment(folder: Path) -> dict[str, str | None]:
    """The variables to set, or with None to remove, so that no credentials of this machine are
    found, no metadata service is asked, and s3:// and gs:// lead to a closed port of loopback."""
    theirs = ("AWS_", "GOOGLE_", "STOKER_AWS_", "STOKER_GCS_")
    removed = [name for name in os.environ if name.startswith(theirs)]
    nowhere = f"http://127.0.0.1:{free_port()}"
    return dict.fromkeys(removed) | {
        "AWS_CONFIG_FILE": str(folder / "aws-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "aws-credentials"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": nowhere,
        "BOTO_CONFIG": str(folder / "boto"),
        "CLOUDSDK_CONFIG": str(folder / "gcloud"),
        "STORAGE_EMULATOR_HOST": nowhere,
        "no_proxy": ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1,localhost"])),
    }


@contextlib.contextmanager
def _running(
    command: list[str], environment: dict[str, str], log: Path, is_ready: Callable[[], object]
) -> Iterator[None]:
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while True:
            with contextlib.suppress(OSError):
                if is_ready():
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield
    finally:
        process.kill()
        process.wait()


def _signature(time_stamp: str, service: str, canonical: list[str]) -> str:
    scope = [time_stamp[:8], "us-east-1", service, "aws4_request"]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{SECRET_KEY}".encode()
    for part in [*scope, f"AWS4-HMAC-SHA256\n{time_stamp}\n{'/'.join(scope)}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def _now_and_credential(service: str) -> tuple[str, str]:
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return now, f"{ACCESS_KEY}/{now[:8]}/us-east-1/{service}/aws4_request"


class Minio:
    def __init__(self, port: int) -> None:
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self._names = (f"bucket-{number}" for number in itertools.count())

    @classmethod
    @contextlib.contextmanager
    def running(cls, program: str, folder: Path) -> Iterator["Minio"]:
        minio = cls(free_port())
        environment = {
            "HOME": str(folder),
            "PATH": os.defpath,
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "CI": "true",  # Or it sets gigabytes of buffers aside.
        }
        command = [program, "server", "--quiet", "--address", f"127.0.0.1:{minio.port}"]
        command.append(str(folder / "objects"))
        with _running(command, environment, folder / "minio.log", lambda: minio.call("GET", "/")):
            yield minio

    def environment(self, endpoint: str | None = None) -> dict[str, str]:
        """The variables that lead s3:// here, or to a proxy in front."""
        return {
            "AWS_ENDPOINT_URL": endpoint or self.url,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        }

    def call(
        self, method: str, path: str, body: bytes = b"", query: str = "", service: str = "s3"
    ) -> bytes:
        """A signed request. Raises OSError unless it succeeds."""
        now, credential = _now_and_credential(service)
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": f"127.0.0.1:{self.port}", "x-amz-content-sha256": digest}
        headers["x-amz-date"] = now
        names = ";".join(headers)
        lines = [f"{name}:{value}" for name, value in headers.items()]
        canonical = [method, quote(path), query, *lines, "", names, digest]
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={names}, "
            f"Signature={_signature(now, service, canonical)}"
        )
        if service == "sts":
            headers["content-type"] = "application/x-www-form-urlencoded"
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, quote(path) + (query and f"?{query}"), body, headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 300:
            raise OSError(f"{method} {path}: {response.status} {answer!r}")
        return answer

    def bucket(self, folder: Path | None = None, public: bool = False, name: str = "") -> str:
        """Makes a bucket with a copy of the folder's files, and returns its name."""
        name = name or next(self._names)
        self.call("PUT", f"/{name}")
        if public:
            policy = (
                '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", '
                '"Action": ["s3:GetObject", "s3:ListBucket"], '
                f'"Resource": ["arn:aws:s3:::{name}", "arn:aws:s3:::{name}/*"]}}]}}'
            )
            self.call("PUT", f"/{name}", policy.encode(), "policy=")
        if folder is not None:
            self.upload(folder, name)
        return name

    def upload(self, folder: Path, bucket: str) -> None:
        def put(file: Path) -> None:
            self.call("PUT", f"/{bucket}/{file.relative_to(folder)}", file.read_bytes())

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(put, filter(Path.is_file, folder.rglob("*"))))

    def presigned(self, path: str, port: int | None = None, seconds: int = 3600) -> str:
        now, credential = _now_and_credential("s3")
        host = f"127.0.0.1:{port or self.port}"
        query = (
            f"X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={quote(credential, safe='')}"
            f"&X-Amz-Date={now}&X-Amz-Expires={seconds}&X-Amz-SignedHeaders=host"
        )
        canonical = ["GET", quote(path), query, f"host:{host}", "", "host", "UNSIGNED-PAYLOAD"]
        return f"http://{host}{path}?{query}&X-Amz-Signature={_signature(now, 's3', canonical)}"

    def temporary_credentials(self) -> dict[str, str]:
        form = b"Action=AssumeRole&Version=2011-06-15&DurationSeconds=3600"
        answer = self.call("POST", "/", form, service="sts").decode()
        return dict(re.findall(r"<(AccessKeyId|SecretAccessKey|SessionToken)>([^<]*)", answer))


_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 1000; }}
http {{
  access_log off;
  client_body_temp_path temporary; proxy_temp_path temporary; fastcgi_temp_path temporary;
  uwsgi_temp_path temporary; scgi_temp_path temporary;
  server {{
    listen 127.0.0.1:{port};
    listen 127.0.0.1:{tls_port} ssl;
    ssl_certificate certificate.pem;
    ssl_certificate_key key.pem;
    root files;
    autoindex on;
    sendfile on;
    absolute_redirect off;
    location /private/ {{ alias files/; auth_basic private; auth_basic_user_file passwords; }}
    location /without-ranges/ {{ alias files/; max_ranges 0; }}
    location ~ ^/moved(/.*) {{ return 302 $1; }}
    location ~ ^/to-http(/.*) {{ return 302 http://127.0.0.1:{port}$1; }}
  }}
}}
"""


class Nginx:
    """Serves `files` at / and, with the quirks that their names say, at /private (for `LOGIN`),
    /without-ranges, /moved and /to-http."""

    LOGIN = "reader:open-sesame"

    def __init__(self, folder: Path) -> None:
        self.port, self.tls_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.tls_url = f"https://127.0.0.1:{self.tls_port}"
        self.files = folder / "files"
        self.certificate = folder / "certificate.pem"

    @classmethod
    @contextlib.contextmanager
    def running(cls, program: str, folder: Path) -> Iterator["Nginx"]:
        nginx = cls(folder)
        nginx.files.mkdir()
        (folder / "passwords").write_text(cls.LOGIN.replace(":", ":{PLAIN}"))
        (folder / "nginx.conf").write_text(_NGINX.format(port=nginx.port, tls_port=nginx.tls_port))
        make_certificate = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
            "-out certificate.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(make_certificate.split(), cwd=folder, check=True, capture_output=True)

        def is_ready() -> bool:
            socket.create_connection(("127.0.0.1", nginx.port)).close()
            return True

        command = [program, "-e", "stderr", "-p", f"{folder}/", "-c", "nginx.conf"]
        with _running(command, {}, folder / "nginx.log", is_ready):
            yield nginx

    def serve(self, folder: Path) -> str:
        """Makes a folder visible, and returns its path on the server, such as "/3"."""
        name = str(len(list(self.files.iterdir())))
        (self.files / name).symlink_to(folder)
        return f"/{name}"
