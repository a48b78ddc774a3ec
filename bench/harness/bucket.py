"""The ImageNet recipe from MinIO, with a delay before each request, beside LitData."""

import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.support import servers

from . import programs, recipes
from .plan import Contender, Job, Program, Setup

LATENCY_SECONDS = 0.03
_SHUFFLE = {"block": 64, "window": 64}
_SCRIPTS = Path(__file__).parent.parent / "yardsticks"


@dataclass(frozen=True)
class Server:
    minio: servers.Minio
    port: int
    """That of the delay, which every measurement goes through."""
    scratch: Path

    def launcher(self) -> list[str]:
        """Runs a command so that s3:// leads here, and no library looks for anything elsewhere."""
        variables = servers.sealed_environment(self.scratch)
        variables |= self.minio.environment(f"http://127.0.0.1:{self.port}")
        variables |= {"AWS_DEFAULT_REGION": "us-east-1", "LITDATA_DISABLE_VERSION_CHECK": "1"}
        removed = [f"--unset={name}" for name, value in variables.items() if value is None]
        return ["env", *removed, *(f"{name}={value}" for name, value in variables.items() if value)]


_servers: dict[Path, Server] = {}


def server(setup: Setup) -> Server:
    """Started on first use, and stopped when the benchmark ends."""
    if setup.scratch not in _servers:
        folder = setup.scratch / "minio"
        folder.mkdir()
        program = servers.find_program("minio") or "minio"
        minio = setup.cleanup.enter_context(servers.Minio.running(program, folder))
        command = [
            sys.executable,
            str(_SCRIPTS / "delay.py"),
            str(minio.port),
            str(LATENCY_SECONDS),
        ]
        delay = setup.cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        setup.cleanup.callback(delay.kill)
        assert delay.stdout is not None
        _servers[setup.scratch] = Server(minio, int(delay.stdout.readline()), folder)
    return _servers[setup.scratch]


def _local_shards(setup: Setup) -> Path:
    return Path(recipes.training_from_tar(setup)["source"]["path"]).parent


@functools.cache
def _uploaded(serving: Server, folder: Path, _purpose: str = "") -> str:
    """The name of a new bucket with the folder's files."""
    name = serving.minio.bucket(folder)
    os.sync()
    return name


def _pipeline(setup: Setup, job: Job, folder: str) -> str:
    pipeline = recipes.training_from_tar(setup)
    pipeline.update(shuffle=_SHUFFLE, last_batch="keep")
    pipeline["source"]["path"] = f"{folder}/*.shard"
    return programs.write_pipeline(setup, job, pipeline)


def _on_disk(setup: Setup, job: Job) -> str:
    return _pipeline(setup, job, str(_local_shards(setup)))


def _in_bucket(setup: Setup, job: Job) -> str:
    return _pipeline(setup, job, f"s3://{_uploaded(server(setup), _local_shards(setup))}")


def _with_listings(setup: Setup, job: Job) -> str:
    serving = server(setup)
    name = _uploaded(serving, _local_shards(setup), "with listings")
    pipeline = _pipeline(setup, job, f"s3://{name}")

    def store(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=setup.scratch) as cache:
            command = [*serving.launcher(), f"STOKER_CACHE_DIR={cache}", str(setup.bin / "stoker")]
            subprocess.run(
                [*command, "index", pipeline, "-o", folder], check=True, stdout=sys.stderr
            )
        serving.minio.upload(folder, name)

    recipes.made_once(setup, "listings", store)
    return pipeline


def _converted(setup: Setup, _job: Job) -> str:
    def convert(folder: Path) -> None:
        script = [sys.executable, str(_SCRIPTS / "litdata_convert.py")]
        command = [*server(setup).launcher(), *script, str(setup.images), str(folder)]
        subprocess.run(command, check=True, stdout=sys.stderr)

    return f"s3://{_uploaded(server(setup), recipes.made_once(setup, 'litdata', convert))}"


def _epochs(data: Callable[[Setup, Job], str]) -> Program:
    def command(setup: Setup, jobs: Sequence[Job]) -> list[str]:
        (job,) = jobs
        script = [*server(setup).launcher(), *programs.python_module(setup, "bench.epochs")]
        settings = map(str, (setup.scratch, job.workers, setup.seconds))
        return [*script, *settings, *job.contender.arguments, data(setup, job)]

    return Program(command, extra_seconds=120)


def _ceiling(setup: Setup, _jobs: Sequence[Job]) -> list[str]:
    serving, shards = server(setup), _local_shards(setup)
    name = _uploaded(serving, shards)
    objects = [
        f"{file.stat().st_size}:{serving.minio.presigned(f'/{name}/{file.name}', serving.port)}"
        for file in shards.glob("*.shard")
    ]
    return [sys.executable, str(_SCRIPTS / "server_ceiling.py"), str(setup.files), *objects]


def _needs_minio(_setup: Setup) -> str | None:
    return None if servers.find_program("minio") else "minio is not on the PATH, nor in build/"


def _stoker(
    name: str, title: str, data: Callable[[Setup, Job], str], epochs: str, yardstick: str
) -> Contender:
    def obstacle(setup: Setup) -> str | None:
        return _needs_minio(setup) or programs.needs_package(setup)

    title, arguments = f"Stoker, {title}", (epochs, "stoker")
    return Contender(name, title, _epochs(data), arguments, obstacle, yardstick=yardstick)


def _litdata(name: str, title: str, epochs: str, yardstick: str) -> Contender:
    def obstacle(setup: Setup) -> str | None:
        missing = None if importlib.util.find_spec("litdata") else "not installed: litdata"
        return _needs_minio(setup) or programs.needs_pytorch(setup) or missing

    title, arguments = f"LitData, {title}", (epochs, "litdata")
    return Contender(name, title, _epochs(_converted), arguments, obstacle, yardstick=yardstick)


CONTENDERS = [
    _stoker("bucket-first", "first epoch from a bucket", _in_bucket, "first", "server"),
    _stoker("bucket-listed", "the same with stored listings", _with_listings, "first", "server"),
    _litdata("litdata-first", "first epoch from a bucket", "first", "bucket-first"),
    _stoker("bucket-later", "later epochs from the cache", _in_bucket, "later", "local-later"),
    _stoker("local-later", "later epochs from local shards", _on_disk, "later", "local-later"),
    _litdata("litdata-later", "later epochs from its cache", "later", "bucket-later"),
    Contender(
        "server", "MinIO, sending only", Program(_ceiling), (), _needs_minio, has_workers=False
    ),
]
