"""Split examples into batches, and pad them. A batch is an array of indices, fixed by the seed and the epoch."""

from collections.abc import Sequence

import numpy as np


def shuffled(count: int, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Every example once, in random order."""
    return _cut(np.random.default_rng([seed, epoch]).permutation(count), batch_size)


def bucketed(lengths: np.ndarray, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    """Every example once, in a batch with others of about its length, to reduce padding."""
    rng = np.random.default_rng([seed, epoch])
    blurred = lengths * rng.uniform(0.98, 1.02, len(lengths))  # the noise separates a passage's questions
    batches = _cut(np.argsort(blurred), batch_size)
    return [batches[i] for i in rng.permutation(len(batches))]


def by_tokens(lengths: np.ndarray, budget: int) -> list[np.ndarray]:
    """For evaluation: from short to long, at most `budget` tokens with padding. A longer example goes alone."""
    batches: list[list[int]] = []
    for i in np.argsort(lengths, kind="stable"):
        if not batches or (len(batches[-1]) + 1) * lengths[i] > budget:
            batches.append([])
        batches[-1].append(i)
    return [np.array(batch) for batch in batches]


def pad(rows: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of ids as one array padded with 0, and a mask that is True on the real ones: (rows, longest)."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros(mask.shape, np.int64)
    padded[mask] = np.concatenate(rows)
    return padded, mask


def _cut(order: np.ndarray, size: int) -> list[np.ndarray]:
    return [order[start : start + size] for start in range(0, len(order), size)]
