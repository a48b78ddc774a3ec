"""Decides what the generators that a dataset holds are seeded from, loop by loop."""

from __future__ import annotations

from typing import Any

from stoker._code import held
from stoker._dataset.marks import digest_of_state, from_plain, plain
from stoker._dataset.sampling import Sampling


class Origins:
    """A loop in the user's process advances those generators, so that the next loader draws anew.

    This loader's later loops overlook its own advances, since workers would have made none, and
    differ by their epoch instead.
    """

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, int]] = {}
        """By path, a generator's origin and the digest of the state that it was left in."""

        self._advanced: list[str] = []
        self.forget_loops()

    def forget_loops(self) -> None:
        self._epoch, self._repeats = -1, 0

    def for_loop(
        self, roots: object, sampling: Sampling, epoch: int, *, advance: bool
    ) -> dict[str, int]:
        """Returns `Fetcher.origins`."""
        # Two loops at once have the same epoch, and so does a loop after a peek.
        is_repeat = epoch == self._epoch and sampling.seed is None
        self._epoch, self._repeats = epoch, self._repeats + 1 if is_repeat else 0
        samplers = {id(each) for each in sampling.own_generators(sampling.dataset).values()}
        known, self._known, self._advanced = self._known, {}, []
        for path, generator in held.find(roots).items():
            now = digest_of_state(generator)
            origin = known[path][0] if path in known and known[path][1] == now else now
            if advance and id(generator) not in samplers:  # The order must stay PyTorch's.
                held.advance(generator)
                now = digest_of_state(generator)
                self._advanced.append(path)
            self._known[path] = origin, now
        return {
            path: held.mix(origin, self._repeats) if self._repeats else origin
            for path, (origin, _) in self._known.items()
        }

    def state(self, roots: object, sampling: Sampling) -> dict[str, Any]:
        """Returns the entries for a `state_dict`."""
        if not self._advanced:
            return {}
        found = held.find(roots)
        generators = {
            path: [*map(str, self._known[path]), plain(held.state_of(found[path]))]
            for path in self._advanced
            if path in found
        }
        return {"held": {"rank": sampling.ranks[0], "generators": generators}}

    def load(self, roots: object, sampling: Sampling, state: dict[str, Any] | None) -> None:
        """`state` is the entry "held". Another rank's says nothing about this rank's generators."""
        self.forget_loops()
        if state is None or int(state["rank"]) != sampling.ranks[0]:
            return
        found = held.find(roots)
        self._advanced = [path for path in state["generators"] if path in found]
        for path in self._advanced:
            origin, left, saved = state["generators"][path]
            held.restore(found[path], from_plain(saved))
            self._known[path] = int(origin), int(left)
