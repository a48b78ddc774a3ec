"""Trains a segmentation network on a CSV file that has the columns `image` and `mask`."""

import argparse

import torch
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

pipeline = (
    st.Pipeline(st.Manifest(args.csv, files=["image", "mask"]))
    .field(
        "image",
        st.DecodeImage(),
        st.RandomCrop(args.size, pad_if_needed=True),
        st.RandomFlip(),
        st.ColorJitter(brightness=0.3, contrast=0.3),
        st.Normalize(),
    )
    .field("mask", st.DecodeImage("unchanged"), follow="image", fill=IGNORE)
    .shuffle()
    .batch(args.batch_size, "discard")
)

with DataLoader(pipeline) as loader:
    model = lraspp_mobilenet_v3_large(num_classes=args.classes, weights_backbone=None)
    optimizer = torch.optim.AdamW(model.to(loader.device).parameters())
    for epoch in range(args.epochs):
        for images, masks in loader:
            labels = masks.squeeze(-1).long()  # From N x H x W x 1 uint8 to N x H x W int64.
            logits = model(images)["out"]
            loss = torch.nn.functional.cross_entropy(logits, labels, ignore_index=IGNORE)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")
