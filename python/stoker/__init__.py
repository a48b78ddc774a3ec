"""A data loader for training. `stoker.torch` and `stoker.jax` fit it to those frameworks.

Importing this package imports neither of them, and makes no CUDA call.
"""

import importlib as _importlib
import typing as _typing

from stoker import (
    _batch,
    _catalog,
    _core,
    _described,
    _errors,
    _loader,
    _mixture,
    _packed,
    _pipeline,
    _records,
)
from stoker._batch import *
from stoker._catalog import *
from stoker._code import generated as _generated
from stoker._code import public as _public
from stoker._code import wrappers as _wrappers
from stoker._code.generated import *
from stoker._code.public import *
from stoker._code.wrappers import *
from stoker._described import *
from stoker._drawn import public as _drawn_public
from stoker._drawn.public import *
from stoker._errors import *
from stoker._loader import *
from stoker._mixture import *
from stoker._packed import *
from stoker._pipeline import *
from stoker._records import *

__version__: str = _core.version()

# Type checkers follow the imports above, and could not follow this.
if not _typing.TYPE_CHECKING:
    _parts = (
        _batch,
        _catalog,
        _described,
        _drawn_public,
        _errors,
        _generated,
        _loader,
        _mixture,
        _packed,
        _pipeline,
        _public,
        _records,
        _wrappers,
    )
    __all__ = [name for part in _parts for name in part.__all__]

    # Tracebacks and pickles name a class by its module, and only this one is public.
    for _value in map(globals().get, __all__):
        if isinstance(_value, type):
            _value.__module__ = __name__

    def __getattr__(name: str) -> object:
        if name in ("jax", "torch"):
            return _importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
