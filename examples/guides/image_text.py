"""Trains an image encoder and a text encoder to agree, as CLIP does, on WebDataset shards."""

import argparse

import torch
import torchvision
from torch.nn.functional import cross_entropy, normalize

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shards", help="a pattern such as 'pairs/{00000..00127}.tar'")
parser.add_argument("--epochs", type=int, default=32)
parser.add_argument("--batch-size", type=int, default=256)
parser.add_argument("--size", type=int, default=224)
args = parser.parse_args()


def tokenize(caption: str) -> list[int]:
    """Stands in for your tokenizer. Each byte is a token, and 0 is kept for padding."""
    return [byte + 1 for byte in caption.lower().encode()]


crop = st.RandomResizedCrop(args.size, scale=(0.9, 1.0))
pipeline = (
    st.Pipeline(st.WebDataset(args.shards))
    .field("image", st.DecodeImage(), crop, st.Normalize(), from_="jpg;png;webp")
    .field("tokens", tokenize, st.Pad(length=77, truncate=True), from_="txt")
    .on_error("replace")
    .shuffle()
    .batch(args.batch_size, "discard")
)

with DataLoader(pipeline) as loader:
    image_encoder = torchvision.models.resnet18(num_classes=128).to(loader.device)
    text_encoder = torch.nn.EmbeddingBag(257, 128, padding_idx=0).to(loader.device)
    optimizer = torch.optim.AdamW([*image_encoder.parameters(), *text_encoder.parameters()])
    for epoch in range(args.epochs):
        for batch in loader:
            images = normalize(image_encoder(batch["image"]))
            texts = normalize(text_encoder(batch["tokens"]))
            logits = images @ texts.T / 0.07
            matches = torch.arange(len(logits), device=loader.device)
            loss = (cross_entropy(logits, matches) + cross_entropy(logits.T, matches)) / 2
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")
