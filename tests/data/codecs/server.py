"""Calls the codecs directly, through codec_server.cpp, and compares with Pillow."""

import io
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.pipeline.pixels.runs import difference


class BadDataError(Exception):
    pass


@dataclass
class Decoded:
    array: np.ndarray
    number: int  # An image's orientation, or the sample rate.
    damage: str


class Server:
    def __init__(self, process):
        self.process = process
        self.formats = process.stdout.readline().decode()

    def need(self, name):
        if name not in self.formats:
            pytest.skip(f"this build does not read {name}")

    def decode(self, file, mode="rgb", *, exif=False, window=(0,) * 4, pixels=2**28, size=2**30):
        words = [len(file), mode, int(exif), *window, pixels, size]
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n" + file)
        self.process.stdin.flush()
        line = self.process.stdout.readline().decode().removesuffix("\n")
        assert line, "the server has died"
        if line.startswith("bad "):
            raise BadDataError(line.removeprefix("bad "))
        description, _, damage = line.partition("|")
        dtype, number, *shape = description.split()
        array = np.empty([int(side) for side in shape], dtype)
        assert self.process.stdout.readinto(array.reshape(-1).view(np.uint8)) == array.nbytes
        return Decoded(array, int(number), damage)

    def refusal(self, file, *arguments, **keywords):
        with pytest.raises(BadDataError) as caught:
            self.decode(file, *arguments, **keywords)
        return str(caught.value)

    def assert_gives(self, file, expected, *, exif=False, windows=6, name=""):
        """`expected` has an array for each mode to try, whole and in random windows."""
        random = np.random.default_rng(len(file))
        for mode, whole in expected.items():
            height, width = whole.shape[:2]
            whole = whole.reshape(height, width, -1)
            decoded = self.decode(file, mode, exif=exif)
            assert not (problem := difference(decoded.array, whole)), f"{name} {mode}: {problem}"
            for _ in range(windows):
                left, right = sorted(random.choice(width + 1, 2, replace=False))
                top, bottom = sorted(random.choice(height + 1, 2, replace=False))
                window = (left, top, right, bottom)
                part = self.decode(file, mode, exif=exif, window=window).array
                problem = difference(part, whole[top:bottom, left:right])
                assert not problem, f"{name} {mode} {window}: {problem}"
        return decoded

    def assert_as_pillow(self, file, *, exif=False, **keywords):
        return self.assert_gives(file, by_pillow(file, exif), exif=exif, **keywords)

    def assert_cuts_are_bad(self, file, ends):
        for end in ends:
            assert "cut short" in self.refusal(file[:end], window=(0, 0, 1, 1)), end

    def assert_zeroed_tails_are_bad(self, file, ends):
        """As an interrupted download leaves a file whose size it had set first."""
        for end in ends:
            zeroed = file[:end].ljust(len(file), b"\0")
            assert "cut short" in self.refusal(zeroed, window=(0, 0, 1, 1)), end


def by_pillow(file, exif=False):
    image = Image.open(io.BytesIO(file))
    deep = image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM")
    if exif:
        image = ImageOps.exif_transpose(image)
    stored = np.asarray(image)
    if image.mode == "1":
        stored = stored.astype(np.uint8)
    if deep:
        # A deliberate difference: Pillow would clip these to white.
        stored = stored.astype(np.uint16)
        image = Image.fromarray((stored >> 8).astype(np.uint8))
    converted = {"rgb": image.convert("RGB"), "gray": image.convert("L")}
    return {mode: np.asarray(each) for mode, each in converted.items()} | {"unchanged": stored}


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()
