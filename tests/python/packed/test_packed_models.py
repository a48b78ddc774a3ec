"""Packed batches, given to Hugging Face's models and to JAX."""

import json

import numpy as np
import pytest

from tests.python.package import st

torch = pytest.importorskip("torch")
stoker_torch = pytest.importorskip("stoker.torch")


@pytest.fixture
def documents(tmp_path):
    random = np.random.default_rng(0)
    lists = [random.integers(1, 50, length).tolist() for length in (5, 9, 3, 14, 7, 2, 11, 6)]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"tokens": one}) for one in lists))
    return lists


@pytest.fixture
def pipeline(documents, tmp_path):
    rows = st.Pipeline(st.Packed(st.Manifest(tmp_path / "a.jsonl"), 24))
    rows = rows.field("input_ids", from_="tokens").field("labels", from_="tokens")
    return rows.field("position_ids").field("segment_ids").batch(4, "pad")


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_gpt2_gives_the_loss_of_the_documents_one_at_a_time(documents, pipeline, device, attention):
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=50, n_positions=24, n_embd=16, n_layer=2, n_head=2, initializer_range=0.5
    )
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    model = model.to(device).eval().requires_grad_(False)
    total = 0.0
    for document in documents:
        ids = torch.tensor([document], device=device)
        total += model(input_ids=ids, labels=ids).loss.item() * (len(document) - 1)
    expected = total / sum(len(document) - 1 for document in documents)

    with stoker_torch.DataLoader(pipeline, device=device, workers=1) as loader:
        (batch,) = loader
    assert model(**batch).loss.item() == pytest.approx(expected, rel=1e-5)
    # Attention across the documents would have shown.
    across = model(**dict(batch) | {"attention_mask": torch.ones_like(batch["input_ids"])})
    assert across.loss.item() != pytest.approx(expected, rel=1e-3)


def test_the_entries_are_those_of_hugging_faces_own_collator(documents, pipeline, device):
    transformers = pytest.importorskip("transformers")
    with stoker_torch.DataLoader(pipeline, device=device, workers=1) as loader:
        (batch,) = loader
    ends = batch["cu_seq_lens_q"].tolist()
    pieces = batch["input_ids"].flatten().tensor_split(ends[1:-1])
    assert sorted(piece.tolist() for piece in pieces if piece.any()) == sorted(documents)

    collate = transformers.DataCollatorWithFlattening(return_flash_attn_kwargs=True)
    is_real = batch["segment_ids"].flatten().cpu() > 0
    for name, theirs in collate([{"input_ids": piece.tolist()} for piece in pieces]).items():
        ours = batch[name]
        if isinstance(theirs, int):
            assert (type(ours), ours) == (int, theirs)
            continue
        assert (ours.dtype, ours.device.type) == (theirs.dtype, device)
        kept = is_real if name in ("labels", "position_ids") else slice(None)
        assert torch.equal(ours.cpu().flatten()[kept], theirs.flatten()[kept])


def test_jax_gets_only_the_entries_of_a_fixed_shape(pipeline, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    pytest.importorskip("jax")
    with st.jax.DataLoader(pipeline, workers=1) as loader:
        (batch,) = loader
    shapes = {name: array.shape for name, array in batch.items()}
    assert shapes == dict.fromkeys(["input_ids", "labels", "position_ids", "segment_ids"], (4, 24))
