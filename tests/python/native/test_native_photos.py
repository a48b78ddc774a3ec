"""Changing the import gives PyTorch's batches, on real photos."""

import importlib

import pytest
from PIL import Image


@pytest.mark.parametrize("jpeg", ["workers", "gpu"])
def test_an_evaluation_epoch_equals_pytorchs(rig, data, tmp_path, device, jpeg):
    import torch
    from torchvision import datasets, transforms

    if (device, jpeg) == ("cpu", "gpu"):
        pytest.skip("the CPU back end has one decoder")
    steps = [transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor()]
    steps.append(transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    dataset = datasets.ImageFolder(data / "imagenet", transforms.Compose(steps))
    del dataset.samples[40 if device == "cpu" else 250 :]
    Image.fromarray(rig.pixels(50, 60, 3)).save(tmp_path / "for_pillow.tiff")
    dataset.samples.append((tmp_path / "for_pillow.tiff", -7))

    torch.manual_seed(3)
    expected = list(torch.utils.data.DataLoader(dataset, 16, shuffle=True))
    torch.manual_seed(3)
    make = importlib.import_module("stoker.torch").DataLoader
    loader = make(dataset, 16, shuffle=True, num_workers=2, device=device, jpeg=jpeg)
    for found, wanted in zip(loader, expected, strict=True):
        for ours, theirs in zip(found, wanted, strict=True):
            assert (ours.device.type, ours.stride()) == (device, theirs.stride())
            torch.testing.assert_close(ours.cpu(), theirs, rtol=0, atol=0)
    assert loader.native
    assert loader.stats().bad_samples == 1
    assert (loader.stats().gpu_images > 0) == (jpeg == "gpu")
    loader.close()
