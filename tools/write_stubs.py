"""Writes python/stoker/_catalog.pyi from the module that was built.

The build target `stubs` runs it: cmake --build build --target stubs
"""

import sys
from pathlib import Path

import stoker
from stoker import _core

STUB = Path(__file__).resolve().parents[1] / "python" / "stoker" / "_catalog.pyi"

OPENING = """\
# Written by tools/write_stubs.py, which the build target `stubs` runs. Do not edit.
# fmt: off
# ruff: noqa: E501

from collections.abc import Mapping, Sequence
from typing import Literal, SupportsIndex

from stoker._described import BatchOp, Described, Op, Source
from stoker._records import AnyPath
"""


def stub_of(name: str, base: str, summary: str, annotations: list[str]) -> str:
    attributes, parameters = "", ""
    signature = getattr(stoker, name).__signature__
    for parameter, taken in zip(signature.parameters.values(), annotations, strict=True):
        held = taken.replace("SupportsIndex", "int").replace("AnyPath", "str")
        attributes += f"    {parameter.name}: {held}\n"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parameters += f", {parameter.name}: {taken}{default}".replace("'", '"')
    return (
        f'\nclass {name}({base}):\n    """{summary}"""\n{attributes}'
        f"    def __init__(self{parameters}) -> None: ...\n"
    )


def stub_text() -> str:
    catalog = _core.catalog()
    names = ", ".join(f'"{name}"' for name in sorted(entry[0] for entry in catalog))
    classes = (
        stub_of(name, base, summary, [annotation for _, annotation, _ in arguments])
        for name, base, summary, arguments in catalog
    )
    return f"{OPENING}\n__all__ = [{names}]\n{''.join(classes)}"


if __name__ == "__main__":
    STUB.write_text(stub_text())
    print(f"wrote {STUB}", file=sys.stderr)
