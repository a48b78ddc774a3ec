"""Loads a PyTorch dataset as PyTorch's own loader would, for `stoker.torch.DataLoader`.

A loop draws indices from the user's sampler in this process (order.py), and gives them to a feed,
which returns the batches in the same order. The feed is this process itself (local.py), Python
workers (pool.py), or a native pipeline (native.py).
"""
