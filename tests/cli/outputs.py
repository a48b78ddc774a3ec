"""Reads what `stoker` prints and writes."""

import json

import numpy as np


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def indices(digests):
    return [index for digest in digests for index in digest["index"]]


def dumped(folder, field):
    """A field's rows, over all the batches."""
    return np.concatenate([np.load(file) for file in sorted(folder.glob(f"*.{field}.npy"))])


def error_line(done, status):
    """The one error line of a command that must have failed with this status."""
    assert done.returncode == status, done.stderr
    errors = [line for line in done.stderr.splitlines() if line.startswith("stoker: error: ")]
    assert errors == done.stderr.splitlines()[-1:] != []
    return errors[0]
