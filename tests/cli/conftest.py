import itertools
import os
import subprocess

import pytest

from tests.cli import inputs
from tests.cli.outputs import parse_lines


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    """`folder_of(n)` is an image folder of n samples, which tests share and must not change."""
    made = {}

    def get(count):
        if count not in made:
            made[count] = inputs.make_folder(tmp_path_factory.mktemp("images"), count)
        return made[count]

    return get


@pytest.fixture
def pipeline(tmp_path):
    """`pipeline(folder, ops, **keys)` writes a pipeline file."""
    files = (tmp_path / f"pipeline{number}.json" for number in itertools.count())
    return lambda *arguments, **keys: inputs.write_pipeline(next(files), *arguments, **keys)


@pytest.fixture(scope="session")
def run(stoker):
    """`stoker run`, on the CPU with one worker unless later flags say otherwise."""

    def call(file, *flags, **keywords):
        return stoker("run", file, "--device", "cpu", "--workers", 1, *flags, **keywords)

    return call


@pytest.fixture(scope="session")
def digests(run):
    return lambda *arguments, **keywords: parse_lines(
        run(*arguments, "--digest", **keywords).stdout
    )


@pytest.fixture
def start(bin_folder):
    """Starts an endless `stoker run --digest` in a process group of its own, and ends it after."""
    started = []

    def call(file, *flags, env=None, **keywords):
        endless = ["--digest", "--epochs", 10**9, "--device", "cpu", "--workers", 2]
        started.append(
            subprocess.Popen(
                [str(word) for word in (bin_folder / "stoker", "run", file, *endless, *flags)],
                **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **keywords},
                env={**os.environ, **(env or {})},
                text=True,
                start_new_session=True,
            )
        )
        return started[-1]

    yield call
    for process in started:
        with process:
            process.kill()
