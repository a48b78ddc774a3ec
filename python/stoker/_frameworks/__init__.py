"""Runs a pipeline behind `stoker.torch.DataLoader`, and fits that loader to training frameworks."""
