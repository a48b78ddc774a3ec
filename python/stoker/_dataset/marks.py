"""Notes all that a sampler's next draws depend on, so that they can be made again."""

from __future__ import annotations

import base64
import copy
import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from stoker._code import held
from stoker._dataset.sampling import Sampling

GLOBAL: dict[str, Any] = {
    "torch": torch.default_generator,
    "random": random.random.__self__,  # type: ignore[attr-defined]
    "numpy": np.random.rand.__self__,  # type: ignore[attr-defined]
}


@dataclass
class Mark:
    generators: dict[str, Any]
    """The states of the global generators by name, and of the others by path."""

    counters: list[dict[str, int]]
    """The whole numbers among the attributes of each sampler in the chain."""

    states: list[Any]
    """The `state_dict` of each, or None."""

    @classmethod
    def of(cls, sampling: Sampling, with_global: bool = True) -> Mark:
        generators = sampling.own_generators()
        if with_global and not sampling.is_seeded and not sampling.is_distributed:
            generators |= GLOBAL if sampling.standard is None else {"torch": GLOBAL["torch"]}
        return cls(
            {name: held.state_of(each) for name, each in generators.items()},
            [_counters_of(each) for each in sampling.chain],
            [
                copy.deepcopy(each.state_dict()) if is_stateful(each) else None
                for each in sampling.chain
            ],
        )

    def to_dict(self, counters: list[set[str]]) -> dict[str, Any]:
        """Returns plain data, with only the counters that are named."""
        return {
            "generators": {name: plain(state) for name, state in self.generators.items()},
            "counters": [
                {name: own[name] for name in sorted(names & own.keys())}
                for own, names in zip(self.counters, counters, strict=True)
            ],
            "states": self.states,
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Mark:
        generators = {name: from_plain(state) for name, state in saved["generators"].items()}
        return cls(generators, saved["counters"], saved["states"])

    def restore(self, sampling: Sampling) -> None:
        """This sets the global generators too, if the mark has them."""
        for sampler, counters, state in zip(
            sampling.chain, self.counters, self.states, strict=False
        ):
            for name, value in counters.items():
                setattr(sampler, name, int(value))
            if state is not None and is_stateful(sampler):
                sampler.load_state_dict(copy.deepcopy(state))
        for name, generator in (GLOBAL | sampling.own_generators()).items():
            if name in self.generators:
                held.restore(generator, self.generators[name])

    def changed_since(self, earlier: Mark) -> list[set[str]]:
        """The counters of each sampler that differ. The others are taken to be its settings."""
        return [
            {name for name, value in now.items() if then.get(name) != value}
            for now, then in zip(self.counters, earlier.counters, strict=True)
        ]


def digest_of_state(generator: object) -> int:
    return held.mix(plain(held.state_of(generator)))


def is_stateful(sampler: object) -> bool:
    return hasattr(sampler, "state_dict") and hasattr(sampler, "load_state_dict")


def _counters_of(sampler: object) -> dict[str, int]:
    attributes = getattr(sampler, "__dict__", {})
    return {name: value for name, value in attributes.items() if type(value) is int}


def plain(state: Any) -> Any:
    """Returns a generator's state as what any checkpoint format can hold."""
    if isinstance(state, torch.Tensor):
        return {"tensor": base64.b64encode(state.numpy().tobytes()).decode()}
    if isinstance(state, np.ndarray):
        return {"array": base64.b64encode(state.tobytes()).decode(), "dtype": state.dtype.str}
    if isinstance(state, tuple):  # Of `random`.
        version, words, gauss = state
        return {"python": [version, plain(np.array(words, np.uint32)), gauss]}
    if isinstance(state, dict):
        return {key: plain(value) for key, value in state.items()}
    return {"integer": str(state)} if type(state) is int else state


def from_plain(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    if "tensor" in saved:
        return torch.frombuffer(bytearray(base64.b64decode(saved["tensor"])), dtype=torch.uint8)
    if "array" in saved:
        return np.frombuffer(base64.b64decode(saved["array"]), saved["dtype"])
    if "python" in saved:
        version, words, gauss = saved["python"]
        return int(version), tuple(from_plain(words).tolist()), gauss
    if "integer" in saved:
        return int(saved["integer"])
    return {key: from_plain(value) for key, value in saved.items()}
