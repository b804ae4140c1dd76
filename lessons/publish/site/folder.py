"""Put the site into a folder that may hold an earlier site, and the user's own files too."""

import hashlib
import json
import os
from pathlib import Path

from data.errors import InputError
from data.writing import write_whole

RECORD = ".site.json"  # the digest of each file that was written


def make(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a folder for the site")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: cannot be written (it is read-only)")


def update(folder: Path, files: dict[str, bytes]) -> None:
    """Only a file that an earlier build wrote, and that nobody has changed since, is replaced or deleted."""
    earlier = _written_earlier(folder)
    for name in files:
        for path in (folder / part for part in [Path(name), *Path(name).parents[:-1]]):
            is_free = path in earlier or not path.exists() or (path.is_dir() and path != folder / name)
            if path.is_symlink() or not is_free:
                raise InputError(f"{path}: the site would replace this file of yours; move it, or name another folder")
    for path in earlier:
        path.unlink()
    # The record is written first, so that a build that was stopped can be run again.
    record = {"version": 1, "files": {name: _digest(content) for name, content in sorted(files.items())}}
    write_whole(folder / RECORD, json.dumps(record, indent=1).encode())
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / name, content)


def _written_earlier(folder: Path) -> set[Path]:
    if not (folder / RECORD).exists():
        return set()
    try:
        digests = dict(json.loads((folder / RECORD).read_bytes())["files"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / RECORD}: is not the record of an earlier site; name another folder") from None
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if not path.is_symlink()}
    listed = {name: path for name, path in present.items() if name in digests and path.is_file()}
    return {path for name, path in listed.items() if _digest(path.read_bytes()) == digests[name]}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
