"""Pickles a dataset for Python workers, once for each time that PyTorch would start its own."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
from collections.abc import Callable

from torch.utils.data._utils import collate

from stoker._code import launch, pickles
from stoker._code.shared import Sharing
from stoker._code.worker import Settings
from stoker._dataset import modules, process, protocol
from stoker._dataset.fetch import Fetcher, Request
from stoker._dataset.iterable.lane import Lane
from stoker._dataset.protocol import Job, Seat
from stoker._errors import PipelineError
from stoker._ranks import torch_ranks


class UnpicklableError(PipelineError):
    """Its cause says why."""


class JobFile:
    def __init__(
        self,
        fetcher: Fetcher | Lane,
        init: Callable[[int], object] | None,
        workers: int,
        base_seed: int,
    ) -> None:
        job = Job(fetcher, init, Settings.of_this_process(), dict(collate.default_collate_fn_map))
        surroundings = (*launch.prelude(), process.environment(), modules.plain_variables())
        self._seat = Seat(0, workers, base_seed, *surroundings, torch_ranks())
        self._file, self._sharing = pickles.file_in_memory("stoker-job"), Sharing()
        try:
            with self._sharing.pickling():
                written = pickles.write_job_file(self._file, None, job, self._sharing)
        except Exception as error:
            self.close()
            raise UnpicklableError(
                f"the dataset, collate_fn or worker_init_fn cannot be pickled for the workers: "
                f"{error} (open files, connections and locks on first use, leave them out in "
                "__getstate__, or set num_workers to 0)"
            ) from error

        self.private_bytes = written.pickle_bytes
        """The part that each worker unpickles for itself."""

        self.code: dict[str, int] = {}
        """As in `Worker.code`."""

        for file in written.module_files:
            with contextlib.suppress(OSError):
                self.code[file] = os.stat(file).st_mtime_ns

    def send_to(self, worker: process.Worker, number: int) -> None:
        files = [self._file.fileno(), *self._sharing.descriptors]
        for first in range(0, len(files), protocol.MOST_DESCRIPTORS):
            worker.send(protocol.FILES, 0, files=files[first : first + protocol.MOST_DESCRIPTORS])
        worker.send(protocol.JOB, 0, pickle.dumps(self._seat._replace(number=number)))
        worker.code |= self.code

    def close(self) -> None:
        self._file.close()
        self._sharing.close()


def dump_request(request: Request) -> bytes:
    """Indices may be anything, such as rows of a large tensor or the script's own objects."""
    stream = io.BytesIO()
    pickles.CompactPickler(stream, protocol=5).dump(request)
    return stream.getvalue()
