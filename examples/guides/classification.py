"""Trains ResNet-18 on DATA/train, validates it on DATA/val, and saves it."""

import argparse
from pathlib import Path

import torch
import torchvision

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--model", default="model.pt")
parser.add_argument("--epochs", type=int, default=90)
parser.add_argument("--batch-size", type=int, default=256)
parser.add_argument("--size", type=int, default=224)
args = parser.parse_args()

random_crop = [st.RandomResizedCrop(args.size), st.RandomFlip()]
train = DataLoader(
    st.Pipeline(st.ImageFolder(args.data / "train"))
    .field("image", st.DecodeImage(), *random_crop, st.Normalize())
    .field("label")
    .shuffle()
    .seed(42)
    .batch(args.batch_size, "discard")
)
classes = train.dataset.classes

center_crop = [st.Resize(args.size * 256 // 224), st.CenterCrop(args.size)]
val = DataLoader(
    st.Pipeline(st.ImageFolder(args.data / "val", classes=classes))
    .field("image", st.DecodeImage(), *center_crop, st.Normalize())
    .field("label")
    .batch(args.batch_size)
)

model = torchvision.models.resnet18(num_classes=len(classes)).to(train.device)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)

with train, val:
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
            for images, labels in val:
                correct += (model(images).argmax(1) == labels).sum().item()
        print(f"epoch {epoch}: {correct} of {len(val.dataset)} correct")

torch.save({"classes": classes, "weights": model.state_dict()}, args.model)
