"""The vectors that an unfinished `features` job has made so far. SQLite keeps them whole through a crash."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from data.errors import InputError

_TABLE = "picture_vectors_v1"


class Journal:
    """Vectors by a picture's name and checksum, so that one which has changed is encoded again."""

    def __init__(self, database: sqlite3.Connection, encoder: str) -> None:
        self.database, self.encoder = database, encoder

    def get(self, name: str, checksum: int) -> np.ndarray | None:
        key = json.dumps([name, checksum])
        row = self.database.execute(f"SELECT vector FROM {_TABLE} WHERE picture = ?", [key]).fetchone()
        return np.frombuffer(row[0], "<f4") if row else None

    def put(self, name: str, checksum: int, vector: np.ndarray) -> None:
        row = json.dumps([name, checksum]), self.encoder, vector.astype("<f4").tobytes()
        self.database.execute(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?, ?)", row)

    def commit(self) -> None:
        self.database.commit()


@contextmanager
def open_journal(path: Path, encoder: str) -> Iterator[Journal]:
    """Continue the journal at `path`, or start it. It is deleted only if the block ends without an error."""
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")  # locked until it is closed
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            if tables not in ([], [(_TABLE,)]):
                raise InputError(f"{path}: another program or release wrote it; choose another --out")
            database.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (picture TEXT PRIMARY KEY, encoder TEXT, vector)")
            first = database.execute(f"SELECT encoder FROM {_TABLE} LIMIT 1").fetchone()
            if first and first[0] != encoder:
                raise InputError(f"{path}: unfinished work of {first[0]}, not {encoder}; choose another --out")
            yield Journal(database, encoder)
    except sqlite3.Error as error:
        busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        cause = "another `features` job is using it" if busy else f"cannot keep the work in progress there: {error}"
        raise InputError(f"{path}: {cause}") from None
    path.unlink(missing_ok=True)
