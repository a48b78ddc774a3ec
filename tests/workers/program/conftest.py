import json
import shutil

import numpy as np
import pytest

from tests.pipeline.pixels.runs import SEED


@pytest.fixture
def pipeline(tmp_path):
    """Writes a pipeline file. A field is given as its column, and then its ops."""

    def write(source, fields, **keys):
        fields = {name: {"from": column, "ops": ops} for name, (column, *ops) in fields.items()}
        file = tmp_path / "pipeline.json"
        file.write_text(json.dumps({"source": source, "fields": fields, "seed": SEED} | keys))
        return file

    return write


@pytest.fixture
def load(stoker, device, pipeline, tmp_path):
    """Every batch, as its digest and the arrays that were dumped."""

    def run(source, fields, *flags, **keys):
        dump = tmp_path / "dump"
        shutil.rmtree(dump, ignore_errors=True)
        flags = ["--device", device, "--digest", "--dump", dump, *(flags or ["--workers", 2])]
        done = stoker("run", pipeline(source, fields, **keys), *flags)
        batches = [json.loads(line) for line in done.stdout.splitlines()]
        for file in dump.iterdir():
            number, name = file.stem.split(".")
            batches[int(number)][name] = np.load(file)
        assert batches
        return batches

    return run


@pytest.fixture
def fault(stoker, pipeline):
    """The exit status and the last line of a run that fails."""

    def run(source, fields, **keys):
        file = pipeline(source, fields, **keys)
        done = stoker("run", file, "--device", "cpu", "--workers", 1, check=False)
        return done.returncode, done.stderr.splitlines()[-1]

    return run
