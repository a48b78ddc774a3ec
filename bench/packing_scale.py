"""Measures the planning of packed rows as a corpus grows.

    python -m bench.packing_scale SCRATCH_FOLDER --millions 10 100

The corpus is one pair of Megatron's files, with log-normal lengths of mean 650. Its .bin is sparse,
so allow 32 bytes of disk for each document. Each size and method prints one JSON line.

The documents are listed beforehand. `planning` is then a start that has to make the plan, and
`next_start` one that finds it in the cache. Both run until the first shuffled batch has come.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from bench.index_scale import measure

LENGTH = 4096
CHUNK = 1_000_000


def write_corpus(prefix: Path, documents: int) -> None:
    random = np.random.default_rng(0)
    chunk = np.maximum(1, random.lognormal(np.log(650) - 0.5, 1, CHUNK).round()).astype("<i4")
    chunks = [np.roll(chunk, at // CHUNK)[: documents - at] for at in range(0, documents, CHUNK)]
    size = 0
    with prefix.with_suffix(".idx").open("wb") as idx:
        idx.write(b"MMIDIDX\0\0" + (1).to_bytes(8, "little") + b"\x08")
        np.array([documents, documents + 1], "<u8").tofile(idx)
        for lengths in chunks:
            lengths.tofile(idx)
        for lengths in chunks:
            ends = size + 2 * np.cumsum(lengths, dtype="<i8")
            (ends - 2 * lengths).tofile(idx)
            size = int(ends[-1])
        for at in range(0, documents + 1, CHUNK):
            np.arange(at, min(at + CHUNK, documents + 1), dtype="<i8").tofile(idx)
    with prefix.with_suffix(".bin").open("wb") as data:
        data.truncate(size)


def start(stoker: Path, folder: Path, method: str, seed: int) -> dict[str, float]:
    corpus = {"type": "megatron", "path": "corpus", "accept": ["zeros"]}
    rows = {"type": "packed", "source": corpus, "length": LENGTH, "method": method, "seed": seed}
    keys = {"fields": {"tokens": {}, "position_ids": {}}, "batch_size": 8, "shuffle": True}
    pipeline = folder / "pipeline.json"
    pipeline.write_text(json.dumps({"source": rows, **keys}))
    options = ["--device", "cpu", "--workers", 2, "--batches", 1]
    return measure([stoker, "run", pipeline, *options], folder / "cache")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the data is made, and removed again")
    parser.add_argument("--millions", type=float, nargs="+", default=[10, 100])
    parser.add_argument("--stoker", default=Path(__file__).parents[1] / "build/bin/stoker")
    args = parser.parse_args()
    for millions in args.millions:
        with tempfile.TemporaryDirectory(dir=args.folder) as name:
            folder, documents = Path(name).resolve(), round(millions * 1e6)
            write_corpus(folder / "corpus", documents)
            start(args.stoker, folder, "split", seed=1)
            for method in ("best_fit", "split"):
                starts = {
                    which: start(args.stoker, folder, method, seed=0)
                    for which in ("planning", "next_start")
                }
                print(json.dumps({"documents": documents, "method": method, **starts}), flush=True)


if __name__ == "__main__":
    main()
