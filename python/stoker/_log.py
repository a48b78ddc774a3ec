"""Stoker's log, for the parts that are in Python."""

import os
import sys

_LEVELS = ("trace", "debug", "info", "warn", "warning", "err", "error", "critical", "off")


def log(message: str, level: str = "info") -> None:
    """Writes a line as the library does."""
    least = os.environ.get("STOKER_LOG", "")
    if _LEVELS.index(level) >= _LEVELS.index(least if least in _LEVELS else "info"):
        prefix = "" if level == "info" else f"{level}: "
        print(f"stoker: {prefix}{message}\n", end="", file=sys.stderr)
