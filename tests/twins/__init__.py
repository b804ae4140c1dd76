"""Both models and the GPT again, in PyTorch: the oracles of the tests, and the peers of the benchmarks.

They follow the published equations, and share nothing with `models/` but the names of the weights and the batches.
"""
