"""Fine-tunes a timm model on FOLDER/train, and validates it on FOLDER/val."""

import argparse

import timm
import timm.optim
import torch
from torchvision.datasets import ImageFolder

from stoker.torch import DataLoader  # was: from torch.utils.data import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("--model", default="convnext_tiny")
parser.add_argument("--random-weights", action="store_true", help="download nothing")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=64)
parser.add_argument("--workers", type=int, default=16)
args = parser.parse_args()

device = "cuda" if torch.cuda.is_available() else "cpu"
train_set, val_set = ImageFolder(f"{args.folder}/train"), ImageFolder(f"{args.folder}/val")
model = timm.create_model(
    args.model, pretrained=not args.random_weights, num_classes=len(train_set.classes)
).to(device)

recipe = timm.data.resolve_model_data_config(model)
train_set.transform = timm.data.create_transform(**recipe, is_training=True)
val_set.transform = timm.data.create_transform(**recipe)
train_loader = DataLoader(train_set, args.batch_size, shuffle=True, num_workers=args.workers)
val_loader = DataLoader(val_set, args.batch_size, num_workers=args.workers)

optimizer = timm.optim.create_optimizer_v2(model, "adamw", lr=1e-4, weight_decay=0.05)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs * len(train_loader))

for epoch in range(args.epochs):
    model.train()
    for images, labels in train_loader:
        logits = model(images.to(device))
        loss = torch.nn.functional.cross_entropy(logits, labels.to(device), label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

    model.eval()
    with torch.no_grad():
        correct = sum(
            (model(images.to(device)).argmax(1) == labels.to(device)).sum().item()
            for images, labels in val_loader
        )
    print(f"epoch {epoch}: {correct} of {len(val_set)} correct")
