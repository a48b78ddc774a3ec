"""Runs Stoker and its yardsticks on the same files: `python3 -m bench.harness --help`."""
