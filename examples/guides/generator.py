"""Trains on an endless generator, which cannot be pickled and uses the GPU itself."""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

import torch
from torchvision.models import resnet18

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--batch-size", type=int, default=256)
parser.add_argument("--size", type=int, default=224)
args = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
classes = sorted(each.name for each in args.folder.iterdir())
files = [sorted((args.folder / name).iterdir()) for name in classes]
difficulty = torch.ones(len(classes), device=device)


def hard_examples() -> Iterator[tuple[bytes, int]]:
    """Picks classes by how badly the model is doing on them now."""
    while True:
        for label in torch.multinomial(difficulty, 1024, replacement=True).tolist():
            yield random.choice(files[label]).read_bytes(), label


ops = st.DecodeImage(), st.RandomResizedCrop(args.size), st.RandomFlip(), st.Normalize()
pipeline = (
    st.Pipeline(hard_examples())
    .field("image", *ops)
    .field("label")
    .batch(args.batch_size)
    .steps(args.steps)
)

model = resnet18(num_classes=len(classes)).to(device)
optimizer = torch.optim.AdamW(model.parameters())
with DataLoader(pipeline) as loader:
    for epoch in range(args.epochs):
        for images, labels in loader:
            losses = torch.nn.functional.cross_entropy(model(images), labels, reduction="none")
            optimizer.zero_grad()
            losses.mean().backward()
            optimizer.step()
            difficulty[labels] = 0.9 * difficulty[labels] + 0.1 * (losses.detach() + 0.01)
        print(f"epoch {epoch}: loss {losses.mean().item():.3f}")
