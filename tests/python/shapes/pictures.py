"""Pictures of many shapes, and what a loader makes of them."""

import math
import random
from dataclasses import dataclass

import numpy as np

from tests.cli.inputs import encode, noise, write_files
from tests.python.package import st

# As (height, width). The widest shape's group has one picture.
SHAPES = [(32, 16), (24, 24), (16, 32), (8, 64)]
_random = random.Random(1)
SIZES = [(_random.randint(20, 60), _random.randint(20, 60)) for _ in range(60)] + [(9, 80)]


def pixels(number, size):
    return noise(number, size[1], size[0])


def write_folder(folder, sizes):
    files = {f"a/{n:03}.png": encode(pixels(n, size)) for n, size in enumerate(sizes)}
    return write_files(folder, files)


def nearest(size, shapes=SHAPES):
    """Of two shapes that are equally near, the wider."""
    ratio = size[1] / size[0]
    return min(shapes, key=lambda s: (round(abs(math.log(ratio * s[0] / s[1])), 9), s[0] / s[1]))


def grouped(folder, *ops, **keys):
    ops = ops or (st.DecodeImage(), st.ResizeToBatchShape(crop="random"))
    pipeline = st.Pipeline(st.ImageFolder(folder)).field("image", *ops)
    return pipeline.batch_shapes(**(keys or {"shapes": SHAPES}))


@dataclass
class Seen:
    index: list
    tensors: dict
    state: st.State

    @property
    def samples(self):
        return [sample for sample in self.index if sample >= 0]

    @property
    def shape(self):
        return self.tensors["image"].shape[1:3]

    def __getitem__(self, field):
        return self.tensors[field]

    def __eq__(self, other):
        return (self.index, self.state) == (other.index, other.state) and all(
            np.array_equal(tensor, other[name]) for name, tensor in self.tensors.items()
        )


def read(loader, epoch=0):
    return [
        Seen(b.index.tolist(), {name: b.to_host(name) for name in b.fields}, b.state)
        for b in loader.epoch(epoch)
    ]


def load(pipeline, epoch=0, state=None, **options):
    with st.Loader(pipeline, **({"device": "cpu", "workers": 0} | options)) as loader:
        if state is not None:
            loader.load_state(st.State.from_json(state.to_json()))
        batches = read(loader, epoch)
        assert loader.steps(epoch) == len(batches) + (state.step if state else 0)
        return batches


def load_ranks(pipeline, world, **keywords):
    """Each step's batches, one for each rank."""
    ranks = [load(pipeline, shard=st.Shard(rank, world), **keywords) for rank in range(world)]
    return list(zip(*ranks, strict=True))


def samples_in(steps):
    return [sample for step in steps for batch in step for sample in batch.samples]
