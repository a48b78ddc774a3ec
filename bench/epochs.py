"""Times whole epochs of the ImageNet recipe, starting with an empty cache.

usage: python -m bench.epochs SCRATCH WORKERS SECONDS first|later stoker|litdata WHAT

WHAT is a pipeline file for Stoker, and a URL for LitData. The first epoch is timed from before the
loader is made, so it includes listing the data. Later epochs are timed for at least SECONDS. Both
end when the last batch is complete on the GPU, if there is one.
"""

import json
import os
import sys
import tempfile
import time
from typing import Any

import torch
import torchvision

from bench.yardsticks import pytorch_loader

_, _CROP = pytorch_loader.tuned_recipe()


class StokerEpochs:
    def __init__(self) -> None:
        import stoker.torch

        self._stoker = stoker
        self.versions: dict[str, str] = {}

    def open(self, pipeline: str, cache: str, workers: int) -> None:
        os.environ["STOKER_CACHE_DIR"] = cache
        self._loader = self._stoker.torch.DataLoader(
            self._stoker.Pipeline.from_file(pipeline), num_workers=workers
        )

    def run(self) -> int:
        self._before = self._loader.stats()
        return sum(len(images) for images, _ in self._loader)

    def report(self) -> dict[str, Any]:
        total = self._loader.stats()
        last = total.since(self._before)
        self._loader.close()
        note = f"{total.downloaded_bytes / 1e6:,.0f} MB in {total.requests:,} requests"
        return {
            "bottleneck": last.bottleneck,
            "gpu_share": last.gpu_share,
            "note": f"{note}; first batch after {total.first_batch_seconds:.2f} s",
        }


def _decode_and_crop(sample: tuple[bytes, int]) -> tuple[Any, int]:
    content = torch.frombuffer(bytearray(sample[0]), dtype=torch.uint8)
    image = torchvision.io.decode_image(content, torchvision.io.ImageReadMode.RGB)
    return _CROP(image), sample[1]


class LitDataEpochs:
    """With the work of the tuned PyTorch loader: uint8 from the workers, normalised on the GPU."""

    def __init__(self) -> None:
        import litdata
        from litdata.streaming import downloader

        # Its fastest client refuses a server without TLS, and no public option changes that.
        downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
        self._litdata = litdata
        self._landing = pytorch_loader.Landing(None)
        self.versions = {"LitData": litdata.__version__, "PyTorch": torch.__version__}

    def open(self, url: str, cache: str, workers: int) -> None:
        dataset = self._litdata.StreamingDataset(
            url, cache_dir=cache, shuffle=True, transform=_decode_and_crop, max_cache_size="1TB"
        )
        self._loader = self._litdata.StreamingDataLoader(
            dataset,
            batch_size=pytorch_loader.BATCH_SIZE,
            num_workers=workers,
            pin_memory=torch.cuda.is_available(),
        )

    def run(self) -> int:
        return sum(len(self._landing.land(*batch)[0]) for batch in self._loader)

    def report(self) -> dict[str, Any]:
        return {}


def _finished() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def main(scratch: str, workers: str, seconds: str, which: str, name: str, what: str) -> None:
    epochs = StokerEpochs() if name == "stoker" else LitDataEpochs()
    torch.zeros(1, device=pytorch_loader.DEVICE)  # Neither pays for starting CUDA.
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as cache:
        start = _finished()
        epochs.open(what, cache, int(workers))
        samples = epochs.run()
        if which == "later":
            start, samples = _finished(), 0
            while time.perf_counter() - start < float(seconds):
                samples += epochs.run()
        elapsed = _finished() - start
        result = {"samples_per_second": samples / elapsed, "seconds": elapsed, **epochs.report()}
    print(json.dumps(result | {"versions": epochs.versions}))


if __name__ == "__main__":
    if len(sys.argv) != 7:
        sys.exit(__doc__)
    main(*sys.argv[1:])
