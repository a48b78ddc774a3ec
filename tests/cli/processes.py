"""Watches running programs through /proc."""

import time
from pathlib import Path


def wait_for(condition, seconds=20):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.005)
    return value


def _status(pid):
    """A process's state and its parent's id, or None if it has gone."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except (OSError, ValueError):
        return None
    return state, int(parent)


def is_running(pid):
    status = _status(pid)
    return status is not None and status[0] not in "ZX"


def children_of(pid):
    everyone = [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]
    return [child for child in everyone if (status := _status(child)) and status[1] == pid]
