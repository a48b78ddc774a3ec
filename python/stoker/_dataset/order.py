"""Runs a sampler for one loop, and says how to go on from the middle of it."""

from __future__ import annotations

import itertools
import pickle
import sys
from collections import deque
from collections.abc import Iterator
from typing import Any, Protocol

from stoker._code import generators, held
from stoker._dataset.fetch import Request
from stoker._dataset.history import History
from stoker._dataset.marks import Mark
from stoker._dataset.sampling import Sampling, digest_of, numbers_in
from stoker._errors import PipelineError

_END = object()


class Order(Protocol):
    """The requests of one loop. Some are drawn ahead of those whose batches were handed out."""

    epoch: int
    base_seed: int

    origins: dict[str, int] | None
    """As in `Fetcher`. A loop that is resumed has those of the loop that was saved."""

    def draw(self) -> Request | None:
        """Returns None at the end."""

    def hand_out(self) -> None:
        """The oldest request's batch has reached the loop."""

    def state(self) -> dict[str, Any] | None:
        """Returns None once every batch has been handed out."""


class SamplerOrder:
    def __init__(self, sampling: Sampling, epoch: int, base_seed: int, reuses: int) -> None:
        """`reuses` counts the earlier loops with this base seed. Call `begin` or `resume` next."""
        self.epoch, self.base_seed = epoch, base_seed
        self.origins: dict[str, int] | None = None
        self._sampling, self._reuses = sampling, reuses
        self._rank = (sampling.declared_ranks or (0, 1))[0]
        self._stream: Iterator[Any] = iter(())
        self._ended = False
        self._step = self._position = 0
        self._ahead: deque[Any] = deque()

        self._marks: list[Mark] = []
        """From before the sampler's `iter`, before its first batch, and after that."""

        self._at_end: Mark | None = None
        self._is_sampler_spent = False
        self._counters = [
            {"epoch"} if each is sampling.with_epoch else set() for each in sampling.chain
        ]

        # These are kept only for a sampler that is not standard.
        self._digest = 0
        self._history = History(
            () if sampling.standard is None and sampling.known_steps() else None
        )

    def begin(self) -> None:
        self._marks = [Mark.of(self._sampling)]
        self._stream = self._sampling.batches(self.epoch)

    def begin_empty(self) -> None:
        self._marks, self._ended = [Mark.of(self._sampling)], True

    @property
    def sampler_epoch(self) -> int | None:
        """The `epoch` that the sampler had when it was started."""
        for sampler, counters in zip(
            self._sampling.chain, self._marks[:2][-1].counters, strict=True
        ):
            if sampler is self._sampling.with_epoch:
                return counters.get("epoch")
        return None

    def mark_at_end(self) -> Mark:
        """For when every batch has been handed out. `RandomSampler` still draws as it ends."""
        sampling = self._sampling
        before = Mark.of(sampling, with_global=False)
        if not self._ended and sampling.standard is not None and self._at_end is None:
            with generators.preserved():
                next(self._stream, None)
            self._at_end = Mark(Mark.of(sampling, with_global=False).generators, [], [])
            Mark(before.generators, [], []).restore(sampling)
        if self._ended or self._at_end is None:
            return before
        return Mark(self._at_end.generators, before.counters, before.states)

    def draw(self) -> Request | None:
        if self._ended:
            return None
        if self._at_end is not None:
            self._at_end.restore(self._sampling)
        is_first = len(self._marks) == 1
        if is_first:
            self._marks.append(Mark.of(self._sampling))
        indices = next(self._stream, _END)
        if is_first:
            self._marks.append(Mark.of(self._sampling, with_global=False))
        if indices is _END:
            self._ended = True
            return None
        if self._sampling.standard is None:
            # A sampler may fill the same list again, or give an iterator.
            indices = list(indices) if isinstance(indices, list | Iterator) else indices
        # Ranks that are given the same indices, as under tensor parallelism, get the same batch.
        place = held.mix(self._rank, self._step + len(self._ahead), digest_of(indices))
        self._ahead.append(indices)
        return Request(
            indices,
            held.mix(self.base_seed, self._reuses, place),
            held.mix(self._sampling.seed, self.epoch, place),
        )

    def hand_out(self) -> None:
        indices = self._ahead.popleft()
        self._step += 1
        if self._sampling.standard is not None:
            self._position += self._sampling.samples_per_step
        else:
            self._remember(indices)

    def state(self) -> dict[str, Any] | None:
        sampling = self._sampling
        if not self._ahead and (self._ended or self._is_at_length()):
            return None
        now = Mark.of(sampling, with_global=False)
        counters = self.counters(now)
        origins = None if self.origins is None else {k: str(v) for k, v in self.origins.items()}
        state = {
            "step": self._step,
            "base_seed": str(self.base_seed),
            "reuses": self._reuses,
            "origins": origins,
            "marks": [mark.to_dict(counters) for mark in self._marks[:2]],
        }
        if sampling.standard is not None:
            return state | {"position": self._position}
        ahead = [_plain_indices(each, sampling.batched) for each in self._ahead]
        state |= {"ranks": list(sampling.ranks), "ahead": ahead, "now": now.to_dict(counters)}
        # A `state_dict` that is as it was after the first batch does not tell the position.
        may_tell = len(self._marks) == 3 and not self._is_sampler_spent
        if may_tell and pickle.dumps(now.states) != pickle.dumps(self._marks[2].states):
            return state | {"by_sampler": True, "ended": self._ended}
        return state | {"digest": self._digest, "history": self._history.packed()}

    def counters(self, now: Mark) -> list[set[str]]:
        """Names the samplers' attributes that belong in a state."""
        for mark in (*self._marks[1:], now):
            for names, more in zip(
                self._counters, mark.changed_since(self._marks[0]), strict=False
            ):
                names |= more
        return self._counters

    def resume(self, state: dict[str, Any]) -> None:
        """Leaves the global generators as they are."""
        sampling = self._sampling
        self._step = int(state["step"])
        if state["origins"] is not None:
            self.origins = {path: int(each) for path, each in state["origins"].items()}
        marks = [Mark.from_dict(each) for each in state["marks"]]
        for names, saved in zip(self._counters, marks[0].counters, strict=False):
            names |= saved.keys()
        is_same_rank = "ranks" in state and int(state["ranks"][0]) == sampling.ranks[0]
        with generators.preserved():
            if len(marks) == 1:  # Nothing had been drawn.
                marks[0].restore(sampling)
                self.begin()
            elif sampling.standard is not None:
                self._position = int(state["position"])
                self._replay(marks, 0, sampling.samples_after(self._position))
            elif not is_same_rank:  # All ranks were given one rank's state.
                for indices in self._replay(marks, self._step):
                    self._remember(indices)
            elif state.get("by_sampler"):
                self._resume_by_sampler(state, marks)
            else:
                self._resume_by_replay(state, marks)

    def _is_at_length(self) -> bool:
        sampling = self._sampling
        if sampling.standard is None:
            return self._step == sampling.known_steps()
        whole_steps = sampling.steps() * sampling.samples_per_step
        return self._position > 0 and self._position >= whole_steps

    def _remember(self, indices: Any) -> None:
        self._digest = digest_of(indices, self._digest)
        self._history.add(indices)

    def _replay(
        self, marks: list[Mark], count: int, samples: Iterator[Any] | None = None
    ) -> Iterator[Any]:
        """Starts the sampler as it was started before, and returns its first `count` batches."""
        sampling = self._sampling
        marks[0].restore(sampling)
        self._marks = [Mark.of(sampling)]
        self._stream = sampling.batches(self.epoch, samples)
        # What `iter` did to the sampler has been done again, so only the generators are set.
        Mark(marks[1].generators, [], []).restore(sampling)
        if sampling.is_distributed:  # Lightning sets the epoch between `iter` and the first batch.
            marks[1].restore(sampling)
        self._marks.append(Mark.of(sampling))
        first = list(itertools.islice(self._stream, 1))
        self._marks.append(Mark.of(sampling, with_global=False))
        self._stream = itertools.chain(first, self._stream)
        return itertools.islice(self._stream, count)

    def _resume_by_sampler(self, state: dict[str, Any], marks: list[Mark]) -> None:
        sampling, ahead = self._sampling, list(state["ahead"])
        marks[0].restore(sampling)
        start = Mark.of(sampling)
        # With no `state_dict` in the last mark, every later state goes by the sampler's too.
        self._marks = [
            start,
            Mark(marks[1].generators, start.counters, marks[1].states),
            Mark({}, start.counters, []),
        ]
        self._history = History(None)
        Mark.from_dict(state["now"]).restore(sampling)
        steps = sampling.known_steps()
        left = None if steps is None else max(0, steps - self._step - len(ahead))
        rest = () if state["ended"] else _at_most(sampling.batches(self.epoch), left)
        self._stream = itertools.chain(ahead, rest)

    def _resume_by_replay(self, state: dict[str, Any], marks: list[Mark]) -> None:
        sampling, ahead = self._sampling, list(state["ahead"])
        for indices in self._replay(marks, self._step):
            self._remember(indices)
        again = list(itertools.islice(self._stream, len(ahead)))
        if self._digest != state["digest"] or list(map(digest_of, again)) != list(
            map(digest_of, ahead)
        ):
            self._go_on_without(state, marks, ahead)
        else:
            self._stream = itertools.chain(again, self._stream)
        own = Mark.from_dict(state["now"]).generators
        Mark(own, [], []).restore(sampling)

    def _go_on_without(self, state: dict[str, Any], marks: list[Mark], ahead: list[Any]) -> None:
        """For a sampler whose draws cannot be made again, as when the loop draws between them."""
        sampling = self._sampling
        self._digest = int(state["digest"])
        if sampling.known_steps() is None:
            self._stream = itertools.chain(ahead, self._stream)
            return
        if state["history"] is None:
            raise PipelineError(
                f"the {type(sampling.source).__name__} does not give the indices that it gave "
                "before the state was saved; give it a generator of its own, or a "
                "state_dict"
            )
        self._history = History(state["history"])
        steps = sampling.steps() - self._step - len(ahead)
        rest = self._history.rest_of(self._replay(marks, sys.maxsize), ahead, steps, sampling)
        self._is_sampler_spent = True
        self._stream = itertools.chain(ahead, rest)


def _at_most(stream: Iterator[Any], count: int | None) -> Iterator[Any]:
    """Lets a sampler that ends by itself run to its end, where it may reset its state."""
    yield from itertools.islice(stream, count)
    next(stream, None)


def _plain_indices(indices: Any, batched: bool) -> Any:
    numbers = numbers_in(indices)
    if numbers is None or type(indices) is tuple:
        return indices
    is_single = not batched and not isinstance(indices, list) and len(numbers) == 1
    return numbers[0] if is_single else numbers.tolist()
