"""Trains a torchvision model on FOLDER/train, and validates it on FOLDER/val.

Start it with python, or with torchrun for several GPUs.
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch.utils.data import DistributedSampler, Subset
from torchvision import datasets, models, transforms

from stoker.torch import DataLoader  # was: from torch.utils.data import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("--model", default="resnet18")
parser.add_argument("--epochs", type=int, default=90)
parser.add_argument("--batch-size", type=int, default=256, help="on each rank")
parser.add_argument("--size", type=int, default=224)
parser.add_argument("--workers", type=int, default=16)
args = parser.parse_args()

rank, world = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    torch.cuda.set_device(device)
if world > 1:
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
torch.manual_seed(0)

finish = [transforms.ToTensor(), transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])]
augment = [transforms.RandomResizedCrop(args.size), transforms.RandomHorizontalFlip()]
crop = [transforms.Resize(args.size * 8 // 7), transforms.CenterCrop(args.size)]
train_set = datasets.ImageFolder(f"{args.folder}/train", transforms.Compose(augment + finish))
val_set = datasets.ImageFolder(f"{args.folder}/val", transforms.Compose(crop + finish))

sampler = DistributedSampler(train_set, world, rank)
common = {"batch_size": args.batch_size, "num_workers": args.workers, "pin_memory": True}
train_loader = DataLoader(train_set, sampler=sampler, drop_last=True, **common)
val_loader = DataLoader(Subset(val_set, range(rank, len(val_set), world)), **common)

model = models.get_model(args.model, num_classes=len(train_set.classes)).to(device)
shared = torch.nn.parallel.DistributedDataParallel(model) if world > 1 else model
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=1e-4)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, step_size=30)

for epoch in range(args.epochs):
    sampler.set_epoch(epoch)
    model.train()
    for images, labels in train_loader:
        logits = shared(images.to(device, non_blocking=True))
        loss = torch.nn.functional.cross_entropy(logits, labels.to(device, non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    schedule.step()

    model.eval()
    correct = torch.zeros((), dtype=torch.int64, device=device)
    with torch.no_grad():
        for images, labels in val_loader:
            correct += (model(images.to(device)).argmax(1) == labels.to(device)).sum()
    if world > 1:
        dist.all_reduce(correct)
    if rank == 0:
        print(f"epoch {epoch}: {correct.item()} of {len(val_set)} correct")

if world > 1:
    dist.destroy_process_group()
