"""Packs the benchmark's photos into shards, in the folder's order."""

import functools
import io
import json
import struct
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from .dataset import list_images

_SAMPLES_A_SHARD = 2000
_RECORD_MAGIC = struct.pack("<I", 0xCED7230A)

Samples = list[tuple[Path, int]]
"""Files and their labels."""


def write_shards(images: Path, folder: Path, write: Callable[[BinaryIO, Samples], None]) -> None:
    paths = list_images(images)
    names = [path.relative_to(images).parts[0] for path in paths]
    labels = {name: label for label, name in enumerate(sorted(set(names)))}
    samples = [(path, labels[name]) for path, name in zip(paths, names, strict=True)]
    for first in range(0, len(samples), _SAMPLES_A_SHARD):
        with (folder / f"{first:09}.shard").open("wb") as shard:
            write(shard, samples[first : first + _SAMPLES_A_SHARD])


def write_tar(shard: BinaryIO, samples: Samples) -> None:
    with tarfile.open(fileobj=shard, mode="w") as tar:
        for number, (path, label) in enumerate(samples):
            for suffix, content in (("jpg", path.read_bytes()), ("cls", b"%d" % label)):
                member = tarfile.TarInfo(f"{number}.{suffix}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))


def write_recordio(shard: BinaryIO, samples: Samples) -> None:
    for number, (path, label) in enumerate(samples):
        data = struct.pack("<IfQQ", 0, label, number, 0) + path.read_bytes()
        shard.write(_RECORD_MAGIC + struct.pack("<I", len(data)) + data + bytes(-len(data) % 4))


def write_tfrecord(shard: BinaryIO, samples: Samples) -> None:
    for path, label in samples:
        shard.write(_tf_record(path.read_bytes(), label))


def write_parquet(shard: BinaryIO, samples: Samples) -> None:
    """With the settings that Hugging Face's `datasets` 5 uses for images."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    images = [{"bytes": path.read_bytes(), "path": path.name} for path, _ in samples]
    table = pa.table({"image": images, "label": [label for _, label in samples]})
    features = {"image": {"_type": "Image"}, "label": {"dtype": "int64", "_type": "Value"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(
        table.replace_schema_metadata(metadata),
        shard,
        row_group_size=max(1, 100_000_000 * len(table) // table.nbytes),
        compression={"image.bytes": "none", "image.path": "none", "label": "snappy"},
        use_dictionary=["label"],
        column_encoding={"image.bytes": "PLAIN", "image.path": "PLAIN"},
        use_content_defined_chunking=True,
        write_page_index=True,
    )


@functools.lru_cache(maxsize=4)  # The copies of a photo are neighbours, and a checksum is slow.
def _tf_record(image: bytes, label: int) -> bytes:
    features = {"image": _field(1, _field(1, image)), "label": _field(3, _field(1, _varint(label)))}
    entries = (_field(1, name.encode()) + _field(2, value) for name, value in features.items())
    data = _field(1, b"".join(_field(1, entry) for entry in entries))
    length = struct.pack("<Q", len(data))
    return length + _masked_crc(length) + data + _masked_crc(data)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + _varint(number >> 7)


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _masked_crc(data: bytes) -> bytes:
    crc, table = 0xFFFFFFFF, _CRC_TABLE
    for byte in data:
        crc = crc >> 8 ^ table[crc & 255 ^ byte]
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
