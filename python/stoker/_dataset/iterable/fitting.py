"""Decides how much of a saved state applies to this loader and this rank."""

from __future__ import annotations

from typing import Any

from stoker._errors import PipelineError
from stoker._ranks import torch_ranks


def identity_of(loader: Any) -> dict[str, str]:
    """What must be the same for a position to mean the same."""
    rank, world = torch_ranks() or (0, 1)
    names = ("batch_size", "drop_last")
    identity = {name: getattr(loader, name) for name in names} | {
        "num_workers": int(loader.num_workers),
        "seed": loader._given_options.get("seed"),
        "the world size": world,
        "the rank": rank,
    }
    return {name: str(value) for name, value in identity.items()}


def fitted(state: dict[str, Any], here: dict[str, str]) -> dict[str, Any]:
    """Returns the state that the next loop can start from, or raises."""
    by_rank: dict[str, dict[str, Any]] = state.get("by_rank", {})
    state = by_rank.get(here["the rank"], state)
    saved = state["identity"]
    different = [name for name in here if saved[name] != here[name]]
    if not different:
        return state
    if state["step"] == 0:  # The generators and the attributes are another rank's or worker's.
        dropped = dict.fromkeys(("carried", "globals", "loop"))
        return state | dropped | {"identity": here, "is_inside": False}
    if different == ["the rank"]:
        raise PipelineError(
            f"the state is rank {saved['the rank']}'s, and says nothing of where the stream of "
            f"rank {here['the rank']} was; save and load a state on each rank"
        )
    found = "; ".join(f"{x} is {saved[x]} in the state and {here[x]} here" for x in different)
    raise PipelineError(
        f"the state is of another run: {found} (these decide which items of an iterable dataset "
        "make which batch, so they can change only between epochs)"
    )
