"""Writes containers, from their specifications where Python has no library for them."""

import io
import struct
import tarfile

import numpy as np

RECORD_MAGIC = struct.pack("<I", 0xCED7230A)


def write_tar(path, members, mode="w", **keywords):
    with tarfile.open(path, mode, **keywords) as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


def image_record(label, image):
    """A RecordIO record, in parts if the magic number is in it."""
    labels = label if isinstance(label, list) else []
    header = struct.pack("<IfQQ", len(labels), 0 if labels else label, 0, 0)
    data = header + struct.pack(f"<{len(labels)}f", *labels) + image
    cuts = [at for at in range(0, len(data), 4) if data[at : at + 4] == RECORD_MAGIC]
    parts = [data[a + 4 : b] for a, b in zip([-4, *cuts], [*cuts, len(data)], strict=True)]
    kinds = [1, *[2] * (len(cuts) - 1), 3] if cuts else [0]
    return b"".join(
        RECORD_MAGIC + struct.pack("<I", kind << 29 | len(part)) + part + bytes(-len(part) % 4)
        for kind, part in zip(kinds, parts, strict=True)
    )


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(values):
    if isinstance(values[0], bytes):
        return field(1, b"".join(field(1, value) for value in values))
    if isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3, field(1, b"".join(map(varint, values))))


def tf_record(**features):
    entries = [field(1, name.encode()) + field(2, feature(v)) for name, v in features.items()]
    return framed(field(1, b"".join(field(1, entry) for entry in entries)))


def framed(data):
    """One record of a TFRecord file, with the right checksums."""
    length = struct.pack("<Q", len(data))
    return length + masked_crc(length) + data + masked_crc(data)


MEGATRON_TYPES = ["uint8", "int8", "int16", "int32", "int64", "float64", "float32", "uint16"]


def megatron_index(lengths, bounds, dtype="uint16", modes=None):
    """The .idx of sequences of these lengths. `bounds` are where documents start and end."""
    lengths, bounds = np.asarray(lengths, "<i4"), np.asarray(bounds, "<i8")
    offsets = (np.cumsum(lengths, dtype="<i8") - lengths) * np.dtype(dtype).itemsize
    code = MEGATRON_TYPES.index(dtype) + 1
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(lengths), len(bounds))
    arrays = [lengths, offsets, bounds, np.array(modes or [], "i1")]
    return header + b"".join(map(bytes, arrays))


def megatron_files(documents, dtype="uint16", modes=None):
    """The .bin and the .idx of documents, each of which is a list of sequences."""
    sequences = [np.asarray(sequence, dtype) for document in documents for sequence in document]
    bounds = np.cumsum([0, *map(len, documents)])
    index = megatron_index([len(sequence) for sequence in sequences], bounds, dtype, modes)
    return b"".join(map(bytes, sequences)), index


def write_megatron(prefix, documents, dtype="uint16", modes=None):
    prefix.parent.mkdir(parents=True, exist_ok=True)
    for suffix, data in zip((".bin", ".idx"), megatron_files(documents, dtype, modes), strict=True):
        prefix.with_name(prefix.name + suffix).write_bytes(data)
