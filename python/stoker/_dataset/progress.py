"""Where a loader is among its epochs: begins each loop's order, and saves and loads states."""

from __future__ import annotations

import copy
import json
import operator
from collections.abc import Mapping
from typing import Any, SupportsIndex

import torch

from stoker._code import held
from stoker._dataset.marks import Mark
from stoker._dataset.order import Order, SamplerOrder
from stoker._dataset.pipeline_order import PipelineOrder
from stoker._dataset.sampling import Sampling
from stoker._errors import Error, PipelineError
from stoker._records import State
from stoker._training import _plain

_VERSION = 1


class Progress:
    def __init__(self) -> None:
        self.next_epoch = 0
        self._latest: Order | None = None

        self._loaded: dict[str, Any] | None = None
        """It is kept until its epoch is used up, so that a peek at a batch loses no position."""

        self._running: Order | None = None
        """The order whose epoch is `next_epoch` until it is used up."""

        self._last_was_a_peek = False

        self._persistent: tuple[int, int] | None = None
        """The base seed of persistent workers, and how many loops have had it."""

        self._stopped = False
        """Whether the latest loop has been told that its epoch is over."""

    def for_copy(self) -> Progress:
        """A running sampler cannot be pickled, so a copy of a loader is between two loops."""
        made = copy.copy(self)
        made._latest = made._running = None
        return made

    def begin(self, sampling: Sampling, workers: int, persistent: bool) -> Order:
        """Draws from the generators just when, and just what, PyTorch's iterator would."""
        self._follow_sampler(sampling)
        order = self._resume(sampling) or self._start(sampling, workers, persistent)
        self._latest = self._running = order
        self._stopped = False
        return order

    def took(self, order: Order, batches: int, is_end: bool) -> None:
        """A loop has taken its first or second batch, or found that there is no other."""
        self._stopped |= is_end and order is self._latest
        if order is not self._running:
            return
        # Peeks in a row do advance, or `next(iter(loader))` in each step would train on one batch.
        if is_end or batches > 1 or self._last_was_a_peek:
            self.next_epoch, self._loaded = order.epoch + 1, None
        self._last_was_a_peek = batches == 1 and not is_end

    def set_epoch(self, sampling: Sampling, epoch: SupportsIndex) -> None:
        number = operator.index(epoch)
        if number < 0:
            raise PipelineError(f"epoch: expected 0 or more, found {number}")
        if self._loaded is not None:
            self._choose(number - int(self._loaded["epoch"]))
        self.next_epoch, self._running, self._last_was_a_peek = number, None, False
        if self._latest is not None and (self._stopped or self._latest.epoch != number):
            self._latest = None
        for sampler in sampling.chain:
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(number)
                break
        if self._loaded is not None:
            self._loaded["sampler_epoch"] = getattr(sampling.with_epoch, "epoch", None)

    def state_dict(self, sampling: Sampling) -> dict[str, Any]:
        order = self._latest
        if order is None and self._loaded is not None:
            return dict(self._loaded["given"])
        inside = None if order is None else order.state()
        now = Mark.of(sampling, with_global=False)
        counters = [{"epoch"} if each is sampling.with_epoch else set() for each in sampling.chain]
        if isinstance(order, SamplerOrder):
            counters = order.counters(now)
            now = order.mark_at_end() if inside is None else now
        epoch = self.next_epoch if order is None else order.epoch + (inside is None)
        sampler_epoch = getattr(sampling.with_epoch, "epoch", None)
        if isinstance(order, SamplerOrder) and sampler_epoch is not None:
            # A finished epoch is followed by the next, unless the sampler has moved on already.
            moves_on = inside is None and sampler_epoch == order.sampler_epoch
            sampler_epoch = order.sampler_epoch if inside else sampler_epoch + moves_on
        return {
            "dataset_version": _VERSION,
            "epoch": epoch,
            "step": 0
            if inside is None
            else inside.get("step", inside.get("pipeline", {}).get("step")),
            "identity": _identity(sampling),
            "sampler_epoch": sampler_epoch,
            "in_last_step": order is not None and inside is None and not self._stopped,
            "persistent": self._persistent and [str(self._persistent[0]), self._persistent[1]],
            "inside": inside,
            "between": None if inside else now.to_dict(counters),
        }

    def load_state_dict(self, sampling: Sampling, given: Mapping[str, Any] | State) -> None:
        state = _as_own(given, sampling)
        if state["dataset_version"] != _VERSION:
            raise PipelineError(
                f"this Stoker reads a dataset's states up to version {_VERSION}, and this one has "
                f"{state['dataset_version']}"
            )
        _require_match(state, sampling)
        if state["between"] is not None:
            Mark.from_dict(state["between"]).restore(sampling)
        if sampling.with_epoch is not None and state["sampler_epoch"] is not None:
            sampling.with_epoch.set_epoch(int(state["sampler_epoch"]))
        seed = state["persistent"]
        self._persistent = (int(seed[0]), int(seed[1])) if seed else None
        self._loaded = state | {"given": state, "is_over": False}
        self.next_epoch, self._last_was_a_peek = int(state["epoch"]), False
        self._latest = self._running = None

    def _follow_sampler(self, sampling: Sampling) -> None:
        """Notices a call of the sampler's `set_epoch` since a state was loaded."""
        loaded, sampler = self._loaded, sampling.with_epoch
        if loaded is None or sampler is None or loaded["sampler_epoch"] in (None, sampler.epoch):
            return
        if sampling.standard is None and self._latest is not None:
            return  # It may count its own epochs, and has then done so for a peek.
        later = sampler.epoch - int(loaded["sampler_epoch"])
        self._choose(later)
        self.next_epoch += later
        loaded["sampler_epoch"] = sampler.epoch

    def _choose(self, later: int) -> None:
        """The next loop is to be so many epochs after that of the loaded state."""
        loaded = self._loaded
        assert loaded is not None
        if later < 0 and loaded["inside"] is None and not loaded["in_last_step"]:
            self._loaded = None
        elif later < -int(loaded["in_last_step"]):
            raise Error(
                f"the loaded state is at step {loaded['step']} of epoch {loaded['epoch']}, "
                "so the epoch that was set is over; start the epochs at loader.next_epoch"
            )
        elif later > 0:
            self._loaded = None
        else:
            loaded["is_over"] = later < 0

    def _resume(self, sampling: Sampling) -> Order | None:
        loaded = self._loaded
        if loaded is not None and loaded["is_over"]:
            empty = SamplerOrder(sampling, int(loaded["epoch"]) - 1, 0, 0)
            empty.begin_empty()
            return empty
        if loaded is None or (inside := loaded["inside"]) is None:
            return None
        if "pipeline" in inside:
            return PipelineOrder(
                sampling, State.from_json(json.dumps(inside["pipeline"], default=_plain))
            )
        seed, reuses = int(inside["base_seed"]), int(inside["reuses"])
        order = SamplerOrder(sampling, int(loaded["epoch"]), seed, reuses)
        order.resume(inside)
        return order

    def _start(self, sampling: Sampling, workers: int, persistent: bool) -> Order:
        if sampling.seed is not None:
            order = SamplerOrder(sampling, self.next_epoch, 0, 0)
            order.begin()
            order.base_seed = held.mix(sampling.seed, self.next_epoch) >> 1
            return order
        if persistent and self._persistent is not None:
            seed, reuses = self._persistent
            self._persistent = seed, reuses + 1
            order = SamplerOrder(sampling, self.next_epoch, seed, reuses)
            order.begin()
            return order
        order = SamplerOrder(sampling, self.next_epoch, 0, 0)
        order.begin()
        drawn = torch.empty((), dtype=torch.int64).random_(generator=sampling.generator)
        order.base_seed = int(drawn.item())
        if workers > 0:  # PyTorch starts the sampler a second time.
            order.begin()
        self._persistent = (order.base_seed, 1) if persistent else None
        return order


def _as_own(given: Mapping[str, Any] | State, sampling: Sampling) -> dict[str, Any]:
    if isinstance(given, Mapping) and "dataset_version" in given:
        return dict(given)
    if isinstance(given, Mapping) and "stream_version" in given:
        raise PipelineError("the state is that of a loader over an iterable dataset")
    if isinstance(given, Mapping):
        given = State.from_json(json.dumps(dict(given), default=_plain))
    if not isinstance(given, State):
        raise TypeError(f"expected a state_dict, found {given!r:.80}")
    PipelineOrder(sampling, given).close()  # It refuses a state of other data.
    return {
        "dataset_version": _VERSION,
        "epoch": given.epoch,
        "step": given.step,
        "identity": {},
        "sampler_epoch": given.epoch,
        "in_last_step": given.step == 0 and given.epoch > 0,
        "persistent": None,
        "inside": {"pipeline": json.loads(given.to_json())},
        "between": None,
    }


def _identity(sampling: Sampling) -> dict[str, str]:
    """What must be the same for a position to mean the same."""
    standard = sampling.standard
    identity = {
        "the number of samples": len(sampling.dataset)
        if hasattr(sampling.dataset, "__len__")
        else 0,
        "seed": sampling.seed,
        "the sampler": type(sampling.source if standard is None else standard).__name__,
    }
    if sampling.is_distributed:
        identity |= {"the sampler's seed": standard.seed, "its shuffle": standard.shuffle}
    elif standard is not None:
        identity["its length"] = len(standard)
    return {name: str(value) for name, value in identity.items()}


def _require_match(state: dict[str, Any], sampling: Sampling) -> None:
    inside, here = state["inside"] or {}, _identity(sampling)
    saved = dict(state["identity"])
    if not inside.get("step"):  # Between epochs, anything may change.
        return
    if "ranks" in inside:
        name = "the world size (which can change only with a DistributedSampler or between epochs)"
        saved[name], here[name] = str(int(inside["ranks"][1])), str(sampling.ranks[1])
    differences = [
        f"{name} is {value} in the state and {here.get(name)} here"
        for name, value in saved.items()
        if value != here.get(name) and (name in here or saved["the sampler"] == here["the sampler"])
    ]
    if differences:
        raise PipelineError(f"the state is of another run: {'; '.join(differences)}")
