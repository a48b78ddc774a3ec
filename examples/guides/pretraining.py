"""Pretrains GPT-2 on a mixture of corpora. Run it again, with any weights, to go on."""

import argparse
import itertools
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpora", nargs="+", metavar="PREFIX=WEIGHT")
parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--batch-size", type=int, default=8)
parser.add_argument("--length", type=int, default=1024)
parser.add_argument("--layers", type=int, default=12)
parser.add_argument("--vocabulary", type=int, default=50257)
args = parser.parse_args()

parts = []
for corpus in args.corpora:
    prefix, weight = corpus.split("=")
    rows = st.Packed(st.Megatron(prefix), args.length)
    parts.append(st.Mixture.Part(Path(prefix).name, rows, float(weight)))

pipeline = (
    st.Pipeline(st.Mixture(parts, samples=10**12))  # One epoch, which the run never finishes.
    .field("input_ids", from_="tokens")
    .field("labels", from_="tokens")
    .field("position_ids")
    .shuffle()
    .batch(args.batch_size)
)

with DataLoader(pipeline) as loader:
    sizes = {"n_layer": args.layers, "n_head": args.layers, "n_embd": 64 * args.layers}
    config = GPT2Config(vocab_size=args.vocabulary, n_positions=args.length, **sizes)
    model = GPT2LMHeadModel(config).to(loader.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    saved = {"model": model, "optimizer": optimizer, "loader": loader}
    if args.checkpoint.exists():
        for name, state in torch.load(args.checkpoint).items():
            saved[name].load_state_dict(state)

    for batch in itertools.islice(loader, args.steps):
        loss = model(**batch).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    torch.save({name: each.state_dict() for name, each in saved.items()}, args.checkpoint)
    stats = loader.stats()

print(f"loss {loss.item():.3f}, {stats.tokens} tokens, {stats.padding_share:.2%} padding")
for part in stats.parts:
    print(f"{part.name}: {part.share:.0%} of this run, {part.passes:.2f} passes in all")
