"""Where `batch_shapes` finds the pictures' sizes, and when it reads them again."""

import json

import numpy as np
import pytest
from PIL import Image

from tests.cli.inputs import encode, write_files
from tests.data.sources.writers import write_tar
from tests.python.package import st
from tests.python.shapes.pictures import SHAPES, SIZES, grouped, load, nearest, pixels, write_folder

TALL, WIDE = (40, 20), (20, 40)
FILES = [encode(pixels(0, size)) for size in (TALL, WIDE)]
RESIZE = st.ResizeToBatchShape()


def shapes_of(pipeline, **options):
    batches = load(pipeline.batch(9), **options)
    found = {sample: batch.shape for batch in batches for sample in batch.samples}
    return [found[sample] for sample in sorted(found)]


def cached_sizes(cache):
    (entry,) = cache.rglob("sizes1.*")
    return entry


@pytest.mark.parametrize("exif", [False, True])
def test_headers_give_the_size_that_decoding_gives(tmp_path, exif):
    files, expected = {}, []
    profile = bytes(range(256))
    for orientation in (1, 3, 6, 8):
        tags = Image.Exif()
        tags[0x0112] = orientation
        for suffix, codec, options in [
            ("jpg", "JPEG", {}),
            ("jpg", "JPEG", {"icc_profile": profile * 200, "progressive": True}),
            ("jpg", "JPEG", {"icc_profile": profile * 2000}),
            ("png", "PNG", {}),
            ("webp", "WEBP", {}),
        ]:
            content = encode(pixels(0, WIDE), codec, exif=tags, **options)
            files[f"a/{len(files):02}.{suffix}"] = content
            expected.append(nearest(TALL if exif and orientation > 4 else WIDE))
    pipeline = grouped(write_files(tmp_path / "data", files), st.DecodeImage(exif=exif), RESIZE)
    assert shapes_of(pipeline, workers=2) == expected


def test_sizes_are_kept_until_a_file_changes(tmp_path, cache):
    pipeline = grouped(write_folder(tmp_path / "data", [TALL] * 3))
    assert shapes_of(pipeline, workers=2) == [SHAPES[0]] * 3
    first = cached_sizes(cache).stat().st_ino
    assert shapes_of(pipeline) == [SHAPES[0]] * 3
    assert cached_sizes(cache).stat().st_ino == first
    (tmp_path / "data/a/001.png").write_bytes(encode(pixels(1, WIDE)))
    expected = [SHAPES[0], SHAPES[2], SHAPES[0]]
    assert shapes_of(pipeline) == expected
    entry = cached_sizes(cache)
    entry.write_bytes(bytes(20) + entry.read_bytes()[20:])
    assert shapes_of(pipeline) == expected


class Turn:
    """Turns the pictures of these samples on their side, and counts its calls in a file."""

    def __init__(self, log, turned=()):
        self.log, self.turned = log, turned

    def __call__(self, sample):
        with self.log.open("a") as log:
            log.write(".")
        return {"png": FILES[int(sample["txt"]) in self.turned]}


def test_shards_are_surveyed_once_and_a_changed_function_is_noticed(tmp_path):
    write_tar(tmp_path / "0.tar", [(f"{n:03}.txt", b"%d" % n) for n in range(200)])
    log = tmp_path / "calls"

    def pipeline(turned):
        source = st.Map(st.WebDataset(tmp_path / "0.tar"), Turn(log, turned))
        fields = st.Pipeline(source).field("image", st.DecodeImage(), RESIZE, from_="png")
        return fields.batch_shapes(shapes=SHAPES).subset([0, 1]).batch(2)

    def calls(turned):
        log.write_text("")
        assert [batch.shape for batch in load(pipeline(turned))] == [SHAPES[0]]
        return len(log.read_text())

    assert calls(()) > 200 > calls(())
    assert calls(range(100, 200)) > 200
    with pytest.raises(st.SampleError, match="when batch_shapes grouped it"):
        load(pipeline([1, *range(100, 200)]).on_error("replace"))
    assert len(load(pipeline([1, *range(100, 200)]))) == 2


def test_a_source_gives_sizes_and_a_wrong_one_is_a_bad_sample(tmp_path):
    write_folder(tmp_path, [TALL, WIDE, TALL, WIDE])
    told = [(4000, 2010), WIDE, WIDE, (None, None)]
    rows = [{"image": f"a/{n:03}.png", "h": h, "w": w} for n, (h, w) in enumerate(told)]
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, rows)))
    pipeline = st.Pipeline(st.Manifest(tmp_path / "all.jsonl", files=["image"]))
    pipeline = pipeline.field("image", st.DecodeImage(), RESIZE)
    pipeline = pipeline.batch_shapes(shapes=SHAPES, sizes=["h", "w"])
    assert shapes_of(pipeline.on_error("mask")) == [SHAPES[0], SHAPES[2]]
    findings = st.check(pipeline.batch(2), workers=1)
    assert [finding.index for finding in findings] == [2, 3]
    assert "by the columns in batch_shapes.sizes" in findings[0].message


def test_a_bad_picture_is_replaced_from_its_own_group(tmp_path):
    folder = write_folder(tmp_path / "data", [TALL] * 5 + [WIDE] * 2 + [(9, 80)])
    (folder / "a/000.png").write_bytes(b"no header")
    for name in ("005", "007"):
        (folder / f"a/{name}.png").write_bytes((folder / f"a/{name}.png").read_bytes()[:100])
    with pytest.raises(st.SampleError, match=r"000\.png"):
        load(grouped(folder).batch(8))
    tall, wide, widest = load(grouped(folder).on_error("replace").batch(8))
    assert (len(tall.samples), set(tall.index), tall.shape) == (5, {1, 2, 3, 4}, SHAPES[0])
    assert (wide.index, wide.shape) == ([6, 6], SHAPES[2])
    assert widest.index == [-1]


class Arrays:
    def __len__(self):
        return 12

    def __getitem__(self, number):
        return {"image": pixels(number, SIZES[number])}


def test_arrays_of_a_python_dataset_and_npy_files(tmp_path):
    expected = [nearest(size) for size in SIZES[:12]]
    pipeline = st.Pipeline(Arrays()).field("image", RESIZE)
    pipeline = pipeline.field("ids", st.SizeAndCrop(), follow="image")
    assert shapes_of(pipeline.batch_shapes(shapes=SHAPES)) == expected

    for number in range(12):
        np.save(tmp_path / f"{number}.npy", Arrays()[number]["image"])
    (tmp_path / "all.csv").write_text("image\n" + "".join(f"{n}.npy\n" for n in range(12)))
    pipeline = st.Pipeline(st.Manifest(tmp_path / "all.csv", files=["image"]))
    pipeline = pipeline.field("image", st.DecodeNpy(), RESIZE).batch_shapes(shapes=SHAPES)
    assert shapes_of(pipeline) == expected


def test_names_go_with_groups_and_a_stream_is_refused(folder):
    with st.Loader(grouped(folder).field("__key__").batch(9), device="cpu", workers=1) as loader:
        for batch in loader.epoch(0):
            assert batch.bytes("__key__") == [b"a/%03d.png" % sample for sample in batch.index]
    stream = st.Pipeline(iter([Arrays()[0]])).field("image", RESIZE).batch_shapes(64)
    with pytest.raises(st.PipelineError, match="a stream does not know"):
        load(stream, workers=1)
