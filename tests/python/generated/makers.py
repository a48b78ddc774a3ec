"""Functions for `Generated`. Workers import this, so it must stay free of pytest and torch."""

import io
import itertools
import random

import numpy as np

import stoker as st


def tag(lane, epoch, item):
    return epoch * 1_000_000 + lane * 10_000 + item


def counting(*lengths):
    """Lane l has lengths[l] items. With no lengths, every lane is endless."""

    def items(lane, epoch):
        numbers = range(lengths[lane]) if lengths else itertools.count()
        return ({"tag": tag(lane, epoch, item)} for item in numbers)

    return items


def in_turn(lengths, epoch=0):
    """The tags of `counting` as a naive loop reads them."""
    return [
        tag(lane, epoch, item)
        for item in range(max(lengths))
        for lane, length in enumerate(lengths)
        if item < length
    ]


class Walk:
    """A simulator that reuses its array, and draws from its own generator and the global ones.

    `age` counts the items that this very object has made, so it shows where a lane was restored.
    """

    def __init__(self, lane, epoch, length=None):
        self.lane, self.epoch, self.length = lane, epoch, length
        self.random = np.random.default_rng([lane, epoch])
        self.place = np.zeros(3)
        self.item = self.age = 0

    def __iter__(self):
        return self

    def __next__(self):
        if self.item == self.length:
            raise StopIteration
        self.place += (self.random.normal(), random.random(), np.random.normal())
        self.item, self.age = self.item + 1, self.age + 1
        return {"tag": tag(self.lane, self.epoch, self.item - 1), "x": self.place, "age": self.age}


class SavedWalk(Walk):
    def state_dict(self):
        return {"item": self.item, "place": self.place, "random": self.random.bit_generator.state}

    def load_state_dict(self, state):
        self.item, self.place = state["item"], state["place"]
        self.random.bit_generator.state = state["random"]


def jpeg_of(number):
    from PIL import Image

    file = io.BytesIO()
    pixels = np.random.default_rng(number).integers(0, 256, (40, 48, 3), np.uint8)
    Image.fromarray(pixels).save(file, "JPEG")
    return file.getvalue()


def tags(function, lanes, size):
    return st.Pipeline(st.Generated(function, lanes=lanes)).field("tag").batch(size)


def tags_of(batches):
    return [batch["tag"].tolist() for batch in batches]
