"""The script that a worker runs: boot.py MODULE_FILE --worker NUMBER --parent PID

It connects to the pool before it imports anything slow, including Stoker's own package, so that the
pool does not take it for hung.
"""

import importlib.util
import os
import sys
from typing import Any

# The pool gives a worker the `worker_descriptors` of launch.py in order, starting at this number.
_FIRST_DESCRIPTOR = 8


def _start(worker: Any) -> object:
    worker.begin_slow()
    try:
        import mmap
        import pickle

        with mmap.mmap(_FIRST_DESCRIPTOR, 0, access=mmap.ACCESS_COPY) as job_file:
            sys.path[:], sys.argv[:], folder = pickle.loads(job_file)
        if folder is not None and os.path.isdir(folder):
            os.chdir(folder)
        from stoker._code.worker import start

        return start(worker, _FIRST_DESCRIPTOR)
    finally:
        worker.end_slow()


def _explain(error: BaseException) -> tuple[str, str]:
    faults = sys.modules.get("stoker._code.faults")
    return faults.explain(error) if faults else ("", f"a worker cannot import Stoker: {error!a}")


def _main() -> None:
    file, *arguments = sys.argv[1:]
    spec = importlib.util.spec_from_file_location("stoker._worker", file)
    assert spec is not None and spec.loader is not None
    worker = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(worker)
    # A thread of the user's must not keep the process alive.
    os._exit(worker.serve([sys.executable, *arguments], lambda: _start(worker), _explain))


if __name__ == "__main__":
    _main()
