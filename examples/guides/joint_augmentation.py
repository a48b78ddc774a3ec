"""Trains a segmentation network, with albumentations applied to each image and its mask."""

import argparse
import io

import albumentations as A  # noqa: N812
import numpy as np
import torch
from PIL import Image
from torchvision.models.segmentation import lraspp_mobilenet_v3_large

import stoker as st
from stoker.torch import DataLoader

IGNORE = 255

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("csv")
parser.add_argument("--classes", type=int, default=21)
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--batch-size", type=int, default=32)
parser.add_argument("--size", type=int, default=480)
args = parser.parse_args()

transform = A.Compose(
    [
        A.RandomCrop(args.size, args.size, pad_if_needed=True, fill_mask=IGNORE),
        A.Affine(rotate=(-30, 30), shear=(-10, 10), fill_mask=IGNORE),
        A.HorizontalFlip(),
    ]
)


def has_objects(sample: dict[str, bytes]) -> bool:
    return bool(np.asarray(Image.open(io.BytesIO(sample["mask"]))).any())


def augment(sample: dict[str, bytes]) -> object:
    image = Image.open(io.BytesIO(sample["image"])).convert("RGB")
    mask = Image.open(io.BytesIO(sample["mask"]))
    return transform(image=np.asarray(image), mask=np.asarray(mask))


pairs = st.Manifest(args.csv, files=["image", "mask"])
source = st.Map(st.Filter(pairs, has_objects, columns=["mask"]), augment)
pipeline = (
    st.Pipeline(source)
    .field("image", st.Normalize())
    .field("mask", st.Cast("int64"))
    .shuffle()
    .batch(args.batch_size, "discard")
)

with DataLoader(pipeline) as loader:
    model = lraspp_mobilenet_v3_large(num_classes=args.classes, weights_backbone=None)
    optimizer = torch.optim.AdamW(model.to(loader.device).parameters())
    for epoch in range(args.epochs):
        for images, masks in loader:
            logits = model(images)["out"]
            loss = torch.nn.functional.cross_entropy(logits, masks, ignore_index=IGNORE)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")
