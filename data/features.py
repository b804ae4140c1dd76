"""The features file: 2048 numbers for each picture, with the pictures' names and the encoder that made them."""

import hashlib
import json
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from data.errors import InputError, refusing
from data.files import expand_home
from data.writing import replacing

WIDTH = 2048
_FORMAT = "attention-by-hand features"
_VERSION = 1
_MAX_NAME = 4096  # characters: the longest path that Linux takes
_DAMAGED = SafetensorError, KeyError, TypeError, ValueError, RecursionError


@dataclass
class Features:
    names: list[str]  # each picture's path inside its folder or zip
    vectors: np.ndarray  # (pictures, 2048)
    encoder: str  # "resnet50:" or the like, then the start of the weight file's SHA-256
    checksums: list[int] = field(default_factory=list)  # each picture's CRC-32, if known: has it changed since?
    folders: list[str] = field(default_factory=list)  # the name of each picture's folder or zip, if known
    # These two are not stored. Runs of earlier releases switch them off.
    by_stem: bool = True  # whether a name may lack its extension
    checks_folders: bool = True

    def rows(self, names: Iterable[str | None], places: Mapping[str | None, str] | None = None) -> np.ndarray:
        """The row of each name, or -1. `cats/1.jpg` is also found as `1.jpg`, as `C:\\photos\\Cats\\1.JPG` and as `1`.

        For messages, `places` may say where each name stands.
        """
        names, found = list(names), {name: row for row, name in enumerate(self.names)}
        whole = _finder(self.names)
        stems = cache(lambda: _finder([name.rpartition(".")[0] for name in self.names]))  # made only if it is needed
        inexact = list(dict.fromkeys(name for name in names if name and name not in found))
        for name in inexact:
            found[name], *others = whole(name) or (stems()(name) if self.by_stem else []) or [-1]
            if others:
                place = f"{places[name]}: " if places and places.get(name) else ""
                one, other = self.names[found[name]], self.names[others[0]]
                raise InputError(f"{place}the picture {name!r} could be {one!r} or {other!r}; give more of its path")
        if self.checks_folders:
            self._check_folders({name: found[name] for name in inexact if found[name] >= 0})
        return np.array([found[name] if name else -1 for name in names], dtype=np.int64)

    def identities(self, names: Iterable[str | None]) -> list[str | None]:
        """What the model sees of each picture: a digest of its numbers, which is the same under any name."""
        digest = cache(lambda row: hashlib.sha256(self.vectors[row].tobytes()).hexdigest()[:16])
        return [digest(row) if row >= 0 else None for row in self.rows(names).tolist()]

    def _check_folders(self, rows: dict[str, int]) -> None:
        """If only `cats` was encoded, then `cats/1.jpg` is stored as `1.jpg`, and `dogs/1.jpg` must not find it.

        So the folders that a name puts before the stored path must agree with all that is known of the picture: the
        folder that it was encoded from, and the other names that find it.
        """
        longest: dict[int, str] = {}
        for name in sorted(rows, key=lambda name: -len(_endings(name))):
            stored = self.names[row := rows[name]]
            if not (before := _folders_before(name, stored)):
                continue
            cause = f"the picture {name!r} would get the features of {stored!r}"
            remedy = "run `features` on a folder that holds all the pictures"
            if _folders_before(first := longest.setdefault(row, name), stored)[-len(before) :] != before:
                raise InputError(f"{cause}, as {first!r} does; {remedy}")
            # A zip often holds one folder of its own name, which may have been unpacked anywhere.
            if self.folders and plain_name(self.folders[row]) not in (before[-1], plain_name(stored).split("/")[0]):
                other_way = f"or, if it is that picture, write {stored!r} in the table"
                raise InputError(f"{cause}, which is from {self.folders[row]!r}; {remedy} {other_way}")


def _folders_before(name: str, stored: str) -> list[str]:
    """`a/b/c.jpg`, stored as `c.jpg` -> [`a`, `b`]"""
    return [part for part in plain_name(name).split("/")[: -len(_endings(stored))] if part != ".."]


def _finder(names: list[str]) -> Callable[[str], list[int]]:
    by_path, by_ending = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for row, name in enumerate(names):
        for i, ending in enumerate(_endings(name)):
            (by_ending if i else by_path)[ending].append(row)

    def find(name: str) -> list[int]:
        """The same path; else stored paths that end in it; else the longest stored path that it ends in."""
        path, *shorter = _endings(name)
        return by_path.get(path) or by_ending.get(path) or next(filter(None, map(by_path.get, shorter)), [])

    return find


def plain_name(name: str) -> str:
    """A picture's path, spelt the same whichever system wrote it."""
    name = unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def _endings(name: str) -> list[str]:
    """`A/b/c.jpg` -> [`a/b/c.jpg`, `b/c.jpg`, `c.jpg`]"""
    parts = plain_name(name).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def load(path: str | Path) -> Features:
    path = expand_home(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file; the `features` command makes one")
    with refusing(f"{path}: not a whole features file", *_DAMAGED), refusing(f"{path}: cannot be read", OSError):
        with safe_open(path, framework="numpy") as file:
            about = file.metadata() or {}
            if about.get("format") != _FORMAT:
                raise ValueError("another program or command wrote it")
            if (version := int(about["version"])) > _VERSION:
                raise InputError(f"{path}: features format {version} is newer than this release's {_VERSION}; upgrade")
            arrays = [(part.get_dtype(), part.get_shape()) for part in map(file.get_slice, file.keys())]
        names, checksums, folders = (
            _list(about, "names", str),
            _list(about, "checksums", int),
            _list(about, "folders", str),
        )
        if any(len(name) > _MAX_NAME for name in names):
            raise ValueError(f"a name has more than {_MAX_NAME:,} characters")
        if arrays != [("F32", [len(names), WIDTH])] or {len(checksums), len(folders)} - {0, len(names)}:
            raise ValueError(f"it does not hold {WIDTH} numbers for each of its {len(names)} names")
        # The one array ends the file. get_tensor would map it and then copy it: 2 GB for all of COCO, not 1.
        vectors = np.fromfile(path, "<f4", offset=path.stat().st_size - 4 * len(names) * WIDTH).reshape(-1, WIDTH)
        if not np.isfinite(vectors.sum(dtype=np.float64)):
            raise ValueError("some of its numbers are not finite")
        if "crc32" in about and about["crc32"] != _crc32(about["names"], vectors):  # older files have none
            raise ValueError("it does not match its checksum, so it is damaged")
        return Features(names, vectors, about["encoder"], checksums, folders)


def _list(about: dict[str, str], key: str, kind: type) -> list:
    values = json.loads(about.get(key, "[]"))
    if not isinstance(values, list) or not all(isinstance(value, kind) for value in values):
        raise ValueError(f"its {key} are not {'text' if kind is str else 'numbers'}")
    return values


def _crc32(names: str, vectors: np.ndarray) -> str:
    return str(zlib.crc32(vectors.data, zlib.crc32(names.encode())))


def save(path: str | Path, features: Features) -> None:
    vectors = np.ascontiguousarray(features.vectors, dtype="<f4")
    about = {"format": _FORMAT, "version": str(_VERSION), "encoder": features.encoder}
    about |= {key: json.dumps(getattr(features, key)) for key in ("names", "checksums", "folders")}
    about["crc32"] = _crc32(about["names"], vectors)
    # Not write_whole, whose bytes would be a second copy in memory.
    with refusing(f"{path}: cannot be written", SafetensorError), replacing(expand_home(path)) as partial:
        save_file({"features": vectors}, partial, about)
