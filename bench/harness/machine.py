"""The machine that the figures belong to."""

import json
import os
import platform
import subprocess
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Machine:
    cpu: str
    cores: int
    gpus: list[str] | None
    """Their names; None if `stoker doctor` gave no answer."""
    versions: dict[str, str] = field(default_factory=dict)


def confine_to_cores(count: int) -> None:
    """Confines this process, and all that it starts, to the first `count` of its cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def describe_machine(stoker: Path) -> Machine:
    machine = Machine(_cpu_model(), len(os.sched_getaffinity(0)), gpus=None)
    machine.versions = {"Linux": platform.release(), "Python": platform.python_version()}
    try:
        answer = subprocess.run([stoker, "doctor", "--json"], capture_output=True, timeout=60)
        doctor = json.loads(answer.stdout)
        machine.versions["Stoker"] = doctor["version"]
        machine.gpus = [gpu["name"] for gpu in doctor["gpus"]]
    except (OSError, subprocess.TimeoutExpired, ValueError, KeyError):
        pass  # The yardsticks can still run, and Stoker's own runs will show what is wrong.
    return machine


def _cpu_model() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        key, _, value = line.partition(":")
        if key.strip() == "model name":
            return value.strip()
    return platform.machine()
