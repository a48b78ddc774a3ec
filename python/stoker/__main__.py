"""The commands `stoker` and `stokerd`, which are programs inside the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from stoker import _core


def _exec_program(name: str) -> NoReturn:
    program = Path(_core.__file__).parent / "bin" / name
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [name, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{name}: cannot run {program}: {error.strerror} (install Stoker again)")


def stoker() -> NoReturn:
    _exec_program("stoker")


def stokerd() -> NoReturn:
    _exec_program("stokerd")


if __name__ == "__main__":
    stoker()
