"""Works out the options that start a loader's workers as interpreters with the pipeline's code."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

from stoker import _core
from stoker._code import boot, pickles
from stoker._code.canvas import require_followers_in_place
from stoker._code.chain import LABEL_COLUMN, Chain, Sifted
from stoker._code.generated import Generated
from stoker._code.host import Call, Host, Job, Source
from stoker._code.hugging_face import with_class_labels
from stoker._code.in_process import Server
from stoker._code.lanes import LaneHost
from stoker._code.listing import Listing
from stoker._code.public import Dataset, Function
from stoker._code.readers import ALL_AXES, BOXES, CANVAS, KEYPOINTS, NamedColumns
from stoker._code.sample_calls import FilterCall, Indices, MapCall
from stoker._code.structure import BOX_FORMATS
from stoker._code.worker import Settings
from stoker._drawn.stream import Stream
from stoker._errors import PipelineError

_TRAITS = _core.op_traits()
_DECODERS = {op for op, traits in _TRAITS.items() if traits["decodes"]}

# In how many leading axes samples may differ, if their field has this op.
_RAGGED_AXES = {op: traits["ragged_axes"] for op, traits in _TRAITS.items()} | {"python": ALL_AXES}

# Each worker should use one core and no GPU, so libraries must not start threads of their own.
_ENVIRONMENT = (
    "TOKENIZERS_PARALLELISM=false",
    "RAYON_NUM_THREADS=1",
    "NUMEXPR_NUM_THREADS=1",
    "OPENCV_FOR_THREADS_NUM=1",
    "JAX_PLATFORMS=cpu",
)

_MADE_BY_PACKING = ("position_ids", "segment_ids")
_MADE_BY_PYTHON = ("map", "python", "generated", "drawn")

_NEVER = 1e9
DEFAULT_TIMEOUT = 120


def launch(
    pipeline_json: str, code: Sequence[object], options: dict[str, Any], stack: contextlib.ExitStack
) -> dict[str, Any]:
    """Returns the options to use. `stack` holds files that must stay open until the workers end."""
    for option in ("daemon", "worker_program"):
        if option in options:
            raise PipelineError(
                f"{option}: a Python dataset or function runs only in this loader's own Python "
                "workers; leave the option out"
            )
    job = _job_of(json.loads(pipeline_json), code)
    file = stack.enter_context(pickles.file_in_memory("stoker-job"))
    descriptors = [file.fileno()]
    is_in_process = options.get("workers") == 0
    if is_in_process:
        pickles.write_job_file(file, prelude(), None)
        server = Server(Host(job), options.get("timeout", DEFAULT_TIMEOUT))
        stack.callback(server.close)
        descriptors.append(server.workers_end.fileno())
        interrupt = options.get("interrupt", bool)

        def serve_and_poll() -> object:
            server.serve_for_a_while()
            return interrupt()

        options = options | {"workers": 1, "timeout": _NEVER, "interrupt": serve_and_poll}

    def finish_job(text_columns: Mapping[str, bool]) -> None:
        job.text_columns.update(text_columns)
        if not is_in_process:
            _write_job(file, job)

    # A drawn stream's columns are known only from its first item, before which no worker starts.
    if isinstance(code[0], Stream):
        options = options | {"on_columns": finish_job}
    else:
        finish_job({})
    return options | {
        "worker_program": sys.executable,
        "worker_arguments": _arguments(),
        "worker_environment": environment(),
        "worker_descriptors": descriptors,
    }


def environment() -> list[str]:
    # The order of a set of strings must not depend on the worker.
    hash_seed = os.environ.get("PYTHONHASHSEED", "")
    return [*_ENVIRONMENT, f"PYTHONHASHSEED={hash_seed if hash_seed.isdecimal() else 0}"]


def interpreter_flags() -> list[str]:
    flags = ["-O"] * sys.flags.optimize + ["-B"] * sys.dont_write_bytecode
    return flags + ["-Xutf8"] * sys.flags.utf8_mode


def _arguments() -> list[str]:
    module = importlib.util.find_spec("stoker._worker")
    if module is None or module.origin is None or not sys.executable:
        raise PipelineError("Python workers need sys.executable and the module stoker._worker")
    return [*interpreter_flags(), os.path.abspath(boot.__file__), os.path.abspath(module.origin)]


def prelude() -> tuple[list[str], list[str], str | None]:
    """What a worker needs before it can unpickle: `sys.path`, `sys.argv` and the folder."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        folder = None
    above_package = os.path.abspath(os.path.join(boot.__file__, *[os.pardir] * 3))
    return [*map(str, sys.path), above_package], list(map(str, sys.argv)), folder


def _write_job(file: IO[bytes], job: Job) -> None:
    try:
        pickles.write_job_file(file, prelude(), (job, Settings.of_this_process()))
    except Exception as error:
        raise PipelineError(
            f"the dataset or a function cannot be pickled for the workers: {error} (open files, "
            "connections and locks on first use, or leave them out in __getstate__)"
        ) from error


def _has_boxes(field: Mapping[str, Any]) -> bool:
    return any(op["op"] == "as_boxes" for op in field["ops"])


def _first_of(ops: Sequence[Mapping[str, Any]]) -> Mapping[str, Any]:
    """The first op that is not a cast."""
    return next((op for op in ops if op["op"] != "cast"), {})


def _box_format_of(ops: Sequence[Mapping[str, Any]]) -> str | None:
    """The format in which these ops read their input as boxes, if they do."""
    first = _first_of(ops)
    return str(first.get("format", "xyxy")) if first.get("op") == "as_boxes" else None


def uses_of(spec: Mapping[str, Any]) -> dict[str, int]:
    """The columns that the fields read, and in how many leading axes samples may differ in each."""
    uses: dict[str, int] = {}
    for name, each in spec["fields"].items():
        if any(op["op"] == "size_and_crop" for op in each["ops"]):  # It reads no column.
            continue
        columns = each.get("from", name).split(";")
        axes = max((_RAGGED_AXES.get(op["op"], 0) for op in each["ops"]), default=0)
        if leader := spec["fields"].get(each.get("follow")):
            # Only the number of rows varies behind boxes, so an empty list takes the other axes.
            axes = max(axes, 1 if _has_boxes(leader) else 2)
        axes = ALL_AXES if spec.get("batch_size") == 1 else axes
        if _first_of(each["ops"]).get("op") == "as_keypoints":
            axes = KEYPOINTS
        elif box_format := _box_format_of(each["ops"]):
            axes = BOXES + BOX_FORMATS.index(box_format)
        uses |= {column: max(axes, uses.get(column, 0)) for column in columns}
    leaders = {each.get("follow") for each in spec["fields"].values() if _has_boxes(each)}
    for name, each in spec["fields"].items():
        if (
            name in leaders
            and not _has_boxes(each)
            and _first_of(each["ops"]).get("op") != "python"
        ):
            for column in uses.keys() & each.get("from", name).split(";"):
                uses[column] |= CANVAS
    return uses


def uses_by_source(
    source: Mapping[str, Any], uses: Mapping[str, int]
) -> Iterator[tuple[Mapping[str, Any], Mapping[str, int]]]:
    """A source and each one inside it, from the outside in, with what is read of it."""
    yield source, uses
    if source["type"] in ("map", "filter") and _innermost(source)["type"] == "mixture":
        own = dict.fromkeys(source["columns"], ALL_AXES)
        uses = own if source["type"] == "map" else own | dict(uses)
    elif source["type"] == "mixture":
        uses = {name: axes for name, axes in uses.items() if name != "part"}
        for part in source["parts"]:
            yield from uses_by_source(part["source"], uses)
    elif source["type"] == "packed":
        names = source["columns"] or [name for name in uses if name not in _MADE_BY_PACKING]
        uses = dict.fromkeys(names, 1)
    elif source["type"] == "map":
        uses = dict.fromkeys(source["columns"], 0)
    elif source["type"] == "filter" and source["source"]["type"] == "packed":
        uses = dict.fromkeys(source["columns"], 0) | dict(uses)
    if "source" in source:
        yield from uses_by_source(source["source"], uses)


def _innermost(source: Mapping[str, Any]) -> Mapping[str, Any]:
    """The source that any maps and filters are around."""
    return _innermost(source["source"]) if source["type"] in ("map", "filter") else source


def innermost_uses(spec: Mapping[str, Any]) -> Mapping[str, int]:
    """What is read of the innermost source. If a map reads all of it, there are none."""
    return list(uses_by_source(spec["source"], uses_of(spec)))[-1][1]


def uses_by_dataset(spec: Mapping[str, Any]) -> dict[int, Mapping[str, int]]:
    """What is read of each Python dataset, by its number in the pipeline's code."""
    sources = uses_by_source(spec["source"], uses_of(spec))
    return {each["dataset"]: uses for each, uses in sources if each["type"] == "python"}


def _require_packed_columns(source: Mapping[str, Any], uses: Mapping[str, int]) -> None:
    """Python code is asked only for the columns that are known to be read."""
    inside = list(uses_by_source(source, uses))[1:]
    if not inside[0][1] and any(each["type"] in _MADE_BY_PYTHON for each, _ in inside):
        raise PipelineError(
            'Packed: name the columns to pack, as in columns=["input_ids"], since no field says '
            "which they are"
        )


def _require_mixed_columns(source: Mapping[str, Any], uses: Mapping[str, int]) -> None:
    """Likewise for the parts of a mixture that a map or a filter is around."""
    mixture = _innermost(source)
    if mixture["type"] != "mixture" or source["columns"]:
        return
    if any(each["type"] in _MADE_BY_PYTHON for each, _ in uses_by_source(mixture, uses)):
        raise PipelineError(
            f'{source["type"].title()}: name the columns to read, as in columns=["image"], since '
            "Python code makes some parts of the mixture"
        )


def _job_of(spec: Mapping[str, Any], code: Sequence[object]) -> Job:
    job = Job()
    for name, each in spec["fields"].items():
        columns = each.get("from", name).split(";")
        ops = [op["op"] for op in each["ops"]]
        for at, op in enumerate(each["ops"]):
            if op["op"] != "python":
                continue
            function = code[op["function"]]
            assert isinstance(function, Function)
            require_followers_in_place(spec["fields"], name, function.function)
            is_decoded = function.returns is None and not _DECODERS.isdisjoint(ops[at + 1 : at + 2])
            gives_bytes = is_decoded or function.returns in (str, bytes)
            box_format = _box_format_of(each["ops"][at + 1 :])
            job.calls[op["function"]] = Call(
                function, [] if at else columns, gives_bytes, box_format
            )

    stream = code[0]
    if isinstance(stream, Generated):
        job.lanes = LaneHost(stream, NamedColumns(stream.columns, innermost_uses(spec)))
    elif isinstance(stream, Sifted):
        columns_read = NamedColumns(None, innermost_uses(spec))
        job.lanes = LaneHost(stream.generated, columns_read, stream.sieve)

    # From the outside in, so a dataset that a chain reads is listed for that chain.
    for each, uses in uses_by_source(spec["source"], uses_of(spec)):
        if each["type"] == "packed":
            _require_packed_columns(each, uses)
        elif each["type"] in ("map", "filter"):
            _require_mixed_columns(each, uses)
            _add_chain(job, spec, code, each, uses)
        elif each["type"] == "python" and each["dataset"] not in job.sources:
            source = code[each["dataset"]]
            assert isinstance(source, Dataset)
            listing = Listing.of(source)
            listing.require_for(spec)
            own = {name: axes for name, axes in uses.items() if name not in listing.numbers}
            reader = NamedColumns(source.columns, own)
            job.sources[each["dataset"]] = Source(source.dataset, listing, reader)
    return job


def _add_chain(
    job: Job,
    spec: Mapping[str, Any],
    code: Sequence[object],
    wrapper: Mapping[str, Any],
    uses: Mapping[str, int],
) -> None:
    """Adds the function of a map or a filter, and the dataset that it reads, if it reads one."""
    number = wrapper["function"]["function"]
    chain = code[number]
    assert isinstance(chain, Chain)
    numbers: dict[str, Any] = {}
    if chain.dataset is not None:
        inner = _innermost(wrapper)["dataset"]
        source = code[inner]
        assert isinstance(source, Dataset)
        if inner not in job.sources:
            listing = Listing.of(with_class_labels(source, spec))
            indices, reader = Indices.with_reader(len(source.dataset), listing)
            job.sources[inner] = Source(indices, listing, reader)
        listing = job.sources[inner].listing
        numbers = listing.numbers
        if not chain.steps:
            # With only filters around a dataset, it is read and weighted as it is without them.
            chain = replace(chain, dataset=source)
            numbers = numbers | ({LABEL_COLUMN: listing.targets} if listing.targets.size else {})
    if chain.is_filter:
        job.sample_calls[number] = FilterCall(chain)
        return
    own = {name: axes for name, axes in uses.items() if name not in numbers}
    reader = NamedColumns(None, own, _columns_of_order(spec))
    job.sample_calls[number] = MapCall(chain, reader, numbers)


def _columns_of_order(spec: Mapping[str, Any]) -> list[str]:
    """The columns that weights, a token budget or batch_shapes may read, though no field does."""
    budget = spec.get("batch_tokens", {})
    weights = spec.get("weights")
    columns = [name for name in budget.get("fields", ()) if name not in spec["fields"]]
    columns += budget.get("lengths", {}).values()
    columns += spec.get("batch_shapes", {}).get("sizes", ())
    return columns + (["label"] if weights == "balanced" else [weights] if weights else [])
