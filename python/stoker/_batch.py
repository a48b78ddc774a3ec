"""A batch, and its tensors as other libraries take them."""

from __future__ import annotations

import math
import operator
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from stoker import _core
from stoker._records import BadSample, State

if TYPE_CHECKING:
    from collections.abc import Collection

    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import CapsuleType

__all__ = ["Batch", "Tensor"]

# DLPack's numbers for devices.
_CPU = 1
_CUDA = 2

_LEGACY_STREAM = 0


def stream_handle(stream: object) -> int:
    """The `cudaStream_t` of None, a number, or a stream of PyTorch, CuPy or cuda.core."""
    if stream is None:
        return _LEGACY_STREAM
    found: Any = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if hasattr(found, "__cuda_stream__"):
        found = found.__cuda_stream__()[1]
    if isinstance(found, bool) or not hasattr(found, "__index__") or not 0 <= found < 1 << 64:
        raise TypeError(f"stream: expected a CUDA stream, its handle or None, found {stream!r}")
    # 2 is the calling thread's default stream, but any thread may drop a batch. The legacy stream,
    # which is 1, is ordered with the default streams of all threads.
    return operator.index(found) if found > 2 else _LEGACY_STREAM


class Tensor:
    """One field of a batch, for any library's `from_dlpack`, and on the CPU for `numpy.asarray`.

    It holds its batch, and so does every array that is made of it without a copy.
    """

    __slots__ = ("_field", "_lease", "data", "device", "dtype", "shape", "size_bytes", "strides")

    data: int
    """The address of the first element, in the memory of `device`."""

    dtype: str
    shape: tuple[int, ...]

    strides: tuple[int, ...]
    """In elements, not bytes."""

    device: str
    size_bytes: int

    def __init__(self, lease: _core.Lease, field: str) -> None:
        self._lease, self._field = lease, field
        facts = lease.tensor(field)
        self.data, self.dtype, self.shape, self.strides, self.device, self.size_bytes = facts

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_CPU, 0) if self.device == "cpu" else (_CUDA, int(self.device[len("cuda:") :]))

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType:
        """As the array API specifies. The stream must outlive the batch."""
        here = self.__dlpack_device__()
        there = here if dl_device is None else tuple(dl_device)
        if there not in (here, (_CPU, 0)):
            raise BufferError(f"a tensor on {self.device} cannot go to the DLPack device {there}")
        if there != here and copy is not None and not copy:
            raise BufferError(f"a tensor on {self.device} reaches the CPU only as a copy")
        if copy and there[0] == _CUDA:
            raise BufferError("Stoker makes no copy on the GPU: import the tensor, and clone that")

        if here[0] == _CPU:
            if stream not in (None, -1):
                raise ValueError(f"stream: a tensor on the CPU takes only None, not {stream!r}")
        elif stream == 0:
            raise ValueError("stream: 0 is ambiguous; the legacy default stream is 1 or None")
        elif there == here and stream != -1:
            self._lease.record_stream(stream_handle(stream))
        versioned = max_version is not None and max_version[0] >= 1
        return self._lease.capsule(self._field, versioned, bool(copy) or there != here)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        way_out = f'batch.to_host("{self._field}")'
        if self.device != "cpu":
            raise TypeError(f"the tensor is on {self.device}; {way_out} copies it to the host")
        if self.dtype == "bfloat16":
            if dtype is None or copy is False:
                raise TypeError(f"NumPy has no bfloat16; {way_out} gives the values as float32")
            return self._to_host().astype(dtype, copy=False)
        element = np.dtype(self.dtype)
        interface = {
            "version": 3,
            "data": (self.data, False),
            "typestr": element.str,
            "shape": self.shape,
            "strides": tuple(stride * element.itemsize for stride in self.strides),
        }
        view = np.asarray(SimpleNamespace(__array_interface__=interface, lease=self._lease))
        if copy is False and dtype is not None and np.dtype(dtype) != element:
            raise ValueError(f"a tensor of {element} becomes {np.dtype(dtype)} only as a copy")
        return view.astype(element if dtype is None else dtype, copy=bool(copy))

    def _to_host(self) -> NDArray[Any]:
        raw = self._lease.to_host(self._field)
        if self.dtype == "bfloat16":
            return (raw.view(np.uint16).astype(np.uint32) << 16).view("f4").reshape(self.shape)
        return raw.view(self.dtype).reshape(self.shape)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a tensor is a view of its loader's memory; batch.to_host() copies it")

    def __repr__(self) -> str:
        return f"<stoker.Tensor: {self.dtype}{list(self.shape)} on {self.device}>"


class Batch:
    """A lease on the tensors of one step. The loader uses their memory again once nothing refers to
    the batch, to its tensors, or to arrays that share their memory.

    A padding row has index -1, and zeros in its tensors. But a mask holds its `fill`, and a field
    of one number holds -100, or the greatest number if its type is unsigned.
    """

    __slots__ = (
        "_fields",
        "_lease",
        "_numbers",
        "epoch",
        "errors",
        "index",
        "state",
        "step",
        "valid",
    )

    index: NDArray[np.int64]
    """Each row's index in the whole source."""

    valid: int
    """The rows that are not padding."""

    errors: tuple[BadSample, ...]
    epoch: int
    step: int

    state: State
    """The state to resume from. After an epoch's last batch, the start of the next epoch."""

    def __init__(self, lease: _core.Lease) -> None:
        self._lease = lease
        facts = lease.facts()
        self._fields, self._numbers, index, self.valid, errors, self.epoch, self.step, state = facts
        self.index = np.frombuffer(bytearray(index), np.int64)
        self.errors = tuple([BadSample(*error) for error in errors])
        self.state = State(**state)

    @property
    def fields(self) -> tuple[str, ...]:
        """In the pipeline's order. `NAME_length` or `NAME_offsets` follows `Pad` or `Concat`."""
        return tuple(self._fields)

    @property
    def size(self) -> int:
        """The rows, with padding rows."""
        return len(self.index)

    def has_tensor(self, field: str) -> bool:
        """Whether `[]` has this field. Any other field is in `number` or in `bytes`."""
        return self._fields.get(field, False)

    def has_number(self, field: str) -> bool:
        return field in self._numbers

    def number(self, field: str) -> int:
        """A whole number on the host, such as the `max_length_q` of packed rows."""
        if require_field(field, self._fields) not in self._numbers:
            raise TypeError(f"the field {field!r} is not a number; use [] or bytes()")
        return self._numbers[field]

    def __contains__(self, field: object) -> bool:
        return field in self._fields

    def __getitem__(self, field: str) -> Tensor:
        return Tensor(self._lease, require_field(field, self._fields))

    def __iter__(self) -> NoReturn:
        raise TypeError(
            'a batch is indexed by name, as in batch["image"]; those of stoker.torch.DataLoader '
            "and stoker.jax.DataLoader also unpack"
        )

    def to_host(self, field: str) -> NDArray[Any]:
        """A copy of a tensor, in row-major order. bfloat16 becomes float32, which is exact."""
        return self[field]._to_host()

    def row_shapes(self, field: str) -> NDArray[np.int64]:
        """The shape that each row of a tensor had before it was padded or joined.

        A padding row has zeros. This does not wait for the GPU.
        """
        shapes = bytearray(self._lease.row_shapes(require_field(field, self._fields)))
        return np.frombuffer(shapes, np.int64).reshape(self.size, len(shapes) // 8 // self.size)

    def record_stream(self, stream: object) -> None:
        """Lets work on another stream use the tensors. It waits for the batch, and must outlive it.

        `from_dlpack` does this for its library's current stream.
        """
        self._lease.record_stream(stream_handle(stream))

    def bytes(self, field: str) -> list[bytes]:
        """Each row of a field that has no decoder."""
        return self._lease.rows(require_field(field, self._fields))

    def __reduce__(self) -> NoReturn:
        raise TypeError("a batch is a lease on its loader's memory; batch.to_host() copies a field")

    def __repr__(self) -> str:
        fields = ", ".join(
            f"{name} {self[name].dtype}{list(self[name].shape)}"
            if is_tensor
            else f"{name} {self._numbers.get(name, 'bytes')}"
            for name, is_tensor in self._fields.items()
        )
        return f"<stoker.Batch: step {self.step} of epoch {self.epoch}; {fields}>"


def require_field(field: str, fields: Collection[str]) -> str:
    if field not in fields:
        raise KeyError(f"the batch has no field {field!r}, only {', '.join(map(repr, fields))}")
    return field
