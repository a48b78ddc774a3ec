"""Fine-tunes a causal language model on JSON Lines with the keys "prompt" and "answer"."""

import argparse

import torch
import transformers

import stoker as st
from stoker.torch import DataLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a file, or a pattern of files")
parser.add_argument("--model", default="Qwen/Qwen2.5-0.5B", help="a name on the Hub, or a folder")
parser.add_argument("--length", type=int, default=4096, help="the tokens in a row")
parser.add_argument("--batch-size", type=int, default=2, help="the rows in a batch")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--learning-rate", type=float, default=2e-5)
args = parser.parse_args()

tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
encoder, end = tokenizer.backend_tokenizer, tokenizer.eos_token_id


def tokenize(example: dict[str, str]) -> dict[str, list[int]]:
    prompt = encoder.encode(example["prompt"]).ids
    answer = [*encoder.encode(example["answer"], add_special_tokens=False).ids, end]
    return {"input_ids": prompt + answer, "labels": [-100] * len(prompt) + answer}


examples = st.Map(st.Manifest(args.data, text=["prompt", "answer"]), tokenize)
rows = st.Pipeline(st.Packed(examples, args.length)).shuffle().batch(args.batch_size)
loader = DataLoader(rows.field("input_ids").field("labels").field("position_ids"))

model = transformers.AutoModelForCausalLM.from_pretrained(args.model).to(loader.device).train()
optimizer = torch.optim.AdamW(model.parameters(), args.learning_rate)
for epoch in range(args.epochs):
    for batch in loader:
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    print(f"epoch {epoch}: loss {loss.item():.3f}")
model.save_pretrained("fine-tuned")
