"""Runs one program and hands over its lines of JSON as they come."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
from collections.abc import Generator
from typing import IO, Any

_STDERR_LINES_KEPT = 12


class ProcessError(Exception):
    pass


def run_for_results(
    command: list[str], count: int, timeout: float
) -> Generator[dict[str, Any], None, None]:
    """Yields `count` objects, allowing `timeout` seconds for each, and expects a clean exit.

    However it ends, the program and any workers it started are gone afterwards.
    """
    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=stderr,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            raise ProcessError(f"could not start {command[0]}: {error.strerror}") from error
        try:
            yield from _read_results(process, count, timeout)
        except ProcessError as error:
            stderr.seek(0)
            last_words = stderr.read().splitlines()[-_STDERR_LINES_KEPT:]
            raise ProcessError("\n".join([str(error), *last_words])) from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _read_results(
    process: subprocess.Popen[str], count: int, timeout: float
) -> Generator[dict[str, Any], None, None]:
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    threading.Thread(target=_forward, args=(process.stdout, lines), daemon=True).start()
    received = 0
    try:
        while received < count and (line := lines.get(timeout=timeout)) is not None:
            yield _parse(line)
            received += 1
        status = process.wait(timeout)
    except (queue.Empty, subprocess.TimeoutExpired):
        raise ProcessError(f"timed out after {timeout:g} s") from None
    if status != 0:
        raise ProcessError(f"exit status {status}" if status > 0 else f"killed by signal {-status}")
    if received < count:
        raise ProcessError("ended without printing a result")


def _forward(stdout: IO[str], lines: queue.SimpleQueue[str | None]) -> None:
    """Passes on each JSON object as one string, even if it was printed over several lines."""
    with stdout:
        pending = ""
        for line in stdout:
            if pending or line.startswith("{"):  # Libraries print banners too.
                pending += line
                if not line[0].isspace() and line.rstrip().endswith("}"):
                    lines.put(pending)
                    pending = ""
    lines.put(None)


def _parse(text: str) -> dict[str, Any]:
    try:
        result: dict[str, Any] = json.loads(text)
    except ValueError:
        raise ProcessError(f"expected a JSON object, found {text[:200]!r}") from None
    return result
