"""Turns an exception from the user's code into the kind and the message that a worker reports."""

from __future__ import annotations

import os
import traceback

from stoker._code.public import BadData, IoFault
from stoker._code.values import UnfitError
from stoker._errors import TRACEBACK

_OWN_FOLDER = os.path.dirname(__file__) + os.sep
_LONGEST_SUMMARY = 1000
_LONGEST_TRACEBACK = 6000

# Storage errors that a retry would not fix.
_LASTING = (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError)


class ExplainedError(Exception):
    """An error that is already explained. Its arguments are the kind and the message."""


def explain(error: BaseException) -> tuple[str, str]:
    """Returns the kind, which is "BadData", "IoFault", "LastingFault" or "", and a message."""
    if isinstance(error, ExplainedError):
        return error.args[0], error.args[1]
    kind = _kind_of(error)
    if isinstance(error, UnfitError | BadData) and str(error):
        message = str(error)
    else:
        message = "".join(traceback.format_exception_only(error)).strip().replace("\n", " ")
    message = message[:_LONGEST_SUMMARY]
    if kind != "BadData" and not isinstance(error, UnfitError):
        message += f"\n{TRACEBACK}\n{_traceback_of(error)}"
    return kind, message.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def _kind_of(error: BaseException) -> str:
    if isinstance(error, BadData):
        return "BadData"
    if isinstance(error, IoFault):
        return "IoFault"
    # Pillow reports a bad file with several types of exception, but never with an errno.
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    from_pillow = frames and frames[-1].f_globals.get("__name__", "").startswith("PIL.")
    is_about_content = (
        isinstance(error, SyntaxError | EOFError)
        or (isinstance(error, OSError) and error.errno is None)
        or type(error).__name__ == "DecompressionBombError"
    )
    if from_pillow and is_about_content:
        return "BadData"
    if isinstance(error, _LASTING):
        return "LastingFault"
    return "IoFault" if isinstance(error, OSError) else ""


def _traceback_of(error: BaseException) -> str:
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(_OWN_FOLDER)]
    text = "".join(shown.format()).removeprefix("Traceback (most recent call last):\n").rstrip()
    if len(text) <= _LONGEST_TRACEBACK:
        return text
    half = _LONGEST_TRACEBACK // 2
    return f"{text[:half]}\n  ...\n{text[-half:]}"
