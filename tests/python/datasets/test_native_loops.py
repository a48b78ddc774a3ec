"""The loops of a loader whose dataset runs in Stoker's own ops."""

import pytest

from tests.python.datasets import samplers
from tests.python.datasets.support import assert_same, data, loader_of, seed_everything, st, torch

vision = pytest.importorskip("torchvision")
T = vision.transforms


def folder_of(images, *steps):
    return vision.datasets.ImageFolder(images, T.Compose([*steps, T.ToTensor()]))


def test_any_sampler_gives_pytorchs_batches(images, device):
    dataset = folder_of(images, T.Resize((9, 7)))
    for make in (
        lambda: {"batch_size": 4, "shuffle": True},
        lambda: {"batch_size": 5, "sampler": samplers.Endless(23), "num_workers": 1},
        lambda: {"batch_sampler": [[3], [1, -1, 1], list(range(20)), [2]]},
    ):
        seen = []
        for loader in (
            data.DataLoader(dataset, **make()),
            loader_of(dataset, device=device, **make()),
        ):
            seed_everything(0)
            seen.append([samplers.first(loader, 2), samplers.first(loader, 9), torch.rand(())])
        assert_same(*seen)
        assert loader.native
        assert seen[1][0][0][0].device.type == device
        loader.close()


def test_it_follows_edits_two_loops_and_bad_indices(images, capfd):
    dataset = folder_of(images, T.Resize((4, 4)))
    with loader_of(dataset, 8, num_workers=1) as loader:
        expected = list(data.DataLoader(dataset, 8))
        assert_same(
            list(zip(loader, loader, strict=True)), list(zip(expected, expected, strict=True))
        )
        dataset.transform.transforms[0] = T.CenterCrop(3)
        assert_same(list(loader), list(data.DataLoader(dataset, 8)))
        assert (loader.native, capfd.readouterr().err) == (True, "")
    with loader_of(dataset, batch_sampler=[[0], [23], [1]]) as loader:
        batches = iter(loader)
        next(batches)
        with pytest.raises(IndexError):
            next(batches)
        assert_same(next(batches), data.default_collate([dataset[1]]))
        dataset.transform.transforms.append(lambda image: -image)
        assert not loader.native
        assert_same(next(iter(loader)), data.default_collate([dataset[0]]))
    assert capfd.readouterr().err.count("the dataset runs in Python, because") == 1


def test_edits_are_seen_when_pytorch_would_see_them(images):
    dataset = folder_of(images, T.Resize((4, 4)))
    resize = dataset.transform.transforms[0]
    batches = iter(loader_of(dataset, num_workers=0))
    next(batches)
    resize.size = (5, 5)
    assert next(batches)[0].shape[-1] == 5
    with loader_of(dataset, num_workers=1, persistent_workers=True) as loader:
        assert loader.native
        for resize.size in ((6, 6), (7, 7)):
            assert next(iter(loader))[0].shape[-1] == 6
    default = loader_of(dataset).num_workers  # Lightning passes this on.
    with loader_of(dataset, num_workers=default) as loader:
        assert (default, loader.native) == (0, True)


def test_draws_follow_the_seed_and_the_epoch_for_any_workers_and_after_resuming(images):
    dataset = folder_of(images, T.RandomResizedCrop(8), T.ColorJitter(0.5))

    def epochs(seed, workers):
        torch.manual_seed(seed)
        with loader_of(dataset, 4, sampler=[0] * 12, num_workers=workers) as loader:
            return [[(images, loader.state_dict()) for images, _ in loader] for _ in range(2)]

    def pictures(runs):
        return torch.cat([images for run in runs for images, _ in run])

    first = epochs(0, 1)
    assert torch.equal(pictures(epochs(0, 2)), pictures(first))
    assert len(pictures(first + epochs(1, None)).unique(dim=0)) == 48
    with loader_of(dataset, 4, sampler=[0] * 12) as loader:
        loader.load_state_dict(first[1][0][1])
        assert torch.equal(pictures([loader]), pictures([first[1][1:]]))


def test_a_loader_on_request_gives_what_was_asked_for_since_the_epoch_began(images):
    pipeline = st.Pipeline(st.ImageFolder(images)).field("label").batch(3)
    with st.Loader(pipeline, on_request=True, workers=1, device="cpu") as loader:
        loader.request([9])
        batches = loader.epoch(0)
        wanted = [[n, 22 - n, n][: 1 + n % 3] for n in range(20)]
        for samples in wanted:
            loader.request(samples)
        assert [batch.index.tolist() for batch in batches] == wanted
        for samples, message in (
            ([], "1 to 3 samples"),
            ([0] * 4, "found 4"),
            ([23], "no sample 23"),
        ):
            with pytest.raises(st.Error, match=message):
                loader.request(samples)
        with pytest.raises(st.Error, match="no position to load"):
            loader.load_state(loader.state())
    with pytest.raises(st.PipelineError, match="the requests choose the samples"):
        st.Loader(pipeline.shuffle(), on_request=True, workers=0, device="cpu")
    with (
        st.Loader(pipeline, workers=0, device="cpu") as loader,
        pytest.raises(st.Error, match="without"),
    ):
        loader.request([0])
