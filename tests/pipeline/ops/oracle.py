"""torchvision's own transforms, with Stoker's random numbers in place of PyTorch's.

Each transform runs whole, so it also decides what is drawn from which range. PyTorch is slow to
import, so only the `oracle` fixture imports this.
"""

import collections
import math
from types import SimpleNamespace
from unittest import mock

import torch
from torchvision.transforms import v2

from tests.pipeline.pixels import reference
from tests.pipeline.pixels.draws import Draws, key_of

torch.set_num_threads(1)

TRANSFORMS = {
    "random_flip": v2.RandomHorizontalFlip,
    "random_vertical_flip": v2.RandomVerticalFlip,
    "random_grayscale": v2.RandomGrayscale,
    "random_solarize": v2.RandomSolarize,
    "random_posterize": v2.RandomPosterize,
    "random_invert": v2.RandomInvert,
    "random_autocontrast": v2.RandomAutocontrast,
    "random_equalize": v2.RandomEqualize,
    "random_adjust_sharpness": v2.RandomAdjustSharpness,
    "random_erasing": v2.RandomErasing,
    "pad_edges": v2.Pad,
}
WITHOUT_P = {
    "color_jitter": v2.ColorJitter,
    "gaussian_blur": v2.GaussianBlur,
    "trivial_augment": v2.TrivialAugmentWide,
    "rand_augment": v2.RandAugment,
    "auto_augment": v2.AutoAugment,
    "random_rotation": v2.RandomRotation,
    "random_affine": v2.RandomAffine,
}


def drawing_from(draws):
    def randperm(count):
        order = list(range(count))
        for last in range(count - 1, 0, -1):
            other = draws.below(last + 1)
            order[last], order[other] = order[other], order[last]
        return order

    def randint(*bounds, size=None):
        return torch.tensor(draws.below(max(bound for bound in bounds if bound != ())))

    def uniform_(low, high):
        return torch.tensor(draws.uniform(float(low), float(high)))

    return mock.patch.multiple(
        torch,
        rand=lambda _: draws.uniform(),
        randint=randint,
        randperm=randperm,
        empty=lambda _: SimpleNamespace(uniform_=uniform_),
    )


def timm_augmented(image, draws, num_ops=2, magnitude=10, op_p=0.5, fill=(128,) * 3, **settings):
    from timm.data import auto_augment, transforms

    settings["img_mean"] = tuple(fill)
    if settings.pop("uniform_magnitude", False):
        settings["magnitude_std"] = math.inf
    if "interpolation" in settings:
        settings["interpolation"] = transforms.str_to_pil_interp(settings["interpolation"])
    config = f"rand-n{num_ops}-m{magnitude}-p{op_p}-inc{int(settings.pop('increasing', 0))}"
    transform = auto_augment.rand_augment_transform(config, settings)

    def choice(items):
        return items[draws.below(len(items))]

    def gauss(mean, deviation):
        return mean + deviation * normal(draws)

    python = SimpleNamespace(
        random=draws.uniform, uniform=draws.uniform, choice=choice, gauss=gauss
    )
    numpy = mock.Mock(**{"random.choice": lambda ops, n, **_: (choice(ops) for _ in range(n))})
    draws.uniform()  # Stoker's own `p`.
    with mock.patch.multiple(auto_augment, random=python, np=numpy):
        return transform(image)


def transformed(name, arguments, image, draws):
    if name == "normalize":
        floats = v2.functional.pil_to_tensor(image).float() / 255
        mean, std = [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]
        floats = v2.Normalize(arguments.get("mean", mean), arguments.get("std", std))(floats)
        return floats.to(getattr(torch, arguments.get("dtype", "float32")))
    if name == "timm_rand_augment":
        return timm_augmented(image, draws, **arguments)
    if name == "random_crop" and "padding_mode" in arguments:
        image = v2.Pad(arguments.pop("padding"), padding_mode=arguments.pop("padding_mode"))(image)
    if name not in TRANSFORMS | WITHOUT_P:
        return reference.OPS[name](image, draws, **arguments)
    if name in WITHOUT_P and draws.uniform() >= arguments.pop("p", 1):
        return image
    if "interpolation" in arguments:
        arguments["interpolation"] = v2.InterpolationMode(arguments["interpolation"])
    if "policy" in arguments:
        arguments["policy"] = v2.AutoAugmentPolicy(arguments["policy"])
    transform = (TRANSFORMS | WITHOUT_P)[name](**arguments)
    with drawing_from(draws):
        return transform(image)


def as_dumped(tensor):
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def apply(ops, image, *, seed, field, epoch, position):
    """One row of a field."""
    occurrences = collections.Counter()
    channels_last = True
    for op in ops:
        arguments = dict(op)
        name = arguments.pop("op")
        draws = Draws(key_of(seed, field, name, occurrences[name]), epoch, position)
        occurrences[name] += 1
        image = transformed(name, arguments, image, draws)
        if name == "normalize":
            channels_last = arguments.get("layout") == "nhwc"
    tensor = image if torch.is_tensor(image) else v2.functional.pil_to_tensor(image)
    return as_dumped(tensor.permute(1, 2, 0) if channels_last else tensor)


def normal(draws):
    """Marsaglia's polar method."""
    while True:
        x, y = draws.uniform(-1, 1), draws.uniform(-1, 1)
        if 0 < (square := x * x + y * y) < 1:
            return x * math.sqrt(-2 * math.log(square) / square)


def gamma(shape, draws):
    """Marsaglia and Tsang's method."""
    if shape < 1:
        return gamma(shape + 1, draws) * (1 - draws.uniform()) ** (1 / shape)
    d = shape - 1 / 3
    while True:
        x = normal(draws)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(1 - draws.uniform()) < x * x / 2 + d * (1 - v + math.log(v)):
            return d * v


def mix(ops, images, labels, *, dtype, classes, seed, epoch, position):
    """A batch of N x C x H x W images and of class numbers, after the batch ops."""
    images = torch.from_numpy(images).to(getattr(torch, dtype))
    labels = torch.nn.functional.one_hot(torch.from_numpy(labels), classes)
    smoothing = ops[0].get("ops", ops)[0].get("label_smoothing", 0)
    labels = (labels.double() * (1 - smoothing) + smoothing / classes).float()
    for number, step in enumerate(ops):
        draws = Draws(key_of(seed, "batch_ops", number), epoch, position)
        choices = step.get("ops", [step])
        op = choices[int(draws.uniform() * len(choices))]
        if draws.uniform() >= op.get("p", 1):
            continue
        own, other = gamma(op.get("alpha", 1), draws), gamma(op.get("alpha", 1), draws)
        transform = {"mixup": v2.MixUp, "cutmix": v2.CutMix}[op["op"]]()
        transform._dist = mock.Mock(**{"sample.return_value": torch.tensor(own / (own + other))})
        with drawing_from(draws):
            images, labels = transform(images, labels)
    return as_dumped(images), labels.numpy()
