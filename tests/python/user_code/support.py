"""Datasets and ways to load them. Workers import this, so it must stay free of pytest and torch."""

import os
import signal
import sys
import time
from pathlib import Path

import stoker as st
from tests.cli.processes import wait_for


class Made:
    """Sample i is `make(i)`."""

    def __init__(self, size, make):
        self.size, self.make = size, make

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.make(index)


def first_time(marker):
    """Whether no process has passed here before."""
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def misbehave(how):
    if how == "exit":
        os._exit(3)
    if how == "hang":
        time.sleep(3600)
    os.kill(os.getpid(), getattr(signal, how))


def heartbeat():
    """In a worker, its heartbeat: the second word of its ring, as in shm/ring_layout.hpp."""
    ring = 4  # As in workers/launch.hpp.
    assert "stoker-ring" in os.readlink(f"/proc/self/fd/{ring}")
    return int.from_bytes(os.pread(ring, 8, 8), sys.byteorder)


def wait_for_heartbeats():
    """Returns only if something keeps this worker's heartbeat going meanwhile."""
    enough = heartbeat() + 20
    wait_for(lambda: heartbeat() >= enough)


def on_host(batch):
    return {
        name: batch.to_host(name) if batch.has_tensor(name) else batch.bytes(name)
        for name in batch.fields
    } | {"index": batch.index}


def load(pipeline, epochs=(0,), **options):
    """Each batch as a dict of copies."""
    with st.Loader(pipeline, **{"workers": 1, "device": "cpu", **options}) as loader:
        return [on_host(batch) for epoch in epochs for batch in loader.epoch(epoch)]


def plain(batches):
    """In a form that == compares."""
    return [
        {name: rows if isinstance(rows, list) else rows.tolist() for name, rows in batch.items()}
        for batch in batches
    ]
