"""Tells which framework is calling, for the few questions whose right answer depends on that.

The frameworks have no hooks for a loader that is not PyTorch's own. Everything that Stoker assumes
about their private names is in this file, and tests/python/frameworks checks it.
"""

from __future__ import annotations

import re
import sys
from types import FrameType
from typing import Any

# Enough for Stoker's own calls, a user's subclass, and the wrappers of the framework.
_DEPTH = 16


def _find(modules: str, functions: str = ".*") -> FrameType | None:
    """The nearest call whose module and function match these patterns."""
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_DEPTH):
        if frame is None:
            break
        module, function = str(frame.f_globals.get("__name__")), frame.f_code.co_name
        if re.fullmatch(functions, function) and re.fullmatch(modules, module):
            return frame
        frame = frame.f_back
    return None


def is_lightning_counting_batches() -> bool:
    return _find(r"lightning.fabric\.utilities\.data", "sized_len") is not None


def is_lightning_wrapping_sampler() -> bool:
    return _find(r"lightning.fabric\.utilities\.distributed", "__len__") is not None


def is_fabric_counting_loops() -> bool:
    return _find(r"lightning.fabric\.wrappers", "__iter__") is not None


def is_trainer_planning() -> bool:
    """Whether the Hugging Face Trainer is working out the steps of its whole run."""
    return _find(r"transformers\.trainer", "set_initial_training_values") is not None


def is_library_counting_batches() -> bool:
    """Whether the code that has just called `len` is a library that is about to loop."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _package_of(frame) == "stoker":
        frame = frame.f_back
    return frame is not None and _package_of(frame) in ("tqdm", "rich", "transformers")


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def lightning_fetcher() -> Any:
    """The object that is taking a batch for Lightning, or None."""
    frame = _find(r"(lightning\.pytorch|pytorch_lightning)\.loops\.fetchers")
    return None if frame is None else frame.f_locals.get("self")


def restart_lightning_epoch(*, is_stale: bool) -> None:
    """Makes up for what Lightning gets wrong as it resumes, if it is about to start an epoch.

    It leaves out the loaders' states if `estimated_stepping_batches` made it set them up before it
    read the checkpoint. And it may hold a batch that it took before it set the epoch, in which case
    `is_stale` is true.
    """
    frame = _find(r"(lightning\.pytorch|pytorch_lightning)\.loops\.fit_loop", "on_advance_start")
    loop: Any = None if frame is None else frame.f_locals.get("self")
    if getattr(loop, "_combined_loader_states_to_load", None) and loop.restarting:
        loop._load_combined_loader_states()
        is_stale = True
    if loop is not None and is_stale:
        iter(loop._data_fetcher)


def is_holding_a_batch(fetcher: object) -> bool:
    """Whether Lightning has taken a batch that it has not yet trained on."""
    return bool(getattr(fetcher, "batches", None))


def sampler_inside(sampler: object) -> object:
    """The sampler that one of Lightning's distributed wrappers was made from, or None."""
    return getattr(getattr(sampler, "dataset", None), "_sampler", None)


def is_for_predicting(sampler: object) -> bool:
    return type(sampler).__name__.startswith("Unrepeated")


def preparing_accelerator() -> Any:
    """The `Accelerator` whose `prepare` is looking at a loader, or None."""
    frame = _find(r"accelerate\.accelerator", "prepare_data_loader")
    return None if frame is None else frame.f_locals.get("self")


def has_accelerator() -> bool:
    state = getattr(sys.modules.get("accelerate.state"), "AcceleratorState", None)
    return bool(getattr(state, "_shared_state", None))


def device_mesh_of(accelerator: Any) -> Any:
    return getattr(accelerator, "_prepare_device_mesh", lambda: None)()


def set_active(accelerator: Any, loop: object, *, is_active: bool) -> None:
    """Makes `accumulate` and `gather_for_metrics` read `end_of_dataloader` and `remainder`."""
    accelerator.gradient_state._remove_dataloader(loop)
    if is_active:
        accelerator.gradient_state._add_dataloader(loop)
