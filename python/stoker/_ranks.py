"""Finds a PyTorch loader's shard and device."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

import stoker
from stoker._loader import implied_shard, launcher_shard, plain_options, shard_of


def torch_ranks() -> tuple[int, int] | None:
    """The rank and the world size of `torch.distributed`, or None if it is not initialised."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


def group_of(shard: object) -> Any:
    """The process group that the option `shard` names, or None if it is of another kind."""
    if not torch.distributed.is_available():
        return None
    if isinstance(shard, torch.distributed.ProcessGroup):
        return shard
    if isinstance(shard, int) and shard == torch.distributed.GroupMember.NON_GROUP_MEMBER:
        raise stoker.PipelineError("shard: this rank is not a member of that process group")
    mesh: Any = shard
    if not any(kind.__name__ == "DeviceMesh" for kind in type(mesh).__mro__):
        return None
    if mesh.ndim != 1:
        raise stoker.PipelineError(
            f"shard: the DeviceMesh has {mesh.ndim} dimensions; give the one whose ranks divide "
            'the data, as in mesh["dp"], or flatten several, as in mesh["a", "b"]._flatten()'
        )
    if mesh.get_coordinate() is None:
        raise stoker.PipelineError("shard: this rank is not a member of that DeviceMesh")
    return mesh.get_group()


def plain_torch_options(owner: str, options: Mapping[str, object]) -> dict[str, Any]:
    """`plain_options`, which also turns a process group or a `DeviceMesh` into a `Shard`."""
    if (group := group_of(options.get("shard"))) is not None:
        ranks = torch.distributed.get_rank(group), torch.distributed.get_world_size(group)
        options = {**options, "shard": shard_on_this_machine(*ranks)}
    return plain_options(owner, options)


def shard_on_this_machine(rank: int, world: int) -> stoker.Shard:
    """These ranks, with what is known about the ranks that share this machine."""
    return _on_this_machine(shard_of(rank, world), launcher_shard())


def _on_this_machine(shard: stoker.Shard, launcher: stoker.Shard) -> stoker.Shard:
    """Guesses the local rank where the launcher sets none, as with `mp.spawn` and Lightning.

    The guess is that each rank on a machine has one of its GPUs.
    """
    ranks = torch_ranks()
    if ranks is None or (launcher.local_rank >= 0 and launcher.world == ranks[1]):
        return shard
    rank, world = ranks
    gpus = torch.cuda.device_count()
    if min(world, gpus) < 2 or shard != replace(launcher, rank=shard.rank, world=shard.world):
        return shard
    return replace(shard, local_rank=rank % gpus, local_world=min(world, gpus))


def _refuse_unusable_gpu() -> None:
    """Raises if PyTorch was built for CUDA and the machine has a GPU, yet CUDA does not start."""
    if torch.version.cuda is None or torch.cuda.device_count() == 0:
        return
    try:
        torch.cuda.init()
    except RuntimeError as error:
        raise stoker.DeviceError(
            f"PyTorch {torch.__version__} cannot use the GPU: {error} (to do without it, set the "
            'device to "cpu")'
        ) from error


def with_shard_and_device(
    options: dict[str, Any], sampler_shard: stoker.Shard | None = None
) -> dict[str, Any]:
    """Fills in the shard and the device from PyTorch, unless the options give them."""
    if "shard" in options:
        shard = options["shard"]
    elif sampler_shard is not None:
        shard = sampler_shard
    elif ranks := torch_ranks():
        shard = shard_of(*ranks)
    else:
        shard = implied_shard()
    shard = _on_this_machine(shard, stoker.Shard() if "shard" in options else launcher_shard())

    device = options["device"]
    if device != "cpu" and not torch.cuda.is_available():
        if device.startswith("cuda"):
            raise stoker.DeviceError(
                f"device {device} is of no use to PyTorch {torch.__version__}, which finds no GPU "
                '(install a PyTorch with CUDA, or set the device to "cpu")'
            )
        if device == "auto":
            _refuse_unusable_gpu()
            device = "cpu"
    elif device == "auto":
        device = "cuda"  # PyTorch has a GPU, so a Stoker that cannot use it must say so.
    if device == "cuda" and torch.cuda.is_initialized():
        current = torch.cuda.current_device()
        if current == 0 and max(shard.local_rank, 0) % torch.cuda.device_count() != 0:
            warnings.warn(
                f"local rank {shard.local_rank} loads onto cuda:0, which is PyTorch's current GPU; "
                "call torch.cuda.set_device first, or give the loader a device",
                stacklevel=3,
            )
        # The local rank only picks the GPU.
        shard = replace(shard, local_rank=current)
    return options | {"shard": shard, "device": device}
