"""Prepares a worker's fresh interpreter to run the pipeline's Python code."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from stoker._code import generators, pickles
from stoker._code.host import Host, Job
from stoker._code.in_process import RemoteHost

# Settings that scripts commonly make at their top, and that change what a dataset returns.
_SETTINGS = (
    ("PIL.ImageFile", "LOAD_TRUNCATED_IMAGES"),
    ("PIL.Image", "MAX_IMAGE_PIXELS"),
    ("PIL.PngImagePlugin", "MAX_TEXT_CHUNK"),
    ("PIL.PngImagePlugin", "MAX_TEXT_MEMORY"),
)

_for_life = contextlib.ExitStack()


@dataclass
class Settings:
    """Global settings copied from the loader's process, since a worker does not run its script."""

    values: dict[tuple[str, str], object]
    torch_dtype: str

    @classmethod
    def of_this_process(cls) -> Settings:
        torch = sys.modules.get("torch")
        return cls(
            {
                key: getattr(sys.modules[key[0]], key[1])
                for key in _SETTINGS
                if key[0] in sys.modules
            },
            str(torch.get_default_dtype()).removeprefix("torch.") if torch else "float32",
        )

    def apply(self) -> None:
        for (module, name), value in self.values.items():
            setattr(importlib.import_module(module), name, value)
        if self.torch_dtype != "float32" or "torch" in sys.modules:
            torch = importlib.import_module("torch")
            torch.set_default_dtype(getattr(torch, self.torch_dtype))


def _refuse_breakpoint(*arguments: object, **keywords: object) -> None:
    raise RuntimeError("a worker has no terminal for breakpoint(); debug with workers=0")


def prepare_interpreter() -> None:
    for stream in (sys.stdout, sys.stderr):
        reconfigure: Callable[..., None] = stream.reconfigure  # type: ignore[union-attr]
        reconfigure(line_buffering=True, errors="backslashreplace")
    faulthandler.enable()
    sys.breakpointhook = _refuse_breakpoint


def start(module: Any, first_descriptor: int) -> Host | RemoteHost:
    """`module` is `stoker._worker`. The descriptors are those that `launch` lists, in order."""
    job_file, listener = first_descriptor, first_descriptor + 1
    prepare_interpreter()

    @contextlib.contextmanager
    def slow() -> Iterator[None]:
        module.begin_slow()
        try:
            yield
        finally:
            module.end_slow()

    _for_life.enter_context(generators.watching_imports(slow))
    generators.seed_all(0)
    content: tuple[Job, Settings] | None = pickles.read_job_file(job_file)
    os.set_inheritable(job_file, False)
    if content is None:
        return RemoteHost(listener)
    job, settings = content
    settings.apply()
    return Host(job, module.beat)
