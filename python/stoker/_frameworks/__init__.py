"""Runs a pipeline behind `stoker.torch.DataLoader`, as training frameworks expect of a loader."""
