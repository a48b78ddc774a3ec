"""Runs each program of examples/guides, and compares with Pillow and torchvision."""

import contextlib
import csv
import json
import re
import runpy
import sqlite3
import sys
import tarfile

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.cli.inputs import encode, noise, write_files
from tests.data.sources.writers import write_tar
from tests.guides.pages import PROGRAMS
from tests.python.package import run_python

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
stoker_torch = pytest.importorskip("stoker.torch")
transforms = torchvision.transforms

CLASSES = ["cat", "dog", "fox"]
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
CROP = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])
NORMALIZE = transforms.Compose([transforms.ToTensor(), transforms.Normalize(MEAN, STD)])


def photo(number, colour):
    """Noise that is mostly red, green or blue. Those are the colours of the three classes."""
    return noise(number, 48, 40) // 3 + np.eye(3, dtype=np.uint8)[colour] * 160


def to_pixels(images):
    """Undoes `Normalize`, and gives N x H x W x 3."""
    return ((images.permute(0, 2, 3, 1) * STD + MEAN) * 255).round()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a program on the CPU, and returns the batches that its loops were given.

    It runs in this process, which saves importing PyTorch once for each program.
    """
    batches = []

    class RecordingLoader(stoker_torch.DataLoader):
        def __init__(self, pipeline):
            super().__init__(pipeline, device="cpu", workers=1)

        def __iter__(self):
            for batch in super().__iter__():
                batches.append(batch)
                yield batch

    def run(command):
        program, *arguments = command.split()
        monkeypatch.setattr(sys, "argv", [program, *arguments])
        torch.manual_seed(0)
        runpy.run_path(str(PROGRAMS / program), run_name="__main__")
        return batches

    monkeypatch.setattr(stoker_torch, "DataLoader", RecordingLoader)
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield run
    torch.set_num_threads(threads)


@pytest.fixture
def predict(tmp_path):
    """Saves a model.pt that names a photo's colour, and returns its logits for a list of photos."""

    def prepare(photos):
        return torch.stack([NORMALIZE(CROP(Image.fromarray(pixels))) for pixels in photos])

    torch.manual_seed(0)
    model = torchvision.models.resnet18(num_classes=3).eval().requires_grad_(False)
    last, model.fc = model.fc, torch.nn.Identity()
    features = model(prepare([photo(100, colour) for colour in range(3)]))
    last.weight.copy_(2 * torch.linalg.pinv(features).T)
    model.fc = last
    torch.save({"classes": CLASSES, "weights": model.state_dict()}, tmp_path / "model.pt")
    return lambda photos: model(prepare(photos))


def test_classification_learns_the_colours(run, tmp_path, capsys):
    for split, numbers in [("train", range(50)), ("val", range(50, 59))]:
        files = {f"{CLASSES[n % 3]}/{n}.png": encode(photo(n, n % 3)) for n in numbers}
        write_files(tmp_path / "data" / split, files)
    batches = run("classification.py data --epochs 3 --batch-size 24 --size 32")
    assert [batch.valid for batch in batches] == [24, 24, 9] * 3
    for images, labels in batches:
        assert torch.equal(to_pixels(images).mean((1, 2)).argmax(1), labels)

    saved = torch.load(tmp_path / "model.pt")
    assert saved["classes"] == CLASSES
    model = torchvision.models.resnet18(num_classes=3)
    model.load_state_dict(saved["weights"])
    recipe = transforms.Compose([transforms.Resize(36), transforms.CenterCrop(32), NORMALIZE])
    val = torchvision.datasets.ImageFolder(tmp_path / "data/val", recipe)
    images, labels = torch.utils.data.default_collate(list(val))
    correct = (model.eval()(images).argmax(1) == labels).sum()
    assert capsys.readouterr().out.splitlines()[-1] == f"epoch 2: {correct} of 9 correct"
    # After so few steps the running statistics are poor, so this uses those of the batch.
    assert torch.nn.functional.cross_entropy(model.train()(images), labels) < 0.3


def test_two_ranks_count_each_sample_once(predict, tmp_path):
    # With batches of 4, the last step has one sample for rank 0 and only padding for rank 1.
    labels = [0, 0, 0, 1, 1, 1, 2, 2, 2]
    colours = [0, 1, 0, 1, 1, 1, 2, 2, 0]
    photos = [photo(n, colour) for n, colour in enumerate(colours)]
    files = {f"{CLASSES[label]}/{n}.png": encode(photos[n]) for n, label in enumerate(labels)}
    write_files(tmp_path / "val", files)

    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    program = [PROGRAMS / "distributed_evaluation.py", tmp_path / "val", "--batch-size", 4]
    env = {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = run_python(*torchrun.split(), *program, "--model", tmp_path / "model.pt", env=env)

    logits = predict(photos)
    assert logits.argmax(1).tolist() == colours
    ((summary, loss),) = re.findall(r"^(.*), loss (\S+)$", done.stdout, re.M)
    assert summary == f"9 samples: accuracy {7 / 9:.6f}"
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor(labels)).item()
    assert float(loss) == pytest.approx(expected, abs=1e-4)


def test_inference_writes_each_file_beside_its_own_result(run, predict, tmp_path):
    colours = {"a.png": 2, "b.png": 0, "d.png": 1, "e.png": 1, "f.png": 0}
    photos = {name: photo(name, colour) for name, colour in colours.items()}
    files = {name: encode(pixels) for name, pixels in photos.items()}
    write_files(tmp_path / "photos", files | {"c.png": files["a.png"][:200]})
    run("inference.py photos out.csv --batch-size 4")

    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    (failed,) = [row for row in rows if row["error"]]
    assert (failed["file"], failed["class"]) == ("c.png", "")
    rows.remove(failed)
    assert [(row["file"], row["class"]) for row in rows] == [
        (name, CLASSES[colour]) for name, colour in colours.items()
    ]
    expected = predict(photos.values()).softmax(1).amax(1).tolist()
    assert [float(row["probability"]) for row in rows] == pytest.approx(expected, abs=2e-4)


def test_each_image_keeps_its_caption(run, tmp_path):
    """Image n is all of the gray 20 * n. Image 5 is corrupt, and caption 7 is too long."""
    captions = [f"Gray no. {n}" + "!" * (100 if n == 7 else n) for n in range(8)]
    for shard in range(2):
        with tarfile.open(tmp_path / f"{shard}.tar", "w") as archive:
            for n in range(4 * shard, 4 * shard + 4):
                suffix, codec = [("jpg", "JPEG"), ("png", "PNG")][n % 2]
                image = encode(np.full((40, 48, 3), 20 * n, np.uint8), codec, quality=100)
                files = {f"{n}.{suffix}": image[:50] if n == 5 else image}
                files[f"{n}.txt"] = captions[n].encode()
                for name in files:
                    archive.add(write_files(tmp_path, files) / name, name)
    batches = run("image_text.py {0..1}.tar --epochs 1 --batch-size 4 --size 32")

    numbers = []
    for batch in batches:
        for pixels, tokens in zip(to_pixels(batch["image"]), batch["tokens"], strict=True):
            numbers.append(int(pixels.unique().item()) // 20)
            expected = [byte + 1 for byte in captions[numbers[-1]].lower().encode()]
            assert tokens.tolist() == (expected + [0] * 77)[:77]
    assert len(numbers) == 8
    assert set(numbers) == set(range(8)) - {5}


def test_aspect_groups_keep_each_picture_with_its_caption(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    sizes = [(40, 40), (30, 60), (66, 36)] * 4
    members = {}
    for n, size in enumerate(sizes):
        members[f"{n:02}.png"] = encode(np.full((*size, 3), 20 * n, np.uint8))
        members[f"{n:02}.txt"] = f"Gray number {n}".encode()
    write_tar(tmp_path / "0.tar", members.items())
    batches = run(
        "aspect_groups.py 0.tar --epochs 6 --batch-size 3 --resolution 32 --multiple-of 8"
    )

    seen = []
    for batch in batches:
        shape = list(batch["image"].shape[2:])
        rows = zip(batch["image"], batch["caption"], batch["time_ids"].tolist(), strict=True)
        for image, caption, ids in rows:
            n = round((image.unique().item() + 1) * 127.5) // 20
            assert (caption, tuple(ids[:2]), ids[4:]) == (b"Gray number %d" % n, sizes[n], shape)
            assert shape == [[32, 32], [24, 40], [40, 24]][n % 3]
            seen.append(n)
    assert sorted(seen) == sorted([*range(12)] * 6)
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert losses[-1] < losses[0] / 2


def test_each_mask_lines_up_with_its_image(run, tmp_path):
    """Each pixel has the colour of its class. Some images are smaller than the crop."""
    palette = np.eye(3, dtype=np.uint8) * 200
    lines = ["image,mask"]
    for n, (width, height) in enumerate([(60, 50), (24, 50), (50, 20), (40, 33)]):
        classes = noise(n, width, height)[..., 0] % 3
        Image.fromarray(palette[classes]).save(tmp_path / f"image{n}.png")
        mask = Image.fromarray(classes)
        mask.putpalette(palette.tobytes())
        mask.save(tmp_path / f"mask{n}.png")
        lines.append(f"image{n}.png,mask{n}.png")
    (tmp_path / "train.csv").write_text("\n".join(lines))
    batches = run("segmentation.py train.csv --classes 3 --epochs 2 --batch-size 4 --size 32")

    pixels = to_pixels(torch.cat([batch["image"] for batch in batches]))
    masks = torch.cat([batch["mask"] for batch in batches]).squeeze(-1)
    assert masks.shape == (8, 32, 32)
    assert masks.unique().tolist() == [0, 1, 2, 255]
    is_padding = pixels.amax(-1) == pixels.amin(-1)  # Jitter may turn black into a gray.
    assert torch.equal(masks.long(), torch.where(is_padding, 255, pixels.argmax(-1)))


def test_albumentations_moves_each_mask_with_its_image(run, tmp_path, monkeypatch):
    """Each stripe has the colour of its class. The second mask is all background."""
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    pytest.importorskip("albumentations")
    palette = np.eye(3, dtype=np.uint8) * 200
    for n in range(5):
        classes = (np.indices((40, 60))[1] // 12 + n).astype(np.uint8) % 3 * (n != 1)
        Image.fromarray(palette[classes]).save(tmp_path / f"image{n}.png")
        Image.fromarray(classes).save(tmp_path / f"mask{n}.png")
    lines = [f"image{n}.png,mask{n}.png\n" for n in range(5)]
    (tmp_path / "train.csv").write_text("".join(["image,mask\n", *lines]))
    batches = run("joint_augmentation.py train.csv --classes 3 --epochs 2 --batch-size 4 --size 32")

    pixels = to_pixels(torch.cat([batch["image"] for batch in batches]))
    masks = torch.cat([batch["mask"] for batch in batches])
    assert masks.shape == (8, 32, 32)
    assert masks.unique().tolist() == [0, 1, 2, 255]
    assert len(masks.unique(dim=0)) == 8
    is_clear = pixels.amax(-1) >= 190  # Interpolation blends the colours at the edges.
    assert is_clear.float().mean() > 0.5
    assert torch.equal(masks[is_clear], pixels.argmax(-1)[is_clear])


@pytest.mark.parametrize("data", ["photos.csv", "photos.sqlite"])
def test_your_own_data_gives_pillows_pixels(run, tmp_path, capsys, data):
    species = ["fox", "cat", "fox", "fox", "cat"]  # With no dog, only `classes` makes a fox a 2.
    photos = [photo(n, n % 3) for n in range(5)]
    write_files(tmp_path, {f"images/{n}.png": encode(pixels) for n, pixels in enumerate(photos)})
    lines = [f"images/{n}.png,{name}\n" for n, name in enumerate(species)]
    (tmp_path / "photos.csv").write_text("".join(["file,species\n", *lines]))
    with contextlib.closing(sqlite3.connect(tmp_path / "photos.sqlite")) as database, database:
        database.execute("CREATE TABLE photos(file BLOB, species TEXT)")
        rows = zip(map(encode, photos), species, strict=True)
        database.executemany("INSERT INTO photos VALUES (?, ?)", rows)
    (batch,) = run(f"your_own_data.py {data}")

    order = batch.index.tolist()
    assert sorted(order) == list(range(5))
    expected = [NORMALIZE(ImageOps.equalize(CROP(Image.fromarray(photos[n])))) for n in order]
    assert torch.equal(batch["image"], torch.stack(expected))
    assert batch["label"].tolist() == [CLASSES.index(species[n]) for n in order]
    assert capsys.readouterr().out == f"[5, 3, 224, 224] {[species[n] for n in order]}\n"


def test_a_generator_feeds_each_photo_with_its_label(run, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    files = {f"{CLASSES[n % 3]}/{n}.jpg": encode(photo(n, n % 3), "JPEG") for n in range(6)}
    write_files(tmp_path / "train", files)
    batches = run("generator.py train --epochs 2 --steps 2 --batch-size 6 --size 32")
    assert [n for batch in batches for n in batch.index.tolist()] == list(range(24))
    for images, labels in batches:
        assert torch.equal(to_pixels(images).mean((1, 2)).argmax(1), labels)


def test_a_streamed_dataset_resumes_from_its_checkpoint(run, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=CLASSES)}
    labels = [n % 3 for n in range(13)]
    images = [encode(photo(n, label), "JPEG") for n, label in enumerate(labels)]
    rows = datasets.Dataset.from_dict(
        {"image": images, "label": labels}, datasets.Features(features)
    )
    rows.to_parquet(tmp_path / "photos/train.parquet")

    command = "streamed_dataset.py photos --epochs 1 --batch-size 4 --size 32 --save-every 2"
    run(command)
    *whole, resumed = run(command)
    assert len({n for batch in whole for n in batch.index.tolist()}) == 12
    for images, labels in whole:
        assert torch.equal(to_pixels(images).mean((1, 2)).argmax(1), labels)
    assert len(whole) == 3
    assert torch.equal(resumed["image"], whole[2]["image"])


@pytest.mark.usefixtures("arrow")
def test_a_parquet_dataset_gives_each_split_its_photos(run, tmp_path, capsys):
    datasets = pytest.importorskip("datasets")
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=CLASSES)}
    for split, count in {"train": 9, "validation": 5}.items():
        labels = [n % 3 for n in range(count)]
        images = [encode(photo(n, label), "JPEG") for n, label in enumerate(labels)]
        rows = {"image": images, "label": labels}
        file = tmp_path / f"food/data/{split}-00000-of-00001.parquet"
        datasets.Dataset.from_dict(rows, datasets.Features(features)).to_parquet(file)

    batches = run("parquet_dataset.py food --epochs 1 --batch-size 4 --size 32")
    assert [len(labels) for _, labels in batches] == [4, 4, 4, 1]
    for images, labels in batches:
        assert torch.equal(to_pixels(images).mean((1, 2)).argmax(1), labels)
    assert "of 5 correct" in capsys.readouterr().out


def test_the_detector_learns_the_shapes(run, capsys):
    batches = run("detection.py shapes --epochs 4")
    ((found, total),) = re.findall(r"found (\d+) of (\d+) objects", capsys.readouterr().out)
    assert int(found) >= 0.8 * int(total) > 16

    # In the middle of each box is its class's colour.
    for batch in (batches[0], batches[-1]):
        for image, target in zip(*batch.to_lists(), strict=True):
            centres = (target["boxes"][:, :2] + target["boxes"][:, 2:]).long() // 2
            colours = image[:, centres[:, 1], centres[:, 0]]
            assert torch.equal(colours.argmax(0) + 1, target["labels"])


def test_fine_tuning_learns_the_answers_and_not_the_prompts(run, tmp_path, monkeypatch):
    transformers = pytest.importorskip("transformers")
    tokenizers = pytest.importorskip("tokenizers")
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    words = ["<end>", "say", "please", "cat", "dog", "meow", "woof"]
    encoder = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "<end>")
    )
    encoder.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=encoder, eos_token="<end>")
    tokenizer.save_pretrained("small")
    config = transformers.LlamaConfig(
        vocab_size=7,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained("small")
    examples = [
        {"prompt": "say " + "please " * (n % 3) + words[3 + n % 2], "answer": words[5 + n % 2]}
        for n in range(12)
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, examples)))
    options = "--length 16 --batch-size 8 --epochs 30 --learning-rate 0.02"
    first, *_ = run(f"packed_fine_tuning.py a.jsonl --model small {options}")

    is_answer = (first["input_ids"] >= 5) | (
        (first["input_ids"] == 0) & (first["position_ids"] > 0)
    )
    assert is_answer.sum() == 24
    assert torch.equal(first["labels"], torch.where(is_answer, first["input_ids"], -100))
    model = transformers.AutoModelForCausalLM.from_pretrained("fine-tuned")
    logits = model(torch.tensor([[1, 2, 3], [1, 2, 4]])).logits
    assert logits[:, -1].argmax(1).tolist() == [5, 6]
