"""The run folder. docs/formats.md describes its files. It may come from anyone, so all that it holds is checked."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from pydantic.dataclasses import dataclass
from safetensors import SafetensorError

import nn
from data.errors import InputError
from data.files import expand_home, read_json
from data.writing import locked, write_whole
from models.training import migration
from models.training.plain import Check
from models.training.state import Arrays, NewerFormat, check_records, from_bytes, to_bytes

VERSION = 2
BEST, LATEST, METRICS, VOCABULARY = "best.safetensors", "latest.safetensors", "metrics.json", "vocabulary.json"
VECTORS, TRAINED = "vectors.safetensors", "trained.safetensors"
_NO_METRICS: dict[str, Any] = {"steps": 0, "seconds": 0.0, "checks": [], "losses": []}
_ABOUT = ("model", "settings", "data", "weights_only", "knows_its_rows", "vector_sample", "checksums")  # in run.json
_TAGGED = re.compile(r"(best|metrics|vocabulary|vectors|trained)\.[0-9a-f]{12}\.(json|safetensors)")
_LEFT_OVER = re.compile(rf"{_TAGGED.pattern}|\..*\.(json|safetensors)\.partial")  # by an earlier save, or by a kill


@dataclass(repr=False)
class Run:
    folder: Path
    model: str  # "ateam" or "fabir"
    settings: dict[str, Any]
    data: str  # a digest of the examples, to see whether they have changed; empty if they came from Python
    vocabulary: dict[str, Any]
    weights_only: bool = False  # True for a saved or shipped model, which has no optimiser state
    knows_its_rows: bool = True  # whether TRAINED lists all the users' rows that the model has seen
    vector_sample: dict[str, list[float]] = field(default_factory=dict)  # to notice other word vectors
    checksums: dict[str, str] = field(default_factory=dict)  # of a saved model's files
    files: dict[str, bytes] = field(default_factory=dict)  # the content of those that training does not change

    @classmethod
    def open(cls, folder: str | Path, model: str) -> "Run":
        """Read a run. If a `save` replaces it meanwhile, read the new one."""
        path = expand_home(folder) / "run.json"
        if not path.is_file():
            cause = "is not a run folder: it has no run.json" if path.parent.exists() else "no such run folder"
            raise InputError(f"{path.parent}: {cause}")
        while True:
            before = _stamp(path)
            try:
                run = cls._read(path.parent, model)
                if _stamp(path) == before:
                    return run
            except (InputError, OSError):
                if _stamp(path) == before:
                    raise

    @classmethod
    def _read(cls, folder: Path, model: str) -> "Run":
        about = read_json(ordinary(folder / "run.json"))
        with reading(folder / "run.json"):
            if about["version"] > VERSION:
                raise NewerFormat(about["version"], VERSION)
            if about["model"] != model:
                raise InputError(f"{folder}: is a run of `python -m models.{about['model']}`, not of {model}")
            about = migration.upgrade(about, has_record=(folder / TRAINED).exists())
            run = cls(folder, vocabulary={}, **{name: about[name] for name in _ABOUT if name in about})
        for name in (VOCABULARY, VECTORS, TRAINED, METRICS, BEST, LATEST):
            is_there = ordinary(run.path(name)).exists() or name in run.checksums or name == VOCABULARY
            if is_there and (run.weights_only or name in (VOCABULARY, VECTORS, TRAINED)):
                run.files[name] = run.read(name)
        with reading(run.path(VOCABULARY)):
            run.vocabulary = {**json.loads(run.files.pop(VOCABULARY))}
        return run

    def path(self, name: str) -> Path:
        """Where a file is. `save` puts the start of its checksum into its name."""
        tagged = _tagged(name, self.checksums.get(name, ""))
        return self.folder / (tagged if _TAGGED.fullmatch(tagged) and (self.folder / tagged).exists() else name)

    def read(self, name: str) -> bytes:
        if name in self.files:
            return self.files[name]
        content = self.path(name).read_bytes()
        if name in self.checksums and hashlib.sha256(content).hexdigest() != self.checksums[name]:
            raise InputError(f"{self.path(name)}: is damaged or cut off: it does not match its checksum in run.json")
        return content

    def has(self, name: str) -> bool:
        return name in self.files or (self.folder / name).exists()

    def write(self, name: str, content: bytes) -> None:
        write_whole(self.folder / name, content)

    @contextmanager
    def writing(self, resume: bool) -> Iterator[None]:
        """Make the folder, or reopen it, and keep other processes out for the length of the block."""
        with locked(self.folder, "another process is training this run"):
            before = find_resumed(self.folder, self.model, resume)  # again, now that nobody else can write
            if before and not self._has_data_of(before):
                raise InputError(f"{self.folder}: was trained on other data; give it the same, or name a new --out")
            yield

    def describe(self) -> None:
        """Write the files that training does not change."""
        for name, content in {VOCABULARY: json.dumps(self.vocabulary).encode(), **self.files}.items():
            self.write(name, content)
        self._commit({name: self.files[name] for name in [VECTORS] if name in self.files})

    def export(self, folder: str | Path, weights: Arrays, metrics: dict[str, Any] = _NO_METRICS) -> None:
        """Save these weights as a run with no optimiser state. It may replace only an earlier export.

        The new files get new names, and then one rename of run.json switches from the old model to the new.
        """
        folder = expand_home(folder)
        if folder.resolve().is_relative_to(Path(__file__).resolve().parents[1]):
            raise InputError(f"{folder}: is inside the package; name another folder")
        if not (folder / "run.json").exists():
            _check_empty(folder, "name a new or empty folder")
        elif not Run.open(folder, self.model).weights_only:
            raise InputError(f"{folder}: holds a training run; name another folder")
        files = self.files | {BEST: to_bytes(weights), METRICS: json.dumps(metrics).encode()}
        files[VOCABULARY] = json.dumps(self.vocabulary).encode()
        names = {_tagged(name, hashlib.sha256(content).hexdigest()): content for name, content in files.items()}
        copy = replace(self, folder=folder, weights_only=True)
        with locked(folder, "another process is writing this run"):
            for name, content in names.items():
                copy.write(name, content)
            copy._commit(files)
            for path in folder.iterdir():
                is_old = _LEFT_OVER.fullmatch(path.name) or path.name in (VOCABULARY, VECTORS, TRAINED, METRICS, BEST)
                if is_old and path.name not in names:
                    with suppress(OSError):  # the next save tries again
                        path.unlink()

    def _commit(self, files: dict[str, bytes]) -> None:
        """Write run.json, with the checksums of these files. It comes last, because it makes the folder a run."""
        self.checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        about = {"version": VERSION, **{name: getattr(self, name) for name in _ABOUT}}
        self.write("run.json", json.dumps(about, indent=1).encode())

    def is_best(self, check: Check, earlier: list[Check]) -> bool:
        """Whether this evaluation's weights replace the best ones. Of equal scores, the later wins."""
        return self.settings.get("keep") == "last" or all(check["score"] >= other["score"] for other in earlier)

    def _has_data_of(self, other: "Run") -> bool:
        """The digest covers only the pictures' names, so their mean is compared too, up to its rounding."""
        mine, theirs = (run.vocabulary.get("image_mean") or [] for run in (self, other))
        same_pictures = len(mine) == len(theirs) and np.allclose(mine, theirs, atol=2e-4)
        same_words = self.vocabulary.get("words") == other.vocabulary.get("words")
        return self.data == other.data and same_pictures and same_words

    def metrics(self) -> dict[str, Any]:
        """The losses, the evaluations and the seconds spent, as of the last save."""
        with reading(self.path(METRICS)):
            found = json.loads(self.read(METRICS)) if self.has(METRICS) else _NO_METRICS
            metrics = {name: type(value)(found[name]) for name, value in _NO_METRICS.items()}
            check_records(metrics["losses"], metrics["checks"])
        return metrics

    def load_best(self, model: nn.Module) -> None:
        if not self.has(BEST):
            raise InputError(f"{self.folder}: has no checkpoint yet; train it with --out {self.folder} --resume")
        with reading(self.path(BEST)):
            model.load_state_dict(from_bytes(self.read(BEST))[0])


def digest(examples: Iterable[object]) -> str:
    """Changes when any of these does. They are texts, numbers and tuples of them."""
    sha = hashlib.sha256()
    for example in examples:
        sha.update(ascii(example).encode())
    return sha.hexdigest()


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
    """What a save or a start has left when it was cut off does not count."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file; {remedy}")
    names = {path.name for path in folder.glob("*") if not _LEFT_OVER.fullmatch(path.name)}
    if names - ({".lock", VOCABULARY, VECTORS, TRAINED} if ".lock" in names else set()):
        raise InputError(f"{folder}: holds other files and is not a run; {remedy}")


def _tagged(name: str, checksum: str) -> str:
    return name.replace(".", f".{checksum[:12]}.")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


def ordinary(path: Path) -> Path:
    """Refuse a link, which could lead out of the folder, and a pipe or a device, which might never end."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        kind = "a link" if path.is_symlink() else "not an ordinary file"
        raise InputError(f"{path}: is {kind}; put the file itself in its place")
    return path


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any error in reading one of a run's files into one line that names the file."""
    try:
        yield
    except NewerFormat as error:
        raise InputError(f"{path}: {error}") from None
    except (SafetensorError, LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        cause = "{loc}: {msg}".format_map(e.errors()[0]) if isinstance(e, ValidationError) else e
        raise InputError(f"{path}: is damaged, cut off or from another run ({cause})") from None
