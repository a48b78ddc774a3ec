"""What comes through the daemon is what a loader makes by itself."""

import gzip
import json
import struct

import numpy as np
import pytest

from tests.cli import inputs
from tests.cli.outputs import error_line
from tests.data.sources.writers import image_record, tf_record, write_tar

COUNT = 14
PHOTOS = [inputs.encode(inputs.noise(i, 64 + 8 * i, 48), "JPEG") for i in range(COUNT)]
RANDOM = np.random.default_rng(1)


def picture(column):
    return {"from": column, "ops": [*inputs.AUGMENT, {"op": "normalize", "dtype": "bfloat16"}]}


def image_folder(folder):
    inputs.write_files(folder, {f"all/{i % 2}/{i}.jpg": photo for i, photo in enumerate(PHOTOS)})
    return {"path": folder / "all"}, {"image": picture("image"), "label": {}}


def manifest(folder):
    inputs.write_files(folder, {f"{i}.jpg": photo for i, photo in enumerate(PHOTOS)})
    rows = [{"file": f"{i}.jpg", "text": "word " * i, "ids": [i] * (i + 1)} for i in range(COUNT)]
    (folder / "list.jsonl").write_text("\n".join(map(json.dumps, rows)))
    fields = {"image": picture("file"), "text": {}, "ids": {"ops": [{"op": "pad"}]}}
    return {"path": folder / "list.jsonl", "files": ["file"]}, fields


def webdataset(folder):
    for shard, mode in enumerate(["w", "w:gz"]):
        members = [(f"{i}.jpg", PHOTOS[i]) for i in range(shard, COUNT, 2)]
        write_tar(folder / f"{shard}.tar", members, mode)
    return {"path": folder / "*.tar"}, {"image": picture("jpg")}


def recordio(folder):
    (folder / "a.rec").write_bytes(b"".join(map(image_record, range(COUNT), PHOTOS)))
    return {"path": folder / "a.rec"}, {"image": picture("image"), "label": {}}


def tfrecord(folder):
    records = (tf_record(image=[photo], label=[i]) for i, photo in enumerate(PHOTOS))
    (folder / "a.tfrecord").write_bytes(b"".join(records))
    return {"path": folder / "a.tfrecord"}, {"image": picture("image"), "label": {}}


def npy(folder):
    """Its rows are larger than a slot."""
    np.save(folder / "x.npy", RANDOM.integers(0, 255, (COUNT, 700_000), np.uint8))
    np.save(folder / "y.npy", np.arange(COUNT))
    return {"columns": {"x": folder / "x.npy", "y": folder / "y.npy"}}, {"x": {}, "y": {}}


def idx(folder):
    pixels = struct.pack(">4I", 0x803, COUNT, 8, 8) + RANDOM.bytes(COUNT * 64)
    (folder / "images.gz").write_bytes(gzip.compress(pixels))
    (folder / "labels").write_bytes(struct.pack(">2I", 0x801, COUNT) + bytes(range(COUNT)))
    return {"images": folder / "images.gz", "labels": folder / "labels"}, {"image": {}, "label": {}}


def cifar(folder):
    rows = (bytes([i % 10]) + RANDOM.bytes(3072) for i in range(COUNT))
    (folder / "data_batch_1.bin").write_bytes(b"".join(rows))
    fields = {"image": {"ops": [{"op": "random_crop", "size": 32, "padding": 4}]}, "label": {}}
    return {"path": folder / "data_batch_1.bin"}, fields


def tokens(folder):
    (folder / "tokens").write_bytes(RANDOM.bytes(COUNT * 32))
    return {"path": folder / "tokens", "dtype": "uint16", "length": 16}, {"tokens": {}}


def write(folder, source, **keys):
    folder.mkdir(exist_ok=True)
    arguments, fields = source(folder)
    spec = {"source": {"type": source.__name__, **arguments}, "fields": fields}
    spec |= {"batch_size": 4, "shuffle": True, **keys}
    (folder / "pipeline.json").write_text(json.dumps(spec, default=str))
    return folder / "pipeline.json"


@pytest.mark.parametrize(
    "source", [image_folder, manifest, webdataset, recordio, tfrecord, npy, idx, cifar, tokens]
)
def test_every_source(place, serve, digests, device, source):
    file = write(place / "data", source)
    daemon = serve("--root", place / "data")
    served = digests(file, "--epochs", 2, "--connect", daemon.socket, "--device", device)
    assert len(served) == 8
    assert served == digests(file, "--epochs", 2)


def test_the_operators_own_source(bin_folder, place, serve, digests, device):
    worker = ("--worker-program", bin_folder.parent / "tests" / "extended_worker")
    file = place / "own.json"
    fields = {"draws": {}, "text": {}, "ids": {"ops": [{"op": "pad"}]}}
    file.write_text(json.dumps({"source": {"type": "probe"}, "fields": fields, "batch_size": 5}))
    served = digests(file, "--connect", serve(*worker).socket, "--device", device)
    assert served == digests(file, *worker) != []


@pytest.mark.parametrize("jpeg", ["workers", "gpu", "auto"])
@pytest.mark.parametrize("pin", ["1", "0"])
def test_a_gpu_pins_the_rings_or_stages(place, serve, stoker, digests, gpu, jpeg, pin):
    file = write(place / "data", image_folder)
    flags = ("--connect", serve().socket, "--device", "cuda", "--jpeg", jpeg)
    env = {"STOKER_PIN_RINGS": pin}
    assert digests(file, "--epochs", 9, *flags, env=env) == digests(file, "--epochs", 9)
    bench = json.loads(stoker("bench", file, *flags, "--seconds", 0.1, "--json", env=env).stdout)
    assert bench["transfer"] == ("pinned" if pin == "1" else "staged")


@pytest.mark.parametrize("on_error", ["replace", "mask", "raise"])
def test_bad_samples(place, serve, run, device, on_error):
    file = write(place / "data", image_folder, on_error=on_error)
    (place / "data/all/1/3.jpg").write_bytes(PHOTOS[3][:300])
    served = run(file, "--connect", serve().socket, "--device", device, check=False)
    local = run(file, check=False)
    assert (served.returncode, served.stdout) == (local.returncode, local.stdout)
    assert "3.jpg" in served.stderr


def test_ranks_resume_and_share_one_listing(place, serve, pipeline, digests):
    daemon, file = serve(), pipeline(batch_size=7, last_batch="pad")
    for rank in range(2):
        flags = ("--epochs", 2, "--shard", f"{rank}/2")
        served = (*flags, "--connect", daemon.socket)
        first = digests(file, *served, "--batches", 3, "--save-state", place / f"state{rank}")
        rest = digests(file, *served, "--resume", place / f"state{rank}")
        assert first + rest == digests(file, *flags)
    assert daemon.status()["listings"] == 1


def test_a_wrong_pipeline_gets_the_same_error(place, serve, pipeline, run):
    daemon = serve()
    for file in (pipeline(place / "nowhere"), pipeline(fields={"imag": {}})):
        served = run(file, "--connect", daemon.socket, check=False)
        assert error_line(served, 2) == error_line(run(file, check=False), 2)


def test_paths_start_at_the_clients_folder(place, serve, digests):
    write(place / "data", image_folder)
    serve(cwd="/")
    served = digests("all", "--connect", "../socket", cwd=place / "data")
    assert served == digests(place / "data/all")
