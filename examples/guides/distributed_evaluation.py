"""Measures a saved model's accuracy and loss on an image folder. Start it with torchrun."""

import argparse
import os

import torch
import torch.distributed as dist
import torchvision

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("--model", default="model.pt")
parser.add_argument("--batch-size", type=int, default=256, help="on each rank")
args = parser.parse_args()

# Do this before making the loader, which takes its GPU and its rank from PyTorch.
if torch.cuda.is_available():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo")

saved = torch.load(args.model, map_location="cpu")
model = torchvision.models.resnet18(num_classes=len(saved["classes"]))
model.load_state_dict(saved["weights"])

pipeline = (
    st.Pipeline(st.ImageFolder(args.folder, classes=saved["classes"]))
    .field("image", st.DecodeImage(), st.Resize(256), st.CenterCrop(224), st.Normalize())
    .field("label")
    .batch(args.batch_size, "pad")
)

with DataLoader(pipeline) as loader, torch.no_grad():
    model.to(loader.device).eval()
    totals = torch.zeros(3, dtype=torch.float64, device=loader.device)
    for batch in loader:
        real = batch.index >= 0  # A padding row has the index -1.
        logits, labels = model(batch["image"])[real], batch["label"][real]
        totals[0] += len(labels)
        totals[1] += (logits.argmax(1) == labels).sum()
        totals[2] += torch.nn.functional.cross_entropy(logits, labels, reduction="sum")

dist.all_reduce(totals)
samples, correct, loss = totals.tolist()
if dist.get_rank() == 0:
    print(f"{samples:.0f} samples: accuracy {correct / samples:.6f}, loss {loss / samples:.6f}")
dist.destroy_process_group()
