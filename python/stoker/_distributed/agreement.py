"""Compares one loader with that of the next rank in its group, as its loops go on.

If any two ranks differ then two neighbours do, so a rank reads only one other's ledger. An epoch
costs each rank about five calls of the store, for any number of ranks.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import threading
from collections.abc import Sequence
from types import FrameType
from typing import Any

import numpy as np

from stoker._batch import Batch
from stoker._distributed.board import Board
from stoker._distributed.ledger import Claim, disagreements
from stoker._drawn.stream import Stream
from stoker._errors import Error
from stoker._loader import Loader
from stoker._log import log
from stoker._records import State

# A rank that is far ahead has a claim for each epoch. The oldest are the first to be decided.
_MOST_CLAIMS = 64


def place_in_program() -> str:
    """A digest of the calls that led here, which is the same on ranks that run the same lines."""
    calls = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        calls.append((os.path.basename(code.co_filename), code.co_name, frame.f_lineno))
        frame = None if code.co_name == "<module>" else frame.f_back
    return _digest(calls)


def order_settings(loader: Loader, settings: dict[str, Any]) -> dict[str, Any]:
    """What ranks must agree on if they are to divide an epoch, under the names that errors use."""
    state = loader.state()
    first = first_item(loader, "same")
    return {
        # Without shuffling, the seed decides only the augmentations.
        **({"the seed": state.seed} if state.shuffle else {}),
        "shuffle": state.shuffle and state.block,
        "the shuffle's window": state.window or "not set",
        "the number of samples": state.samples,
        "the fingerprint of the data (its names and labels)": state.fingerprint,
        "the fingerprint of the data's content": state.content,
        "the subset": state.subset or "not set",
        "weights": state.weights or "not set",
        "the batch size": state.batch_tokens or settings.get("batch_size"),
        "batch_shapes": state.batch_shapes or "not set",
        "the last batch": settings.get("last_batch"),
        "steps": settings.get("steps", "not set"),
        "lanes": state.lanes,
        **(_mixture_settings(loader, state) if state.parts else {}),
        **({"the checksum of the stream's first item": first} if first else {}),
        **_view_settings(getattr(next(iter(loader.pipeline._code), None), "dataset", None)),
    }


def _mixture_settings(loader: Loader, state: State) -> dict[str, Any]:
    mixture = json.loads(loader.pipeline._core.to_display_json())["source"]
    while mixture["type"] != "mixture":
        mixture = mixture["source"]
    parts = state.parts[: len(mixture["parts"])]
    return {
        "the seed": state.seed,
        "the number of samples": loader.samples,
        "the digest of the mixture's weights and stages": _digest(
            [[(part["name"], part["weight"]) for part in mixture["parts"]], mixture["stages"]]
        ),
        "the digest of the data of the mixture's parts": _digest(
            [(part.samples, part.fingerprint, part.content) for part in parts]
        ),
    }


def first_item(loader: Loader, ranks: str) -> str:
    """A checksum, if the source is a drawn iterable with this value of `ranks`."""
    source = next(iter(loader.pipeline._code), None)
    if not isinstance(source, Stream) or source.source.ranks != ranks:
        return ""
    return f"{source.history.first_digest:08x}" if source.history.first_digest else ""


def _view_settings(dataset: Any) -> dict[str, str]:
    """The rows that a view selects, since each rank may have split or shuffled by its own seed."""
    kind = type(dataset)
    package = kind.__module__.partition(".")[0]
    if (package, kind.__name__) == ("torch", "Subset"):
        rows = dataset.indices
    elif package == "datasets" and getattr(dataset, "_indices", None) is not None:
        rows = dataset._indices.column(0).to_numpy()
    else:
        return {}
    digest = hashlib.blake2b(np.asarray(rows, np.int64).tobytes(), digest_size=8).hexdigest()
    return {"the fingerprint of the rows that the dataset selects": digest}


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=8).hexdigest()


class Agreement:
    """The checks for one loader. After an exception, a call may be repeated for the same batch."""

    def __init__(
        self,
        board: Board,
        ranks: Sequence[int],
        made_at: str,
        settings: dict[str, Any],
        name: str,
        *,
        expects_all: bool,
        own_first: str = "",
    ) -> None:
        """`ranks` are the group's. `expects_all` is whether each of them must run each epoch.

        `own_first` is the `first_item` of a stream that should differ from rank to rank.
        """
        self._board = board
        self._neighbour = ranks[(ranks.index(board.rank) + 1) % len(ranks)]
        self._made_at = _digest((made_at, list(ranks)))
        self._place: str | None = None
        self._settings = settings
        self._name = name
        self._own_first = own_first
        self._sequence = _digest((settings, list(ranks))) if expects_all else None
        self._is_matched = False
        self._fault: str | None = None
        with board.lock:
            board.loaders_made.add(_digest((self._made_at, settings)))
            if self._sequence is not None:
                board.neighbours[self._sequence] = self._neighbour, name
        self.start_loop()

    def start_loop(self) -> None:
        self._first: tuple[int, int] | None = None
        self._mixed: list[int] = []
        self._has_begun = self._has_finished = self._saw_last = False

    def see(self, batch: Batch) -> None:
        """Call this before each batch is handed out.

        One batch is only a peek. The second is announced, and the third looks at the neighbour. If
        the ranks meet in each step, both then know, and neither is left waiting in a collective.
        """
        self._raise_known_fault()
        if self._first is None:
            self._first = batch.epoch, batch.step
            self._mixed = [batch.epoch, batch.state.drawn] if batch.state.drawn else []
        earlier = batch.step - self._first[1]
        self._saw_last = batch.state.epoch != batch.epoch
        if earlier >= 1 or self._saw_last:
            self._begin()
        is_power_of_two = earlier > 2 and earlier.bit_count() == 1
        if earlier == 2 or (is_power_of_two and not self._is_matched):
            self._compare()
        # Some frameworks count the batches, and never ask for one past the last.
        if earlier >= 1 and self._saw_last:
            self._finish()

    def end_loop(self) -> None:
        """Call this when a loop asks for a batch past its last."""
        if self._saw_last:
            self._finish()
            self._compare()

    def _begin(self) -> None:
        if self._has_begun:
            return
        board = self._board
        with board.lock:
            self._has_begun = True
            if self._place is None:
                board.loaders_run[self._made_at] += 1
                self._place = f"{self._made_at}.{board.loaders_run[self._made_at]}"
            if self._own_first:
                board.post(f"first/{self._place}", self._own_first.encode())
            board.threads.add(threading.get_ident())
            board.ledger.begin(self._place, self._settings, self._sequence, self._mixed)
            board.publish()

    def _finish(self) -> None:
        if self._has_finished or self._sequence is None or self._first is None:
            return
        board, (epoch, step) = self._board, self._first
        with board.lock:
            self._has_finished = True
            board.ledger.finish(self._sequence, epoch if self._settings["shuffle"] else 0, step)
            counts = board.ledger.counts
            if self._sequence in counts and len(board.claims) < _MOST_CLAIMS:
                begun = {name: count.begun for name, count in counts.items()}
                loops = counts[self._sequence].finished
                order = begun if len(board.threads) == 1 else None
                board.claims.append(
                    Claim(self._neighbour, self._sequence, loops, self._name, order)
                )
            board.publish()

    def _compare(self) -> None:
        board, place = self._board, self._place or ""
        with board.lock:
            self._compare_first_items()
            theirs = board.read(self._neighbour)
            sequence = self._sequence or ""
            # A mixture's loop may never end, so a neighbour that lags is asked again.
            lags = self._mixed and theirs.lacks(sequence, board.ledger.begun(sequence))
            self._is_matched = place in theirs.settings and not lags
            # Ranks may take their loaders in different orders, so theirs may be another of ours.
            there = _digest((self._made_at, theirs.settings.get(place)))
            if there in board.loaders_made:
                place = ""
            ranks = board.rank, self._neighbour
            found = list(disagreements(board.ledger, theirs, place, self._sequence, ranks))
            if found:
                fault = self._fault = (
                    f"the ranks do not agree on {self._name}, so samples would be repeated or "
                    f"lost: {'; '.join(found)} (give all ranks the same pipeline, seed, epoch and "
                    "state; if each has its own data, make the loaders with shard=(0, 1))"
                )
            elif (fault := board.settle(self._neighbour, theirs) or "") == "":
                return
            board.has_raised = True
        raise Error(fault)

    def _compare_first_items(self) -> None:
        """They may be equal by design, as when a simulator always starts in one place."""
        if not self._own_first:
            return
        theirs = self._board.posted(f"first/{self._place}", self._neighbour).decode()
        if theirs == self._own_first:
            log(
                f"the streams of ranks {self._board.rank} and {self._neighbour} begin with the "
                "same item, and a drawn stream is not divided among ranks; give each rank its own "
                'part, or have the items shared out with Drawn(iterable, ranks="same")',
                "warning",
            )
        if theirs:
            self._own_first = ""

    def _raise_known_fault(self) -> None:
        if self._fault is not None:
            raise Error(self._fault)
