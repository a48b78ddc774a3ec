"""A recognised dataset's pipeline gives what the dataset does."""

import random

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:The transform `ToTensor")

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@pytest.fixture(scope="module")
def folder(rig, tmp_path_factory):
    return rig.write_folder(tmp_path_factory.mktemp("photos"), [(50, 37), (33, 61), (40, 40)])


@pytest.fixture
def versions(rig):
    from torchvision import transforms
    from torchvision.transforms import v2

    return transforms, v2


def fixed_image_step(tv, draw, channels):
    """A transform whose arguments leave nothing to chance."""
    kinds = [tv.InterpolationMode(name) for name in ("nearest", "bilinear", "bicubic")]
    kind, p = draw.choice(kinds), draw.choice([0, 1, 1, 1])
    fill = draw.choice([0, 200, tuple(draw.sample(range(256), channels))])
    mode = draw.choice(["constant", "edge", "reflect", "symmetric"])

    def fixed(low, high):
        return (draw.uniform(low, high),) * 2

    def crop_of_all():
        padding = draw.sample(range(6), 4)
        size = (20 + padding[1] + padding[3], 23 + padding[0] + padding[2])
        crop = tv.RandomCrop(size, padding, fill=fill, padding_mode=mode)
        return tv.Compose([tv.Resize((20, 23)), crop])

    jitter = draw.choice(["brightness", "contrast", "saturation"])
    choices = [
        lambda: tv.Resize(draw.randint(20, 60), kind),
        lambda: tv.Resize([draw.randint(20, 40)], kind, max_size=45),
        lambda: tv.Resize((draw.randint(9, 50), draw.randint(9, 50)), kind),
        lambda: tv.CenterCrop((draw.randint(9, 50), draw.randint(9, 50))),
        lambda: tv.RandomResizedCrop((18, 25), (9, 9), (0.5, 0.5), kind),
        lambda: tv.Pad(draw.sample(range(9), draw.choice([1, 2, 4])), fill, mode),
        crop_of_all,
        lambda: tv.RandomHorizontalFlip(p),
        lambda: tv.RandomVerticalFlip(p),
        lambda: tv.RandomRotation(fixed(-200, 200), kind, fill=fill),
        lambda: tv.RandomAffine(fixed(-90, 90), None, fixed(0.5, 2), fixed(-30, 30), kind, fill),
        lambda: tv.RandomApply([tv.ColorJitter(**{jitter: fixed(0, 2)})], p),
        lambda: tv.ColorJitter(hue=fixed(-0.5, 0.5)),
        lambda: tv.RandomGrayscale(p),
        lambda: tv.Grayscale(channels),
        lambda: tv.RandomSolarize(draw.randint(1, 255), p),
        lambda: tv.RandomPosterize(draw.randint(1, 7), p),
        lambda: tv.RandomAdjustSharpness(draw.uniform(0, 3), p),
        lambda: draw.choice([tv.RandomInvert, tv.RandomAutocontrast, tv.RandomEqualize])(p),
    ]
    return draw.choice(choices)()


def tensor_steps(tv, draw, channels):
    import torch

    dtype = draw.choice([torch.float32, torch.float32, torch.float16, torch.bfloat16])
    choices = [[tv.ToTensor()], [tv.PILToTensor(), tv.ConvertImageDtype(dtype)]]
    if hasattr(tv, "ToImage"):
        choices.append([tv.ToImage(), tv.ToDtype(dtype, scale=draw.random() < 0.7)])
    steps = draw.choice(choices)
    if draw.random() < 0.15:
        return [tv.PILToTensor()]
    steps += draw.choice([[], [], [tv.RandomHorizontalFlip(1)], [tv.CenterCrop(27)]])
    scale = draw.choice([1, 1, 255])
    mean, std = ([each * scale for each in values[:channels]] for values in (MEAN, STD))
    return steps + [tv.Normalize(mean, std)] * draw.choice([0, 1, 1, 2])


def test_fixed_transforms_in_any_combination_give_the_same_bits(rig, versions, folder, device):
    from torchvision.datasets import ImageFolder

    for seed in range(120):
        draw = random.Random(seed)
        tv, kind = versions[seed % 2], seed % 3
        channels, steps = 1 if kind == 2 else 3, []
        for _ in range(draw.randint(0, 4)):
            if draw.random() < 0.12:
                steps.append(tv.Grayscale(channels := draw.choice([1, 3])))
            else:
                steps.append(fixed_image_step(tv, draw, channels))
        steps += [tv.CenterCrop(30)] * (kind == 0) + tensor_steps(tv, draw, channels)
        make = (lambda each: ImageFolder(folder, each), rig.cifar, rig.mnist)[kind]
        rig.assert_same(make(tv.Compose(steps)), device)


def test_the_evaluation_transforms_of_timm_and_of_weights_give_the_same_bits(rig, folder, device):
    from torchvision.datasets import ImageFolder
    from torchvision.models import ResNet50_Weights

    rig.assert_same(ImageFolder(folder, ResNet50_Weights.DEFAULT.transforms()), device)
    create = pytest.importorskip("timm.data").create_transform
    for arguments in (
        {"interpolation": "bicubic"},
        {"crop_mode": "squash", "crop_pct": 0.95},
        {"normalize": False},
        {"is_training": True, "no_aug": True},
    ):
        rig.assert_same(ImageFolder(folder, create(32, **arguments)), device)


def outcomes(rig, transform, count):
    """Many results for one image: Stoker's, and the dataset's."""
    import torch

    dataset = rig.cifar(transform, count)
    ramp = rig.np.arange(16 * 16 * 3).reshape(16, 16, 3) // 3
    dataset.data = rig.np.tile((ramp * [1, 7, 37] % 256).astype("uint8"), (count, 1, 1, 1))
    torch.manual_seed(0)
    random.seed(0)
    return rig.load(dataset)[0][0], torch.stack([dataset[index][0] for index in range(count)])


def test_transforms_with_few_outcomes_have_the_same_ones(rig, versions):
    for tv in versions:
        erase = tv.RandomErasing(0.7, (0.76, 0.76), (1, 1), value=(0.2, 0.5, 1))
        for steps in (
            [
                tv.RandomCrop(15, 1, padding_mode="reflect"),
                tv.RandomHorizontalFlip(),
                tv.ToTensor(),
            ],
            [tv.RandomCrop((18, 16), pad_if_needed=True, fill=9), tv.PILToTensor()],
            [tv.RandomAffine(0, (0.1, 0.07)), tv.ToTensor()],
            [tv.ToTensor(), erase, tv.Normalize(MEAN, STD)],
            # The two versions solarize from different levels at some of these magnitudes.
            *([tv.RandAugment(1, magnitude), tv.PILToTensor()] for magnitude in (2, 8, 9)),
        ):
            ours, theirs = outcomes(rig, tv.Compose(steps), 400)
            found, expected = ({x.numpy().tobytes() for x in each} for each in (ours, theirs))
            assert found == expected, steps


def assert_same_distribution(rig, transform, count=500):
    """Compares the means of the elements and of their squares, in units of the standard error."""
    results = outcomes(rig, transform, count)
    for ours, theirs in ([each.double() ** power for each in results] for power in (1, 2)):
        error = ((ours.var(0) + theirs.var(0)) / count).sqrt() + 1e-9
        gaps = (ours.mean(0) - theirs.mean(0)) / error
        assert gaps.abs().max() < 5 and gaps.square().mean() < 4, transform


def test_random_transforms_have_the_same_distributions(rig, versions):
    for tv in versions:
        for steps in (
            [tv.RandomResizedCrop(8, (0.2, 0.6), (0.5, 1)), tv.RandomVerticalFlip(0.2)],
            [tv.RandomApply([tv.ColorJitter(0.8, 0.4, 0.4, 0.2)], 0.3), tv.RandomGrayscale(0.4)],
            [tv.RandomRotation((10, 80)), tv.RandomAffine(9, (0.3, 0), (0.6, 1), (0, 9, 0, 40))],
            [tv.AutoAugment(tv.AutoAugmentPolicy.SVHN)],
            [tv.TrivialAugmentWide(fill=99)],
        ):
            assert_same_distribution(rig, tv.Compose([*steps, tv.ToTensor()]))


def test_the_training_transforms_of_timm_have_the_same_distributions(rig):
    create = pytest.importorskip("timm.data").create_transform
    assert_same_distribution(rig, create(8, is_training=True))
    for mode in ("const", "pixel"):
        assert_same_distribution(rig, create(8, is_training=True, re_prob=0.8, re_mode=mode))
    training = {"is_training": True, "interpolation": "random", "scale": (1, 1)}
    for config in ("rand-m9-mstd0.5-inc1", "rand-m7-n3-p0.9-mstd101-mmax5"):
        assert_same_distribution(rig, create(8, auto_augment=config, **training))
    for expected, arguments in {
        "AutoAugment is not one": {"auto_augment": "v0"},
        "has weights": {"auto_augment": "rand-t3aw"},
        "other operations": {"auto_augment": "rand-t3a"},
        "_count=2": {"re_prob": 1, "re_count": 2},
    }.items():
        assert expected in rig.reason(rig.cifar(create(8, **training, **arguments)))


def test_a_transform_that_might_give_other_results_is_named(rig, versions):
    import torch

    v1, v2 = versions

    class Resize(v1.Resize):
        pass

    def edited(transform, **attributes):
        vars(transform).update(attributes)
        return transform

    hooked = v1.CenterCrop(9)
    hooked.register_forward_hook(lambda *_: None)
    tensor, normalize = v1.ToTensor(), v1.Normalize(MEAN, STD)
    for expected, steps in {
        "<lambda> is not one": [lambda image: image, tensor],
        "Lambda is not one": [v1.Lambda(abs), tensor],
        "<locals>.Resize is not one": [Resize(9), tensor],
        "RandomPerspective is not one": [v2.RandomPerspective(), tensor],
        "GaussianBlur differs": [v1.GaussianBlur(3), tensor],
        "LANCZOS": [v1.Resize(9, v1.InterpolationMode.LANCZOS), tensor],
        "expand=True": [v2.RandomRotation(9, expand=True), tensor],
        "Pad": [v1.Pad((1, 2), fill=(1, 2)), tensor],
        "expected 0 to": [v1.Pad(-1), tensor],
        "fill=": [v2.Pad(1, fill={torch.Tensor: 1, "others": 0}), tensor],
        "more than one": [v1.RandomApply([v1.ColorJitter(1), v1.RandomInvert()]), tensor],
        "CenterCrop is inside a RandomApply": [v1.RandomApply([v1.CenterCrop(9)]), tensor],
        "Resize is given a tensor": [v2.ToImage(), v2.Resize(9)],
        "may pad a tensor": [tensor, normalize, v1.CenterCrop(40)],
        "after RandomErasing": [tensor, v1.RandomErasing(), v1.RandomHorizontalFlip()],
        "after erasing with noise": [tensor, v1.RandomErasing(value="random"), normalize],
        "from pixel to pixel": [tensor, v1.Normalize(torch.zeros(3, 32, 32), 1)],
        "Normalize raises": [v1.PILToTensor(), normalize],
        "gives float64": [tensor, v1.ConvertImageDtype(torch.float64)],
        "Pillow images": [v1.CenterCrop(9)],
        "forward hook": [hooked, tensor],
        "Resize.forward has been replaced": [edited(v1.Resize(9), forward=abs), tensor],
        "does not know, sharp": [edited(v2.Resize(9), sharp=True), tensor],
        "its ratio changed": [edited(v2.RandomResizedCrop(9), ratio=(1, 2)), tensor],
        "its policies changed": [edited(v1.AutoAugment(), policies=[]), tensor],
    }.items():
        assert expected in rig.reason(rig.cifar(v1.Compose(steps)))
