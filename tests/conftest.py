"""Fixtures for testing Stoker through its programs.

Test files are not on the import path. A module beside them is imported by its whole name:
`from tests.pixels import reference`.
"""

import json
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pytest

from tests.support import servers
from tests.support.proxy import Proxy

ROOT = Path(__file__).resolve().parents[1]

Stoker = Callable[..., subprocess.CompletedProcess[str]]


@pytest.fixture(scope="session")
def bin_folder() -> Path:
    folder = Path(os.environ.get("STOKER_BIN", ROOT / "build" / "bin")).resolve()
    if not (folder / "stoker").exists():
        pytest.fail(f"{folder} has no stoker program: run ./dev build, or set STOKER_BIN")
    return folder


@pytest.fixture(scope="session")
def stoker(bin_folder: Path) -> Stoker:
    """Runs `stoker`. `env` adds to the environment; other keywords go to `subprocess.run`."""

    def run(
        *arguments: object,
        check: bool = True,
        env: Mapping[str, str] | None = None,
        timeout: float = 120,
        **keywords: Any,
    ) -> subprocess.CompletedProcess[str]:
        command = [str(bin_folder / "stoker"), *map(str, arguments)]
        done = subprocess.run(
            command,
            check=False,
            env={**os.environ, **(env or {})},
            timeout=timeout,
            capture_output=True,
            text=True,
            **keywords,
        )
        if check and done.returncode != 0:
            pytest.fail(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr}")
        return done

    return run


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of public test files."""
    if not os.environ.get("STOKER_TEST_DATA"):
        pytest.skip("STOKER_TEST_DATA does not name the folder of public test files")
    return Path(os.environ["STOKER_TEST_DATA"]).resolve(strict=True)


@pytest.fixture(scope="session")
def gpu(stoker: Stoker) -> None:
    """Skips without a GPU, or fails if STOKER_REQUIRE_GPU is 1."""
    if json.loads(stoker("doctor", "--json", check=False).stdout)["gpus"]:
        return
    if os.environ.get("STOKER_REQUIRE_GPU") == "1":
        pytest.fail("STOKER_REQUIRE_GPU is set, but Stoker finds no GPU")
    pytest.skip("no GPU")


@pytest.fixture(scope="session")
def arrow(bin_folder: Path) -> None:
    """Skips if the build has no Arrow, or fails if STOKER_REQUIRE_ARROW is 1."""
    if any(bin_folder.parent.glob("lib/stoker-*/arrow.so")):
        return
    if os.environ.get("STOKER_REQUIRE_ARROW") == "1":
        pytest.fail("STOKER_REQUIRE_ARROW is set, but the build has no Arrow")
    pytest.skip("the build has no Arrow (pip install pyarrow, and build again)")


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request: pytest.FixtureRequest) -> str:
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return str(request.param)


@pytest.fixture(scope="session", autouse=True)
def _sealed_from_clouds(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        for name, value in servers.sealed_environment(tmp_path_factory.mktemp("cloud")).items():
            if value is None:
                patch.delenv(name)
            else:
                patch.setenv(name, value)
        yield


def _server_program(name: str) -> str:
    """Skips without it, or fails if STOKER_REQUIRE_SERVERS is 1."""
    if program := servers.find_program(name):
        return program
    if os.environ.get("STOKER_REQUIRE_SERVERS") == "1":
        pytest.fail(f"STOKER_REQUIRE_SERVERS is set, but there is no {name}")
    pytest.skip(f"no {name}")


@pytest.fixture(scope="session")
def minio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[servers.Minio]:
    with servers.Minio.running(
        _server_program("minio"), tmp_path_factory.mktemp("minio")
    ) as server:
        yield server


@pytest.fixture(scope="session")
def nginx(tmp_path_factory: pytest.TempPathFactory) -> Iterator[servers.Nginx]:
    with servers.Nginx.running(
        _server_program("nginx"), tmp_path_factory.mktemp("nginx")
    ) as server:
        yield server


@pytest.fixture
def s3(minio: servers.Minio, monkeypatch: pytest.MonkeyPatch) -> Iterator[Proxy]:
    """A proxy in front of MinIO, to which s3:// leads during this test."""
    monkeypatch.delenv("STOKER_AWS_BOTOCORE", raising=False)
    with Proxy(minio.port) as proxy:
        for name, value in minio.environment(proxy.url).items():
            monkeypatch.setenv(name, value)
        yield proxy


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Lets `-m gpu` select every test that uses the `gpu` fixture."""
    for item in items:
        if "gpu" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.gpu)
