"""What the loaders for PyTorch and JAX share: epochs that advance by themselves, and states."""

from __future__ import annotations

import functools
import json
import operator
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, SupportsIndex, TypeVar

from stoker._batch import Batch, require_field
from stoker._errors import Error, NoLengthError, PipelineError
from stoker._loader import Epoch, Loader
from stoker._pipeline import Pipeline
from stoker._records import AnyPath, BadSample, Shard, State, Stats

if TYPE_CHECKING:
    from typing_extensions import Self

_B = TypeVar("_B")


class Fields(tuple[Any, ...]):
    """A batch's fields in the pipeline's order. It unpacks, and is also indexed by name.

    A field with no decoder is a list of bytes.
    """

    fields: tuple[str, ...] = ()

    index: Any
    """Each row's index in the whole source, on the host; -1 for a padding row."""

    valid: int
    """The rows that are not padding."""

    errors: tuple[BadSample, ...]
    epoch: int
    step: int

    state: State
    """The state to resume from after this batch."""

    @classmethod
    def _of(cls, batch: Batch, values: list[Any], index: object) -> Self:
        made = cls(values)
        made.fields, made.index, made.valid = batch.fields, index, batch.valid
        made.errors, made.state = batch.errors, batch.state
        made.epoch, made.step = batch.epoch, batch.step
        return made

    def __getitem__(self, key: str | SupportsIndex | slice) -> Any:
        if isinstance(key, str):
            if not self.fields:
                raise KeyError(
                    f"the batch has no field {key!r}, since a library has made it anew from its "
                    "values; unpack it, or pass dict(batch)"
                )
            key = self.fields.index(require_field(key, self.fields))
        return super().__getitem__(key)

    def __contains__(self, field: object) -> bool:
        return field in self.fields

    def keys(self) -> tuple[str, ...]:
        """With this, `dict(batch)` and `model(**batch)` work."""
        return self.fields

    def values(self) -> tuple[Any, ...]:
        return tuple(self)

    def items(self) -> tuple[tuple[str, Any], ...]:
        return tuple(zip(self.fields, self, strict=True))

    def get(self, field: str, default: object = None) -> Any:
        return self[field] if field in self.fields else default


def settings_of(pipeline: Pipeline) -> dict[str, Any]:
    """The pipeline's top-level settings that are single values, such as `batch_size`."""
    keys = json.loads(pipeline._core.to_display_json())
    return {key: value for key, value in keys.items() if not isinstance(value, dict | list)}


def go_on_from(state: State, loader: Loader) -> None:
    """Puts a loader where it would be had it run to this state, so that any epoch may follow."""
    loader.load_state(state)
    loader.epoch(state.epoch)


class Samples:
    """`loader.dataset`: what a loop usually asks of a dataset."""

    def __init__(self, loader: Loader) -> None:
        self._samples = None if loader.is_stream else loader.samples
        self.classes = loader.classes

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if self._samples is None:
            raise NoLengthError("a stream has no length, since its end is found only by reading it")
        return self._samples


class Sampler:
    """`loader.sampler`: what a loop usually asks of a `DistributedSampler`."""

    def __init__(self, loader: TrainingLoader[Any]) -> None:
        self._loader = loader

    @property
    def rank(self) -> int:
        return self._loader.shard.rank

    @property
    def num_replicas(self) -> int:
        return self._loader.shard.world

    def set_epoch(self, epoch: SupportsIndex) -> None:
        self._loader.set_epoch(epoch)

    def __len__(self) -> int:
        """One rank's share of the samples, rounded up."""
        return (self._loader.samples_in_epoch() + self.num_replicas - 1) // self.num_replicas


class TrainingLoader(Generic[_B]):
    """Each loop over it is one epoch: the one that was set or loaded, or else the next."""

    loader: Loader
    """The `stoker.Loader` underneath, for `key` and `classes`."""

    shard: Shard
    dataset: Any

    def __init__(self, pipeline: Pipeline | AnyPath, options: dict[str, Any]) -> None:
        self.shard = options["shard"]
        self.loader = Loader(pipeline, **options)
        self.dataset = Samples(self.loader)
        self._upcoming = 0
        self._running: int | None = None
        # A loop that takes only one batch is a peek, and does not use up its epoch. This holds the
        # current loop's batches until it takes a second.
        self._peek: Epoch | None = None
        self._last_was_peek = False
        # A loaded state is kept until its epoch is finished or left, so that a peek does not lose
        # it.
        self._loaded: State | None = None
        self._resumed = False
        # A mixture goes on from the last batch handed out. This undoes a peek at a new one, which
        # the other ranks may not have made.
        self._before_peek: State | None = None
        self._steps: dict[int, int] = {}

    @property
    def sampler(self) -> Sampler:
        return Sampler(self)

    @functools.cached_property
    def batch_size(self) -> int | None:
        """The rows in a batch on each rank; None with a token budget."""
        size: int | None = self._settings.get("batch_size")
        return size

    @property
    def next_epoch(self) -> int:
        """The epoch that the next loop runs. After `load_state_dict`, the one to start from."""
        return self._upcoming

    def samples_in_epoch(self) -> int:
        """Over all ranks. For a stream these are the rows of its `steps`."""
        if not self.loader.is_stream:
            return self.loader.samples
        return self.loader.steps() * (self.batch_size or 1) * self.shard.world

    def set_epoch(self, epoch: SupportsIndex) -> None:
        """Chooses the epoch of the next loop. The epoch of a loaded state resumes where it was."""
        number = operator.index(epoch)
        loaded = None if self._resumed else self._loaded
        # A state from inside an epoch's last step is at the start of the next one.
        least = 0 if loaded is None else max(0, loaded.epoch - (loaded.step == 0))
        if number < least:
            if loaded is None:
                raise PipelineError(f"epoch: expected 0 or more, found {number}")
            raise Error(
                f"the state that was loaded is at step {loaded.step} of epoch {loaded.epoch}, so "
                f"epoch {number} is over; start the loop over epochs at loader.next_epoch"
            )
        if self._peek is not None and self._running is not None:
            state = self.loader.state()
            # A loop of one batch that ended its epoch was no peek, so a mixture must not undo it.
            if state.parts and self._running < min(number, state.epoch):
                self._consume_epoch()
        self._choose(number)

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out, as plain data.

        All ranks have the same, except for a stream's snapshots.
        """
        return dict(json.loads(self._state().to_json()))

    def load_state_dict(self, state: Mapping[str, Any] | State) -> None:
        """Makes the next loop go on from there, also with another batch size or world size."""
        if isinstance(state, Mapping):
            state = State.from_json(json.dumps(dict(state), default=_plain))
        self.loader.load_state(state)
        self._choose(state.epoch)
        self._loaded, self._resumed, self._before_peek = state, False, None
        self._steps.clear()

    def stats(self) -> Stats:
        return self.loader.stats()

    def close(self) -> None:
        """Ends the workers. Batches that you hold stay valid."""
        self.loader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        """The steps in the whole of the epoch that is running, or else in the next."""
        epoch = self._upcoming if self._running is None else self._running
        if epoch not in self._steps:
            self._steps[epoch] = self.loader.steps(epoch)
        return self._steps[epoch]

    def __iter__(self) -> Iterator[_B]:
        return _Loop(self)

    def __repr__(self) -> str:
        kind = f"{type(self).__module__}.{type(self).__name__}"
        return f"<{kind}: {self.loader._describe_size()}, on {self.loader.device}>"

    @functools.cached_property
    def _settings(self) -> dict[str, Any]:
        return settings_of(self.loader.pipeline)

    def _state(self) -> State:
        return self.loader.state()

    def _mixture_state(self) -> State | None:
        """How far a mixture has got, which the number of the next epoch does not say.

        None if there is nothing to hand on, or if a loaded state that is still due says it.
        """
        is_due = self._loaded is not None and not self._resumed
        state = self.loader.state()
        return None if is_due or self._before_peek is not None or state.drawn == 0 else state

    def _reopen(self, pipeline: Pipeline, options: dict[str, Any]) -> None:
        """Puts a loader for the same order in the place of `loader`, at the same position."""
        old, new = self.loader, Loader(pipeline, **options)
        mixed = self._mixture_state()
        if mixed is not None and mixed.shuffle == new.state().shuffle:
            go_on_from(mixed, new)
        elif self._loaded is not None:
            new.load_state(self._loaded)
        if self._before_peek is not None:
            self._before_peek = new.state()
        new._state = old.state()
        self.loader, self.shard = new, options["shard"]
        self._running, self._peek, self._steps = None, None, {}
        for cached in ("_settings", "batch_size"):
            vars(self).pop(cached, None)
        old.close()

    def _stream(self) -> int | None:
        """The stream that an epoch's batches are handed to."""
        return None

    def _convert(self, batch: Batch) -> _B:
        """Turns a batch into what the loop gets."""
        raise NotImplementedError

    def _choose(self, epoch: int) -> None:
        self._upcoming, self._running = epoch, None
        self._peek, self._last_was_peek = None, False

    def _advance_to(self, epoch: int) -> None:
        """Sets the next loop's epoch when it changes without a call of `set_epoch`."""
        self._upcoming = epoch

    def _begin(self) -> Epoch | None:
        """Starts the next epoch. Returns None if a loaded state is already past it."""
        epoch, loaded = self._upcoming, self._loaded
        is_left = loaded is not None and self._resumed and epoch != loaded.epoch
        if is_left and (self.loader.is_stream or self.loader.state().parts):
            loaded = self._loaded = None  # Loading it again would rewind a source that goes on.
        if self._before_peek is not None:
            go_on_from(self._before_peek, self.loader)
            self._before_peek = None
        elif loaded is None and (state := self.loader.state()).drawn == 0 and state.parts:
            self._before_peek = state
        batches = None
        if loaded is None or self._resumed or epoch >= loaded.epoch:
            if loaded is not None:
                self.loader.load_state(loaded)
                if epoch != loaded.epoch:
                    self.loader.epoch(loaded.epoch)  # Skips the rest of that epoch.
                    self._loaded = None
            batches = self.loader.epoch(epoch, self._stream())
        # Repeated peeks do advance the epoch. Otherwise a program that calls `next(iter(loader))`
        # in each step would train on a single batch.
        self._advance_to(epoch + (batches is None or self._last_was_peek))
        self._peek, self._last_was_peek = batches, batches is not None
        self._running, self._steps = None if batches is None else epoch, {}
        return batches

    def _end(self) -> None:
        """Called when a loop has asked for a batch past its last."""
        self._consume_epoch()
        self._loaded = self._running = None

    def _consume_epoch(self) -> None:
        if self._running is not None:
            self._advance_to(self._running + 1)
        self._peek, self._last_was_peek, self._resumed = None, False, True
        self._before_peek = None


class _Loop(Iterator[_B]):
    """One loop over a loader. Its epoch begins at the first `next`, and not at `iter`."""

    def __init__(self, owner: TrainingLoader[_B]) -> None:
        self._owner = owner
        self._begun = False
        self._batches: Epoch | None = None

    def __next__(self) -> _B:
        owner = self._owner
        if not self._begun:
            with owner.loader._checked_lock():
                if not self._begun:
                    self._batches = owner._begin()
                    self._begun = True
        elif self._batches is not None and self._batches is owner._peek:
            owner._consume_epoch()
        if self._batches is not None:
            try:
                return self._batches._next(owner._convert)
            except StopIteration:
                self._batches = None
                owner._end()
        raise StopIteration

    def __len__(self) -> int:
        return len(self._owner)


def _plain(value: object) -> object:
    """Some checkpoint libraries give numbers back as arrays."""
    if hasattr(value, "item"):
        return value.item()
    raise PipelineError(f"not a loader state, which has no value like {value!r:.80}")
