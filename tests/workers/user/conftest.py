import json
import shutil

import numpy as np
import pytest

from tests.cli.outputs import error_line, parse_lines


@pytest.fixture
def worker(bin_folder):
    return bin_folder.parent / "tests" / "extended_worker"


@pytest.fixture
def run(stoker, worker, tmp_path):
    """A field is given as its column, and then its ops, each a name or an object."""

    def call(source, fields, *flags, device="cpu", check=True, env=None, **keys):
        fields = {
            name: {"from": column, "ops": [{"op": op} if isinstance(op, str) else op for op in ops]}
            for name, (column, *ops) in fields.items()
        }
        file = tmp_path / "pipeline.json"
        file.write_text(json.dumps({"source": source, "fields": fields, "seed": 7} | keys))
        flags = ["--device", device, "--workers", 2, "--worker-program", worker, *flags]
        return stoker("run", file, "--digest", *flags, check=check, env=env)

    return call


@pytest.fixture
def digests(run):
    return lambda *arguments, **keys: parse_lines(run(*arguments, **keys).stdout)


@pytest.fixture
def load(digests, device, tmp_path):
    """Every batch, as its digest and the arrays that were dumped."""

    def call(*arguments, **keys):
        dump = tmp_path / "dump"
        shutil.rmtree(dump, ignore_errors=True)
        batches = digests(*arguments, "--dump", dump, device=device, **keys)
        for file in dump.iterdir():
            number, name = file.stem.split(".")
            batches[int(number)][name] = np.load(file)
        assert batches
        return batches

    return call


@pytest.fixture
def error(run):
    return lambda status, *given, **keys: error_line(run(*given, check=False, **keys), status)
