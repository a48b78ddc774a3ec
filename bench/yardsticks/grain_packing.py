"""Grain's three packers, on the documents of a Megatron dataset of uint16.

usage: grain_packing.py PREFIX SECONDS ROW_TOKENS BATCH_ROWS

The comparison is in Grain's favour. The documents are in memory, those longer than a row are cut
beforehand for the packers that refuse them, and the batches stay on the host. One thread does it
all, which takes the least CPU time. Prints a line of JSON, with the fastest packer's figure.
"""

import importlib.metadata
import json
import sys
import time
from typing import Any

import grain
import numpy as np

BINS = 128

Documents = list[dict[str, Any]]


def read_documents(prefix: str) -> list[Any]:
    (count,) = np.fromfile(f"{prefix}.idx", "<u8", count=1, offset=18)
    lengths = np.fromfile(f"{prefix}.idx", "<i4", count=int(count), offset=34)
    return np.split(np.fromfile(f"{prefix}.bin", "<u2"), np.cumsum(lengths)[:-1])


def shuffled(documents: Documents) -> Any:
    endless = grain.MapDataset.source(documents).shuffle(seed=0).repeat()
    return endless.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))


def tokens_per_cpu_second(batches: Any, seconds: float) -> float:
    def rate_over(duration: float) -> float:
        """In whole rounds, since a packer fills all its bins and then gives them all."""
        start, tokens = time.process_time(), 0
        while tokens == 0 or time.process_time() - start < duration:
            rows = 0
            while rows < BINS:
                segments = next(batches)["tokens_segment_ids"]
                rows += len(segments)
                tokens += int(np.count_nonzero(segments))
        return tokens / (time.process_time() - start)

    rate_over(0.1)
    return rate_over(seconds)


def main(prefix: str, seconds: float, row_tokens: int, batch_rows: int) -> None:
    documents = read_documents(prefix)
    whole = [{"tokens": each} for each in documents]
    cut = [
        {"tokens": each[at : at + row_tokens]}
        for each in documents
        for at in range(0, len(each), row_tokens)
    ]
    shape = {"length_struct": {"tokens": row_tokens}}
    bins = {**shape, "num_packing_bins": BINS}
    packers = {
        "first-fit": grain.experimental.FirstFitPackIterDataset(shuffled(cut), **bins),
        "best-fit": grain.experimental.BestFitPackIterDataset(shuffled(cut), **bins),
        "concat-then-split": grain.experimental.ConcatThenSplitIterDataset(
            shuffled(whole), **shape
        ),
    }
    rates = {
        name: tokens_per_cpu_second(iter(rows.batch(batch_rows)), seconds)
        for name, rows in packers.items()
    }
    result = {
        "tokens_per_cpu_second": max(rates.values()),
        "note": ", ".join(f"{name} {rate / 1e6:.1f} million" for name, rate in rates.items()),
        "versions": {"Grain": importlib.metadata.version("grain")},
    }
    print(json.dumps(result))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
