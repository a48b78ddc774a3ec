"""Loads an IterableDataset as PyTorch's own loader would, for `stoker.torch.DataLoader`.

A lane is one copy of the dataset, which a reader (reader.py) turns into batches. Each worker has a
lane (workers.py), and a loop takes a batch from each in turn. Without workers there is one lane, in
the user's process (here.py). Every batch comes with its lane's position (position.py), from which a
new reader can go on, after a crash or in another run.
"""
