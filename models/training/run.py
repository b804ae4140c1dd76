"""The run folder. docs/formats.md describes its files."""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

import nn
from data.errors import InputError
from data.files import expand_home, read_json
from data.writing import locked, write_whole
from models import shipped
from models.training import vetting
from models.training.plain import Check
from models.training.state import VERSION, Arrays, NewerFormat, check_records, from_bytes, to_bytes

BEST, LATEST, VECTORS = "best.safetensors", "latest.safetensors", "vectors.safetensors"
TRAINED = "trained.safetensors"
_NO_METRICS: dict[str, Any] = {"steps": 0, "seconds": 0.0, "checks": [], "losses": []}


@dataclass
class Run:
    folder: Path
    model: str  # "ateam" or "fabir"
    settings: dict[str, Any]
    data: str  # a digest of the examples, to see whether they have changed; empty if they came from Python
    vocabulary: dict[str, Any]
    vectors: bytes = field(default=b"", repr=False)  # the file of compact word vectors, if the run holds one
    weights_only: bool = False  # True for a saved or shipped model, which has no optimiser state
    vector_sample: dict[str, list[float]] = field(default_factory=dict, repr=False)  # to notice other word vectors
    trained: bytes = field(default=b"", repr=False)  # the file that records which rows of tables it was trained on
    checksums: dict[str, str] = field(default_factory=dict, repr=False)  # of the files that hold none of their own

    @classmethod
    def open(cls, folder: str | Path, model: str) -> "Run":
        """The folder may also be the name of a shipped model."""
        folder = shipped.find(model, str(folder))
        if not (folder / "run.json").is_file():
            cause = "is not a run folder: it has no run.json" if folder.exists() else "no such run folder"
            raise InputError(f"{folder}: {cause}")
        for name in ("run.json", "vocabulary.json", "metrics.json", BEST, LATEST, VECTORS, TRAINED):
            vetting.check_ordinary(folder / name)
        about = read_json(folder / "run.json")
        with reading(folder / "run.json"):
            if about["version"] > VERSION:
                raise NewerFormat(about["version"], VERSION)
            if about["model"] != model:
                raise InputError(f"{folder}: is a run of `python -m models.{about['model']}`, not of {model}")
            run = cls(folder, model, {**about["settings"]}, about["data"], {})
            run.weights_only, run.checksums = about.get("weights_only") is True, {**about.get("checksums", {})}
            run.vector_sample = {word: list(map(float, x)) for word, x in about.get("vector_sample", {}).items()}
        with reading(folder / "vocabulary.json"):
            run.vocabulary = {**read_json(folder / "vocabulary.json")}
            vetting.check_vocabulary(run.vocabulary)
        run.vectors, run.trained = (run.read(name) if (folder / name).exists() else b"" for name in (VECTORS, TRAINED))
        return run

    @contextmanager
    def writing(self, resume: bool) -> Iterator[None]:
        """Make the folder, or reopen it, and keep other processes out for the length of the block."""
        with locked(self.folder, "another process is training this run"):
            before = find_resumed(self.folder, self.model, resume)  # again, now that nobody else can write
            if before and not self._has_data_of(before):
                raise InputError(f"{self.folder}: was trained on other data; give it the same, or name a new --out")
            self._describe()
            yield

    def export(self, folder: str | Path, weights: Arrays, metrics: dict[str, Any] = _NO_METRICS) -> None:
        """Write a run folder with these weights and no optimiser state. It may replace only an earlier export."""
        folder = expand_home(folder)
        if folder.resolve().is_relative_to(shipped.FOLDER.resolve()):
            raise InputError(f"{folder}: is inside the package; name another folder")
        if not (folder / "run.json").exists():
            _check_empty(folder, "name a new or empty folder")
        elif not Run.open(folder, self.model).weights_only:
            raise InputError(f"{folder}: holds a training run; name another folder")
        copy = replace(self, folder=folder, weights_only=True)
        with locked(folder, "another process is writing this run"):
            copy._describe()
            copy.write_json("metrics.json", metrics, indent=None)
            copy.write(BEST, to_bytes(weights))

    def _describe(self) -> None:
        self.write_json("vocabulary.json", self.vocabulary, indent=None)
        for name, content in ((VECTORS, self.vectors), (TRAINED, self.trained)):
            if content:
                self.write(name, content)
            else:
                (self.folder / name).unlink(missing_ok=True)
        about = {"version": VERSION, "model": self.model, "settings": self.settings, "data": self.data}
        if self.weights_only:
            about["weights_only"] = True
        if self.vectors:
            about["checksums"] = {VECTORS: hashlib.sha256(self.vectors).hexdigest()}
        if self.vector_sample:
            about["vector_sample"] = self.vector_sample
        self.write_json("run.json", about)  # last: this makes the folder a run

    def is_best(self, check: Check, earlier: list[Check]) -> bool:
        """Whether this evaluation's weights replace the best ones. Of equal scores, the later wins."""
        return self.settings.get("keep") == "last" or all(check["score"] >= other["score"] for other in earlier)

    def _has_data_of(self, other: "Run") -> bool:
        """The digest covers only the pictures' names, so their mean is compared too, up to its rounding."""
        mine, theirs = (run.vocabulary.get("image_mean") or [] for run in (self, other))
        same_pictures = len(mine) == len(theirs) and np.allclose(mine, theirs, atol=2e-4)
        return (
            self.data == other.data and same_pictures and self.vocabulary.get("words") == other.vocabulary.get("words")
        )

    def read(self, name: str) -> bytes:
        content = (self.folder / name).read_bytes()
        if name in self.checksums and hashlib.sha256(content).hexdigest() != self.checksums[name]:
            raise InputError(f"{self.folder / name}: is damaged or cut off: it does not match its checksum in run.json")
        return content

    def write(self, name: str, content: bytes) -> None:
        write_whole(self.folder / name, content)

    def write_json(self, name: str, value: Any, indent: int | None = 1) -> None:
        self.write(name, json.dumps(value, indent=indent).encode())

    def metrics(self) -> dict[str, Any]:
        """The losses, the evaluations and the seconds spent, as of the last save."""
        path = self.folder / "metrics.json"
        found = read_json(path) if path.exists() else _NO_METRICS
        with reading(path):
            metrics = {name: type(value)(found[name]) for name, value in _NO_METRICS.items()}
            check_records(metrics["losses"], metrics["checks"])
        return metrics

    def load_best(self, model: nn.Module) -> None:
        if not (self.folder / BEST).exists():
            raise InputError(f"{self.folder}: has no checkpoint yet; train it with --out {self.folder} --resume")
        with reading(self.folder / BEST):
            model.load_state_dict(from_bytes(self.read(BEST))[0])


def digest(examples: Iterable[object]) -> str:
    """Changes when any of these does. They are texts, numbers and tuples of them."""
    sha = hashlib.sha256()
    for example in examples:
        sha.update(ascii(example).encode())
    return sha.hexdigest()


def new_folder(model: str) -> Path:
    """runs/ateam-20240131-120000, or the like."""
    stem = f"runs/{model}-{time.strftime('%Y%m%d-%H%M%S')}"
    return next(path for n in range(1, 1000) if not (path := Path(f"{stem}-{n}" if n > 1 else stem)).exists())


def find_resumed(folder: Path, model: str, resume: bool) -> Run | None:
    """The run to continue, or None for a fresh start. A folder that holds anything else is refused."""
    if (folder / "run.json").exists():
        if not resume:
            raise InputError(f"{folder}: already holds a run; add --resume to continue it, or name another --out")
        run = Run.open(folder, model)
        if run.weights_only:
            raise InputError(f"{folder}: has no optimiser state, so it cannot be resumed; start a new run with --from")
        return run
    _check_empty(folder, "name a new or empty folder for --out")
    return None


def _check_empty(folder: Path, remedy: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; {remedy}")
    names = {path.name for path in folder.glob("*")}
    if ".lock" in names:  # a start that was cut off may have left these
        first = ("vocabulary.json", VECTORS, TRAINED)
        names -= {".lock", *first, *(f".{name}.partial" for name in (*first, "run.json"))}
    if names:
        raise InputError(f"{folder}: holds other files and is not a run; {remedy}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any error in reading one of a run's files into one line that names the file."""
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
