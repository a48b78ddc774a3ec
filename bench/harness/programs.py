"""How each program is called, and what it needs of the machine."""

import functools
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from . import recipes
from .plan import Job, Program, Setup

_SCRIPTS = Path(__file__).parent.parent / "yardsticks"
_LINK_SECONDS = 0.5  # The link is steady, so longer would only cost time.


Recipe = Callable[[Setup], recipes.Pipeline]


def write_pipeline(setup: Setup, job: Job, pipeline: recipes.Pipeline) -> str:
    file = setup.scratch / f"{job.contender.name}.json"
    file.write_text(json.dumps(pipeline))
    return str(file)


def _bench(setup: Setup, job: Job, recipe: Recipe) -> list[str]:
    pipeline = write_pipeline(setup, job, recipe(setup))
    flags = ["--seconds", str(setup.seconds), *job.contender.arguments, "--json"]
    return [str(setup.bin / "stoker"), "bench", pipeline, *flags]


def stoker(recipe: Recipe) -> Program:
    def command(setup: Setup, jobs: Sequence[Job]) -> list[str]:
        (job,) = jobs
        return [*_bench(setup, job, recipe), "--workers", str(job.workers)]

    return Program(command)


def confined_stoker(recipe: Recipe, cores: int | None = None) -> Program:
    """The whole loader has that many cores, or else the job's number. It chooses its workers."""

    def command(setup: Setup, jobs: Sequence[Job]) -> list[str]:
        (job,) = jobs
        allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[: cores or job.workers]))
        return ["taskset", "--cpu-list", allowed, *_bench(setup, job, recipe)]

    return Program(command)


def _dali(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    (job,) = jobs
    folder = recipes.picture_folder(setup, job.contender.arguments[0])
    script = _SCRIPTS / "dali_loader.py"
    return [sys.executable, str(script), str(folder), str(setup.seconds), str(job.workers)]


def _libjpeg(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    (job,) = jobs
    program = setup.bin / "stoker-yardstick-libjpeg"
    return [str(program), str(setup.images), str(setup.seconds), str(job.workers)]


def _pytorch(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    script = _SCRIPTS / "pytorch_loader.py"
    loaders = [f"{job.contender.arguments[0]}:{job.workers}" for job in jobs]
    return [sys.executable, str(script), str(setup.images), str(setup.seconds), *loaders]


def _pytorch_small(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    files = {"cifar": recipes.cifar_file, "tokens": recipes.sentences_file}
    names = [(job.contender.arguments[0], job.workers) for job in jobs]
    loaders = [f"{name}:{workers}:{files[name](setup)}" for name, workers in names]
    return [sys.executable, str(_SCRIPTS / "pytorch_small.py"), str(setup.seconds), *loaders]


def _nvjpeg(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    program = setup.bin / "stoker-yardstick-nvjpeg"
    return [str(program), str(setup.images), str(setup.seconds), str(setup.machine.cores)]


def _link(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    return [str(setup.bin / "stoker-yardstick-link"), str(min(setup.seconds, _LINK_SECONDS))]


def _disk(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    return [sys.executable, str(_SCRIPTS / "cold_cache.py"), str(setup.images)]


def _cold_stoker(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    (job,) = jobs
    pipeline = write_pipeline(setup, job, recipes.training(setup))
    run = [str(setup.bin / "stoker"), "run", pipeline, "--workers", str(job.workers)]
    return [*_disk(setup, jobs), *run]


def _daemon(setup: Setup, jobs: Sequence[Job]) -> list[str]:
    (job,) = jobs
    pipeline = write_pipeline(setup, job, recipes.training(setup))
    script = [sys.executable, str(_SCRIPTS / "daemon_clients.py"), str(setup.bin), pipeline]
    return [*script, str(setup.seconds), str(job.workers), *job.contender.arguments]


def _training(pictures: str | None, setup: Setup, jobs: Sequence[Job]) -> list[str]:
    runs = [":".join((*job.contender.arguments, str(job.workers))) for job in jobs]
    script = python_module(setup, "bench.training")
    folder = recipes.picture_folder(setup, pictures) if pictures else setup.images
    return [*script, str(folder), str(setup.seconds), *runs]


@functools.cache  # Jobs share a process if they have the same program.
def training(pictures: str | None) -> Program:
    """From that set of pictures, or else the photos. cuDNN takes long to tune its kernels."""
    return Program(functools.partial(_training, pictures), slow_to_start=True, extra_seconds=180)


def python_module(setup: Setup, name: str) -> list[str]:
    """Runs a module of bench/ that can import Stoker's package."""
    path = [
        _SCRIPTS.parent.parent,
        _package_folder(setup),
        *filter(None, [os.getenv("PYTHONPATH")]),
    ]
    return ["env", f"PYTHONPATH={os.pathsep.join(map(str, path))}", sys.executable, "-m", name]


def _package_folder(setup: Setup) -> Path:
    return setup.bin.parent / "python"


DAEMON = Program(_daemon)
DALI = Program(_dali, extra_seconds=180)  # It tries its settings.
DISK = Program(_disk)
COLD_STOKER = Program(_cold_stoker)
LIBJPEG = Program(_libjpeg)
PYTORCH = Program(_pytorch, slow_to_start=True)
PYTORCH_SMALL = Program(_pytorch_small, slow_to_start=True)
NVJPEG = Program(_nvjpeg)
LINK = Program(_link)


def needs_gpu(setup: Setup) -> str | None:
    # If Stoker could not even say, it should run and fail rather than pass as skipped.
    return "Stoker finds no GPU" if setup.machine.gpus == [] else None


def needs_disk(setup: Setup) -> str | None:
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", setup.images])
    return "the files are in memory: name a disk with --scratch" if b"tmpfs" in kind else None


def needs_pytorch(setup: Setup) -> str | None:
    missing = [name for name in ("torch", "torchvision") if not importlib.util.find_spec(name)]
    return f"not installed: {', '.join(missing)}" if missing else None


def needs_pillow(setup: Setup) -> str | None:
    return None if importlib.util.find_spec("PIL") else "not installed: Pillow"


def needs_arrow(setup: Setup) -> str | None:
    if not importlib.util.find_spec("pyarrow"):
        return "not installed: pyarrow"
    is_built = any(setup.bin.parent.glob("lib/stoker-*/arrow.so"))
    return None if is_built else "Stoker was built without Arrow"


def needs_dali(setup: Setup) -> str | None:
    is_installed = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali")
    missing = None if is_installed else "not installed: nvidia-dali"
    return needs_gpu(setup) or needs_pillow(setup) or missing


def needs_package(setup: Setup) -> str | None:
    is_built = (_package_folder(setup) / "stoker").exists()
    unbuilt = None if is_built else "the Python module is only built with STOKER_BUILD_PYTHON"
    return needs_pytorch(setup) or unbuilt


def needs_training(setup: Setup) -> str | None:
    return needs_gpu(setup) or needs_package(setup)


def needs_program(name: str, built_with: str) -> Callable[[Setup], str | None]:
    def obstacle(setup: Setup) -> str | None:
        return None if (setup.bin / name).exists() else f"{name} is only built with {built_with}"

    return obstacle
