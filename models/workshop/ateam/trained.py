"""Which rows of tables a run was trained on. It keeps a hash of each, and so knows them in any file."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data import table
from data.errors import InputError
from data.examples import Question
from data.features import Features
from models.training.run import TRAINED, Run, reading
from models.training.state import from_bytes, to_bytes
from models.workshop.ateam import tasks as data_flags
from models.workshop.ateam.settings import Settings


class Trained(NamedTuple):
    hashes: np.ndarray
    is_complete: bool  # False for an older run, unless its table is at hand and unchanged

    def among(self, questions: Sequence[Question]) -> np.ndarray:
        """For each question, whether training had one with the same words and the same picture."""
        return np.isin(_hashes(questions), self.hashes) if len(self.hashes) else np.zeros(len(questions), bool)


def extended(run: Run, questions: Sequence[Question]) -> bytes:
    """The run's record, with these questions added. It is empty if there is nothing to record."""
    hashes = np.union1d(_recorded(run), _hashes(questions))
    return to_bytes({"hashes": hashes}) if len(hashes) else b""


def of_run(
    run: Run, settings: Settings, tables: Sequence[str] = (), features: Features | None = None, verified: bool = False
) -> Trained:
    """An older run has no record. Its rows are found by splitting `tables` as it did, if they are its own.

    `verified` says that they are known to be.
    """
    if run.trained or (run.data and not settings.csv):
        return Trained(_recorded(run), True)
    has_one_task = len(data_flags.names(settings)) == 1 and not settings.only_pictured
    rows: list[Question] = []
    for path in tables if settings.csv else ():
        with suppress(InputError):
            task = table.load(Path(path), settings.seed, settings.layout())
            if has_one_task and data_flags.fingerprint([task], features) == run.data:
                return Trained(_hashes(task.train), True)
            if task.name in data_flags.table_names(settings) and (verified or not has_one_task):
                rows += task.train
    return Trained(_hashes(rows), verified)


def _recorded(run: Run) -> np.ndarray:
    with reading(run.folder / TRAINED):
        return from_bytes(run.trained)[0]["hashes"] if run.trained else np.zeros(0, np.int64)


def _hashes(questions: Sequence[Question]) -> np.ndarray:
    """Runs store these, so their values must never change."""
    digests = (hashlib.sha256(ascii(table.identity(q)).encode()).digest()[:8] for q in questions)
    return np.frombuffer(b"".join(digests), "<i8")
