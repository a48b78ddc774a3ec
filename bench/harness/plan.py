"""What a contender is, and the order in which contenders are measured."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from .machine import Machine


@dataclass(frozen=True)
class Setup:
    """What every measurement of a benchmark has in common."""

    images: Path
    bin: Path
    scratch: Path
    seconds: float
    machine: Machine
    files: int = 0
    cleanup: ExitStack = field(default_factory=ExitStack)
    """For what must be stopped when the benchmark ends."""


@dataclass(frozen=True)
class Program:
    """Something to run, which prints a line of JSON for each of its jobs, in their order.

    A line holds the contender's metric, or {"skipped": reason}. It may hold first_batch_seconds,
    device_ready_seconds, cpu_seconds_per_sample, gpu_seconds_per_batch, gpu_bytes, gpu_share,
    bottleneck, note, skipped_files and versions, which the report shows.
    """

    command: Callable[[Setup, Sequence["Job"]], list[str]]
    slow_to_start: bool = False
    """If so, one process takes all the program's jobs of a repeat; otherwise just one."""
    extra_seconds: float = 0
    """What it may take for a line beyond the usual timeout."""


@dataclass(frozen=True)
class Contender:
    name: str
    title: str
    program: Program
    arguments: tuple[str, ...] = ()
    obstacle: Callable[[Setup], str | None] = lambda setup: None
    """Why it can't run here, if it can't."""
    has_workers: bool = True
    metric: str = "samples_per_second"
    yardstick: str | None = None
    """The one contender to compare it with, if not those of the photos."""


@dataclass(frozen=True)
class Job:
    contender: Contender
    workers: int | None

    def __str__(self) -> str:
        return self.contender.name + (f" x{self.workers}" if self.workers else "")


def plan_repeat(contenders: Sequence[Contender], workers: Sequence[int]) -> list[list[Job]]:
    """The jobs of one repeat, grouped by process.

    Jobs with the same worker count are neighbours where they can be, since those are compared and
    a machine's speed drifts.
    """
    jobs = [Job(each, count) for count in workers for each in contenders if each.has_workers]
    jobs += [Job(each, None) for each in contenders if not each.has_workers]
    processes: dict[Program | Job, list[Job]] = {}
    for job in jobs:
        program = job.contender.program
        processes.setdefault(program if program.slow_to_start else job, []).append(job)
    return list(processes.values())
