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

_LIGHTNING = r"(lightning\.pytorch|pytorch_lightning)"


def _find(modules: str, function: str | None = None) -> FrameType | None:
    """The nearest call of a function of this name, in a module that matches the pattern."""
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_DEPTH):
        if frame is None:
            break
        if function in (None, frame.f_code.co_name) and re.fullmatch(modules, _module_of(frame)):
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
    return _module_of(frame).partition(".")[0]


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def lightning_fetcher() -> Any:
    """The object that is taking a batch for Lightning, or None."""
    frame = _find(rf"{_LIGHTNING}\.loops\.fetchers")
    return None if frame is None else frame.f_locals.get("self")


def estimating_fit_loop() -> Any:
    """Lightning's fit loop, if `estimated_stepping_batches` is making it set up the loaders.

    That happens before a checkpoint is read, and Lightning then never loads the loaders' states.
    """
    frame = _find(rf"{_LIGHTNING}\.trainer\.trainer", "estimated_stepping_batches")
    return None if frame is None else frame.f_locals["self"].fit_loop


def saving_fit_loop() -> Any:
    """Lightning's fit loop, if it is asking for the loaders' states, as it does on every rank."""
    frame = _find(rf"{_LIGHTNING}\.loops\.fit_loop", "on_save_checkpoint")
    return None if frame is None else frame.f_locals["self"]


def has_had_last_batch(fit_loop: Any) -> bool:
    """Lightning may end an epoch by its own count, without asking for another batch."""
    return bool(fit_loop.epoch_loop._num_ready_batches_reached())


def is_fit_loop_ahead(fit_loop: Any) -> bool:
    return is_holding_a_batch(fit_loop._data_fetcher)


def load_lightning_states(fit_loop: Any) -> bool:
    """Loads the loaders' states that Lightning has left out. Returns whether there were any."""
    if not (getattr(fit_loop, "_combined_loader_states_to_load", None) and fit_loop.restarting):
        return False
    fit_loop._load_combined_loader_states()
    return True


def restart_lightning_epoch(*, is_stale: bool) -> None:
    """If Lightning is about to start an epoch, makes it start from the right batch.

    `is_stale` says that it holds a batch which it took before it set the epoch.
    """
    frame = _find(rf"{_LIGHTNING}\.loops\.fit_loop", "on_advance_start")
    fit_loop = None if frame is None else frame.f_locals.get("self")
    if fit_loop is not None and (load_lightning_states(fit_loop) or is_stale):
        iter(fit_loop._data_fetcher)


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


def is_gathering_for_metrics() -> bool:
    return _find(r"accelerate\.accelerator", "gather_for_metrics") is not None


def has_accelerator() -> bool:
    """Whether an `Accelerator` for several processes exists."""
    state = getattr(sys.modules.get("accelerate.state"), "AcceleratorState", None)
    return bool(getattr(state, "_shared_state", {}).get("num_processes", 1) > 1)


def device_mesh_of(accelerator: Any) -> Any:
    return getattr(accelerator, "_prepare_device_mesh", lambda: None)()


def set_active(accelerator: Any, loop: object, *, is_active: bool) -> None:
    """Makes `accumulate` and `gather_for_metrics` read `end_of_dataloader` and `remainder`."""
    accelerator.gradient_state._remove_dataloader(loop)
    if is_active:
        accelerator.gradient_state._add_dataloader(loop)
