"""What a run keeps of its word vectors: a small sample, to notice others, and sometimes a compact copy of them all.

The copy has four bits for each number, so that a shipped reader needs no download.
"""

import json
from collections.abc import Mapping
from itertools import islice

import numpy as np
import safetensors.numpy

from models.fabir.inputs import Glove
from models.training.state import read_about

VERSION = 1


def sample(glove: Glove | None) -> dict[str, list[float]]:
    """The first four numbers of the first ten words that are made of letters. These are usually the commonest."""
    if glove is None:
        return {}
    rows = islice((i for i, word in enumerate(glove.words) if word.isalpha()), 10)
    return {glove.words[i]: [float(f"{x:.3g}") for x in glove.vectors[i, :4]] for i in rows}


def differs(glove: Glove, kept: Mapping[str, list[float]]) -> bool:
    """Whether these are other vectors than the sample's. A compact copy of the same ones is under 20% away."""
    found = {word: glove.vectors[i] for i, word in enumerate(glove.words) if word in kept}
    pairs = np.array([pair for word, vector in found.items() for pair in zip(vector, kept[word])]).reshape(-1, 2)
    now, before = pairs.T
    return bool(kept) and (not found or bool(np.linalg.norm(now - before) > 0.5 * np.linalg.norm(before)))


def compress(glove: Glove) -> bytes:
    """vector ≈ mean + scale · levels[code], with one scale for each word and one of 16 codes for each number."""
    mean = glove.vectors.mean(0)
    scales = np.sqrt(((glove.vectors - mean) ** 2).mean(1, keepdims=True)).astype(np.float16)
    x = (glove.vectors - mean) / np.maximum(scales, np.float32(1e-6))
    levels = np.linspace(-3, 3, 16)
    for _ in range(30):  # Lloyd's algorithm: each level moves to the mean of the numbers that are nearest to it
        codes = np.searchsorted((levels[1:] + levels[:-1]) / 2, x).astype(np.uint8)
        counts = np.bincount(codes.ravel(), minlength=16)
        levels = np.where(counts, np.bincount(codes.ravel(), x.ravel(), 16) / np.maximum(counts, 1), levels)
    codes = np.pad(codes, ((0, 0), (0, len(mean) % 2)))
    arrays = {"codes": codes[:, ::2] * 16 + codes[:, 1::2], "levels": levels.astype(np.float32), "mean": mean}
    arrays |= {"scales": scales, "words": np.frombuffer("\n".join(glove.words).encode(), np.uint8)}
    return safetensors.numpy.save(arrays, {"about": json.dumps({"version": VERSION})})


def expand(content: bytes) -> Glove:
    arrays = safetensors.numpy.load(content)
    read_about(content, VERSION)
    words, pairs, mean = arrays["words"].tobytes().decode().split("\n"), arrays["codes"], arrays["mean"]
    codes = np.stack([pairs >> 4, pairs & 15], axis=2).reshape(len(words), -1)[:, : len(mean)]
    vectors = (mean + arrays["scales"] * arrays["levels"][codes]).astype(np.float32)
    if vectors.shape != (len(words), len(mean)) or not np.isfinite(vectors).all():
        raise ValueError("it does not hold one finite vector for each word")
    return Glove(words, vectors)
