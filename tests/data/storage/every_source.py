"""One small dataset in the form of each source, and pipelines that read it from anywhere."""

import gzip
import json
import struct

import numpy as np

from tests.cli import inputs
from tests.data.sources import writers

COUNT = 48

# Names that a URL, a signature or XML must escape.
CLASSES = ["a b+c", "d&e=f", "g%41?h#é"]


def picture(number, size=32):
    return inputs.encode(inputs.noise(number, size, size))


def write_tars(folder, shards, each, size=32):
    folder.mkdir(parents=True, exist_ok=True)
    for shard in range(shards):
        members = []
        for i in range(shard * each, (shard + 1) * each):
            members += [(f"{i:05}.cls", b"%d" % (i % 3)), (f"{i:05}.png", picture(i, size))]
        writers.write_tar(folder / f"part-{shard:02}.tar", members)
    return folder


def write_all(folder):
    names = [f"{CLASSES[i % 2]}/{'deep/' * (i % 3 == 0)}{i:02}.png" for i in range(COUNT)]
    files = {f"folder/{name}": picture(i) for i, name in enumerate(names)}
    files |= {f"odd/{name}/{name}.png": picture(i) for i, name in enumerate(CLASSES)}
    rows = "".join(f"../folder/{name},{i % 5}\n" for i, name in enumerate(names))
    files["lists/rows.csv"] = f"image,label\n{rows}".encode()
    files["lists/names"] = b"".join(f"../folder/{name}\0".encode() for name in names)
    records = [writers.image_record(i % 3, picture(i)) for i in range(COUNT)]
    offsets = np.cumsum([0, *map(len, records[:-1])])
    files["train.rec"] = b"".join(records)
    files["train.idx"] = "".join(f"{i}\t{at}\n" for i, at in enumerate(offsets)).encode()
    examples = [writers.tf_record(image=[picture(i, 4)], label=[i]) for i in range(COUNT)]
    files["train.tfrecord"] = b"".join(examples)
    files["lists/coco.json"] = json.dumps(
        {
            "images": [{"id": i, "file_name": f"../folder/{n}"} for i, n in enumerate(names)],
            "annotations": [
                {"image_id": i // 2, "category_id": i, "bbox": [i % 9, 3, 20, 21]}
                for i in range(COUNT)
            ],
        }
    ).encode()
    files["yolo/classes.txt"] = b"cat\ndog\n"
    files |= {f"yolo/images/train/{i}.png": picture(i) for i in range(16)}
    files |= {f"yolo/labels/train/{i}.txt": b"1 0.5 0.5 0.%d 0.7" % (20 + i) for i in range(12)}
    random = np.random.default_rng(0)
    pixels = random.integers(1, 256, (COUNT, 3072), np.uint8)
    labels = random.integers(0, 10, COUNT, np.uint8)
    files["images-idx3"] = struct.pack(">4I", 0x803, COUNT, 96, 32) + pixels.tobytes()
    files["labels-idx1.gz"] = gzip.compress(struct.pack(">2I", 0x801, COUNT) + labels.tobytes())
    files["cifar/test_batch.bin"] = np.column_stack([labels, pixels]).tobytes()
    files["tokens.bin"] = random.integers(1, 50000, 64 * COUNT, np.uint16).tobytes()
    documents = [[random.integers(2, 50000, 1 + i), [1]] for i in range(COUNT)]
    files["text.bin"], files["text.idx"] = writers.megatron_files(documents)
    inputs.write_files(folder, files)
    np.save(folder / "x.npy", pixels)
    np.save(folder / "y.npy", labels)
    write_tars(folder / "tars", 4, COUNT // 4)
    tar = (folder / "tars/part-00.tar").read_bytes()
    (folder / "packed.tar.gz").write_bytes(gzip.compress(tar))
    return folder


_DECODED = {"ops": inputs.AUGMENT}
_LABELLED = {"image": _DECODED, "label": {}}
_OBJECTS = {
    "image": _DECODED,
    "boxes": {"follow": "image", "ops": [{"op": "as_boxes"}, {"op": "pad"}]},
    "labels": {"follow": "boxes", "ops": [{"op": "pad"}]},
}
_PADDED = {"tokens": {"ops": [{"op": "pad"}]}}
_TAR_FIELDS = {"png": _DECODED, "cls": {"ops": [{"op": "parse_int"}]}}

# Each path starts with "@".
SOURCES = {
    "folder": ({"type": "image_folder", "path": "@/folder"}, _LABELLED),
    "odd_names": ({"type": "image_folder", "path": "@/odd/"}, _LABELLED),
    "manifest": ({"type": "manifest", "path": "@/lists/rows.csv", "files": ["image"]}, _LABELLED),
    "file_list": ({"type": "file_list", "path": "@/lists/names"}, {"file": _DECODED}),
    "coco": ({"type": "coco", "path": "@/lists/coco.json"}, _OBJECTS),
    "yolo": ({"type": "yolo", "path": "@/yolo"}, _OBJECTS),
    "tar_glob": ({"type": "webdataset", "path": "@/t*s/*.tar"}, _TAR_FIELDS),
    "tar_braces": ({"type": "webdataset", "path": "@/tars/part-{00..03}.tar"}, _TAR_FIELDS),
    "tar_gz": ({"type": "webdataset", "path": "@/packed.tar.gz"}, _TAR_FIELDS),
    "recordio": ({"type": "recordio", "path": "@/train.rec"}, _LABELLED),
    "tfrecord": ({"type": "tfrecord", "path": "@/train.tfrecord"}, _LABELLED),
    "npy": ({"type": "npy", "columns": {"x": "@/x.npy", "y": "@/y.npy"}}, {"x": {}, "y": {}}),
    "idx": (
        {"type": "idx", "images": "@/images-idx3", "labels": "@/labels-idx1.gz"},
        {"image": {}, "label": {}},
    ),
    "cifar": ({"type": "cifar", "path": "@/cifar", "split": "test"}, {"image": {}, "label": {}}),
    "tokens": (
        {"type": "tokens", "path": "@/tokens.bin", "dtype": "uint16", "length": 64},
        {"tokens": {}},
    ),
    "megatron": ({"type": "megatron", "path": "@/text"}, _PADDED),
    "separator": (
        {"type": "tokens", "path": "@/text.bin", "dtype": "uint16", "separator": 1},
        _PADDED,
    ),
}


def pipeline_text(name, root, **keys):
    source, fields = SOURCES[name]
    source = json.loads(json.dumps(source).replace('"@', f'"{root}'))
    return json.dumps({"source": source, "fields": fields, "batch_size": 8, "shuffle": True} | keys)
