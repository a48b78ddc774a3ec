"""A recognised dataset: its pipeline, and how to turn that pipeline's batches into PyTorch's."""

from __future__ import annotations

import contextlib
import random
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from stoker._native.job import Job, job_of
from stoker._native.samples import Array
from stoker._native.source import CopiedPixels, ListedFiles
from stoker._native.stock import UnsupportedError
from stoker._pipeline import Pipeline

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from stoker._batch import Batch


class Native:
    """It owns what the pipeline's source reads, so keep it for as long as any loader on that."""

    pipeline: Pipeline
    """It has no order or batch size. Its `on_error` leaves the unusual files to `rebuild`."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._labels = _labels_of(job)
        self._source = (ListedFiles if job.reads_files else CopiedPixels)(job, self._labels)
        self.pipeline = (
            Pipeline(self._source.source)
            .field("image", *job.recipe.ops, from_=self._source.image_column)
            .field("label", from_=self._source.label_column)
            .limits(job.limits)
            .on_error("defer")
        )

    def rows(self, indices: ArrayLike) -> Array:
        """The source's samples for these indices of the dataset, which may be negative."""
        rows: Array = self._job.rows[np.asarray(indices, np.int64)]
        return rows

    def is_current(self, dataset: object) -> bool:
        """Whether the pipeline still gives what the dataset does. It opens no file."""
        try:
            old, new = self._job, job_of(dataset)
        except UnsupportedError:
            return False
        labels = _labels_of(new)
        return (
            (new.recipe, new.limits, new.folder) == (old.recipe, old.limits, old.folder)
            and [id(part.dataset) for part in new.parts] == [id(part.dataset) for part in old.parts]
            and np.array_equal(new.rows, old.rows)
            and labels.dtype == self._labels.dtype
            and np.array_equal(labels, self._labels)
            and self._source.has_images_of(new)
        )

    def rebuild(self, field: Callable[[str], Any], batch: Batch) -> list[Any]:
        """What `default_collate` would have given. `field` returns one of the batch's tensors.

        The dataset itself loads the rows that the pipeline has left empty, and may raise.
        """
        torch, recipe = sys.modules["torch"], self._job.recipe
        images, labels = field("image"), field("label")
        if not recipe.is_planar or recipe.channels != recipe.carried_channels:
            images = images if recipe.is_planar else images.permute(0, 3, 1, 2)
            images = images[:, : recipe.channels].clone(memory_format=torch.contiguous_format)
        if batch.errors:
            images = self._with_rows_filled(images, batch)
            for left in batch.errors:
                labels[left.row] = int(self._labels[left.index])
        return [images, labels.to(getattr(torch, self._labels.dtype.name))]

    def _with_rows_filled(self, images: Any, batch: Batch) -> Any:
        rows = list(images)
        for left in batch.errors:
            part = self._job.part_with(left.index)
            with _seeded(batch.state.seed, batch.epoch, batch.step, left.row, left.index):
                rows[left.row] = part.dataset[left.index - part.start][0].to(images.device)
        return sys.modules["torch"].stack(rows).contiguous()


def _labels_of(job: Job) -> Array:
    return np.concatenate([part.samples.labels for part in job.parts])


@contextlib.contextmanager
def _seeded(*place: int) -> Iterator[None]:
    """Makes a transform's draws depend on the sample's place, and not disturb the program's own."""
    if threading.current_thread() is not threading.main_thread():  # That one may be drawing.
        yield
        return
    generator = sys.modules["torch"].default_generator
    states = random.getstate(), generator.get_state()
    try:
        random.seed(repr(place))
        generator.manual_seed(random.getrandbits(63))
        yield
    finally:
        random.setstate(states[0])
        generator.set_state(states[1])
