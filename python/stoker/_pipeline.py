"""What to load."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np

from stoker._catalog import BlockShuffle, BufferShuffle, Limits, Split
from stoker._code.chain import describe_nest
from stoker._code.generated import Generated
from stoker._code.hugging_face import with_upright_images
from stoker._code.public import Dataset, Function, MapStyle, is_dataset, with_functions
from stoker._code.wrappers import Wrapper
from stoker._core import Pipeline as _CorePipeline
from stoker._described import BatchOp, Described, Op, Source
from stoker._drawn.public import Drawn
from stoker._drawn.stream import describe_drawn, is_drawn
from stoker._errors import PipelineError
from stoker._records import AnyPath
from stoker._urls import without_secrets

__all__ = ["Field", "OneOf", "Pipeline", "TokenBudget"]

Interpolation: TypeAlias = Literal["bilinear", "bicubic", "nearest", "lanczos"]
AnyOp: TypeAlias = Op | Function | Callable[[Any], object]

_BATCH_OPS = [each.__name__ for each in BatchOp.__subclasses__()]


@dataclass(frozen=True)
class Field:
    """The long form of a field. `Pipeline.field` takes the same as keywords."""

    name: str

    from_: str = ""
    """The source's column, or alternatives as "jpg;png". Empty means `name`."""

    ops: Sequence[AnyOp] = ()

    follow: str = ""
    """Another field, which this one moves with: a mask or boxes follow their image.

    A field that follows boxes keeps the same rows as they do.
    """

    fill: int | Sequence[int] = 0
    interpolation: Interpolation = "nearest"


@dataclass(frozen=True)
class OneOf:
    """Draws one of its ops for each batch. `p` has a weight for each; empty means equal ones."""

    ops: Sequence[BatchOp]
    p: Sequence[float] = ()

    def _described(self) -> tuple[str, dict[str, Any]]:
        ops = [
            _require(op, BatchOp, "OneOf", " or ".join(_BATCH_OPS))._described() for op in self.ops
        ]
        return "OneOf", {"ops": ops, "p": self.p}


@dataclass(frozen=True)
class TokenBudget:
    """Makes batches of samples of similar length, with as many rows as fit in `max` tokens."""

    max: SupportsIndex
    """The tokens in one rank's batch, with padding, summed over `fields`."""

    fields: Sequence[str] = ()
    """Fields, or columns whose numbers are lengths. Empty means those with `Pad` or `Concat`."""

    window: SupportsIndex | None = None
    """How many positions are sorted by length together."""

    lengths: Mapping[str, str] | None = None
    """For a field whose lengths are not known before it is read, a column that has them."""


def _require(thing: object, kind: type | tuple[type, ...], where: str, expected: str) -> Any:
    if isinstance(thing, kind):
        return thing
    message = f"{where}: expected {expected}, found {repr(thing)[:80]}"
    if isinstance(thing, type) and issubclass(thing, kind):
        message += f"; call it, as in {thing.__name__}()"
    elif kind is Source and inspect.isgeneratorfunction(thing):
        message += "; call it, or to run it in the workers, pass it to Generated"
    raise TypeError(message)


def _describe(
    thing: Any, role: type[Described], code: list[object], owner: str = "Pipeline"
) -> tuple[str, dict[str, Any]]:
    """A source or an op as `_core` takes it. Python objects that it needs are added to `code`."""
    if role is Source and isinstance(thing, Source):
        return thing._describe(code)
    if role is Source and is_drawn(thing):
        return describe_drawn(thing, code)
    if role is Source and isinstance(thing, Wrapper):
        return describe_nest(thing, code)
    if role is Source and isinstance(thing, Generated):
        code.append(thing)
        return "Generated", {}
    if role is Source and (isinstance(thing, Dataset) or is_dataset(thing)):
        code.append(thing if isinstance(thing, Dataset) else Dataset(thing))
        return "Dataset", {"dataset": len(code) - 1}
    if role is Op and isinstance(thing, Function):
        code.append(thing)
        return "Function", {"function": len(code) - 1}
    where, expected = (
        (owner, 'a source such as ImageFolder("train")')
        if role is Source
        else ("field", "an op such as DecodeImage()")
    )
    described: Described = _require(thing, role, where, expected)
    return described._described()


def _index_bytes(indices: Iterable[SupportsIndex]) -> bytes:
    array = np.asarray(indices if hasattr(indices, "__array__") else list(indices))
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise TypeError(
            f"subset: expected a Split or a list of indices, found {array.dtype} of shape "
            f"{array.shape}; for a mask, use numpy.flatnonzero"
        )
    return array.astype(np.int64).tobytes()


class Pipeline:
    """What to load. An immutable value: each builder returns a changed copy.

    Builders raise `PipelineError` for what is wrong by itself, such as the order of a field's ops.
    What depends on the data is checked when a `Loader` is made.
    """

    __slots__ = ("_code", "_core")

    def __init__(
        self, source: Source | Dataset | MapStyle | Generated | Drawn | Iterable[Any]
    ) -> None:
        """A relative path in the source starts at the current folder."""
        code: list[object] = []
        self._core = _CorePipeline.from_source(_describe(source, Source, code))
        self._code = tuple(code)

    @staticmethod
    def _of(core: _CorePipeline, code: Iterable[object] = ()) -> "Pipeline":
        pipeline = object.__new__(Pipeline)
        pipeline._core, pipeline._code = core, tuple(code)
        return pipeline

    def _with(self, core: _CorePipeline) -> "Pipeline":
        return self._of(core, self._code)

    @staticmethod
    def from_file(file: AnyPath) -> "Pipeline":
        """Reads a pipeline file. Relative paths in it start at its folder."""
        return Pipeline._of(_CorePipeline.from_file({"file": file}))

    @staticmethod
    def from_json(text: str, folder: AnyPath = ".") -> "Pipeline":
        """Reads the text of a pipeline file. Relative paths in it start at `folder`."""
        return Pipeline._of(_CorePipeline.from_json({"text": text, "folder": folder}))

    def to_json(self) -> str:
        """The text of a pipeline file, with every default written out and every path absolute."""
        if self._code:
            raise PipelineError(
                "a pipeline file cannot hold a Python dataset or function; pickle the pipeline, "
                "or keep the code that builds it"
            )
        return self._core.to_json()

    def field(
        self,
        name: str | Field,
        *ops: AnyOp,
        from_: str | None = None,
        follow: str | None = None,
        fill: int | Sequence[int] | None = None,
        interpolation: Interpolation | None = None,
    ) -> "Pipeline":
        """Adds a field: a column, put through the ops in turn. The keywords are `Field`'s."""
        field = name if isinstance(name, Field) else Field(name)
        keywords: dict[str, Any] = {
            "from_": from_,
            "follow": follow,
            "fill": fill,
            "interpolation": interpolation,
        }
        field = replace(field, **{key: each for key, each in keywords.items() if each is not None})
        code = list(self._code)
        # In a mixture, one part must not decide how the others' images are turned. Its rows do it.
        is_mixed = bool(code) and '"type": "mixture"' in self._core.to_display_json()
        source = code[0] if code and not is_mixed else None
        all_ops = with_upright_images(source, field.from_ or field.name, [*field.ops, *ops])
        described = [_describe(op, Op, code) for op in with_functions(all_ops)]
        return self._of(self._core.field(vars(field) | {"ops": described}), code)

    def batch_ops(self, *ops: BatchOp | OneOf) -> "Pipeline":
        """Ops over each whole batch, in the order written, in place of any earlier ones."""
        for op in ops:
            _require(op, (BatchOp, OneOf), "batch_ops", f"{', '.join(_BATCH_OPS)} or OneOf")
        return self._with(self._core.batch_ops([op._described() for op in ops]))

    def subset(self, subset: Split | Iterable[SupportsIndex]) -> "Pipeline":
        """Uses only a part of a split, or these samples in this order. They keep their indices.

        After an earlier subset this narrows it, and the numbers given count its samples from 0.
        """
        if isinstance(subset, Split):
            return self._with(self._core.split(subset._described()[1]))
        _require(subset, Iterable, "subset", "a Split or a list of indices")
        return self._with(self._core.subset(_index_bytes(subset)))

    def weights(self, weights: str) -> "Pipeline":
        """Draws samples with replacement: "balanced" by class, or by a column of weights."""
        return self._with(self._core.weights({"weights": weights}))

    def shuffle(self, shuffle: bool | BlockShuffle | BufferShuffle = True) -> "Pipeline":
        """Visits the samples in another order each epoch. The seed is set by `seed`.

        A stream gets a buffer of 1,024 items, unless you choose another.
        """
        if isinstance(shuffle, BufferShuffle):
            return self._with(self._core.shuffle_buffer(shuffle._described()[1]))
        if isinstance(shuffle, BlockShuffle):
            return self._with(self._core.shuffle_blocks(shuffle._described()[1]))
        return self._with(self._core.shuffle({"shuffle": shuffle}))

    def seed(self, seed: SupportsIndex) -> "Pipeline":
        """Seeds the order and every random draw. The default is 0."""
        return self._with(self._core.seed({"seed": seed}))

    def batch(
        self,
        size: SupportsIndex,
        last: Literal["keep", "discard", "rollover", "pad", "wrap", "even"] | None = None,
    ) -> "Pipeline":
        """Sets the rows in each rank's batch, and what happens to an epoch's last few samples.

        If `last` is not given it keeps its current value, which is "keep" by default.
        """
        return self._with(self._core.batch({"size": size, "last": last}))

    def steps(self, steps: SupportsIndex) -> "Pipeline":
        """Ends each epoch of a stream after this many batches, so the stream may be endless."""
        return self._with(self._core.steps({"steps": steps}))

    def batch_tokens(
        self, budget: TokenBudget | SupportsIndex, last: Literal["keep", "discard"] | None = None
    ) -> "Pipeline":
        """Sizes batches by a number of tokens instead of rows. A number is the budget's `max`."""
        budget = budget if isinstance(budget, TokenBudget) else TokenBudget(budget)
        given = vars(budget) | {"lengths": dict(budget.lengths or {}), "last": last}
        return self._with(self._core.batch_tokens(given))

    def batch_shapes(
        self,
        resolution: SupportsIndex | None = None,
        *,
        multiple_of: SupportsIndex = 64,
        max_ratio: float = 4.0,
        shapes: Iterable[Sequence[SupportsIndex]] = (),
        ratios: Sequence[float] = (),
        field: str = "",
        sizes: Sequence[str] = (),
        min_samples: SupportsIndex = 1,
    ) -> "Pipeline":
        """Makes each step's batches from pictures of similar aspect ratio.

        For `ResizeToBatchShape`, give a `resolution`, to have shapes whose area is at most its
        square, or list the `shapes` as (height, width). For `PadImage`, give widths over heights
        as `ratios`, or nothing for torchvision's groups. `sizes` names the columns of the pictures'
        heights and widths; without it their headers are read, once.
        """
        given = {
            "resolution": resolution,
            "multiple_of": multiple_of,
            "max_ratio": max_ratio,
            "shapes": list(shapes),
            "ratios": ratios,
            "field": field,
            "sizes": sizes,
            "min_samples": min_samples,
        }
        return self._with(self._core.batch_shapes(given))

    def on_error(
        self,
        policy: Literal["raise", "replace", "mask", "defer"],
        max_error_rate: float | None = None,
    ) -> "Pipeline":
        """Sets what happens to bad samples.

        An epoch may have 100 of them over all ranks, or the fraction `max_error_rate` if that is
        more. If no rate is given it keeps its current value, which is 0.01 by default.
        """
        return self._with(self._core.on_error({"policy": policy, "max_error_rate": max_error_rate}))

    def limits(self, limits: Limits) -> "Pipeline":
        _require(limits, Limits, "limits", "Limits")
        return self._with(self._core.limits(limits._described()[1]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Pipeline):
            return NotImplemented
        return self._core.equals(other._core) and self._code == other._code

    def __hash__(self) -> int:
        return hash(repr(self))

    def __copy__(self) -> "Pipeline":
        return self

    def __deepcopy__(self, memo: object) -> "Pipeline":
        return self

    def __getstate__(self) -> tuple[str, tuple[object, ...]]:
        return self._core.to_json(), self._code

    def __setstate__(self, state: tuple[str, tuple[object, ...]]) -> None:
        self._core, self._code = Pipeline.from_json(state[0])._core, state[1]

    def __repr__(self) -> str:
        try:
            spec = json.loads(self._core.to_json())
        except PipelineError:
            return "<stoker.Pipeline with a name or a path that is not UTF-8>"
        source = spec["source"]
        path = f" {source['path']!r}" if "path" in source else ""
        parts = [source["type"] + without_secrets(path)]
        for name, field in spec["fields"].items():
            ops = ", ".join(op["op"] for op in field["ops"])
            parts.append(f"{name} ({ops})" if ops else name)
        if "batch_tokens" in spec:
            parts.append(f"batches of {spec['batch_tokens']['max']} tokens")
        else:
            parts.append(f"batches of {spec['batch_size']}")
        if "batch_shapes" in spec:
            parts.append("grouped by aspect ratio")
        if spec["shuffle"]:
            parts.append(f"shuffled by seed {spec['seed']}")
        return f"<stoker.Pipeline: {'; '.join(parts)}>"
