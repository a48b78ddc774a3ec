"""Runs small distributed jobs on loopback.

A job is a function in a module of its own. One interpreter imports that module, which takes
seconds, and then forks the ranks of each job. To run some jobs only:

    python -m tests.python.frameworks.jobs MODULE FOLDER [JOB...]
"""

import atexit
import ctypes
import importlib
import json
import os
import re
import signal
import socket
import sys
import time
import traceback
from pathlib import Path

_SECONDS = 200


def job(world=2, fails=None):
    """Marks a function of the rank. `fails` maps a rank to what it must say as it exits with 1."""

    def mark(function):
        function.world, function.fails = world, fails or {}
        return function

    return mark


def run_jobs(module, folder):
    from tests.python.package import run_python

    env = {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    env |= {"HF_HUB_OFFLINE": "1", "OPENBLAS_NUM_THREADS": "1"}
    run_python("-m", __name__, f"{__package__}.{module}", folder, env=env)


def manifest(name, rows):
    """Writes a manifest in the job's folder. Each rank has its own copy."""
    file = Path(f"{name}.{os.getpid()}.jsonl")
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


def _be_rank(function, rank, port):
    signal.alarm(_SECONDS)
    log = os.open(f"{rank}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for descriptor in (1, 2):
        os.dup2(log, descriptor)
    if function.world > 1:
        variables = {"RANK": rank, "LOCAL_RANK": rank, "MASTER_ADDR": "127.0.0.1"}
        variables |= {"WORLD_SIZE": function.world, "LOCAL_WORLD_SIZE": function.world}
        os.environ.update({name: str(value) for name, value in variables.items()})
        os.environ["MASTER_PORT"] = str(port)
    try:
        function(rank)
        atexit._run_exitfuncs()
        sys.stdout.flush()
        ctypes.CDLL(None).exit(0)
    except BaseException:
        traceback.print_exc()
    os._exit(2)


def _problems_of(function):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    processes = [os.fork() or _be_rank(function, rank, port) for rank in range(function.world)]
    for rank, process in enumerate(processes):
        status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        said, expected = Path(f"{rank}.log").read_text(), function.fails.get(rank)
        is_noisy = expected is None and "stoker.Error" in said
        if status != int(expected is not None) or is_noisy or not re.search(expected or "", said):
            yield f"{function.__name__}: rank {rank} exited with {status}:\n{said[-4000:]}"


def main(module, folder, *names):
    found = vars(importlib.import_module(module)).values()
    jobs = [each for each in found if callable(each) and "fails" in getattr(each, "__dict__", ())]
    assert jobs
    problems = []
    for function in [each for each in jobs if not names or each.__name__ in names]:
        os.makedirs(Path(folder, function.__name__))
        os.chdir(Path(folder, function.__name__))
        start = time.monotonic()
        problems += _problems_of(function)
        print(f"{function.__name__}: {time.monotonic() - start:.1f} s", flush=True)
    print(*problems, sep="\n", flush=True)
    os._exit(len(problems) > 0)  # Unloading the frameworks would take seconds.


if __name__ == "__main__":
    main(*sys.argv[1:])
