"""Trains a vision transformer on a Hugging Face dataset with the columns "image" and "label"."""

import argparse
from typing import Any

import datasets
import transformers
from torchvision import transforms

from stoker.transformers import Trainer  # was: from transformers import Trainer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", help="a name on the Hub or a folder, with train and validation")
parser.add_argument("--config", default="google/vit-base-patch16-224", help="a name or a folder")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=64, help="on each GPU")
parser.add_argument("--workers", type=int, default=16)
args = parser.parse_args()

transformers.set_seed(0)
splits = datasets.load_dataset(args.dataset)
classes = splits["train"].features["label"].names
config = transformers.AutoConfig.from_pretrained(args.config, num_labels=len(classes))
model = transformers.AutoModelForImageClassification.from_config(config)


def transformed(split: str, *ops: object) -> datasets.Dataset:
    recipe = transforms.Compose([*ops, transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])

    def transform(rows: dict[str, Any]) -> dict[str, Any]:
        pixels = [recipe(image.convert("RGB")) for image in rows["image"]]
        return {"pixel_values": pixels, "labels": rows["label"]}

    return splits[split].with_transform(transform)


def accuracy(result: transformers.EvalPrediction) -> dict[str, float]:
    return {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()}


size = config.image_size
trainer = Trainer(
    model,
    transformers.TrainingArguments(
        "checkpoints",
        num_train_epochs=args.epochs,
        per_device_train_batch_size=args.batch_size,
        per_device_eval_batch_size=args.batch_size,
        dataloader_num_workers=args.workers,
        remove_unused_columns=False,
    ),
    train_dataset=transformed("train", transforms.RandomResizedCrop(size)),
    eval_dataset=transformed("validation", transforms.Resize(size), transforms.CenterCrop(size)),
    compute_metrics=accuracy,
)
trainer.train()
print(trainer.evaluate())
