"""The run folder. docs/formats.md describes its files."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

import nn
from data.errors import InputError
from data.files import read_json
from data.writing import locked, write_whole
from models.training import vetting
from models.training.state import VERSION, NewerFormat, check_records, from_bytes

BEST, LATEST = "best.safetensors", "latest.safetensors"


@dataclass
class Run:
    folder: Path
    model: str  # "ateam" or "fabir"
    settings: dict[str, Any]
    data: str  # a digest of the examples, which tells whether they are still the same ones
    vocabulary: dict[str, Any]

    @classmethod
    def open(cls, folder: Path, model: str) -> "Run":
        if not (folder / "run.json").is_file():
            cause = "is not a run folder: it has no run.json" if folder.exists() else "no such run folder"
            raise InputError(f"{folder}: {cause}")
        for name in ("run.json", "vocabulary.json", "metrics.json", BEST, LATEST):
            vetting.check_ordinary(folder / name)
        about = read_json(folder / "run.json")
        with reading(folder / "run.json"):
            if about["version"] > VERSION:
                raise NewerFormat(about["version"])
            if about["model"] != model:
                raise InputError(f"{folder}: is a run of `python -m models.{about['model']}`, not of {model}")
            settings, data = {**about["settings"]}, about["data"]
        with reading(folder / "vocabulary.json"):
            vocabulary = {**read_json(folder / "vocabulary.json")}
            vetting.check_vocabulary(vocabulary)
        return cls(folder, model, settings, data, vocabulary)

    @contextmanager
    def writing(self, resume: bool) -> Iterator[None]:
        """Make the folder, or take it up again, and keep other processes out for the length of the block."""
        with locked(self.folder, "another process is training this run"):
            before = find_resumed(self.folder, self.model, resume)  # again, now that nobody else can write
            if before and not self._has_data_of(before):
                raise InputError(f"{self.folder}: was trained on other data; give it the same, or name a new --out")
            self.write_json("vocabulary.json", self.vocabulary, indent=None)
            about = {"version": VERSION, "model": self.model, "settings": self.settings, "data": self.data}
            self.write_json("run.json", about)  # last: this makes the folder a run
            yield

    def _has_data_of(self, other: "Run") -> bool:
        """The digest knows which pictures there are. What they show is in their mean, give or take its rounding."""
        mine, theirs = (run.vocabulary.get("image_mean") or [] for run in (self, other))
        same_pictures = len(mine) == len(theirs) and np.allclose(mine, theirs, atol=2e-4)
        return (
            self.data == other.data and same_pictures and self.vocabulary.get("words") == other.vocabulary.get("words")
        )

    def write(self, name: str, content: bytes) -> None:
        write_whole(self.folder / name, content)

    def write_json(self, name: str, value: Any, indent: int | None = 1) -> None:
        self.write(name, json.dumps(value, indent=indent).encode())

    def metrics(self) -> dict[str, Any]:
        """The losses, the evaluations and the seconds spent, as of the last save."""
        path = self.folder / "metrics.json"
        empty: dict[str, Any] = {"steps": 0, "seconds": 0.0, "checks": [], "losses": []}
        found = read_json(path) if path.exists() else empty
        with reading(path):
            metrics = {name: type(value)(found[name]) for name, value in empty.items()}
            check_records(metrics["losses"], metrics["checks"])
        return metrics

    def load_best(self, model: nn.Module) -> None:
        if not (self.folder / BEST).exists():
            raise InputError(f"{self.folder}: has no checkpoint yet; train it with --out {self.folder} --resume")
        with reading(self.folder / BEST):
            model.load_state_dict(from_bytes((self.folder / BEST).read_bytes())[0])


def digest(examples: Iterable[object]) -> str:
    """Changes when any of these does. They are texts, numbers and tuples of them."""
    sha = hashlib.sha256()
    for example in examples:
        sha.update(ascii(example).encode())
    return sha.hexdigest()


def new_folder(model: str) -> Path:
    """runs/ateam-20240131-120000, or the like."""
    stem = f"runs/{model}-{time.strftime('%Y%m%d-%H%M%S')}"
    return next(path for n in range(1, 1000) if not (path := Path(stem + f"-{n}" * (n > 1))).exists())


def find_resumed(folder: Path, model: str, resume: bool) -> Run | None:
    """The run to go on with, or None for a fresh start. A folder that holds anything else is refused."""
    if (folder / "run.json").exists():
        if not resume:
            raise InputError(f"{folder}: already holds a run; add --resume to go on with it, or name another --out")
        return Run.open(folder, model)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; --out names a folder")
    names = {path.name for path in folder.glob("*")}
    if ".lock" in names:  # a start that was cut off
        names -= {".lock", "vocabulary.json", ".vocabulary.json.partial", ".run.json.partial"}
    if names:
        raise InputError(f"{folder}: holds other files and is not a run; name a new or empty folder for --out")
    return None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever is wrong inside one of a run's files comes out as one line that names it."""
    try:
        yield
    except NewerFormat as error:
        raise InputError(f"{path}: {error}") from None
    except (
        SafetensorError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(f"{path}: is damaged, cut off or from another run ({error})") from None
