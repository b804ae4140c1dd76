"""Words to ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np


def most_common(counts: Counter[str], limit: int | None = None, more_than: int = 0) -> list[str]:
    """The commonest first, and ties in alphabetical order, so that the order of the data does not matter."""
    return sorted((word for word in counts if counts[word] > more_than), key=lambda word: (-counts[word], word))[:limit]


class Vocabulary:
    """The known words have the ids `first`, `first` + 1, …. Any other word has the id just before them."""

    def __init__(self, words: Sequence[str], first: int = 1) -> None:
        self.unknown = first - 1
        self._ids = _numbered(tuple(words), first)
        self._size = first + len(words)

    def __len__(self) -> int:
        return self._size

    def ids(self, words: Iterable[str]) -> np.ndarray:
        return np.array([self._ids.get(word, self.unknown) for word in words], np.int64)


@lru_cache(maxsize=8)
def _numbered(words: tuple[str, ...], first: int) -> dict[str, int]:
    """It is remembered, since building it takes longer than answering one question."""
    return {word: first + i for i, word in enumerate(words)}
