"""The base classes of sources, ops and settings, whose arguments a C++ struct describes."""

import difflib
import functools
import inspect
import keyword
from collections.abc import Iterable
from typing import Any, ClassVar, SupportsIndex

from stoker import _core
from stoker._stored import StoredSamples
from stoker._urls import without_secrets

__all__ = ["BatchOp", "Op", "Source"]


def refuse_unknown(owner: str, keywords: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in keywords:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f'did you mean "{near[0]}"?' if near else f"it has {', '.join(known) or 'none'}"
            raise TypeError(f'{owner} has no argument "{name}"; {hint}')


def _keyword(key: str) -> str:
    return f"{key}_" if keyword.iskeyword(key) else key


class Described:
    """An immutable value, whose arguments are its attributes."""

    __signature__: ClassVar[inspect.Signature]
    _name: ClassVar[str]

    _keys: ClassVar[dict[str, str]]
    """Each argument's key in a pipeline file."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        refuse_unknown(self._name, keywords, self._keys)
        try:
            given = self.__signature__.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{self._name}({', '.join(self._keys)}): {error}") from None
        values = _core.complete(self._name, {self._keys[name]: given[name] for name in given})
        vars(self).update({name: values[key] for name, key in self._keys.items()})

    def _described(self) -> tuple[str, dict[str, Any]]:
        return self._name, {key: getattr(self, name) for name, key in self._keys.items()}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {self._name} cannot be changed; make another")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Described) and self._described() == other._described()

    def __hash__(self) -> int:
        return hash(self._name)

    def __repr__(self) -> str:
        shown = (
            f"{name}={getattr(self, name)!r}"
            for name, parameter in self.__signature__.parameters.items()
            if getattr(self, name) != parameter.default
        )
        return without_secrets(f"{self._name}({', '.join(shown)})")


class Source(Described):
    """Where samples come from. docs/reference/sources.md describes each."""

    def _describe(self, code: list[object]) -> tuple[str, dict[str, Any]]:
        """As `_core` takes it. A source around others adds their Python objects to `code`."""
        return self._described()

    def __len__(self) -> int:
        """The first call lists the source in this process. A loader lists it afresh."""
        return self._stored.size()

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        """A sample as it is stored, by column. An image is the bytes of its file."""
        return self._stored.read(index)

    def __bool__(self) -> bool:
        return True

    @functools.cached_property
    def _stored(self) -> StoredSamples:
        return StoredSamples(self._described())


class Op(Described):
    """A step in a field. docs/reference/ops.md describes each."""


class BatchOp(Described):
    """A step over a whole batch."""


def built_in_classes() -> dict[str, type[Described]]:
    """A class for each source and op in pipeline/spec/kind_table.hpp, and for some settings."""
    bases = {base.__name__: base for base in (Described, Source, Op, BatchOp)}
    classes = {}
    for name, base, summary, arguments in _core.catalog():
        defaults = _core.complete(name, {})
        parameters = [
            inspect.Parameter(
                _keyword(key),
                inspect.Parameter.POSITIONAL_OR_KEYWORD,
                default=inspect.Parameter.empty if required else defaults[key],
            )
            for key, _, required in arguments
        ]
        members = {
            "__doc__": summary,
            "__signature__": inspect.Signature(parameters),
            "_name": name,
            "_keys": {_keyword(key): key for key in defaults},
        }
        classes[name] = type(name, (bases[base],), members)
    return classes
