"""Trains a Lightning module on FOLDER/train, and validates it on FOLDER/val."""

import argparse

import lightning
import torch
from torchvision import datasets, models
from torchvision.transforms import v2

from stoker.torch import DataLoader  # was: from torch.utils.data import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("--model", default="resnet18")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=256, help="on each GPU")
parser.add_argument("--size", type=int, default=224)
parser.add_argument("--workers", type=int, default=16)
parser.add_argument("--resume", help="a checkpoint")
args = parser.parse_args()


class Classifier(lightning.LightningModule):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.model = models.get_model(args.model, num_classes=classes)

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        images, labels = batch
        return torch.nn.functional.cross_entropy(self.model(images), labels)

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        images, labels = batch
        accuracy = (self.model(images).argmax(1) == labels).float().mean()
        self.log("accuracy", accuracy, sync_dist=True, prog_bar=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


def folder(split: str, *ops: v2.Transform) -> datasets.ImageFolder:
    to_floats = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    return datasets.ImageFolder(f"{args.folder}/{split}", v2.Compose([*ops, *to_floats]))


lightning.seed_everything(0)
train_set = folder("train", v2.RandomResizedCrop(args.size), v2.RandomHorizontalFlip())
val_set = folder("val", v2.Resize(args.size * 8 // 7), v2.CenterCrop(args.size))

trainer = lightning.Trainer(max_epochs=args.epochs)
trainer.fit(
    Classifier(len(train_set.classes)),
    DataLoader(train_set, args.batch_size, shuffle=True, num_workers=args.workers),
    DataLoader(val_set, args.batch_size, num_workers=args.workers),
    ckpt_path=args.resume,
)
