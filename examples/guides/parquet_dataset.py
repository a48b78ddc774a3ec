"""Trains ResNet-18 on the Parquet files of a Hugging Face dataset, and validates it."""

import argparse

import torch
from torchvision.models import resnet18

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", help="the dataset's folder, or its URL in a bucket")
parser.add_argument("--validation", default="validation", help="the split to validate on")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=256)
parser.add_argument("--size", type=int, default=224)
args = parser.parse_args()


def pipeline(split: str, *ops: st.Op) -> st.Pipeline:
    return (
        st.Pipeline(st.Parquet(args.dataset, split=split))
        .field("image", st.DecodeImage(exif=True), *ops, st.Normalize())
        .field("label")
    )


random_crop = pipeline("train", st.RandomResizedCrop(args.size), st.RandomFlip())
center_crop = pipeline(args.validation, st.Resize(args.size * 256 // 224), st.CenterCrop(args.size))

with (
    DataLoader(random_crop.shuffle().batch(args.batch_size, "discard")) as train,
    DataLoader(center_crop.batch(args.batch_size)) as validation,
):
    model = resnet18(num_classes=len(train.dataset.classes)).to(train.device)
    optimizer = torch.optim.AdamW(model.parameters())
    for epoch in range(args.epochs):
        model.train()
        for images, labels in train:
            loss = torch.nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

        model.eval()
        correct = 0
        with torch.no_grad():
            for images, labels in validation:
                correct += (model(images).argmax(1) == labels).sum().item()
        print(f"epoch {epoch}: {correct} of {len(validation.dataset)} correct")
