import io
import itertools
import pickle

import numpy as np
import pytest

from tests.python.package import st
from tests.python.recipes import captioned, on_host, order, training

torch = pytest.importorskip("torch")

from stoker._ranks import with_shard_and_device  # noqa: E402
from stoker.torch import DataLoader  # noqa: E402


def loader_of(pipeline, device="cpu", **options):
    return DataLoader(pipeline, device=device, workers=1, **options)


def indices(loop, steps=None):
    return [batch.index.tolist() for batch in itertools.islice(loop, steps)]


def through_a_checkpoint(loader):
    file = io.BytesIO()
    torch.save({"loader": loader.state_dict()}, file)
    file.seek(0)
    return torch.load(file, weights_only=True)["loader"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tensors_are_ordinary_and_may_be_kept(images, device, dtype):
    pipeline = training(images, st.Normalize(dtype=dtype, layout="channels_last"))
    with loader_of(pipeline, device, prefetch=0) as loader:
        kept = list(loader)
        list(loader)
    for (pixels, labels), expected in zip(kept, on_host(pipeline), strict=True):
        assert (pixels.dtype, labels.dtype, pixels.device.type) == (dtype, torch.int64, device)
        assert pixels.is_contiguous(memory_format=torch.channels_last)
        assert np.array_equal(pixels.float().cpu().numpy(), expected["image"])
        assert labels.tolist() == expected["label"].tolist()
        labels.resize_(100)


def test_zero_copy_lends_the_memory_of_the_loader(images, device):
    pipeline = training(images)
    with loader_of(pipeline, device, zero_copy=True, prefetch=1) as loader:
        addresses = set()
        for (pixels, _), expected in zip(loader, on_host(pipeline), strict=True):
            assert np.array_equal(pixels.cpu().numpy(), expected["image"])
            addresses.add(pixels.data_ptr())
            del pixels, _
        assert len(addresses) <= 2
        with pytest.raises(st.Error, match="still held"):
            list(loader)


def test_a_batch_unpacks_and_is_indexed_by_name(captions, device):
    with loader_of(captioned(captions), device) as loader:
        batch = next(iter(loader))
    text, tokens, lengths = batch
    assert text == [b"no. 1", b"no. 2", b"no. 3"]
    assert tokens is batch["tokens"] is batch[1] is dict(batch)["tokens"]
    assert (lambda tokens_length, **_: tokens_length)(**batch) is lengths
    assert "text" in batch and batch.get("label") is None
    assert (batch.index.tolist(), batch.valid, batch.state.step) == ([0, 1, 2], 3, 1)
    moved = batch.to("cpu", torch.float64)
    assert (moved["tokens"].dtype, moved["text"], moved.state) == (torch.float64, text, batch.state)
    with pytest.raises(KeyError, match="only 'text'"):
        batch["label"]
    assert type(batch)(iter(batch))["text"] == pickle.loads(pickle.dumps(batch))["text"] == text
    with pytest.raises(KeyError, match=r"made it anew .* dict\(batch\)"):
        type(batch)(batch[1:])["text"]


def test_a_loader_answers_what_loops_ask(images, tmp_path):
    file = tmp_path / "pipeline.json"
    file.write_text(training(images).to_json())
    with loader_of(file, shard=(1, 2)) as loader:
        assert (len(loader), loader.batch_size, loader.batch_sampler) == (3, 4, None)
        assert (loader.num_workers, loader.drop_last) == (1, False)
        assert (len(loader.dataset), len(loader.sampler)) == (23, 12)
        assert loader.dataset.class_to_idx == {"class0": 0, "class1": 1, "class2": 2}
        assert indices(loader) == order(file, shard=(1, 2))
    with loader_of(list(range(5)), batch_size=2, drop_last=True) as loader:
        assert (len(loader), loader.drop_last) == (2, True)
    with pytest.raises(st.PipelineError, match=r"is a folder, .*ImageFolder"):
        loader_of(images)


def test_epochs_advance_unless_they_are_set(images):
    pipeline = training(images)
    with loader_of(pipeline) as loader:
        iter(loader)
        assert indices(loader) == order(pipeline, 0)
        assert indices(loader, 2) == order(pipeline, 1)[:2]
        assert indices(loader) == order(pipeline, 2)
        for set_epoch in (loader.set_epoch, loader.sampler.set_epoch):
            set_epoch(np.int32(9))
            assert indices(loader) == order(pipeline, 9)
        assert loader.next_epoch == 10


def test_a_look_at_one_batch_uses_up_nothing(images):
    pipeline = training(images)
    with loader_of(pipeline) as loader:
        next(iter(loader))
        assert (loader.next_epoch, indices(loader)) == (0, order(pipeline, 0))
        indices(loader, 2)
        loader.load_state_dict(through_a_checkpoint(loader))
        next(iter(loader))
        assert (loader.next_epoch, indices(loader)) == (1, order(pipeline, 1)[2:])
        assert [next(iter(loader)).epoch for _ in range(4)] == [2, 2, 3, 4]
        for _ in loader:
            loader.set_epoch(9)
        assert (loader.state_dict()["epoch"], loader.next_epoch) == (6, 9)


def test_epochs_of_one_step_or_none_advance(images):
    for last, epochs in (("keep", [0, 1, 2]), ("rollover", [1, 2])):
        with loader_of(training(images).batch(30, last)) as loader:
            assert [batch.epoch for _ in range(3) for batch in loader] == epochs


def test_the_state_of_a_batch_comes_through_a_checkpoint(images, tmp_path):
    with loader_of(training(images)) as loader:
        torch.save(next(iter(loader)).state, tmp_path / "state")
        loader.load_state_dict(torch.load(tmp_path / "state", weights_only=True))
        assert [batch.step for batch in loader] == [1, 2, 3, 4, 5]


def test_the_length_is_that_of_the_epoch(images):
    with loader_of(training(images).batch(5, "rollover")) as loader:
        lengths = [(len(loader), [len(loader) for _ in loader]) for _ in range(2)]
    assert lengths == [(4, [4] * 4), (5, [5] * 5)]


def test_a_loaded_state_keeps_its_place(images):
    pipeline = training(images)
    first, second = order(pipeline, 1), order(pipeline, 2)
    with loader_of(pipeline) as loader:
        loader.set_epoch(1)
        indices(loader, 2)
        state = through_a_checkpoint(loader)

    with loader_of(pipeline) as loader:
        loader.load_state_dict(state)
        assert (loader.next_epoch, loader.state_dict()) == (1, state)
        assert indices(loader) + indices(loader) == first[2:] + second

        loader.load_state_dict(state)
        with pytest.raises(st.Error, match=r"epoch 0 is over; .* at loader.next_epoch"):
            loader.set_epoch(0)
        next(iter(loader))
        loader.set_epoch(1)
        assert indices(loader) == first[2:]
        loader.set_epoch(1)
        assert indices(loader) == first

        loader.load_state_dict(state)
        loader.set_epoch(2)
        assert indices(loader) == second

        with pytest.raises(st.PipelineError, match="not a loader state"):
            loader.load_state_dict({"weight": 1})


def test_a_state_from_the_last_step_leaves_nothing_of_its_epoch(images):
    pipeline = training(images)
    with loader_of(pipeline) as loader:
        indices(loader, 6)
        loader.load_state_dict(through_a_checkpoint(loader))
        next(iter(loader))
        runs = []
        for epoch in range(2):
            loader.set_epoch(epoch)
            runs.append(indices(loader))
    assert runs == [[], order(pipeline, 1)]


def test_ranks_are_those_of_torch_and_else_of_torchrun(images, monkeypatch):
    def shard(**options):
        with loader_of(training(images), **options) as loader:
            return loader.shard

    for name, value in {"RANK": "2", "WORLD_SIZE": "3", "LOCAL_WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    assert shard() == st.Shard(2, 3, -1, 2)
    assert shard(shard=st.Shard()) == st.Shard()
    assert shard(shard=(0, 1)) == st.Shard(0, 1)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        assert shard() == st.Shard(0, 1, -1, 2)
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "4"},
        {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "4"},
    ],
)
def test_slurm_and_mpi_alone_divide_nothing(images, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with loader_of(training(images)) as loader:
        assert indices(loader) == order(training(images))
    with loader_of(training(images), shard=st.Shard.from_environment()) as loader:
        assert (loader.shard.rank, loader.shard.world) == (1, 4)


def test_a_loader_that_was_made_before_the_ranks_met_takes_its_share(images, monkeypatch):
    pipeline = training(images)
    with loader_of(pipeline) as early, loader_of(pipeline, shard=(0, 1)) as whole:
        early.set_epoch(3)
        indices(early, 2)
        early.load_state_dict(early.state_dict())
        monkeypatch.setenv("RANK", "1")
        monkeypatch.setenv("WORLD_SIZE", "2")
        assert indices(early)[0] == order(pipeline, 3, shard=(1, 2))[1]
        assert indices(early) == order(pipeline, 4, shard=(1, 2))
        assert indices(whole) == order(pipeline)


def test_ranks_without_a_launcher_are_taken_to_have_a_gpu_each(monkeypatch):
    def shard(**options):
        return with_shard_and_device({"device": "cpu"} | options)["shard"]

    monkeypatch.setattr("stoker._ranks.torch_ranks", lambda: (6, 8))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert shard() == st.Shard(6, 8, 2, 4)
    assert shard(shard=st.Shard(0, 1)) == st.Shard(0, 1, 2, 4)
    assert shard(shard=st.Shard(0, 1, 3, 5)) == st.Shard(0, 1, 3, 5)
    for name, value in {"RANK": 6, "WORLD_SIZE": 8, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 2}.items():
        monkeypatch.setenv(name, str(value))
    assert shard() == st.Shard(6, 8, 0, 2)


def test_an_explicit_shard_ignores_the_environment(images, monkeypatch):
    for variables in ({"RANK": "1"}, {"WORLD_SIZE": "4", "LOCAL_RANK": "1", "LOCAL_SIZE": "4"}):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        with loader_of(training(images), shard=(0, 2)) as loader:
            assert loader.shard == st.Shard(0, 2)


def test_auto_does_not_pass_over_a_gpu_that_cannot_be_used(images, monkeypatch):
    def fail():
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    if st.device_count() == 0:
        with pytest.raises(st.DeviceError, match='set the device to "cpu"'):
            loader_of(training(images), "auto")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", fail)
    with pytest.raises(st.DeviceError, match=r'too old.*set the device to "cpu"'):
        loader_of(training(images), "auto")


def test_the_device_is_one_that_torch_can_use(images, device, monkeypatch):
    if device == "cuda":
        with loader_of(training(images), "auto") as loader:
            assert next(iter(loader))["image"].device == loader.device == torch.device("cuda", 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for name in ("auto", torch.device("cpu", 0)):
        with loader_of(training(images), name) as loader:
            assert loader.device == torch.device("cpu")
    with pytest.raises(st.DeviceError, match="which finds no GPU"):
        loader_of(training(images), torch.device("cuda"))


def test_the_gpu_is_the_one_that_torch_has_current(monkeypatch):
    def gpu_for(local_rank, current):
        monkeypatch.setattr(torch.cuda, "is_initialized", lambda: current is not None)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
        options = with_shard_and_device({"device": "auto", "shard": st.Shard(0, 4, local_rank)})
        return options["shard"].local_rank

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert (gpu_for(1, 3), gpu_for(1, None), gpu_for(-1, 0)) == (3, 1, 0)
    with pytest.warns(UserWarning, match="call torch.cuda.set_device first"):
        assert gpu_for(1, 0) == 0


def test_torch_imports_a_tensor_of_the_plain_loader(images, device):
    pipeline = training(images, st.Normalize(dtype="bfloat16"))
    with st.Loader(pipeline, device=device, workers=1) as loader:
        batch = next(loader.epoch(0))
    tensor = torch.from_dlpack(batch["image"])
    assert tensor.data_ptr() == batch["image"].data
    assert np.array_equal(tensor.float().cpu().numpy(), on_host(pipeline)[0]["image"])


@pytest.mark.parametrize("way", ["copy", "zero copy", "from_dlpack"])
def test_a_slow_stream_reads_its_own_batches(gpu, images, way):
    pipeline = training(images, batch=1)
    streams = itertools.cycle([torch.cuda.Stream(), torch.cuda.Stream()])
    with loader_of(pipeline, "cuda", zero_copy=way == "zero copy", prefetch=2) as loader:
        batches = loader.loader.epoch(0) if way == "from_dlpack" else iter(loader)
        kept = []
        torch.cuda.set_sync_debug_mode("error")
        try:
            for _ in range(23):
                with torch.cuda.stream(next(streams)):
                    torch.cuda._sleep(20_000_000)
                    pixels = next(batches)["image"]
                    if way == "from_dlpack":
                        pixels = torch.from_dlpack(pixels)
                    torch.cuda._sleep(20_000_000)
                    kept.append(pixels + 0)
                    del pixels
        finally:
            torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
    for pixels, expected in zip(kept, on_host(pipeline), strict=True):
        assert np.array_equal(pixels.cpu().numpy(), expected["image"])
