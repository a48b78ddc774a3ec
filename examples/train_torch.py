"""Trains a small network on an image folder with PyTorch, on one rank or several.

    torchrun --standalone --nproc-per-node 2 train_torch.py FOLDER --steps 100
    python train_torch.py FOLDER

Each run goes on from the checkpoint of the last, in mid-epoch and with any number of ranks.
"""

import argparse
import json
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import stoker as st
import stoker.torch


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", help="a folder or a URL, with a folder of images for each class")
    parser.add_argument("--checkpoint", type=Path, default="checkpoint.pt")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--steps", type=int, help="stop after so many steps of this run")
    parser.add_argument("--batch-size", type=int, default=64, help="on each rank")
    parser.add_argument("--block", type=int, help="shuffle blocks of so many samples")
    parser.add_argument("--window", type=int, default=192, help="blocks that are mixed together")
    parser.add_argument("--size", type=int, default=64, help="of the crops, in pixels")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--trace", type=Path, help="add a line of JSON for each step of each rank")
    return parser.parse_args()


def join_ranks(device: str) -> None:
    """Picks this rank's GPU, and meets the others. The loader follows both."""
    here = st.Shard.from_environment()
    gpus = 0 if device == "cpu" else torch.cuda.device_count()
    if gpus > 0:
        torch.cuda.set_device(max(here.local_rank, 0) % gpus)
    if here.world > 1:
        dist.init_process_group("nccl" if gpus >= here.local_world else "gloo")


def make_network(classes: int) -> nn.Module:
    layers = []
    for before, after in [(3, 32), (32, 64), (64, 128)]:
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.GroupNorm(8, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, classes))


def train(arguments: argparse.Namespace, loader: stoker.torch.DataLoader) -> None:
    network = make_network(len(loader.dataset.classes)).to(loader.device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3)
    parts = {"network": network, "optimizer": optimizer, "loader": loader}
    if arguments.checkpoint.exists():
        saved = torch.load(arguments.checkpoint, map_location="cpu", weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    model = nn.parallel.DistributedDataParallel(network) if dist.is_initialized() else network

    def save() -> None:
        # Every rank has the same loader state after the same step, so one of them saves for all.
        if loader.shard.rank == 0:
            unfinished = arguments.checkpoint.with_suffix(".part")
            torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
            os.replace(unfinished, arguments.checkpoint)

    steps = 0
    for epoch in range(loader.next_epoch, arguments.epochs):
        loader.set_epoch(epoch)
        for batch in loader:
            images, labels = batch
            # A rank that the last step leaves with nothing has a padding row, which adds no loss.
            loss = nn.functional.cross_entropy(model(images), labels, reduction="sum")
            loss = loss / max(batch.valid, 1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

            if arguments.trace:
                line = {"epoch": epoch, "rank": loader.shard.rank, "device": str(images.device)}
                with arguments.trace.open("a") as trace:
                    line |= {"loss": loss.item(), "index": batch.index.tolist()}
                    trace.write(json.dumps(line) + "\n")
            steps += 1
            if steps == arguments.steps:
                save()
                return
        save()
        if loader.shard.rank == 0:
            print(f"epoch {epoch}: last loss {loss.item():.3f}. {loader.stats().summary()}")


def main() -> None:
    arguments = parse_arguments()
    join_ranks(arguments.device)
    torch.manual_seed(0)
    crop = st.RandomResizedCrop(arguments.size)
    pipeline = (
        st.Pipeline(st.ImageFolder(arguments.folder))
        .field("image", st.DecodeImage(), crop, st.RandomFlip(), st.Normalize())
        .field("label")
        .shuffle(st.BlockShuffle(arguments.block, arguments.window) if arguments.block else True)
        .seed(42)
        .batch(arguments.batch_size)
    )
    with stoker.torch.DataLoader(pipeline, device=arguments.device) as loader:
        train(arguments, loader)
    if dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
