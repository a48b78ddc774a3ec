"""Classifies every image in a folder, and writes the predictions to a CSV file."""

import argparse
import csv

import torch
import torchvision

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("output")
parser.add_argument("--model", default="model.pt")
parser.add_argument("--batch-size", type=int, default=256)
args = parser.parse_args()

saved = torch.load(args.model, map_location="cpu")
classes = saved["classes"]
model = torchvision.models.resnet18(num_classes=len(classes))
model.load_state_dict(saved["weights"])

pipeline = (
    st.Pipeline(st.ImageFolder(args.folder))
    .field("image", st.DecodeImage(exif=True), st.Resize(256), st.CenterCrop(224), st.Normalize())
    .field("name", from_="__key__")
    .on_error("mask")
    .batch(args.batch_size)
)

with DataLoader(pipeline) as loader, open(args.output, "w", newline="") as file, torch.no_grad():
    model.to(loader.device).eval()
    writer = csv.writer(file)
    writer.writerow(["file", "class", "probability", "error"])
    for batch in loader:
        probabilities, labels = model(batch["image"]).softmax(1).max(1)
        rows = zip(batch["name"], labels.tolist(), probabilities.tolist(), strict=True)
        for name, label, probability in rows:
            if name:  # An image that cannot be decoded leaves a row with no name.
                writer.writerow([name.decode(), classes[label], f"{probability:.4f}", ""])
        for error in batch.errors:
            writer.writerow([loader.loader.key(error.index), "", "", error.message])
