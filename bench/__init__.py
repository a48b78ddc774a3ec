"""Benchmarks of Stoker against its yardsticks."""
