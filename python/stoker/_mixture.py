"""A source that draws from several others in fixed proportions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, SupportsIndex, TypeVar

from stoker import _core
from stoker._code.chain import unwrap
from stoker._code.generated import Generated
from stoker._described import Source, refuse_unknown
from stoker._drawn.stream import is_drawn
from stoker._errors import NoLengthError, PipelineError
from stoker._packed import Packed
from stoker._pipeline import _describe

__all__ = ["Mixture"]

_T = TypeVar("_T", bound="Mixture.Part | Mixture.Stage")

_MOST_SHOWN = 8


class Mixture(Source):
    """Several sources, drawn from in fixed proportions. See docs/reference/mixtures.md."""

    @dataclass(frozen=True)
    class Part:
        name: str
        """A saved state knows the part by this."""

        source: Any
        """A built-in source or a dataset, or a `Packed`, `Map` or `Filter` of one."""

        weight: float | None = None
        """Relative to the other weights. If no part has one, they are the parts' sizes."""

    @dataclass(frozen=True)
    class Stage:
        start: SupportsIndex
        """The samples that come before it, over all ranks and epochs."""

        weights: Mapping[str, float]
        """Every part's, by name."""

    parts: tuple[Part, ...]
    samples: int | None
    stages: tuple[Stage, ...]
    classes: tuple[str, ...]
    accept: tuple[str, ...]

    _name = "Mixture"

    def __init__(
        self,
        parts: Iterable[Part | Mapping[str, Any] | tuple[Any, ...]],
        samples: SupportsIndex | None = None,
        stages: Iterable[Stage | Mapping[str, Any] | tuple[Any, ...]] = (),
        classes: Sequence[str] = (),
        accept: Sequence[str] = (),
    ) -> None:
        """A part or a stage may also be a dict or a tuple of its members."""
        given = {"samples": samples, "classes": classes, "accept": accept}
        arguments = _core.complete(
            self._name, given | {"stages": _each_as(Mixture.Stage, "stages", stages)}
        )
        arguments["stages"] = _each_as(Mixture.Stage, "stages", arguments["stages"])
        vars(self).update(arguments, parts=_each_as(Mixture.Part, "parts", parts))
        _core.complete(self._name, self._describe([])[1])

    def _describe(self, code: list[object]) -> tuple[str, dict[str, Any]]:
        parts = []
        for part in self.parts:
            if _is_stream(part.source):
                raise PipelineError(
                    f'the part "{part.name}": a stream cannot be a part of a mixture, which must '
                    "be able to go on from any sample of each part; use a source with a length"
                )
            source = _describe(part.source, Source, code, f'the part "{part.name}"')
            parts.append(vars(part) | {"source": source})
        return self._name, self._arguments() | {"parts": parts}

    def _described(self) -> tuple[str, dict[str, Any]]:
        code: list[object] = []
        described = self._describe(code)
        if code:
            raise NoLengthError(
                "some parts are made by Python code, so only a loader can count or read them; see "
                "loader.samples"
            )
        return described

    def _arguments(self) -> dict[str, Any]:
        keys = ("parts", "samples", "stages", "classes", "accept")
        return {key: getattr(self, key) for key in keys}

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mixture):
            return NotImplemented
        return self._arguments() == other._arguments()

    __hash__ = Source.__hash__

    def __repr__(self) -> str:
        shown = [
            part.name if part.weight is None else f"{part.name} ({part.weight:g})"
            for part in self.parts[:_MOST_SHOWN]
        ]
        if len(self.parts) > _MOST_SHOWN:
            shown.append(f"and {len(self.parts) - _MOST_SHOWN} more")
        return f"<stoker.Mixture: {', '.join(shown)}>"


def _each_as(kind: type[_T], key: str, given: Iterable[Any]) -> tuple[_T, ...]:
    names = [each.name for each in fields(kind)]
    made = []
    for each in given:
        if isinstance(each, Mapping):
            refuse_unknown(kind.__qualname__, each, names)
            made.append(kind(**each))
        elif isinstance(each, tuple | list):
            made.append(kind(*each))
        elif isinstance(each, kind):
            made.append(each)
        else:
            raise TypeError(
                f"Mixture: {key}: expected a list of ({', '.join(names)}), found {each!r:.80}"
            )
    return tuple(made)


def _is_stream(source: object) -> bool:
    innermost, _ = unwrap(source)
    if isinstance(innermost, Packed):
        return _is_stream(innermost.source)
    return isinstance(innermost, Generated) or is_drawn(innermost)
