"""Our speed and memory beside PyTorch's: `python -m tests.benchmarks --help`."""
