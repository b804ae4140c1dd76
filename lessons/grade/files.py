"""List the files in a folder or a zip file, with those inside the students' own zip files."""

import re
import shutil
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from data.errors import InputError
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


def list_files(source: Path, scratch: Path, skip: Collection[Path]) -> list[File]:
    """Zip files are unpacked into `scratch`. The files and folders in `skip` are the teacher's own."""
    if source.is_dir():
        files = list(_walk(source, (), {path.resolve() for path in skip}))
    elif not source.exists():
        raise InputError(f"{source}: there is no such folder or zip file")
    elif source.suffix.lower() != ".zip":
        raise InputError(f"{source}: is a file; name the folder that holds the notebooks, or a zip file")
    else:
        try:
            files = _unpack(source, (), scratch, CLASS_MEGABYTES * 10**6)
        except InputError as reason:
            raise InputError(f"{source}: {reason}") from None
    return [inner for file in files for inner in _opened(file, scratch, STUDENT_MEGABYTES * 10**6, _DEEPEST)]


def is_safe(parts: tuple[str, ...]) -> bool:
    """Whether these names, joined to a folder, stay inside it on every system."""
    return not any(re.search(r'[\\/:*?"<>|\x00-\x1f]|^[. ]*$', part) for part in parts)


def _walk(folder: Path, parts: tuple[str, ...], skip: set[Path]) -> Iterator[File]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        if not parts:
            raise
        yield File((*parts, ""), None, f"the folder cannot be read ({error.strerror})")
        return
    if parts and not entries:
        yield File((*parts, ""), None, "an empty folder")
    for path in entries:
        inner = (*parts, unicodedata.normalize("NFC", from_system(path.name)))
        if _LITTER.fullmatch(path.name) or (path.exists() and path.resolve() in skip):
            continue
        if parts and path.is_symlink():  # a student's link could lead to a classmate's file, or to the teacher's
            yield File(inner, None, "it is a link")
        elif path.is_dir():
            yield from _walk(path, inner, skip)
        elif path.is_file():
            yield File(inner, path, saved=(path.stat().st_mtime,))
        else:
            yield File(inner, None, "not an ordinary file")


def _opened(file: File, scratch: Path, room: int, depth: int) -> list[File]:
    """The file, or what it holds if it is a zip file. `room` is the number of bytes that it may unpack to."""
    if not file.path or not file.name.lower().endswith(".zip"):
        return [file]
    try:
        if not depth:
            raise InputError(f"it lies inside {_DEEPEST} other zip files")
        members = _unpack(file.path, file.parts, scratch, room)
    except InputError as reason:
        return [replace(file, path=None, problem=str(reason))]
    files = []
    room -= _size(members)
    for member in members:
        inner = _opened(member, scratch, room, depth - 1)
        room -= _size(inner) if inner != [member] else 0
        files += inner
    return files or [replace(file, path=None, problem="the zip file is empty")]


def _size(files: list[File]) -> int:
    return sum(file.path.stat().st_size for file in files if file.path)


def _unpack(path: Path, parts: tuple[str, ...], scratch: Path, room: int) -> list[File]:
    """Each member is stored under a number. So no name in the zip file, such as ../x, ever reaches the disk."""
    try:
        archive = zipfile.ZipFile(path)
    except (*_ZIP_ERRORS, OSError) as error:
        raise InputError(f"it is cut off, damaged or not a zip file ({error})") from None
    with archive:
        named = [(_parts(member), member) for member in archive.infolist()]
        named = [(names, member) for names, member in named if names[-1] and not any(map(_LITTER.fullmatch, names))]
        if len(named) > _MOST_FILES:
            raise InputError(f"it holds more than {_MOST_FILES} files")
        if sum(member.file_size for _, member in named) > room:  # zipfile never reads past the size that is stated
            raise InputError(f"it unpacks to more than the limit of {room / 10**6:.0f} MB")
        folder, files = Path(tempfile.mkdtemp(dir=scratch)), []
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
    if member.flag_bits & 1:
        return "it needs a password"
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # the others unpack with no memory limit
        return "it is compressed by an unusual method"
    with target.open("wb") as copy:
        try:
            with archive.open(member) as stream:
                shutil.copyfileobj(stream, copy)
        except _ZIP_ERRORS as error:
            return f"it is damaged ({error})"
    return ""
