"""The data and the pipelines behind the stored files. The data must never change."""

import hashlib
import json
import random
import struct

import numpy as np

from tests.data.sources.writers import image_record, tf_record, write_tar

SAMPLES = 23


def noise(seed, size):
    return hashlib.shake_128(str(seed).encode()).digest(size)


def picture(number):
    return b"P6 12 10 255\n" + noise(number, 360)


def write_data(folder):
    def write(name, content):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    numbers = range(SAMPLES)
    kinds = [["ant", "bee", "cat"][i % 5 % 3] for i in numbers]
    names = [f"pictures/{kinds[i]}/{i}.ppm" for i in numbers]
    for i in numbers:
        write(names[i], picture(i))
    rows = [f"{names[i]},{kinds[i]},{i % 4 + 0.5},caption {i}\n" for i in numbers]
    write("table.csv", "path,kind,weight,caption\n" + "".join(rows))
    write("spaced.csv", "id, word\n" + "".join(f"{i}, word {i}\n" for i in numbers))
    write("list.txt", "".join(f"{names[i]} {i % 3}\n" for i in numbers))
    lines = [{"ids": list(noise(i, 1 + i * 7 % 9)), "text": f"né {i}"} for i in numbers]
    write("lines.jsonl", "".join(json.dumps(line) + "\n" for line in lines))

    for part, some in enumerate([numbers[:10], numbers[10:]]):
        members = [[(f"{i:02}.ppm", picture(i)), (f"{i:02}.cls", b"%d" % (i % 3))] for i in some]
        members = [member for sample in members for member in sample]
        write_tar(folder / f"{part}.tar", members, ["w", "w:gz"][part])
        write(f"{part}.rec", b"".join(image_record(i % 3, picture(i)) for i in some))
        records = [tf_record(image=[picture(i)], label=[i % 3]) for i in some]
        write(f"{part}.tfrecord", b"".join(records))
        np.save(folder / f"x{part}.npy", np.array([list(noise(i, 4)) for i in some], "<f4"))
        np.save(folder / f"y{part}.npy", np.array(some, "<i8") % 3)
        write(f"{part}.bin", noise(part, 16 * len(some) + 2))

    write("images.idx", struct.pack(">4I", 0x803, SAMPLES, 4, 4) + noise(0, 16 * SAMPLES))
    write("labels.idx", struct.pack(">2I", 0x801, SAMPLES) + bytes(i % 10 for i in numbers))
    write("cifar/train.bin", b"".join(bytes([i % 20, i]) + noise(i, 3072) for i in numbers))


def ops(*steps):
    return {"ops": [{"op": step} if isinstance(step, str) else step for step in steps]}


IMAGE = ops("decode_image", {"op": "random_resized_crop", "size": 8}, "random_flip", "normalize")
PICTURES = {"image": IMAGE, "label": {}}
FOLDER = {"type": "image_folder", "path": "pictures"}
TABLE = {"type": "manifest", "path": "table.csv", "files": ["path"], "labels": ["kind"]}
LINES = {"type": "manifest", "path": "lines.jsonl"}
TAR_FIELDS = {"image": IMAGE | {"from": "ppm"}, "cls": ops("parse_int")}
PADDED = {"ids": ops("pad"), "text": {}}

SOURCES = {
    "image_folder": (FOLDER, PICTURES),
    "csv": (TABLE, {"path": IMAGE, "kind": {}, "weight": {}, "caption": {}}),
    "spaced_csv": ({"type": "manifest", "path": "spaced.csv"}, {"id": {}, "word": {}}),
    "list": ({"type": "manifest", "path": "list.txt"}, {"path": IMAGE, "label": {}}),
    "json_lines": (LINES, PADDED),
    "webdataset": ({"type": "webdataset", "path": "{0..1}.tar"}, TAR_FIELDS),
    "recordio": ({"type": "recordio", "path": "*.rec"}, PICTURES),
    "tfrecord": ({"type": "tfrecord", "path": "*.tfrecord"}, PICTURES),
    "npy": ({"type": "npy", "columns": {"x": "x?.npy", "label": "y?.npy"}}, {"x": {}, "label": {}}),
    "idx": (
        {"type": "idx", "images": "images.idx", "labels": "labels.idx"},
        {"image": {}, "label": {}},
    ),
    "cifar": ({"type": "cifar", "path": "cifar"}, {"image": ops("random_flip"), "label": {}}),
    "tokens": ({"type": "tokens", "path": "?.bin", "dtype": "uint16", "length": 8}, {"tokens": {}}),
    "own_source": ({"type": "my.spirals", "points": SAMPLES}, {"point": {}, "label": {}}),
}

ORDERS = {
    "in_order": ("image_folder", {"shuffle": False}),
    "blocks": ("webdataset", {"shuffle": {"block": 3}}),
    "split": ("image_folder", {"subset": {"from": 0.1, "to": 0.9, "seed": 3}}),
    "indices": ("npy", {"subset": {"indices": [5, 3, 3, 22, 0, 9, 11, 17, 2, 8, 13]}}),
    "balanced": ("image_folder", {"weights": "balanced"}),
    "weights": ("csv", {"weights": "weight"}),
    "discard": ("idx", {"last_batch": "discard"}),
    "rollover": ("idx", {"last_batch": "rollover"}),
    "pad": ("idx", {"last_batch": "pad"}),
    "token_budget": ("json_lines", {"batch_tokens": {"max": 20, "window": 16}}),
}


def pipelines():
    """The content of each example's pipeline file, by name."""
    for name, (source, keys) in ({name: (name, {}) for name in SOURCES} | ORDERS).items():
        size = {} if "batch_tokens" in keys else {"batch_size": 4}
        described = dict(zip(["source", "fields"], SOURCES[source], strict=True))
        yield name, described | {"shuffle": True, "seed": 11} | size | keys


class Squares:
    """A dataset of PyTorch's kind."""

    def __len__(self):
        return SAMPLES

    def __getitem__(self, index):
        return index * index


class Draws(Squares):
    targets = tuple(index % 3 for index in range(SAMPLES))

    def __getitem__(self, index):
        return 1000 * index + random.randrange(1000)


def add_draw(samples):
    return np.array([*samples, random.randrange(1000)])


def torch_loaders(st, folder):
    """Functions that make a loader, by name."""
    from torch.utils import data

    from stoker.torch import DataLoader

    def draws(*arguments, **keywords):
        return lambda: DataLoader(Draws(), *arguments, num_workers=0, **keywords)

    pipeline = st.Pipeline(st.Npy({"x": folder / "y?.npy"})).field("x").shuffle().batch(4)
    return {
        "torch_dataset": lambda: DataLoader(Squares(), 4, shuffle=True, num_workers=1),
        "torch_pipeline": lambda: DataLoader(pipeline, workers=1),
        "torch_draws": draws(4, True, seed=5, drop_last=True),
        "torch_collate": draws(4, True, collate_fn=add_draw),
        "torch_subset": draws(2, sampler=data.SubsetRandomSampler(range(3, 20, 2))),
        "torch_weights": draws(4, sampler=data.WeightedRandomSampler(range(SAMPLES), SAMPLES)),
        # This rank's last batch is a padding row.
        "torch_ranks": draws(1, sampler=data.DistributedSampler(Draws(), 2, 1, seed=3)),
    }


def as_lists(loader):
    return [(batch["x"] if hasattr(batch, "keys") else batch).tolist() for batch in loader]
