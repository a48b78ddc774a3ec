"""Draws a dataset of coloured shapes in COCO's format, and trains a small detector on it."""

import argparse
import json
import random
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.fcos import FCOS, FCOSHead
from torchvision.ops import Conv2dNormActivation, box_iou

import stoker as st
from stoker.torch import DataLoader

COLOURS = {1: "red", 2: "green", 3: "blue"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--epochs", type=int, default=10)
args = parser.parse_args()


def draw_dataset(folder: Path, count: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    draw = random.Random(count).randint
    images, objects = [], []
    for number in range(count):
        picture, name = Image.new("RGB", (draw(52, 64), draw(52, 64)), "gray"), f"{number}.png"
        for column in range(draw(0, 2)):
            label, x, y = draw(1, 3), 26 * column + draw(0, 4), draw(0, 30)
            width, height = draw(14, 22), draw(14, 22)
            ImageDraw.Draw(picture).ellipse((x, y, x + width - 1, y + height - 1), COLOURS[label])
            objects += [{"image_id": number, "category_id": label, "bbox": [x, y, width, height]}]
        picture.save(folder / name)
        images += [{"id": number, "file_name": name}]
    categories = [{"id": label, "name": name} for label, name in COLOURS.items()]
    file = folder / "annotations.json"
    file.write_text(
        json.dumps({"images": images, "annotations": objects, "categories": categories})
    )
    return file


def detections(file: Path, *ops: st.Op) -> st.Pipeline:
    return (
        st.Pipeline(st.Coco(file, crowds=False))
        .field("image", st.DecodeImage(), *ops, st.Normalize(mean=0, std=1), st.PadImage())
        .field("boxes", st.AsBoxes(min_size=4), st.Pad(), follow="image")
        .field("labels", st.Pad(), follow="boxes")
    )


augment = st.ScaleJitter(64, (0.8, 1.3)), st.FixedSizeCrop(64, fill=128), st.RandomFlip()
train = detections(draw_dataset(args.folder / "train", 256), *augment).shuffle().batch(16)
val = detections(draw_dataset(args.folder / "val", 32)).batch(16)

widths = [(3, 16), (16, 32), (32, 32)]
backbone = torch.nn.Sequential(*(Conv2dNormActivation(*pair, stride=2) for pair in widths))
backbone.out_channels = 32
model = FCOS(
    backbone,
    num_classes=4,
    min_size=64,
    max_size=64,
    anchor_generator=AnchorGenerator(((8,),), ((1.0,),)),
    head=FCOSHead(32, num_anchors=1, num_classes=4, num_convs=1),
)
torch.nn.init.ones_(model.head.regression_head.bbox_reg.bias)  # So that no box starts empty.

with DataLoader(train) as loader:
    optimizer = torch.optim.AdamW(model.to(loader.device).parameters(), lr=0.01)
    for epoch in range(args.epochs):
        for batch in loader:
            images, targets = batch.to_lists()
            loss = sum(model(images, targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")

found = total = 0
with DataLoader(val) as loader, torch.no_grad():
    for batch in loader:
        images, targets = batch.to_lists()
        for result, target in zip(model.eval()(images), targets, strict=True):
            count = len(target["labels"])  # Only that many of the best guesses count.
            overlaps = box_iou(target["boxes"], result["boxes"][:count]) > 0.5
            agrees = target["labels"][:, None] == result["labels"][:count]
            found += int((overlaps & agrees).any(1).sum())
            total += count
print(f"found {found} of {total} objects")
