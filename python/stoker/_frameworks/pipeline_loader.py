"""A pipeline's loader that keeps to the ranks of `torch.distributed`, or to a framework's."""

from __future__ import annotations

import json
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from stoker import _batch
from stoker._distributed.agreement import Agreement, first_item, order_settings, place_in_program
from stoker._distributed.board import Board
from stoker._frameworks import callers
from stoker._frameworks.batch import Batch, batch_of
from stoker._loader import Epoch, as_pipeline, implied_shard
from stoker._pipeline import Pipeline
from stoker._ranks import (
    group_of,
    plain_torch_options,
    shard_on_this_machine,
    torch_ranks,
    with_shard_and_device,
)
from stoker._records import AnyPath, State
from stoker._training import TrainingLoader, go_on_from, settings_of


@dataclass(frozen=True)
class Arrangement:
    """What a framework changes. A `shard` or a `device` that the user gave comes first."""

    ranks: tuple[int, int] | None = None
    device: str | None = None
    batch_size: int | None = None

    last: Any = None
    """The rule for the last batch that takes the place of "keep" on several ranks."""

    is_unshuffled: bool = False


class PipelineLoader(TrainingLoader[Batch]):
    """It opens its `loader` anew when the ranks or the arrangement have changed.

    That is how a loader that was made before `init_process_group` comes to load its own share.
    """

    def __init__(
        self, pipeline: Pipeline | AnyPath, options: Mapping[str, object], zero_copy: bool
    ) -> None:
        self.pipeline = as_pipeline(pipeline)
        self.zero_copy = zero_copy
        self.arrangement = Arrangement()
        self._options = plain_torch_options("DataLoader", options)
        group = group_of(options.get("shard"))
        self._group = None if group is None else torch.distributed.get_process_group_ranks(group)
        self._made_at = place_in_program()
        self._board: Board | None = None
        self._agreement: Agreement | None = None
        self._fetcher: weakref.ref[Any] | None = None
        self._arranged: tuple[Arrangement, Pipeline] | None = None
        ranks = self._wanted_ranks()
        super().__init__(self.pipeline, self._options_for(ranks))
        self.state_before_batch = self.loader.state()
        self._join_ranks()

    @property
    def device(self) -> torch.device:
        return torch.device(self.loader.device)

    @property
    def follows_ranks(self) -> bool:
        return "shard" not in self._options

    @property
    def last_batch(self) -> str:
        return str(self._settings.get("last_batch"))

    @property
    def stride(self) -> int | None:
        """The samples that all ranks take in a full step. None with a token budget."""
        return None if self.batch_size is None else self.batch_size * self.shard.world

    @property
    def is_grouped(self) -> bool:
        """Whether it has `batch_shapes`, in which each group ends with a short step."""
        return bool(self.loader.state().batch_shapes)

    @property
    def length_varies(self) -> bool:
        """Whether epochs can have different numbers of steps."""
        if self.is_grouped:
            return bool(self.loader.state().weights)
        if self.stride is None:
            return self.loader.state().shuffle
        return self.last_batch == "rollover" and self.loader.samples % self.stride > 0

    def keep_up(self) -> None:
        """Opens the loader anew if it is no longer the one that is wanted."""
        if self.loader._closed:
            return
        ranks = self._wanted_ranks()
        pipeline, device = self._wanted_pipeline(ranks[1]), self._wanted_device()
        is_placed = ranks == (self.shard.rank, self.shard.world)
        is_same = pipeline is self.loader.pipeline or pipeline == self.loader.pipeline
        if not (is_placed and is_same and device in (None, self.loader.device)):
            self._reopen(pipeline, self._options_for(ranks))
            self._board = self._agreement = None
        self._join_ranks()

    def jump_towards(self, step: int) -> None:
        """Makes the next loop start as near before this step as can be done without reading."""
        loaded, epoch = self._loaded, self.next_epoch
        if self.stride is None or self.last_batch == "rollover" or step == 0:
            return
        if self.loader.is_stream or self.is_grouped:  # The position does not follow from the step.
            return
        if loaded is None or self._resumed or loaded.epoch < epoch:
            step = max(0, min(step, self.loader.steps(epoch) - 2))  # The last two may be short.
            unpeeked = self._before_peek or (None if self._resumed else loaded)
            if unpeeked is not None:
                self.loader.load_state(unpeeked)
            state = self.loader.state()
            if state.parts and state.step > 0 and epoch == state.epoch + 1:
                # A mixture's epoch that is left early ends there.
                state = replace(state, drawn_epoch=epoch, drawn_position=0)
            self.load_state_dict(
                replace(state, epoch=epoch, step=step, position=step * self.stride)
            )

    def is_held_from_other_epoch(self, epoch: int) -> bool:
        """Whether Lightning holds the first batch of an epoch that it did not mean to start."""
        is_past = self._loaded is not None and self._loaded.epoch >= epoch
        return (
            self._is_ahead() and self._peek is not None and self._running != epoch and not is_past
        )

    def load_state_dict(self, state: Mapping[str, Any] | State) -> None:
        self.keep_up()
        super().load_state_dict(state)
        self._fetcher = None

    def __len__(self) -> int:
        if torch_ranks() is not None:  # A group that has ended is no reason to start workers.
            self.keep_up()
        return super().__len__()

    def __iter__(self) -> Iterator[Batch]:
        self.keep_up()
        return super().__iter__()

    def __reduce__(self) -> tuple[Any, ...]:
        """Lightning's "ddp_spawn" sends its loaders to the ranks. The copy has its own workers."""
        loaded = None if self._resumed else self._loaded
        arguments = self.pipeline, self._options, self.zero_copy
        return PipelineLoader, arguments, (loaded, self.next_epoch, self._mixture_state())

    def __setstate__(self, state: tuple[State | None, int, State | None]) -> None:
        loaded, epoch, mixed = state
        if loaded is not None:
            self.load_state_dict(loaded)
        elif mixed is not None and mixed.shuffle == self.loader.state().shuffle:
            go_on_from(mixed, self.loader)
        self._choose(epoch)

    def _wanted_ranks(self) -> tuple[int, int]:
        ranks = (self.arrangement.ranks or torch_ranks()) if self.follows_ranks else None
        if ranks is not None:
            return ranks
        shard = implied_shard() if self.follows_ranks else self._options["shard"]
        return shard.rank, shard.world

    def _wanted_device(self) -> str | None:
        return self.arrangement.device if self._options["device"] in ("auto", "cuda") else None

    def _wanted_pipeline(self, world: int) -> Pipeline:
        wanted = self.arrangement if world > 1 else replace(self.arrangement, last=None)
        if self._arranged is None or self._arranged[0] != wanted:
            pipeline, settings = self.pipeline, settings_of(self.pipeline)
            if "batch_size" in settings and (wanted.batch_size or wanted.last):
                last = wanted.last if settings["last_batch"] == "keep" else None
                if last == "wrap" and "batch_shapes" in json.loads(
                    pipeline._core.to_display_json()
                ):
                    last = "even"  # "wrap" would fill a whole step from each small group.
                pipeline = pipeline.batch(wanted.batch_size or settings["batch_size"], last)
            self._arranged = wanted, pipeline.shuffle(False) if wanted.is_unshuffled else pipeline
        return self._arranged[1]

    def _options_for(self, ranks: tuple[int, int]) -> dict[str, Any]:
        options = self._options | {"device": self._wanted_device() or self._options["device"]}
        if self.follows_ranks and self.arrangement.ranks is not None:
            options["shard"] = shard_on_this_machine(*ranks)
        return with_shard_and_device(options)

    def _join_ranks(self) -> None:
        """Starts comparing this loader with the other ranks', if it is known which those are."""
        ranks = torch_ranks()
        if ranks is None or ranks[1] == 1 or (board := Board.current()) in (None, self._board):
            return
        assert board is not None
        self._board, self._agreement = board, None
        members = self._group
        if members is None and (self.shard.rank, self.shard.world) == ranks:
            members = list(range(ranks[1]))
        if members is not None and len(members) > 1 and board.rank in members:
            self._agreement = Agreement(
                board,
                members,
                f"{self._made_at} {self.arrangement.last}",
                order_settings(self.loader, self._settings),
                repr(self.pipeline),
                expects_all=self.follows_ranks or self._group is not None,
                own_first=first_item(self.loader, "own"),
            )

    def _is_ahead(self) -> bool:
        """Without a length, Lightning takes a batch ahead to see whether the epoch ends."""
        return self._fetcher is not None and callers.is_holding_a_batch(self._fetcher())

    def _state(self) -> State:
        return self.state_before_batch if self._is_ahead() else super()._state()

    def _begin(self) -> Epoch | None:
        self.keep_up()
        fetcher = callers.lightning_fetcher()
        self._fetcher = None if fetcher is None else weakref.ref(fetcher)
        if fetcher is not None:  # It may start an epoch several times, and sets each one itself.
            self._last_was_peek = False
        if self._agreement is not None:
            self._agreement.start_loop()
        return super()._begin()

    def _end(self) -> None:
        super()._end()
        if self._agreement is not None:
            self._agreement.end_loop()

    def _stream(self) -> int | None:
        if self.loader.device == "cpu":
            return None
        return int(torch.cuda.current_stream(self.device).cuda_stream)

    def _convert(self, batch: _batch.Batch) -> Batch:
        if self._agreement is not None:
            self._agreement.see(batch)
        self.state_before_batch = self.loader.state()
        # The copies are queued on this stream, so the loader must wait for it before reusing the
        # memory.
        batch.record_stream(self._stream())
        return batch_of(batch, zero_copy=self.zero_copy)
