"""Everything that is measured. A new contender is one more entry in a suite."""

import functools

from . import bucket, detection, packing, pictures, recipes
from .plan import Contender
from .programs import (
    COLD_STOKER,
    DAEMON,
    DALI,
    DISK,
    LIBJPEG,
    LINK,
    NVJPEG,
    PYTORCH,
    PYTORCH_SMALL,
    Recipe,
    confined_stoker,
    needs_arrow,
    needs_dali,
    needs_disk,
    needs_gpu,
    needs_pillow,
    needs_program,
    needs_pytorch,
    needs_training,
    stoker,
    training,
)

CEILING = "libjpeg"
PEER = "torch-tuned"
GPU_PEER = "nvjpeg-hardware"


def _on_gpu(name: str, title: str, decode: str) -> Contender:
    flags = ("--device", "cuda", "--decode", decode)
    return Contender(name, title, stoker(recipes.training), flags, needs_gpu)


def _format(name: str, title: str, recipe: Recipe, yardstick: str) -> Contender:
    return Contender(f"stoker-{name}", f"Stoker, {title}", stoker(recipe), yardstick=yardstick)


def _small_torch(name: str, title: str) -> Contender:
    name, arguments = f"torch-{name}", (name,)
    title = f"PyTorch, {title}"
    return Contender(name, title, PYTORCH_SMALL, arguments, needs_pytorch, yardstick=name)


def _recipe(name: str, title: str, recipe: Recipe, decode: str) -> Contender:
    """It is compared with the basic recipe."""
    title, flags = f"Stoker, {title}, decode = {decode}", ("--device", "cuda", "--decode", decode)
    basic = f"stoker-{decode}"
    return Contender(f"{basic}-{name}", title, stoker(recipe), flags, needs_gpu, yardstick=basic)


def _torch_recipe(name: str, title: str) -> Contender:
    """It is compared with Stoker on the same recipe."""
    title, ours = f"PyTorch, {title}", f"stoker-gpu-{name}"
    return Contender(f"torch-{name}", title, PYTORCH, (name,), needs_pytorch, yardstick=ours)


_JPEG_ON_GPU = _on_gpu("stoker-gpu", "Stoker, decode = gpu", "gpu")
_JPEG_IN_WORKERS = _on_gpu("stoker-workers", "Stoker, decode = workers", "workers")


def _daemon_trio(suffix: str, decode: str) -> list[Contender]:
    """A local loader, one client compared with that, and four compared with the one."""
    flags = ("--device", "cuda", "--decode", decode)
    local, one, four = (f"{name}{suffix}" for name in ("local", "daemon", "daemon-4"))
    rows = [
        (local, "A local loader", stoker(recipes.training), flags, local),
        (one, "One client", DAEMON, ("1", *flags), local),
        (four, "Four clients together", DAEMON, ("4", *flags), one),
    ]
    return [
        Contender(
            name, f"{title}, decode = {decode}", program, arguments, needs_gpu, yardstick=other
        )
        for name, title, program, arguments, other in rows
    ]


def _beside_dali(name: str) -> list[Contender]:
    """Their number of workers is the number of cores that the whole loader is confined to."""
    title, dali = pictures.SETS[name].title, f"dali-{name}"
    ours = confined_stoker(functools.partial(recipes.training_from_pictures, name))
    return [
        Contender(f"stoker-{name}", f"Stoker, {title}", ours, (), needs_pillow, yardstick=dali),
        Contender(dali, f"DALI, {title}", DALI, (name,), needs_dali, yardstick=dali),
    ]


def _training(feeds: dict[str, str], pictures: str | None = None) -> list[Contender]:
    """Their number of workers is the number of cores that the whole run is confined to."""
    program, suffix = training(pictures), f"-{pictures}" if pictures else ""
    return [
        Contender(
            f"{model}-{feed}{suffix}",
            f"{title}, {feeder}",
            program,
            (model, feed),
            needs_training,
            yardstick=f"{model}-resident{suffix}",
        )
        for model, title in {"resnet50": "ResNet-50", "resnet18": "ResNet-18"}.items()
        for feed, feeder in ({"resident": "data on the GPU"} | feeds).items()
    ]


_LINK = Contender(
    "link",
    "Pinned link to the GPU",
    LINK,
    obstacle=needs_program("stoker-yardstick-link", built_with="CUDA"),
    has_workers=False,
    metric="gigabytes_per_second",
)

SUITES = {
    "photos": [
        _on_gpu("stoker", "Stoker", "auto"),
        _JPEG_ON_GPU,
        _JPEG_IN_WORKERS,
        Contender(CEILING, "libjpeg-turbo ceiling", LIBJPEG),
        Contender("stoker-cpu", "Stoker, CPU", stoker(recipes.training), ("--device", "cpu")),
        Contender(PEER, "PyTorch, tuned", PYTORCH, ("tuned",), needs_pytorch),
        Contender("torch-stock", "PyTorch, stock", PYTORCH, ("stock",), needs_pytorch),
        Contender(
            "stoker-2-cores",
            "Stoker, confined to 2 cores",
            confined_stoker(recipes.training, cores=2),
            ("--device", "cuda"),
            needs_gpu,
            has_workers=False,
        ),
        Contender(
            GPU_PEER,
            "nvJPEG hardware, decode only",
            NVJPEG,
            obstacle=needs_program("stoker-yardstick-nvjpeg", built_with="CUDA and nvJPEG"),
            has_workers=False,
        ),
        _LINK,
    ],
    "pictures": [each for name in pictures.SETS for each in _beside_dali(name)],
    "formats": [
        _format("folder", "folder", recipes.training, "stoker-folder"),
        _format("tar", "tar", recipes.training_from_tar, "stoker-folder"),
        _format("recordio", "RecordIO", recipes.training_from_recordio, "stoker-folder"),
        _format("tfrecord", "TFRecord", recipes.training_from_tfrecord, "stoker-folder"),
        Contender(
            "stoker-parquet",
            "Stoker, Hugging Face's Parquet",
            stoker(recipes.training_from_parquet),
            obstacle=needs_arrow,
            yardstick="stoker-folder",
        ),
        Contender(
            "stoker-npy",
            f"Stoker, npy rows of {recipes.ROW_BYTES >> 10} KiB",
            stoker(recipes.large_rows),
            metric="gigabytes_per_second",
            yardstick=_LINK.name,
        ),
        _LINK,
        _format("cifar", "CIFAR", recipes.cifar, "torch-cifar"),
        _small_torch("cifar", "CIFAR"),
        _format("tokens", "padded tokens", recipes.padded_tokens, "torch-tokens"),
        _small_torch("tokens", "padded tokens"),
    ],
    "recipes": [
        _JPEG_ON_GPU,
        _JPEG_IN_WORKERS,
        _recipe("modern", "modern recipe", recipes.modern, "workers"),
        _recipe("modern", "modern recipe", recipes.modern, "gpu"),
        _recipe("two-view", "two views", recipes.two_views, "gpu"),
        _torch_recipe("modern", "modern recipe"),
        _torch_recipe("two-view", "two views"),
    ],
    "detection": detection.CONTENDERS,
    "cold": [
        Contender(
            "stoker-cold", "Stoker, cold cache", COLD_STOKER, (), needs_disk, yardstick="disk"
        ),
        Contender("disk", "The disk, reading only", DISK, (), needs_disk, has_workers=False),
    ],
    "bucket": bucket.CONTENDERS,
    "packing": packing.CONTENDERS,
    "daemon": [*_daemon_trio("-workers", "workers"), *_daemon_trio("-auto", "auto")],
    "training": _training({"stoker": "Stoker", "torch": "tuned PyTorch"}),
    "training-web": _training({"stoker": "Stoker, a mix of kinds"}, pictures="web"),
    "training-jpeg": _training(
        {f"stoker-{decode}": f"Stoker, decode = {decode}" for decode in ("gpu", "workers")}
    ),
}

CONTENDERS = list({each.name: each for suite in SUITES.values() for each in suite}.values())
