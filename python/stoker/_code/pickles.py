"""Pickles the job that every worker gets, and the replies that workers send back.

The job file is a sealed file in memory. It holds, in order: a plain pickle for boot.py, the large
buffers, the pickle of the content, a pickle that says where those are, and the offset of that last
pickle in 8 bytes.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import io
import linecache
import marshal
import mmap
import os
import pickle
import sys
import tempfile
import types
import weakref
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import cloudpickle
import numpy as np

if TYPE_CHECKING:
    from stoker._code.shared import Sharing

_LEAST_SHARED_BYTES = 4096
_ALIGNMENT = 64
_CACHED_FUNCTION = type(functools.cache(int))

# A class defined in a script or a notebook is sent to workers by value. Replies refer to it by its
# id in the loader's process, since unpickling a copy would overwrite the original's methods.
_class_by_number: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
_number_of_class: dict[type, int] = {}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch is None or not isinstance(thing, torch.Tensor):
            return super().reducer_override(thing)
        if thing.device.type not in ("cpu", "meta"):
            raise pickle.PicklingError(
                f"it holds a tensor on {thing.device}, and workers see no GPU; move it with .cpu()"
            )
        is_plain = type(thing) is torch.Tensor and thing.layout == torch.strided
        flags = ("requires_grad", "is_quantized", "is_nested", "is_meta", "__dict__")
        if not is_plain or any(getattr(thing, flag) for flag in flags):
            return NotImplemented
        return self._reduce_tensor(thing.resolve_conj().resolve_neg())

    def _reduce_tensor(self, tensor: Any) -> Any:
        raise NotImplementedError


class _Memory:
    """A tensor's storage, which pickles as a buffer."""

    def __init__(self, storage: Any, shared: object = None) -> None:
        self._storage, self._shared = storage, shared

    def __reduce__(self) -> Any:
        if self._shared is not None:
            return _shared_storage_of, (self._shared,)
        memory = (ctypes.c_ubyte * self._storage.nbytes()).from_address(self._storage.data_ptr())
        return _storage_of, (pickle.PickleBuffer(memory),)


def _storage_of(memory: Any) -> Any:
    import torch

    tensor = torch.frombuffer(memory, dtype=torch.uint8) if len(memory) else torch.empty(0)
    return tensor.untyped_storage()


def _shared_storage_of(memory: Any) -> Any:
    """PyTorch would move it to other memory to share it, as Hugging Face's datasets ask it to."""
    storage = _storage_of(memory)
    storage.share_memory_ = lambda: None
    return storage


def _tensor_of(storage: Any, dtype: Any, *layout: object) -> Any:
    import torch

    return torch.empty(0, dtype=dtype).set_(storage, *layout)


def _view_of(tensor: Any, memory: _Memory) -> Any:
    layout = (tensor.storage_offset(), tuple(tensor.shape), tensor.stride())
    return _tensor_of, (memory, tensor.dtype, *layout)


def _mapped_array(file: str, *layout: Any) -> Any:
    return _strided_array(np.memmap(file, mode="r"), *layout)


def _strided_array(memory: Any, *layout: Any) -> Any:
    dtype, shape, strides, offset = layout
    return np.ndarray(shape, dtype, memory, offset, strides)


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


def can_be_imported(thing: Any) -> bool:
    found: object = sys.modules.get(thing.__module__)
    for name in getattr(thing, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is thing and thing.__module__ != "__main__"


class _JobPickler(_Pickler):
    """Pickles the job. Views of one storage stay shared, and a mapped array stays in its file."""

    def __init__(self, stream: IO[bytes], file: IO[bytes], sharing: Sharing | None) -> None:
        super().__init__(stream, protocol=5, buffer_callback=self._keeps_inline)
        self.spans: list[tuple[int, int]] = []
        self.classes: dict[int, type] = {}
        self.modules: set[str] = set()
        self.cells: dict[str, list[str]] = {}
        self._file = file
        self._sharing = sharing
        self._memories: dict[tuple[int, int], _Memory] = {}

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type):
            self.classes[id(thing)] = thing
        if isinstance(thing, type | types.FunctionType):
            self.modules.add(str(thing.__module__))
        elif isinstance(thing, types.ModuleType):
            self.modules.add(thing.__name__)
        elif isinstance(thing, types.CodeType):
            # For tracebacks: cloudpickle drops the file's name, and a notebook's cell has no file.
            if not os.path.isfile(thing.co_filename):
                self.cells[thing.co_filename] = linecache.getlines(thing.co_filename)
            return marshal.loads, (marshal.dumps(thing),)
        # cloudpickle cannot pickle these two, which datasets often use to open a file lazily.
        elif type(thing) is _CACHED_FUNCTION and not can_be_imported(thing):
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        elif type(thing) is functools.cached_property:
            return functools.cached_property, (thing.func,), {"attrname": thing.attrname}
        elif type(thing) in (np.ndarray, np.memmap) and not thing.dtype.hasobject:
            return self._reduce_array(thing)
        elif self._sharing and (reduced := self._sharing.reduce(thing)) is not NotImplemented:
            return reduced
        return super().reducer_override(thing)

    def _reduce_array(self, array: Any) -> Any:
        reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
        before = -sum(min(0, each) for each in reaches)
        first, span = array.ctypes.data - before, sum(map(abs, reaches)) + array.itemsize
        layout = (array.dtype, array.shape, array.strides)
        if array.size > 0 and self._sharing and (shared := self._sharing.memory(first, span)):
            return _strided_array, (shared, *layout, before)
        whole = array
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        owner = whole.base.obj if isinstance(whole.base, memoryview) else whole.base
        is_mapped = array.size > 0 and isinstance(owner, mmap.mmap)
        if is_mapped and self._sharing and self._sharing.mapping_at(first):
            raise pickle.PicklingError(
                "it holds an array in an anonymous mmap, which only a fork can share; use "
                "multiprocessing.shared_memory, or copy the array"
            )
        is_file = isinstance(whole, np.memmap) and whole.mode != "c" and whole.filename
        if is_file and array.size > 0 and os.path.isfile(whole.filename):
            offset = whole.offset + array.ctypes.data - whole.ctypes.data
            return _mapped_array, (os.fspath(whole.filename), *layout, offset)
        # Elements that overlap, as those of sliding windows do, would multiply in a copy.
        if span < array.nbytes:
            memory = (ctypes.c_ubyte * span).from_address(first)
            view = memoryview(memory) if array.flags.writeable else memoryview(memory).toreadonly()
            return _strided_array, (pickle.PickleBuffer(view), *layout, before)
        return (np.asarray(array) if array.flags.forc else np.array(array)).__reduce_ex__(5)

    def _reduce_tensor(self, tensor: Any) -> Any:
        storage = tensor.untyped_storage()
        key = (storage.data_ptr(), storage.nbytes())
        if key not in self._memories:
            self._memories[key] = _Memory(storage, self._sharing and self._sharing.memory(*key))
        return _view_of(tensor, self._memories[key])

    def _keeps_inline(self, buffer: pickle.PickleBuffer) -> bool:
        with buffer.raw() as memory:
            if memory.nbytes < _LEAST_SHARED_BYTES:
                return True
            self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
            self.spans.append((self._file.tell(), self._file.tell() + memory.nbytes))
            self._file.write(memory)
        return False


class CompactPickler(_Pickler):
    def _reduce_tensor(self, tensor: Any) -> Any:
        # Otherwise the pickle of one row would hold the whole tensor's storage.
        if tensor.untyped_storage().nbytes() > tensor.nbytes:
            tensor = tensor.clone()
        return _view_of(tensor, _Memory(tensor.untyped_storage()))


class ReplyPickler(CompactPickler):
    """Pickles something in a worker, for the loader's process."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, type) and thing in _number_of_class:
            return _class_numbered, (_number_of_class[thing],)
        return super().reducer_override(thing)


def _class_numbered(number: int) -> type:
    return _class_by_number[number]


def forget_classes() -> None:
    """Makes a worker's next job get new copies of a script's classes, with their new bases."""
    _number_of_class.clear()
    getattr(cloudpickle.cloudpickle, "_DYNAMIC_CLASS_TRACKER_BY_ID", {}).clear()


def file_in_memory(name: str) -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create(name, os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING), "w+b")
    return tempfile.TemporaryFile()  # Some builds of Python lack it.


class Written(NamedTuple):
    pickle_bytes: int
    """Without the large buffers."""

    module_files: list[str]
    """Those of the modules that the content refers to."""


def write_job_file(
    file: IO[bytes], prelude: object, content: object, sharing: Sharing | None = None
) -> Written:
    """With `sharing`, shared memory is referred to instead of being copied."""
    pickle.dump(prelude, file)
    stream = io.BytesIO()
    pickler = _JobPickler(stream, file, sharing)
    pickler.dump(content)
    pickler.dump(dict(pickler.classes))
    _class_by_number.update(pickler.classes)
    begin = file.tell()
    file.write(stream.getbuffer())
    end = file.tell()
    locations = _locations_of(pickler.modules)
    pickle.dump((begin, pickler.spans, locations, pickler.cells), file)
    file.write(end.to_bytes(8, "little"))
    file.flush()
    with contextlib.suppress(AttributeError, OSError):
        seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SEAL
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, seals)
    return Written(end - begin, [path for path, _ in locations.values() if path])


def read_job_file(descriptor: int) -> Any:
    """Returns the content. Workers share its large buffers until they write to them."""
    mapped = mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY)
    end = int.from_bytes(mapped[-8:], "little")
    begin, spans, locations, cells = pickle.loads(mapped[end:])
    linecache.cache.update({name: (0, None, lines, name) for name, lines in cells.items()})
    sys.meta_path[:] = [each for each in sys.meta_path if not isinstance(each, _KnownModules)]
    sys.meta_path.append(_KnownModules(locations))
    mapped.seek(begin)
    memory = memoryview(mapped)
    unpickler = pickle.Unpickler(mapped, buffers=(memory[first:last] for first, last in spans))
    content = unpickler.load()
    _number_of_class.clear()
    _number_of_class.update({kind: number for number, kind in unpickler.load().items()})
    return content


_Location = tuple[str | None, list[str] | None]


def _locations_of(modules: set[str]) -> dict[str, _Location]:
    """The file, and a package's folders, of these modules and of the packages above them."""
    locations: dict[str, _Location] = {}
    for name in modules - {"__main__"}:
        while name and name not in locations and name in sys.modules:
            members = getattr(sys.modules[name], "__dict__", {})
            folders = members.get("__path__")
            locations[name] = members.get("__file__"), None if folders is None else list(folders)
            name = name.rpartition(".")[0]
    return locations


class _KnownModules:
    """Finds, as a last resort, modules that the loader's process loaded from outside `sys.path`."""

    def __init__(self, locations: dict[str, _Location]) -> None:
        self._locations = locations

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        file, folders = self._locations.get(name, (None, None))
        if file is not None:
            return spec_from_file_location(name, file, submodule_search_locations=folders)
        if not any(other.startswith(f"{name}.") for other in self._locations):
            return None
        package = ModuleSpec(name, None)
        package.submodule_search_locations = folders or []
        return package
