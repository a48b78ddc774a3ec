"""Streams of Hugging Face's and of the webdataset package, and tar from a pipe."""

import gzip
import io
import os
import tarfile
import threading

import numpy as np
import pytest
from PIL import Image

from tests.cli.inputs import encode, noise
from tests.python.package import st
from tests.python.user_code.support import load, plain


def tar_of(numbers):
    """Samples have a JPEG or a PNG, and a caption that may be compressed."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for n in numbers:
            suffix, codec = [("jpg", "JPEG"), ("png", "PNG")][n % 2]
            members = {suffix: encode(noise(n, 24, 16), codec), "cls": b"%d" % n}
            members |= {"txt.gz": gzip.compress(b"packed")} if n % 3 else {"txt": b"plain"}
            for name, content in members.items():
                member = tarfile.TarInfo(f"{n:03}.{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def from_tar(source):
    pipeline = st.Pipeline(source).field("image", st.DecodeImage(), from_="jpg;png")
    return pipeline.field("cls", st.ParseInt()).batch(4)


@pytest.fixture
def shard(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar_of(range(10)))
    return str(tmp_path / "a.tar")


@pytest.fixture
def pipe(tmp_path):
    """Makes a named pipe that gives these bytes."""

    def make(content, name="pipe"):
        os.mkfifo(tmp_path / name)
        threading.Thread(target=(tmp_path / name).write_bytes, args=[content], daemon=True).start()
        return tmp_path / name

    return make


def test_pipes_give_what_a_file_gives(shard, pipe):
    pipes = [pipe(tar_of(range(3)), "a"), pipe(gzip.compress(tar_of(range(3, 10))), "b")]
    piped = load(from_tar(st.WebDataset(pipes)).field("txt").field("__key__"))
    assert [key for batch in piped for key in batch.pop("__key__")] == [
        b"%03d" % n for n in range(10)
    ]
    assert plain(piped) == plain(load(from_tar(st.WebDataset(shard)).field("txt")))


def test_a_map_around_a_pipe(pipe):
    def doubled(sample):
        return {"n": 2 * int(sample["cls"])}

    source = st.Map(st.WebDataset(pipe(tar_of(range(5)))), doubled, columns=["cls"])
    (batch,) = load(st.Pipeline(source).field("n").batch(8))
    assert batch["n"].tolist() == [0, 2, 4, 6, 8]


def test_a_pipe_that_is_cut_short_fails_after_its_whole_batches(pipe):
    whole = tar_of(range(10))
    source = st.WebDataset(pipe(whole[: whole.index(b"006.jpg") + 600]))
    with st.Loader(from_tar(source), workers=1, device="cpu") as loader:
        batches = loader.epoch(0)
        assert next(batches).to_host("cls").tolist() == [0, 1, 2, 3]
        with pytest.raises(st.PipelineError, match=r"source\.path: .*pipe"):
            next(batches)


def test_a_pipe_without_a_writer_can_be_interrupted(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(st.Interrupted):
        st.Loader(from_tar(st.WebDataset(tmp_path / "pipe")), interrupt=lambda: True)


def test_the_command_line_reads_standard_input(stoker, shard, tmp_path):
    def run(path, **keywords):
        (tmp_path / "p.json").write_text(from_tar(st.WebDataset(path)).to_json())
        done = stoker("run", tmp_path / "p.json", "--digest", "--device", "cpu", **keywords)
        return done.stdout.splitlines()

    with open(shard, "rb") as file:
        piped = run("/dev/stdin", input=file.read().decode("latin-1"), encoding="latin-1")
    assert len(piped) == 3
    assert piped == run(shard)


def test_the_webdataset_package(shard):
    webdataset = pytest.importorskip("webdataset")
    stream = webdataset.WebDataset(shard, shardshuffle=False)
    expected = plain(load(from_tar(st.WebDataset(shard)), epochs=(0, 1)))
    assert plain(load(from_tar(stream), epochs=(0, 1))) == expected
    pairs = st.Drawn(stream.to_tuple("jpg;png", "cls"), columns=["jpg", "cls"])
    assert plain(load(from_tar(pairs), epochs=(0, 1))) == expected


@pytest.fixture(scope="module")
def streamed():
    datasets = pytest.importorskip("datasets")
    exif = Image.Exif()
    exif[0x0112] = 3
    files = [encode(noise(n, 24, 16), "JPEG", exif=exif if n % 2 else b"") for n in range(80)]
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=["a", "b", "c"])}
    columns = {"image": files, "label": [n % 3 for n in range(80)]}
    dataset = datasets.Dataset.from_dict(columns, features=datasets.Features(features))
    return dataset.to_iterable_dataset(num_shards=4)


def from_rows(dataset):
    return st.Pipeline(dataset).field("image", st.DecodeImage()).field("label").batch(20)


def test_hugging_faces_images_come_as_their_files(streamed, monkeypatch):
    rows = list(streamed)
    monkeypatch.setattr(Image, "open", None)
    with st.Loader(from_rows(streamed), workers=1, device="cpu") as loader:
        assert loader.classes == ["a", "b", "c"]
        images = np.concatenate([batch.to_host("image") for batch in loader.epoch(0)])
    assert np.array_equal(images, np.stack([row["image"] for row in rows]))


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_hugging_faces_stream_resumes_at_every_step(streamed, is_shuffled):
    """The dataset's own state leaves out its shuffle buffer, so that one must be replayed."""
    seen = []
    dataset = streamed.shuffle(seed=1, buffer_size=9) if is_shuffled else streamed
    dataset = dataset.map(
        lambda row: seen.append(row["image"].size) or row, features=dataset.features
    )

    def run(state, epochs=2):
        with st.Loader(from_rows(dataset), workers=0, device="cpu") as loader:
            loader.load_state(state or loader.state())
            return [
                (batch.to_host("image").tobytes(), batch.state)
                for epoch in range(loader.state().epoch, epochs)
                for batch in loader.epoch(epoch)
            ]

    whole = run(None)
    assert (whole[0][0] != whole[4][0]) == is_shuffled
    for step, (_, state) in enumerate(whole):
        assert [each for each, _ in run(state)] == [each for each, _ in whole[step + 1 :]], step
    seen.clear()
    run(whole[2][1], epochs=1)
    assert (len(seen) >= 80) == is_shuffled
