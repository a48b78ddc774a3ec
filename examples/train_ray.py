"""Trains a small network with Ray Train, on tar shards in a bucket.

    python train_ray.py 's3://bucket/train-*.tar' --storage /shared/runs --ranks 2 --steps 100
    python train_ray.py 's3://bucket/train-*.tar' --storage /shared/runs --ranks 3

Each run goes on from the checkpoint of the last, in mid-epoch and with any number of ranks. Ray
starts the ranks, and the loader finds them in `torch.distributed`, as it does under torchrun.
"""

import argparse
import json
import tempfile
from pathlib import Path

import ray.train
import ray.train.torch
import torch
from torch import nn

import stoker as st
import stoker.torch


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shards", help="WebDataset shards, with the members jpg and cls")
    parser.add_argument("--storage", required=True, help="for checkpoints; all nodes must reach it")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--gpu", action="store_true", help="give each rank a GPU")
    parser.add_argument("--num-classes", type=int, default=1000)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--steps", type=int, help="stop after so many steps of this run")
    parser.add_argument("--batch-size", type=int, default=64, help="on each rank")
    parser.add_argument("--block", type=int, default=64, help="samples that are read together")
    parser.add_argument("--window", type=int, default=192, help="blocks that are mixed together")
    parser.add_argument("--trace", type=Path, help="add a line of JSON for each step of each rank")
    return parser.parse_args()


def make_loader(arguments: argparse.Namespace) -> stoker.torch.DataLoader:
    pipeline = (
        st.Pipeline(st.WebDataset(arguments.shards))
        .field("jpg", st.DecodeImage(), st.RandomResizedCrop(64), st.RandomFlip(), st.Normalize())
        .field("cls", st.ParseInt())
        .shuffle(st.BlockShuffle(arguments.block, window=arguments.window))
        .batch(arguments.batch_size)
    )
    return stoker.torch.DataLoader(pipeline, device=str(ray.train.torch.get_device()))


def train(arguments: argparse.Namespace, loader: stoker.torch.DataLoader) -> None:
    layers = [nn.Conv2d(3, 32, 5, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    network = nn.Sequential(*layers, nn.Linear(32, arguments.num_classes)).to(loader.device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3)
    parts = {"network": network, "optimizer": optimizer, "loader": loader}
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            saved = torch.load(Path(folder, "state.pt"), map_location="cpu", weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    model = ray.train.torch.prepare_model(network)

    def save() -> None:
        # Every rank must report. All have the same loader state, so one of them saves for all.
        if loader.shard.rank != 0:
            ray.train.report({})
            return
        with tempfile.TemporaryDirectory() as folder:
            states = {name: part.state_dict() for name, part in parts.items()}
            torch.save(states, Path(folder, "state.pt"))
            metrics = {"loader": loader.stats().summary()}
            ray.train.report(metrics, checkpoint=ray.train.Checkpoint.from_directory(folder))

    steps = 0
    for epoch in range(loader.next_epoch, arguments.epochs):
        loader.set_epoch(epoch)
        for batch in loader:
            images, labels = batch
            loss = nn.functional.cross_entropy(model(images), labels, reduction="sum")
            optimizer.zero_grad()
            (loss / max(batch.valid, 1)).backward()
            optimizer.step()

            if arguments.trace:
                line = {"epoch": epoch, "rank": loader.shard.rank, "index": batch.index.tolist()}
                with arguments.trace.open("a") as trace:
                    trace.write(json.dumps(line) + "\n")
            steps += 1
            if steps == arguments.steps:
                save()
                return
        save()


def main() -> None:
    arguments = parse_arguments()

    def on_each_rank() -> None:
        with make_loader(arguments) as loader:
            train(arguments, loader)

    ray.train.torch.TorchTrainer(
        on_each_rank,
        scaling_config=ray.train.ScalingConfig(num_workers=arguments.ranks, use_gpu=arguments.gpu),
        # A run of the same name and storage goes on from its latest checkpoint.
        run_config=ray.train.RunConfig(name="stoker-example", storage_path=arguments.storage),
    ).fit()


if __name__ == "__main__":
    main()
