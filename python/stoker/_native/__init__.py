"""Recognises torchvision's datasets and transforms, so that Stoker's own ops can do their work.

The rule throughout is that a dataset is recognised only if the results are known to be the same.
docs/reference/native.md lists what is.
"""

from __future__ import annotations

from dataclasses import dataclass

from stoker._errors import PipelineError
from stoker._native.job import job_of
from stoker._native.native import Native
from stoker._native.stock import UnsupportedError

__all__ = ["Native", "Obstacle", "recognise"]


@dataclass(frozen=True)
class Obstacle:
    reason: str
    """What keeps the dataset from running natively, as a clause for the log."""


def recognise(dataset: object) -> Native | Obstacle:
    """Describes a dataset as a pipeline that needs no Python worker, or says why it cannot."""
    try:
        return Native(job_of(dataset))
    except UnsupportedError as error:
        return Obstacle(str(error))
    except PipelineError as error:
        return Obstacle(f"Stoker's ops do not accept the transform ({error})")
