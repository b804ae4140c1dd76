"""List the files in a folder or a zip file, with those inside the students' own zip files."""

import os
import re
import shutil
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from data.errors import InputError, refusing
from data.files import from_system

CLASS_MEGABYTES = 2000  # unpacked
STUDENT_MEGABYTES = 200  # one student's zip file, unpacked, with the zip files inside it
_MOST_FILES = 20_000  # in one zip file
_DEEPEST = 3  # zip files inside each other

# Files and folders that programs leave behind, and that hold no work
_LITTER = re.compile(r"__MACOSX|__pycache__|\.DS_Store|Thumbs\.db|\.git|\.venv|site-packages|\._.*")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


@dataclass(frozen=True)
class File:
    parts: tuple[str, ...]  # its path among the submissions; a zip file counts as a folder
    path: Path | None  # where its bytes are. None if there is a problem
    problem: str = ""
    saved: tuple[float, ...] = ()  # sorts from old to new
    own_parts: tuple[str, ...] = ()  # its path as the student named it, once the student is known

    @property
    def name(self) -> str:
        return "/".join(self.parts)


@dataclass
class _Room:
    """Where a zip file and those inside it are unpacked."""

    scratch: Path
    size: int  # the bytes that are left for them


def list_files(source: Path, scratch: Path, skip: Collection[Path]) -> list[File]:
    """Zip files are unpacked into `scratch`. The files and folders in `skip` are the teacher's own."""
    if source.is_dir():
        files = list(_walk(source, (), {path.resolve() for path in skip}))
    elif not source.exists() or source.suffix.lower() != ".zip":
        raise InputError(f"{source}: there is no such folder or zip file; name the folder that holds the notebooks")
    else:
        try:
            files = _unpack(source, (), _Room(scratch, CLASS_MEGABYTES * 10**6))
        except InputError as reason:
            raise InputError(f"{source}: {reason}") from None
    return [inner for file in files for inner in _opened(file, _Room(scratch, STUDENT_MEGABYTES * 10**6), _DEEPEST)]


def is_safe(parts: tuple[str, ...]) -> bool:
    """Whether these names, joined to a folder, stay inside it on every system."""
    return not any(re.search(r'[\\/:*?"<>|\x00-\x1f]|^[. ]*$', part) for part in parts)


def _walk(folder: Path, parts: tuple[str, ...], skip: set[Path]) -> Iterator[File]:
    if not (entries := sorted(folder.iterdir())) and parts:
        yield File((*parts, ""), None, "an empty folder")
    for path in entries:
        inner = (*parts, unicodedata.normalize("NFC", from_system(path.name)))
        if _LITTER.fullmatch(path.name) or (path.exists() and path.resolve() in skip):
            continue
        if parts and path.is_symlink():  # a student's link could lead to a classmate's file, or to the teacher's
            yield File(inner, None, "it is a link")
        elif path.is_dir() and os.access(path, os.R_OK | os.X_OK):
            yield from _walk(path, inner, skip)
        elif path.is_file() and os.access(path, os.R_OK):
            yield File(inner, path, saved=(path.stat().st_mtime,))
        else:
            yield File(inner, None, "it cannot be read, or is not an ordinary file")


def _opened(file: File, room: _Room, depth: int) -> list[File]:
    """The file, or what it holds if it is a zip file."""
    if not file.path or not file.name.lower().endswith(".zip"):
        return [file]
    try:
        if not depth:
            raise InputError(f"it lies inside {_DEEPEST} other zip files")
        members = _unpack(file.path, file.parts, room)
    except InputError as reason:
        return [replace(file, path=None, problem=str(reason))]
    files = [inner for member in members for inner in _opened(member, room, depth - 1)]
    return files or [replace(file, path=None, problem="the zip file is empty")]


def _unpack(path: Path, parts: tuple[str, ...], room: _Room) -> list[File]:
    """Each member is stored under a number. So no name in the zip file, such as ../x, ever reaches the disk."""
    with refusing("it is cut off, damaged or not a zip file", *_ZIP_ERRORS, OSError):
        archive = zipfile.ZipFile(path)
    with archive:
        named = [(_parts(member), member) for member in archive.infolist()]
        named = [(names, member) for names, member in named if names[-1] and not any(map(_LITTER.fullmatch, names))]
        if len(named) > _MOST_FILES:
            raise InputError(f"it holds more than {_MOST_FILES} files")
        # zipfile never reads past the size that is stated.
        if (size := sum(member.file_size for _, member in named)) > room.size:
            raise InputError(f"it unpacks to more than the limit of {room.size / 10**6:.0f} MB")
        room.size -= size
        folder, files = Path(tempfile.mkdtemp(dir=room.scratch)), []
        for number, (names, member) in enumerate(named):
            target = folder / str(number)
            if ".." in names or not names[0] or re.fullmatch("[A-Za-z]:", names[0]):
                problem = f"its path, {'/'.join(names)}, leads out of the zip file"
            else:
                problem = _extract(archive, member, target)
            inside = [name for name in names if name not in ("", ".", "..")] or ["(no name)"]
            files.append(File((*parts, *inside), None if problem else target, problem, member.date_time))
    return files


def _parts(member: zipfile.ZipInfo) -> list[str]:
    return unicodedata.normalize("NFC", member.filename).replace("\\", "/").split("/")  # PowerShell has written \


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> str:
    """Write one member, or else say why that is not possible."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack with no memory limit
        return "it is compressed by an unusual method"
    try:
        with archive.open(member) as stream, target.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    except _ZIP_ERRORS:
        return "it is damaged, or needs a password"
    return ""
