"""Works out the options that start a loader's workers as interpreters with the pipeline's code."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

from stoker import _core
from stoker._code import boot, pickles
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


def _job_of(spec: Mapping[str, Any], code: Sequence[object]) -> Job:
    job = Job()
    uses = uses_of(spec)
    for name, each in spec["fields"].items():
        columns = each.get("from", name).split(";")
        ops = [op["op"] for op in each["ops"]]
        for at, op in enumerate(each["ops"]):
            if op["op"] != "python":
                continue
            function = code[op["function"]]
            assert isinstance(function, Function)
            is_decoded = function.returns is None and not _DECODERS.isdisjoint(ops[at + 1 : at + 2])
            gives_bytes = is_decoded or function.returns in (str, bytes)
            box_format = _box_format_of(each["ops"][at + 1 :])
            job.calls[op["function"]] = Call(
                function, [] if at else columns, gives_bytes, box_format
            )

    numbers = {}
    source = code[0]
    chains = {number: each for number, each in enumerate(code) if isinstance(each, Chain)}
    if isinstance(source, Dataset) and chains:
        listing = Listing.of(with_class_labels(source, spec))
        indices, reader = Indices.with_reader(len(source.dataset), listing)
        job.source, numbers = Source(indices, listing, reader), listing.numbers
    elif isinstance(source, Dataset):
        listing = Listing.of(source)
        listing.require_for(spec)
        own = {name: axes for name, axes in uses.items() if name not in listing.numbers}
        job.source = Source(source.dataset, listing, NamedColumns(source.columns, own))
    elif isinstance(source, Generated):
        job.lanes = LaneHost(source, NamedColumns(source.columns, uses))
    elif isinstance(source, Sifted):
        job.lanes = LaneHost(source.generated, NamedColumns(None, uses), source.sieve)

    for number, chain in chains.items():
        if chain.is_filter:
            job.sample_calls[number] = FilterCall(chain)
            continue
        if isinstance(source, Dataset) and not chain.steps:
            # With only filters around a dataset, it is read and weighted as it is without them.
            chain = replace(chain, dataset=source)
            numbers = numbers | ({LABEL_COLUMN: listing.targets} if listing.targets.size else {})
        own = {name: axes for name, axes in uses.items() if name not in numbers}
        reader = NamedColumns(None, own, _columns_of_order(spec))
        job.sample_calls[number] = MapCall(chain, reader, numbers)
    return job


def _columns_of_order(spec: Mapping[str, Any]) -> list[str]:
    """The columns that weights, a token budget or batch_shapes may read, though no field does."""
    budget = spec.get("batch_tokens", {})
    weights = spec.get("weights")
    columns = [name for name in budget.get("fields", ()) if name not in spec["fields"]]
    columns += budget.get("lengths", {}).values()
    columns += spec.get("batch_shapes", {}).get("sizes", ())
    return columns + (["label"] if weights == "balanced" else [weights] if weights else [])
