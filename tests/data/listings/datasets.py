"""Small datasets of each format that has listings, in two files each."""

import json
import os
import shutil

from tests.data.sources.writers import image_record, tf_record, write_tar

ROWS = 48


def text_of(number):
    return f'Sample {number} says "{"é " * (number % 7)}" and ' + "more " * 200


def write_webdataset(path, numbers):
    members = [
        (f"{n:04}.{suffix}", content.encode())
        for n in numbers
        for suffix, content in [("cls", str(n % 5)), ("json", json.dumps({"t": text_of(n)}))]
    ]
    write_tar(path, members)


def write_recordio(path, numbers):
    path.write_bytes(b"".join(image_record(n % 5, text_of(n).encode()) for n in numbers))


def write_tfrecord(path, numbers):
    records = (tf_record(label=[n % 5], ids=[n] * (n % 4 + 1), t=[b"x" * 900]) for n in numbers)
    path.write_bytes(b"".join(records))


def write_manifest(path, numbers):
    rows = ({"label": n % 5, "ids": [n] * (n % 4 + 1), "t": text_of(n)} for n in numbers)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


# For each source: its writer, the columns to read, and bytes that only a scan looks at.
FORMATS = {
    "webdataset": (write_webdataset, ["cls", "json.t"], b"ustar"),
    "recordio": (write_recordio, ["image", "label"], b"\x0a\x23\xd7\xce"),
    "tfrecord": (write_tfrecord, ["label", "t"], None),
    "manifest": (write_manifest, ["label", "t"], b'{"label"'),
}


def write(folder, kind):
    """Returns the source, and its columns."""
    writer, columns, _ = FORMATS[kind]
    folder.mkdir(exist_ok=True)
    for part in range(2):
        writer(folder / f"{part}.data", range(part * ROWS, (part + 1) * ROWS))
    return {"type": kind, "path": str(folder / "*.data")}, *columns


def spoil_for_scanning(folder, kind):
    """Damages a header in each file, outside the excerpts. Only a listing can read it now."""
    for path in folder.glob("*.data"):
        data = bytearray(path.read_bytes())
        mark = FORMATS[kind][2]
        at = data.index(mark, 5000) if mark else 0
        while at < 5000:
            at += 16 + int.from_bytes(data[at : at + 8], "little")
        data[at] ^= 0x20
        overwrite_keeping_date(path, data)


def overwrite_keeping_date(path, data):
    before = path.stat()
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def empty(cache):
    shutil.rmtree(cache, ignore_errors=True)
