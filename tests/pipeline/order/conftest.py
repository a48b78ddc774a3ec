import itertools
import json

import pytest

from tests.cli.outputs import error_line, parse_lines


@pytest.fixture
def pipeline(tmp_path):
    """`pipeline(rows, fields, **keys)` writes a manifest and a pipeline file that reads it."""
    folders = (tmp_path / str(number) for number in itertools.count())

    def write(rows, fields=None, **keys):
        folder = next(folders)
        folder.mkdir()
        (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        spec = {
            "source": {"type": "manifest", "path": "rows.jsonl"},
            "fields": fields or {"x": {}},
            **({} if "batch_tokens" in keys else {"batch_size": 50}),
            **keys,
        }
        (folder / "pipeline.json").write_text(json.dumps(spec))
        return folder / "pipeline.json"

    return write


@pytest.fixture
def run(stoker):
    def call(file, *flags, device="cpu", workers=1, **keywords):
        return stoker(
            "run", file, "--device", device, "--workers", workers, "--digest", *flags, **keywords
        )

    return call


@pytest.fixture
def digests(run):
    return lambda *arguments, **keywords: parse_lines(run(*arguments, **keywords).stdout)


@pytest.fixture
def refusal(run):
    return lambda *arguments: error_line(run(*arguments, check=False), 2)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.json"
