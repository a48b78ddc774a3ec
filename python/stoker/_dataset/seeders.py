"""Tells a `worker_init_fn` that only seeds generators, and so needs no Python worker to run in."""

from __future__ import annotations

import functools
from typing import Any

# The frameworks add these to a loader by themselves.
_SEEDERS = {
    ("lightning.fabric.utilities.seed", "pl_worker_init_function"),
    ("lightning_fabric.utilities.seed", "pl_worker_init_function"),
    ("timm.data.loader", "_worker_init"),
    ("transformers.trainer_utils", "seed_worker"),
}

# A function that uses no other global or attribute can do nothing else.
_SEEDING_NAMES = {
    *("np", "numpy", "random", "torch", "utils", "data", "get_worker_info", "id", "int"),
    *("seed", "manual_seed", "initial_seed", "get_state", "args", "SEED", "rank"),
}


def only_seeds(function: Any) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__module__", ""), getattr(function, "__name__", "")
    if function is None or name in _SEEDERS:
        return True
    code = getattr(function, "__code__", None)
    if code is None or not {"seed", "manual_seed"} & set(code.co_names):
        return False
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    return set(code.co_names) <= _SEEDING_NAMES and not any(map(callable, values))
