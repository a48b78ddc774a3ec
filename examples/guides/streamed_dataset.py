"""Trains on a streamed Hugging Face dataset, and resumes from its last checkpoint."""

import argparse
from pathlib import Path

import datasets
import torch
from torchvision.models import resnet18

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", help="a folder of Parquet files, or a name on the Hub")
parser.add_argument("--checkpoint", type=Path, default="checkpoint.pt")
parser.add_argument("--save-every", type=int, default=500)
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=256)
parser.add_argument("--size", type=int, default=224)
args = parser.parse_args()

dataset = datasets.load_dataset(args.dataset, split="train", streaming=True)
ops = st.DecodeImage(), st.RandomResizedCrop(args.size), st.RandomFlip(), st.Normalize()
pipeline = (
    st.Pipeline(dataset)
    .field("image", *ops)
    .field("label")
    .shuffle(st.BufferShuffle(10_000))
    .batch(args.batch_size, "discard")
)

with DataLoader(pipeline) as loader:
    model = resnet18(num_classes=len(loader.dataset.classes)).to(loader.device)
    optimizer = torch.optim.AdamW(model.parameters())
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if args.checkpoint.exists():
        for name, state in torch.load(args.checkpoint).items():
            parts[name].load_state_dict(state)

    for _ in range(loader.next_epoch, args.epochs):
        for batch in loader:
            loss = torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if (batch.step + 1) % args.save_every == 0:
                partial = args.checkpoint.with_suffix(".partial")
                torch.save({name: each.state_dict() for name, each in parts.items()}, partial)
                partial.replace(args.checkpoint)
                print(f"epoch {batch.epoch}, step {batch.step}: loss {loss.item():.3f}")
