"""Tells whether a map's functions are those whose lengths are in the cache.

The digest covers the functions' code, all that they hold or refer to, the files and environment
variables that they name, and the files of every module that is loaded. It is taken after a few
samples have been mapped, so it covers a tokeniser that is loaded on first use. A digest that
changes for no good reason only costs a survey.
"""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import hashlib
import io
import os
import re
import stat
import sys
import sysconfig
import threading
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from stoker._code.chain import Chain
from stoker._code.hugging_face import is_a
from stoker._code.pickles import CompactPickler, can_be_imported

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_LIBRARIES = (sysconfig.get_path("stdlib") + os.sep, _PACKAGE + os.sep)
_CACHED_FUNCTION = type(functools.cache(int))
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_CLASS_INTERNALS = {"__dict__", "__weakref__", "__slotnames__", "_abc_impl"}
_LONGEST_PATH = 4096

# Of a folder that is named, only these count. It may also hold checkpoints and logs.
_IN_A_FOLDER = ("*token*", "*vocab*", "merges*", "*.model", "chat_template*")
_TOKENISER_FILE = re.compile("|".join(map(fnmatch.translate, _IN_A_FOLDER)))

# Files are read up to this many bytes in all. Others are known by their size and dates.
_MOST_READ = 128 << 20


def identity_of(chain: Chain, began: int) -> str:
    """The digest, or "" if a change could go unnoticed.

    A file written since `began`, in nanoseconds, is taken for a log of the function's, and ignored.
    """
    if chain.dataset is not None and not _holds_its_data(chain.dataset.dataset):
        return ""
    digest = _Digest()
    try:
        describer = _Describer(digest)
        describer.dump(chain)
        digest.add_files(describer.files(), began)
        for name, file in sorted(_module_files()):
            digest.write(name.encode())
            digest.add_file(file, by_content=not _is_library(file))
    except Exception:  # Pickling runs the objects' own code, which may raise anything.
        return ""
    return digest.text()


def _holds_its_data(dataset: object) -> bool:
    """Any other dataset may read files that it finds only when it is asked for a sample."""
    return type(dataset) in (list, tuple) or is_a(dataset, "Dataset")


def _is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file


def _file_of(module: object) -> str | None:
    # A lazy module would import something to answer `getattr`.
    file = vars(module).get("__file__") if isinstance(module, types.ModuleType) else None
    return file if isinstance(file, str) else None


def _module_files() -> Iterator[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        if file := _file_of(module):
            yield name, file


def _is_users(module: object) -> bool:
    file = _file_of(module)
    return file is not None and not _is_library(file)


def _is_from_library(thing: Any) -> bool:
    """For a function or a class. A library's are known by their names, and the library's files."""
    module = sys.modules.get(thing.__module__)
    return module is not None and thing.__module__ != "__main__" and not _is_users(module)


def _names_in(code: types.CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)


def _members_named(modules: Iterable[object], names: set[str]) -> list[tuple[str, str, object]]:
    """What code that has these names can reach through those of the modules that are the user's."""
    members: list[tuple[str, str, object]] = []
    seen: set[int] = set()
    queue = list(modules)
    for module in queue:
        if not _is_users(module) or id(module) in seen:
            continue
        seen.add(id(module))
        held = vars(module)
        found = [(held["__name__"], name, held[name]) for name in sorted(names & held.keys())]
        members += found
        queue += [value for _, _, value in found]
    return members


def _contents_of(cells: Iterable[types.CellType]) -> Iterator[object]:
    for cell in cells:
        with contextlib.suppress(ValueError):  # It is empty.
            yield cell.cell_contents


class _Digest:
    """A file to pickle into, which keeps only a hash."""

    def __init__(self) -> None:
        self._hash = hashlib.blake2b(sys.version.encode(), digest_size=16)
        self._bytes_left = _MOST_READ

    def write(self, data: Any) -> None:
        self._hash.update(data.raw() if hasattr(data, "raw") else data)

    def text(self) -> str:
        return self._hash.hexdigest()

    def add_files(self, paths: Iterable[str], began: int) -> None:
        for path in sorted(paths):
            with contextlib.suppress(OSError, ValueError):
                if os.stat(path).st_mtime_ns < began:
                    self.add_file(path, by_content=True)

    def add_file(self, path: str, *, by_content: bool) -> None:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return
            self.write(b"%d:" % status.st_size)
            if not by_content or status.st_size > self._bytes_left:
                self.write(b"%d:" % status.st_mtime_ns)
                return
            self._bytes_left -= status.st_size
            with open(path, "rb") as file:
                self.write(file.read(status.st_size))


class _Describer(CompactPickler):
    """Its pickles are never loaded. They hold the user's code by value, wherever it is defined."""

    def __init__(self, digest: _Digest) -> None:
        super().__init__(digest, protocol=5)
        self._paths: set[str] = set()
        self._first_parts = {"", os.curdir, os.pardir, "~"}
        with contextlib.suppress(OSError):
            self._first_parts.update(os.listdir())

    def files(self) -> set[str]:
        """Those that the pickled text may name."""
        files: set[str] = set()
        for path in map(os.path.expanduser, self._paths):
            try:
                names = filter(_TOKENISER_FILE.match, os.listdir(path))
                files.update(os.path.join(path, name) for name in names)
            except (OSError, ValueError):
                files.add(path)
        return files

    def persistent_id(self, thing: object) -> object:
        if type(thing) is str:
            if 0 < len(thing) < _LONGEST_PATH and thing.partition("/")[0] in self._first_parts:
                self._paths.add(thing)
        elif isinstance(thing, set | frozenset) and all(type(each) is str for each in thing):
            return sorted(thing)  # Their order differs between processes.
        return None

    def reducer_override(self, thing: Any) -> Any:
        description = self._describe(thing)
        if description is None:
            return super().reducer_override(thing)
        # As a state, the description may lead back to the thing.
        return list, (), description

    def _describe(self, thing: Any) -> tuple[object, ...] | None:
        if isinstance(thing, types.FunctionType):
            is_named = _is_from_library(thing) and can_be_imported(thing)
            return None if is_named else self._describe_function(thing)
        if isinstance(thing, type) and not _is_from_library(thing):
            members = {
                key: each for key, each in vars(thing).items() if key not in _CLASS_INTERNALS
            }
            return thing.__qualname__, thing.__bases__, members
        if isinstance(thing, types.CodeType):
            variables = [os.environ.get(each) for each in thing.co_consts if _may_be_variable(each)]
            names = thing.co_names, thing.co_varnames, thing.co_freevars
            handlers = getattr(thing, "co_exceptiontable", b"")
            return thing.co_code, handlers, thing.co_consts, names, variables
        if isinstance(thing, types.ModuleType):
            return (thing.__name__,)
        if type(thing) is _CACHED_FUNCTION:
            return (thing.__wrapped__,)
        if type(thing) is functools.cached_property:
            return (thing.func,)
        if isinstance(thing, types.MemberDescriptorType | types.GetSetDescriptorType):
            return (thing.__name__,)
        if isinstance(thing, os.PathLike) and not isinstance(thing, type):
            return (os.fsdecode(thing),)
        if isinstance(thing, np.memmap) and thing.filename and thing.mode == "r":
            return os.fsdecode(thing.filename), thing.offset, thing.shape, thing.dtype.str
        if isinstance(thing, (io.TextIOWrapper, io.BufferedReader, io.BufferedWriter, *_LOCKS)):
            return (str(getattr(thing, "name", "")),)
        return None

    @staticmethod
    def _describe_function(function: types.FunctionType) -> tuple[object, ...]:
        names = _names_in(function.__code__)
        scope = function.__globals__
        used = {name: scope[name] for name in sorted(names & scope.keys())}
        enclosed = list(_contents_of(function.__closure__ or ()))
        imported = [sys.modules.get(name) for name in sorted(names)]
        members = _members_named([*used.values(), *enclosed, *imported], names)
        defaults = function.__defaults__, function.__kwdefaults__
        return function.__code__, defaults, vars(function), enclosed, used, members


def _may_be_variable(constant: object) -> bool:
    return isinstance(constant, str) and constant.isidentifier()
