"""Trains a small denoiser on captioned pictures of any aspect ratio, as SDXL is trained."""

import argparse

import torch
from torch import nn

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shards", help="a pattern such as 'pairs/{00000..00127}.tar'")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=16)
parser.add_argument("--resolution", type=int, default=1024)
parser.add_argument("--multiple-of", type=int, default=64)
args = parser.parse_args()


class Denoiser(nn.Module):
    """Stands in for your model and its text encoder."""

    def __init__(self) -> None:
        super().__init__()
        self.text = nn.EmbeddingBag(256, 16)
        self.sizes = nn.Linear(6, 16)
        self.first = nn.Conv2d(3, 16, 3, padding=1)
        self.last = nn.Conv2d(16, 3, 3, padding=1)

    def forward(
        self, noisy: torch.Tensor, captions: list[bytes], ids: torch.Tensor
    ) -> torch.Tensor:
        tokens = [torch.tensor([[0, *caption]], device=noisy.device) for caption in captions]
        condition = torch.cat([self.text(each) for each in tokens]) + self.sizes(ids / 1024)
        hidden = self.first(noisy) + condition[:, :, None, None]
        return self.last(hidden.relu())


image_ops = (
    st.DecodeImage(exif=True),
    st.ResizeToBatchShape("lanczos", crop="random"),
    st.RandomFlip(),
    st.Normalize(mean=0.5, std=0.5),
)
pipeline = (
    st.Pipeline(st.WebDataset(args.shards))
    .field("image", *image_ops, from_="jpg;png;webp")
    .field("time_ids", st.SizeAndCrop(), follow="image")
    .field("caption", from_="txt")
    .batch_shapes(args.resolution, multiple_of=args.multiple_of)
    .on_error("replace")
    .shuffle()
    .batch(args.batch_size, "even")
)

with DataLoader(pipeline) as loader:
    model = Denoiser().to(loader.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for epoch in range(args.epochs):
        total = torch.zeros((), device=loader.device)
        for batch in loader:
            noise = torch.randn_like(batch["image"])
            guess = model(batch["image"] + noise, batch["caption"], batch["time_ids"])
            loss = nn.functional.mse_loss(guess, noise)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        print(f"epoch {epoch}: loss {total.item() / len(loader):.3f}")
