"""The features file: 2048 numbers for each picture, with the pictures' names and the encoder that made them."""

import json
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from data.errors import InputError
from data.writing import replacing

WIDTH = 2048
_FORMAT = "attention-by-hand features"
_VERSION = 1
_MAX_NAME = 4096  # characters: the longest path that Linux takes


@dataclass
class Features:
    names: list[str]  # each picture's path inside its folder or zip
    vectors: np.ndarray  # (pictures, 2048)
    encoder: str  # "resnet50:" or the like, then the start of the weight file's SHA-256
    checksums: list[int] = field(default_factory=list)  # each picture's CRC-32, if known: has it changed since?
    by_stem: bool = True  # whether a name may lack its extension. It is not stored

    def rows(self, names: Iterable[str | None], places: Mapping[str | None, str] | None = None) -> np.ndarray:
        """The row of each name, or -1. `cats/1.jpg` is also found as `1.jpg`, as `C:\\photos\\Cats\\1.JPG` and as `1`.

        For messages, `places` may say where each name stands.
        """
        by_name = {name: row for row, name in enumerate(self.names)}
        whole = _Index(self.names)
        stems = cache(lambda: _Index([name.rpartition(".")[0] for name in self.names]))  # made only if it is needed

        @cache
        def find(name: str) -> int:
            rows = whole.find(name) or (stems().find(name) if self.by_stem else []) or [-1]
            if len(rows) > 1:
                one, other = (self.names[row] for row in rows[:2])
                place = f"{places[name]}: " if places and places.get(name) else ""
                raise InputError(f"{place}the picture {name!r} could be {one!r} or {other!r}; give more of its path")
            return rows[0]

        return np.array([by_name[n] if n in by_name else find(n) if n else -1 for n in names], dtype=np.int64)


class _Index:
    def __init__(self, names: list[str]) -> None:
        self.by_path: dict[str, list[int]] = defaultdict(list)
        self.by_ending: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(names):
            path, *shorter = _endings(name)
            self.by_path[path].append(row)
            for ending in shorter:
                self.by_ending[ending].append(row)

    def find(self, name: str) -> list[int]:
        """The same path; else stored paths that end in it; else the longest stored path that it ends in."""
        path, *shorter = _endings(name)
        found = self.by_path.get(path) or self.by_ending.get(path)
        return found or next(filter(None, map(self.by_path.get, shorter)), [])


def plain_name(name: str) -> str:
    """A picture's path, spelt the same whichever system wrote it."""
    name = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def _endings(name: str) -> list[str]:
    """`A/b/c.jpg` -> [`a/b/c.jpg`, `b/c.jpg`, `c.jpg`]"""
    parts = plain_name(name).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def load(path: Path) -> Features:
    if not path.is_file():
        raise InputError(f"{path}: no such file; the `features` command makes one")
    try:
        with safe_open(path, framework="numpy") as file:
            about = file.metadata() or {}
            if about.get("format") != _FORMAT:
                raise ValueError("another program or command wrote it")
            if int(about["version"]) > _VERSION:
                raise InputError(
                    f"{path}: features format {int(about['version'])} is newer than this release's {_VERSION}; upgrade"
                )
            arrays = [(part.get_dtype(), part.get_shape()) for part in map(file.get_slice, file.keys())]
        names, checksums, encoder = json.loads(about["names"]), json.loads(about["checksums"]), about["encoder"]
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise ValueError("its names are not text")
        if any(len(name) > _MAX_NAME for name in names):
            raise ValueError(f"a name has more than {_MAX_NAME:,} characters")
        if not isinstance(checksums, list) or not all(isinstance(checksum, int) for checksum in checksums):
            raise ValueError("its checksums are not numbers")
        if arrays != [("F32", [len(names), WIDTH])] or len(checksums) not in (0, len(names)):
            raise ValueError(f"it does not hold {WIDTH} numbers for each of its {len(names)} names")
        # The one array ends the file. get_tensor would map it and then copy it: 2 GB for all of COCO, not 1.
        vectors = np.fromfile(path, "<f4", offset=path.stat().st_size - 4 * len(names) * WIDTH).reshape(-1, WIDTH)
        if not np.isfinite(vectors.sum(dtype=np.float64)):
            raise ValueError("some of its numbers are not finite")
        if "crc32" in about and about["crc32"] != _crc32(about["names"], vectors):  # older files have none
            raise ValueError("it does not match its checksum, so it is damaged")
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error}") from None
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a whole features file ({error})") from None
    return Features(names, vectors, encoder, checksums)


def _crc32(names: str, vectors: np.ndarray) -> str:
    return str(zlib.crc32(vectors.data, zlib.crc32(names.encode())))


def save(path: Path, features: Features) -> None:
    vectors = np.ascontiguousarray(features.vectors, dtype="<f4")
    about = {
        "format": _FORMAT,
        "version": str(_VERSION),
        "encoder": features.encoder,
        "names": json.dumps(features.names),
        "checksums": json.dumps(features.checksums),
    }
    about["crc32"] = _crc32(about["names"], vectors)
    try:
        with replacing(path) as partial:  # not write_whole, whose bytes would be a second copy in memory
            save_file({"features": vectors}, partial, about)
    except SafetensorError as error:
        raise InputError(f"{path}: cannot be written ({error})") from None
