"""Documents packed into full rows, beside Grain. It is measured in tokens for each CPU second."""

import array
import functools
import importlib.util
import itertools
import math
import random
import struct
import sys
from collections.abc import Sequence
from pathlib import Path

from . import recipes
from .plan import Contender, Job, Program, Setup
from .programs import needs_gpu, stoker

ROW_TOKENS = 4096
BATCH_ROWS = 32

_MEAN_TOKENS = 650
_METRIC = "tokens_per_cpu_second"
_GRAIN = "grain-packed"


def documents(setup: Setup) -> Path:
    """The prefix of Megatron's files of uint16 noise, with ten documents for each photo."""

    def make(folder: Path) -> None:
        draw = random.Random(0)
        count = 10 * setup.files
        lengths = [
            1 + int(draw.lognormvariate(math.log(_MEAN_TOKENS) - 0.5, 1)) for _ in range(count)
        ]
        with (folder / "text.bin").open("wb") as file:
            file.writelines(draw.randbytes(2 * length) for length in lengths)
        offsets = itertools.accumulate((2 * length for length in lengths[:-1]), initial=0)
        with (folder / "text.idx").open("wb") as file:
            file.write(b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, count, count + 1))
            array.array("i", lengths).tofile(file)
            array.array("q", [*offsets, *range(count + 1)]).tofile(file)

    return recipes.made_once(setup, "documents", make) / "text"


def _pipeline(method: str, setup: Setup) -> recipes.Pipeline:
    """It has the three tensors that Grain's packers give."""
    source = {"type": "megatron", "path": str(documents(setup))}
    return {
        "source": {"type": "packed", "source": source, "length": ROW_TOKENS, "method": method},
        "fields": {"input_ids": {"from": "tokens"}, "position_ids": {}, "segment_ids": {}},
        "batch_size": BATCH_ROWS,
        "shuffle": True,
        "last_batch": "discard",
    }


def _stoker(method: str, device: str) -> Contender:
    name = f"stoker-packed-{method.replace('_', '-')}" + "-cpu" * (device == "cpu")
    return Contender(
        name,
        f"Stoker, {method}, to the {'CPU' if device == 'cpu' else 'GPU'}",
        stoker(functools.partial(_pipeline, method)),
        ("--device", device),
        needs_gpu if device == "cuda" else lambda setup: None,
        metric=_METRIC,
        yardstick=_GRAIN,
    )


def _grain(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    script = Path(__file__).parent.parent / "yardsticks" / "grain_packing.py"
    arguments = [script, documents(setup), setup.seconds, ROW_TOKENS, BATCH_ROWS]
    return [sys.executable, *map(str, arguments)]


def _needs_grain(setup: Setup) -> str | None:
    return None if importlib.util.find_spec("grain") else "not installed: grain"


CONTENDERS = [
    _stoker("best_fit", "cuda"),
    _stoker("split", "cuda"),
    _stoker("best_fit", "cpu"),
    Contender(
        _GRAIN,
        "Grain's fastest packer",
        Program(_grain, extra_seconds=120),
        obstacle=_needs_grain,
        has_workers=False,
        metric=_METRIC,
    ),
]
