"""Runs the manual's Python snippets, for two epochs where they say 90."""

import inspect
import re
import shlex
import subprocess
import sys
import types
import wave
from pathlib import Path

import pytest

from tests.cli import inputs
from tests.cli.processes import wait_for
from tests.data.sources.writers import image_record, write_megatron, write_tar
from tests.guides.pages import DOCS, PROGRAMS, blocks
from tests.python.package import st

PHOTOS = 23
WHOLE_SET = [(PHOTOS, 3, 224, 224), (PHOTOS,)]
PNG = inputs.encode(inputs.noise(0))

# What the snippets read, apart from imagenet/train.
FILES = {
    "0.png": PNG,
    "photos.csv": b"id,file,species,caption\n007,0.png,fox,A fox\n008,0.png,cat,A cat\n",
    "pairs.jsonl": b'{"source": [1, 2], "target": [3]}\n{"source": [4], "target": [5, 6]}\n',
    "voc/val.csv": b"image,mask\n../0.png,mask.png\n",
    "voc/mask.png": inputs.encode(inputs.noise(0)[..., 0]),
}


def snippets(page):
    """A page's Python, except a guide's whole program, which test_programs.py runs."""
    programs = [file.read_text() for file in PROGRAMS.glob("*.py")]
    return [code for code in blocks(page) if code not in programs]


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Returns the page's variables, with the shapes that `train_step` was given in `steps`."""
    inputs.make_folder(tmp_path / "imagenet/train", PHOTOS)
    inputs.write_files(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)

    def run(name, train_step=None):
        page = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", page)
        page.steps = []
        page.train_step = train_step or (
            lambda *tensors: page.steps.append([tuple(t.shape) for t in tensors])
        )
        for framework in re.findall(r"\b(torchvision|torch|jax)\b", "".join(blocks(name))):
            pytest.importorskip(framework)
        for code in blocks(name):
            if code not in snippets(name):  # The snippets may rely on the program's imports.
                code = "".join(re.findall(r"^(?:import|from) .*\n", code, re.M))
            exec(re.sub(r"\b90\)", "2)", code).replace("/tmp/", ""), vars(page))
        return page

    return run


def first_batch(pipeline):
    with st.Loader(pipeline, workers=1, device="cpu") as loader:
        batch = next(loader.epoch(0))
        return {
            name: batch.to_host(name) if batch.has_tensor(name) else batch.bytes(name)
            for name in batch.fields
        }


def run_commands(stoker, lines):
    """Runs commands that begin with `stoker`, and returns what each printed."""
    commands = [shlex.split(line.replace("/tmp/", ""), comments=True) for line in lines]
    return [stoker(*words[1:]).stdout for words in commands]


def test_every_page_with_python_is_run():
    pages = [page.relative_to(DOCS) for page in DOCS.glob("*/*.md")]
    pages.remove(Path("guides/hugging-face-trainer.md"))  # test_one_import.py runs it.
    tests = inspect.getsource(sys.modules[__name__])
    assert [page for page in pages if snippets(page) and f'run_page("{page}"' not in tests] == []


def test_first_loader(run_page, stoker, tmp_path, capsys):
    assert run_page("getting-started/first-loader.md").steps == [WHOLE_SET] * 2
    _, label, file, *_ = capsys.readouterr().out.splitlines()
    assert file.startswith(f"{label}/")

    (shell,) = blocks("getting-started/first-loader.md", "sh")
    _, checked, loaded = run_commands(stoker, shell.splitlines())
    assert (tmp_path / "preview.png").exists()
    assert f"{PHOTOS} samples" in checked
    assert f"{PHOTOS} samples" in loaded


def test_from_pytorch(run_page):
    steps = run_page("getting-started/from-pytorch.md").steps
    assert steps == [WHOLE_SET, *[[(100,), (100,)]] * 10, WHOLE_SET]


def test_from_pytorch_has_a_row_for_each_argument():
    torch = pytest.importorskip("torch")
    text = (DOCS / "getting-started/from-pytorch.md").read_text()
    table = text[text.index("### Arguments") : text.index("### Samplers")]
    named = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.M)))
    assert set(named) == set(inspect.signature(torch.utils.data.DataLoader).parameters)


def test_from_gluon(run_page, tmp_path):
    (tmp_path / "train.rec").write_bytes(image_record(1, PNG) * 200)
    # Only what the first epoch rolls over fills a batch.
    assert run_page("getting-started/from-gluon.md").steps == [[(256, 3, 224, 224), (256,)]]


def test_classification(run_page):
    page = run_page("guides/classification.md")
    labels = first_batch(page.modern.batch(4))["label"]
    assert labels.shape == (4, inputs.CLASSES)
    assert labels.sum(1) == pytest.approx(1)
    parts = [
        first_batch(part.field("label").batch(99)) for part in (page.train_part, page.val_part)
    ]
    assert [len(part["label"]) for part in parts] == [21, 2]


def test_inference(run_page):
    assert run_page("guides/inference.md").ids == ["007", "008"]


def test_image_text(run_page):
    batch = first_batch(run_page("guides/image-text.md").captioned)
    assert sorted(batch["caption"]) == [b"A cat", b"A fox"]


def test_segmentation(run_page):
    batch = first_batch(run_page("guides/segmentation.md").whole_images)
    assert batch["image"].shape == (1, 3, 24, 32)
    assert batch["mask"].tolist() == [inputs.noise(0)[..., :1].tolist()]


def test_your_own_data(run_page):
    batch = first_batch(run_page("guides/your-own-data.md").train.shuffle(False))
    assert batch["label"].tolist() == [1, 0]


def test_checkpoints(run_page, tmp_path):
    """A run that stops during its third step resumes from the checkpoint of its first."""

    def record_in(steps, stop_at=None):
        def train_step(images, labels):
            if len(steps) == stop_at:
                raise InterruptedError
            if hasattr(images, "sum"):  # The second snippet's tensors are not PyTorch's.
                steps.append(images.sum().item())

        return train_step

    whole, stopped, resumed = [], [], []
    run_page("guides/checkpoints.md", record_in(whole))
    (tmp_path / "checkpoint.pt").unlink()
    with pytest.raises(InterruptedError):
        run_page("guides/checkpoints.md", record_in(stopped, stop_at=2))
    page = run_page("guides/checkpoints.md", record_in(resumed))
    assert len(whole) == 6
    assert (stopped, resumed) == (whole[:2], whole[1:])
    assert (page.state.epoch, page.state.step) == (1, 0)


def test_shared_decoding(run_page, stoker, bin_folder, tmp_path):
    start, *commands = blocks("guides/shared-decoding.md", "sh")[0].splitlines()
    program, *arguments = start.replace("/tmp/", "").removesuffix("&").split()
    with subprocess.Popen([bin_folder / program, *arguments]) as daemon:
        try:
            wait_for((tmp_path / "stoker.sock").is_socket)
            loaded, status = run_commands(stoker, commands)
            assert f"{PHOTOS} samples" in loaded
            assert "imagenet/train" in status
            assert run_page("guides/shared-decoding.md").steps == [WHOLE_SET]
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def test_tuning(run_page):
    assert run_page("guides/tuning.md").stats.samples == PHOTOS


def test_troubleshooting(run_page, tmp_path, capsys):
    (tmp_path / "imagenet/train/class0/cut.png").write_bytes(PNG[:200])
    page = run_page("guides/troubleshooting.md")
    assert "class0/cut.png" in capsys.readouterr().out
    assert len(first_batch(page.train)["image"]) == PHOTOS + 1


def test_the_pipeline_file_is_the_python_pipeline(run_page, tmp_path):
    (tmp_path / "train.json").write_text(blocks("reference/pipeline.md", "json")[0])
    from_file = st.Pipeline.from_file(tmp_path / "train.json")
    assert run_page("reference/pipeline.md").train.to_json() == from_file.to_json()


def test_manifests(run_page):
    pipeline = st.Pipeline(run_page("reference/manifests.md").source).field("file").field("species")
    assert first_batch(pipeline) == {"file": [PNG], "species": [1]}


@pytest.mark.usefixtures("arrow")
def test_parquet(run_page, tmp_path):
    from tests.data.sources.tables import tables

    for split, ids in {"train": [[1, 2], [3]], "test": [[4]]}.items():
        tables.parquet(tmp_path / f"chats/{split}.parquet", tables.pa.table({"input_ids": ids}))
    batch = first_batch(run_page("reference/parquet.md").chats)
    assert sorted(batch["input_ids"].tolist()) == [[1, 2], [3, 0]]


def test_sampling(run_page):
    page = run_page("reference/sampling.md")
    parts = [page.train, page.val, page.small]
    assert [len(first_batch(part.field("label").batch(99))["label"]) for part in parts] == [
        21,
        2,
        2,
    ]
    assert sorted(first_batch(page.pairs)["source"].tolist()) == [[1, 2], [4, 0]]


def test_formats(run_page, tmp_path):
    (tmp_path / "clips.csv").write_text("path\na.wav\n")
    with wave.open("a.wav", "wb") as clip:
        clip.setparams((2, 2, 8000, 0, "NONE", ""))
        clip.writeframes(bytes(4 * 800))
    assert first_batch(run_page("reference/formats.md").speech)["audio"].shape == (1, 1600, 1)


def test_python(run_page, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    assert run_page("reference/python.md").steps == [WHOLE_SET] * 4


def test_map_and_filter(run_page):
    batch = first_batch(run_page("reference/map-and-filter.md").tuning)
    assert batch["input_ids"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert batch["labels"].tolist() == [[-100, -100, 3], [-100, 5, 6]]


def test_tokens(run_page, tmp_path):
    tokenizers = pytest.importorskip("tokenizers")
    model = tokenizers.models.WordLevel({"<end>": 9, "a": 1, "cat": 2}, unk_token="a")
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "text.jsonl").write_text('{"text": "a cat"}\n{"text": "cat"}\n')
    page = run_page("reference/tokens.md")
    assert sorted(first_batch(page.padded)["input_ids"].tolist()) == [[1, 2, 9], [2, 9, 0]]
    with st.Loader(page.rows, workers=1, device="cpu") as loader:
        assert sorted(next(loader.epoch(0)).to_host("input_ids")[0, :5]) == [1, 2, 2, 9, 9]


def test_packing(run_page, tmp_path):
    write_megatron(tmp_path / "corpus/web", [[[1, 2, 3]]])
    with st.Loader(run_page("reference/packing.md").train, workers=1, device="cpu") as loader:
        assert next(loader.epoch(0)).to_host("labels")[0, :4].tolist() == [-100, 2, 3, -100]


def test_mixtures(run_page, tmp_path, capsys):
    for name in ("web", "code"):
        inputs.write_files(tmp_path, {f"{name}/0.bin": inputs.noise(name).tobytes()})
    pictures = ["pets/cat/0.png", "pets/dog/0.png", "farm/cow/0.png", "farm/dog/0.png"]
    inputs.write_files(tmp_path, dict.fromkeys(pictures, PNG))
    page = run_page("reference/mixtures.md")
    printed = capsys.readouterr().out.splitlines()
    assert printed == re.findall(r"  # (\[.*)", "".join(blocks("reference/mixtures.md")))
    labels = first_batch(st.Pipeline(page.animals).field("label").batch(4))["label"]
    assert sorted(labels) == [0, 1, 2, 2]
    (source,) = blocks("reference/mixtures.md", "json")
    from_file = st.Pipeline.from_json(f'{{"source": {source}, "fields": {{}}}}')
    assert from_file == st.Pipeline(page.mixture)
    assert len(first_batch(st.Pipeline(page.annealed).field("tokens"))["tokens"]) == 1


def test_streams(run_page):
    batch = first_batch(run_page("reference/streams.md").walks)
    assert batch["place"][16:32].tolist() == batch["step"][:16].tolist()


def test_drawn_streams(run_page):
    batch = first_batch(run_page("reference/drawn-streams.md").photos.batch(2))
    assert batch["image"].shape == (2, 64, 64, 3)


def test_python_code(run_page):
    batch = first_batch(run_page("reference/python-code.md").texts)
    assert batch["ids"].tolist() == [[1, 2, 0], [1, 2, 3]]
    assert batch["ids_length"].tolist() == [2, 3]


@pytest.mark.usefixtures("s3")
def test_bucket(run_page, minio, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    members = [(f"{i}.{k}", v) for i in range(PHOTOS) for k, v in (("cls", b"1"), ("jpg", PNG))]
    (tmp_path / "bucket/imagenet").mkdir(parents=True)
    write_tar(tmp_path / "bucket/imagenet/train-0.tar", members)
    minio.bucket(tmp_path / "bucket", name="datasets")
    assert run_page("guides/bucket.md").steps == [WHOLE_SET] * 2


def test_shapes(run_page):
    batch = first_batch(run_page("reference/shapes.md").padded)
    assert list(batch["image"].shape[2:]) == batch["image_size"].max(0).tolist()


def test_detection(run_page, tmp_path):
    from tests.data.sources.detection.support import write_coco

    person = {"keypoints": [2, 3, 2] * 17, "segmentation": [[1, 2, 4, 2, 4, 6]]}
    text = write_coco(tmp_path / "coco/val2017", [person]).read_bytes()
    names = [f"coco/annotations/{kind}_val2017.json" for kind in ("instances", "person_keypoints")]
    inputs.write_files(tmp_path, dict.fromkeys(names, text))
    page = run_page("reference/detection-data.md")
    assert first_batch(page.instances)["masks"].any()
    sample = inputs.noise(0, 9, 6).transpose(2, 0, 1), {"boxes": [[2, 1, 7, 5]], "labels": [1]}
    batch = first_batch(page.from_dataset([sample]))
    assert (batch["image"].shape, batch["boxes"].tolist()) == ((1, 3, 6, 9), [[[2, 1, 7, 5]]])
    assert first_batch(run_page("guides/detection.md").people)["keypoints"].shape == (1, 1, 17, 3)
