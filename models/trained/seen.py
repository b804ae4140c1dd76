"""The one notion of "trained on": which of the users' rows a model has seen, itself or through its ancestors.

A row's *identities* say what a model sees of it. Each is a pair, such as the row's tokens and its picture. A run keeps
a hash of each, and so knows the row in any file.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from models.training.run import TRAINED, Run, reading
from models.training.state import Arrays, from_bytes, to_bytes

Identities = Sequence[tuple[str, str | None]]
UNKNOWN = (
    "This run, or one that it started from, has no full record of the rows that it has seen. Any here raise the score."
)


@dataclass(frozen=True)
class Seen:
    hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    is_complete: bool = True  # False if an old run cannot say what it has seen
    splits: Arrays = field(default_factory=dict)  # by the digest of each of the run's own tables: each row's part

    @classmethod
    def of(cls, run: Run) -> "Seen":
        with reading(run.path(TRAINED)):
            arrays = from_bytes(run.files[TRAINED])[0] if TRAINED in run.files else {"hashes": cls().hashes}
            return cls(arrays.pop("hashes"), run.knows_its_rows, arrays)

    @classmethod
    def by_any(cls, ancestors: Iterable["Seen"]) -> "Seen":
        records = [cls(), *ancestors]
        return cls(np.unique(np.concatenate([r.hashes for r in records])), all(r.is_complete for r in records))

    def files(self) -> dict[str, bytes]:
        """What a run stores of it."""
        return {TRAINED: to_bytes({"hashes": self.hashes, **self.splits})} if len(self.hashes) else {}

    def adding(self, rows: Iterable[Identities]) -> "Seen":
        return replace(
            self, hashes=np.union1d(self.hashes, np.fromiter((_hash(i) for row in rows for i in row), np.int64))
        )

    def among(self, rows: Iterable[Identities]) -> list[bool]:
        """For each row, whether the model has seen it under any of its identities. Every score asks this."""
        hashes = set(self.hashes.tolist())
        return [any(_hash(identity) in hashes for identity in row) for row in rows]


def _hash(identity: tuple[str, str | None]) -> int:
    """Runs store these, so their values must never change."""
    return int.from_bytes(hashlib.sha256(ascii(identity).encode()).digest()[:8], "little", signed=True)
