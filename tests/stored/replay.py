"""What recording and testing share."""

import hashlib
import json
from pathlib import Path

import pytest

from tests.cli.outputs import parse_lines

STORED_FOLDER = "/data"
KEYS = ["epoch", "step", "index", "crc32"]


def stored(kind):
    """Every release's records of one kind, as the parameters of a test."""
    return [
        pytest.param(record, id=f"{file.parent.name}-{record['name']}")
        for file in sorted(Path(__file__).parent.glob(f"*/{kind}.jsonl"))
        for record in parse_lines(file.read_text())
    ]


def command(file, bin_folder):
    is_own = "my.spirals" in file.read_text()
    worker = ["--worker-program", bin_folder / "stoker-example-worker"] if is_own else []
    return ["run", file, "--device", "cpu", "--workers", 1, *worker]


def batches_after(stoker, file, state, bin_folder):
    """A digest of each batch up to the end of the second epoch: for one rank, and one of two."""
    digests = {}
    for shard in ["0/1", "1/2"]:
        flags = ["--resume", state, "--epochs", 2, "--shard", shard, "--digest"]
        lines = parse_lines(stoker(*command(file, bin_folder), *flags).stdout)
        texts = [json.dumps([line[key] for key in KEYS], sort_keys=True) for line in lines]
        digests[shard] = [hashlib.sha256(text.encode()).hexdigest()[:8] for text in texts]
    return digests
