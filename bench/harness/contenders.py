"""Everything that is measured. A new contender is one more entry in CONTENDERS."""

from .plan import Contender
from .programs import (
    COLD_STOKER,
    DISK,
    LIBJPEG,
    LINK,
    NVJPEG,
    PYTORCH,
    needs_disk,
    needs_gpu,
    needs_program,
    needs_pytorch,
    stoker,
    training_recipe,
)

CEILING = "libjpeg"
PEER = "torch-tuned"
GPU_PEERS = ("nvjpeg-hardware", "nvjpeg-hybrid")

_STOKER = stoker(training_recipe)
_ON_GPU = ("--device", "cuda", "--jpeg")

CONTENDERS = [
    Contender("stoker", "Stoker", _STOKER, (*_ON_GPU, "auto"), needs_gpu),
    Contender("stoker-gpu", "Stoker, jpeg = gpu", _STOKER, (*_ON_GPU, "gpu"), needs_gpu),
    Contender(
        "stoker-workers", "Stoker, jpeg = workers", _STOKER, (*_ON_GPU, "workers"), needs_gpu
    ),
    Contender(CEILING, "libjpeg-turbo ceiling", LIBJPEG),
    Contender("stoker-cpu", "Stoker, CPU", _STOKER, ("--device", "cpu")),
    Contender(PEER, "PyTorch, tuned", PYTORCH, ("tuned",), needs_pytorch),
    Contender("torch-stock", "PyTorch, stock", PYTORCH, ("stock",), needs_pytorch),
    Contender(
        "nvjpeg-hardware",
        "nvJPEG hardware, decode only",
        NVJPEG,
        ("hardware",),
        needs_program("stoker-yardstick-nvjpeg", built_with="CUDA and nvJPEG"),
        has_workers=False,
    ),
    Contender(
        "nvjpeg-hybrid",
        "nvJPEG GPU-hybrid, decode only",
        NVJPEG,
        ("hybrid",),
        needs_program("stoker-yardstick-nvjpeg", built_with="CUDA and nvJPEG"),
        has_workers=False,
    ),
    Contender(
        "link",
        "Pinned link to the GPU",
        LINK,
        obstacle=needs_program("stoker-yardstick-link", built_with="CUDA"),
        has_workers=False,
        metric="gigabytes_per_second",
    ),
    Contender(
        "stoker-cold", "Stoker, cold cache", COLD_STOKER, obstacle=needs_disk, by_default=False
    ),
    Contender(
        "disk",
        "The disk, reading only",
        DISK,
        obstacle=needs_disk,
        has_workers=False,
        by_default=False,
    ),
]
