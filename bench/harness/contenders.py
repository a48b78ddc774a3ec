"""Everything that is measured. A new contender is one more entry in CONTENDERS."""

from .plan import Contender
from .programs import (
    LIBJPEG,
    LINK,
    NVJPEG,
    PYTORCH,
    needs_gpu,
    needs_program,
    needs_pytorch,
    stoker,
    training_recipe,
)

CEILING = "libjpeg"
PEER = "torch-tuned"

_STOKER = stoker(training_recipe)

CONTENDERS = [
    Contender("stoker-gpu", "Stoker, GPU", _STOKER, ("--device", "cuda"), needs_gpu),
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
]
