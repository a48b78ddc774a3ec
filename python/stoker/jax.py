"""A loader that fits a JAX training loop."""

from __future__ import annotations

import collections
import contextlib
import os
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

import stoker
from stoker import _core
from stoker._batch import stream_handle
from stoker._loader import implied_shard, plain_options, shard_of
from stoker._training import Fields, TrainingLoader

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from stoker._records import AnyPath

__all__ = ["Batch", "DataLoader"]

_Form = tuple[tuple[int, ...], tuple[int, ...]]


class Batch(Fields):
    """A batch's arrays in the pipeline's order. It unpacks, and is also indexed by name."""


def _with_names(names: tuple[str, ...], values: Any) -> Batch:
    batch = Batch(values)
    batch.fields = names
    return batch


# Attributes that change at every step are left out, or `jit` would compile again for each.
jax.tree_util.register_pytree_node(Batch, lambda batch: (tuple(batch), batch.fields), _with_names)


class _Flat:
    """A tensor's elements as they lie in memory, since JAX is particular about strides."""

    def __init__(self, tensor: stoker.Tensor, loan: _core.Loan) -> None:
        self._tensor, self._loan = tensor, loan

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()

    def __dlpack__(self, *, stream: object = None, **newer: object) -> object:
        self._tensor._lease.record_stream(stream_handle(stream))
        return self._loan.capsule(self._tensor._field)


def _copy(flat: list[Any], forms: tuple[_Form, ...]) -> tuple[list[Any], Any]:
    """Copies the arrays. Also returns a marker that is ready when the copies are.

    The copies themselves cannot be waited on later, since the user may donate them.
    """
    arrays = []
    for elements, (shape, strides) in zip(flat, forms, strict=True):
        axes = sorted(range(len(shape)), key=lambda axis: -strides[axis])
        stored = elements.reshape([shape[axis] for axis in axes])
        arrays.append(jnp.copy(stored.transpose([axes.index(axis) for axis in range(len(axes))])))
    return arrays, jnp.zeros(())


_queue_copy = jax.jit(_copy, static_argnums=1)


class _Copies:
    """The batches that JAX may still be reading, each with the marker of its copy."""

    def __init__(self) -> None:
        self._process = os.getpid()
        self._pending: collections.deque[tuple[Any, _core.Loan]] = collections.deque()

    def add(self, marker: Any, loan: _core.Loan) -> None:
        self._pending.append((marker, loan))

    def finish(self, keep: int = 0) -> None:
        """Ends the loans whose copies are made, and waits until at most `keep` are left."""
        if os.getpid() != self._process:  # A forked child has none of JAX's threads to wait for.
            return
        while len(self._pending) > keep or (self._pending and self._pending[0][0].is_ready()):
            marker, loan = self._pending[0]
            marker.block_until_ready()
            loan.end()
            self._pending.popleft()


@contextlib.contextmanager
def _default_jax_settings() -> Iterator[None]:
    """Turns `jit` on and the user's mesh off for the copy.

    A mesh refuses arrays on a single device, and without `jit` the marker could be ready too soon.
    """
    with contextlib.ExitStack() as stack:
        stack.enter_context(jax.disable_jit(False))
        if hasattr(jax, "set_mesh") and not jax.sharding.get_abstract_mesh().empty:
            stack.enter_context(jax.set_mesh(None))
        yield


def _without_boundaries(batch: stoker.Batch) -> tuple[str, ...]:
    """The fields, without those that packed rows add last for FlashAttention.

    Their shapes change with each batch, and JAX would compile anew for each.
    """
    fields = batch.fields
    return fields[: fields.index("cu_seq_lens_q")] if batch.has_number("max_length_q") else fields


def _refuse_wrapped_integers(batch: stoker.Batch) -> None:
    """Without `jax_enable_x64`, JAX keeps the low 32 bits of an integer, and says nothing."""
    for name in batch.fields:
        if not batch.has_tensor(name) or batch[name].dtype not in ("int64", "uint64"):
            continue
        narrow = jax.dtypes.canonicalize_dtype(batch[name].dtype)
        if narrow.itemsize == 8:
            continue
        values = batch.to_host(name)
        # The greatest unsigned number marks a padding row, and does so in 32 bits too.
        wraps = (values != values.astype(narrow)) & (values != np.iinfo(np.uint64).max)
        if wraps.any():
            raise stoker.Error(
                f'the field "{name}" holds {values[wraps][0]} and {np.count_nonzero(wraps) - 1} '
                f"more that JAX's {narrow} cannot (set jax_enable_x64, or cast it to a float)"
            )


def _with_shard_and_device(options: dict[str, Any], device: Any) -> dict[str, Any]:
    """Fills in the shard and the device from JAX, unless the options give them."""
    if "shard" not in options:
        several = jax.process_count() > 1
        options["shard"] = (
            shard_of(jax.process_index(), jax.process_count()) if several else implied_shard()
        )
    on_gpu = device.platform == "gpu"
    if options["device"].startswith("cuda") and not on_gpu:
        raise stoker.DeviceError(
            f"device {options['device']} is of no use to JAX, whose default device is {device} "
            '(install jax[cuda13], or set the device to "cpu")'
        )
    if options["device"] in ("auto", "cuda"):
        usable = on_gpu and (options["device"] == "cuda" or stoker.device_count() > 0)
        options["device"] = f"cuda:{device.local_hardware_id}" if usable else "cpu"
    return options


class DataLoader(TrainingLoader[Batch]):
    """Loads batches as JAX arrays. Each loop over it runs one epoch.

    That is the epoch that was set or loaded, or else the next one.

    Ranks are JAX's processes, or else torchrun's. The arrays are JAX's own, on its default
    device. Unless `jax_enable_x64` is set, 64-bit fields such as labels have 32 bits.
    """

    def __init__(
        self, pipeline: stoker.Pipeline | AnyPath, **options: Unpack[stoker.Options]
    ) -> None:
        plain = plain_options("DataLoader", options)
        default = jax.config.jax_default_device
        if default is None or isinstance(default, str):
            default = jax.local_devices(backend=default)[0]
        # A TPU, or a GPU beside a CPU-only Stoker, gets its batches through the host.
        self._final_device = default if plain["device"] == "auto" else None
        super().__init__(pipeline, _with_shard_and_device(plain, default))
        self._copies = _Copies()
        self._most_copying = min(2, plain.get("prefetch", 2))
        # This also runs at exit. If JAX released a batch while shutting down, that would use a
        # destroyed stream.
        weakref.finalize(self, self._copies.finish)

    def close(self) -> None:
        self._copies.finish()
        super().close()

    def _convert(self, batch: stoker.Batch) -> Batch:
        _refuse_wrapped_integers(batch)
        fields = _without_boundaries(batch)
        tensors = [batch[name] for name in fields if batch.has_tensor(name)]
        # JAX does not say which stream it reads on, and may free a tensor before the read or long
        # after. So the batch is held until the copy is known to be done.
        loan = _core.Loan(batch._lease)
        with _default_jax_settings():
            flat = [jax.dlpack.from_dlpack(_Flat(tensor, loan)) for tensor in tensors]
            arrays, marker = _queue_copy(
                flat, tuple((each.shape, each.strides) for each in tensors)
            )
            self._copies.add(marker, loan)
            if self._final_device is not None:
                arrays = jax.device_put(arrays, self._final_device)
        self._copies.finish(self._most_copying)
        copies = iter(arrays)
        values = [next(copies) if batch.has_tensor(name) else batch.bytes(name) for name in fields]
        made = Batch._of(batch, values, batch.index)
        made.fields = fields
        return made
