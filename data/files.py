"""Bytes become text here and nowhere else, so every reader accepts and refuses the same files."""

import gzip
import io
import json
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

from data.errors import InputError, refusing

MAX_MEGABYTES = 200  # of unpacked text; the readers of larger files pass their own limit

PARQUET, WORKBOOK, _OLD_WORKBOOK = "a Parquet file", "a workbook or an archive", "an old or a locked workbook"
_FIRST_BYTES = {b"PAR1\x15": PARQUET, b"PK\x03\x04": WORKBOOK, b"\xd0\xcf\x11\xe0": _OLD_WORKBOOK}
_NOT_UTF8 = "is not UTF-8 text; save it as UTF-8 (from a spreadsheet, as 'CSV UTF-8')"


def from_system(text: str, errors: str = "replace") -> str:
    """An argument or a file's name. Python keeps the bytes that the locale cannot decode; here they are UTF-8."""
    return re.sub("[\udc80-\udcff]+", lambda kept: kept[0].encode(errors="surrogateescape").decode(errors=errors), text)


def expand_home(path: str | Path) -> Path:
    """~ is the home folder, also where no shell has replaced it: in Python, on Windows, and in --flag=~/file."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path's own raises for a name like ~old.csv


def find(folder: Path, patterns: Sequence[str]) -> Path | None:
    """The file in `folder`, or one folder down, that matches the earliest pattern. It may be gzipped."""
    for pattern in patterns:
        for form in (pattern, f"{pattern}.gz", f"*/{pattern}", f"*/{pattern}.gz"):
            if found := sorted(folder.glob(form)):
                if len(found) > 1:
                    raise InputError(f"{folder}: holds both {found[0]} and {found[1]}; name the folder of one")
                return found[0]
    return None


def binary_kind(path: Path) -> str | None:
    """What the first bytes say that a file is, if it is one of a few that are not text. A zip is opened by its name."""
    with suppress(OSError, ValueError):  # `open_text` says what is wrong
        if path.is_file() and path.suffix.lower() != ".zip":
            with path.open("rb") as file:
                start = file.read(8)
            return next((kind for magic, kind in _FIRST_BYTES.items() if start.startswith(magic)), None)
    return None


def check_size(source: Path | str, size: int, megabytes: int = MAX_MEGABYTES) -> None:
    if size > megabytes * 10**6:
        raise InputError(f"{source}: holds more than the limit of {megabytes} MB of text")


@contextmanager
def open_text(path: Path, members: Sequence[str] = (), megabytes: int = MAX_MEGABYTES) -> Iterator[TextIO]:
    """A UTF-8 file, plain or gzipped, or an archive's member that matches the earliest pattern in `members`."""
    try:
        if path.is_dir() or path.is_char_device():  # a device may never end
            raise InputError(f"{path}: is a {'folder' if path.is_dir() else 'device'}; name a file")
        if (kind := binary_kind(path)) and not path.name.lower().endswith((".gz", ".tgz")):
            remedy = "; save it as .xlsx, with no password" if kind == _OLD_WORKBOOK else ", and text is needed here"
            raise InputError(f"{path}: is {kind}{remedy}")
        with ExitStack() as stack:
            stream, size = _open_bytes(path, members, megabytes * 10**6, stack)
            check_size(path, size, megabytes)
            yield stack.enter_context(io.TextIOWrapper(stream, encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder") from None
    except UnicodeEncodeError:  # a path that a run recorded under another locale
        raise InputError(f"{path}: this locale cannot spell the name; set PYTHONUTF8=1") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: {_NOT_UTF8}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, tarfile.TarError) as error:
        raise InputError(f"{path}: is cut off, damaged or not the archive that its name says ({error})") from None
    except (OSError, RuntimeError) as error:  # zipfile raises RuntimeError for a password or an unknown compression
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from None


def read_text(path: Path, members: Sequence[str] = (), megabytes: int = MAX_MEGABYTES) -> str:
    """The whole of what `open_text` opens, with every line ending as \\n."""
    with open_text(path, members, megabytes) as stream:
        try:
            text = stream.read().replace("\n\ufeff", "\n")  # files that were joined keep each one's byte-order mark
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}: line {line}: {_NOT_UTF8}") from None
    if "\0" in text:  # valid UTF-8, but only ever seen in UTF-16 and in binary files
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}: line {line}: holds a NUL character, so it {_NOT_UTF8}")
    if not text or text.isspace():
        raise InputError(f"{path}: is empty")
    return text


def read_json(path: Path, members: Sequence[str] = (), megabytes: int = MAX_MEGABYTES, **options: Any) -> Any:
    """The `options` are those of `json.loads`."""
    with refusing(f"{path}: is not JSON, or is cut off", ValueError, RecursionError):
        return json.loads(read_text(path, members, megabytes), **options)


def read_part(path: Path, patterns: Sequence[str], expected: str, megabytes: int = MAX_MEGABYTES) -> list[str]:
    """The lines of one file of a data set, from its archive or from the folder that this unpacks to."""
    source = find(path, patterns) if path.is_dir() else path
    if source is None or (path.is_file() and not path.name.lower().endswith((".tar.gz", ".tgz", ".zip"))):
        raise InputError(f"{path}: expected {expected}")
    return read_text(source, patterns, megabytes).rstrip().split("\n")


def _open_bytes(path: Path, members: Sequence[str], limit: int, stack: ExitStack) -> tuple[Any, int]:
    """A stream of the unpacked bytes, and their number, which is counted no further than just past `limit`."""
    name = path.name.lower()
    if name.endswith(".zip"):
        archive = stack.enter_context(zipfile.ZipFile(path))
        member = _choose(path, archive.namelist(), members)
        return archive.open(member), archive.getinfo(member).file_size
    if not name.endswith((".gz", ".tgz")):
        return stack.enter_context(path.open("rb")), path.stat().st_size
    stream = stack.enter_context(gzip.open(path))  # noqa: SIM115
    size = stream.seek(limit + 1)  # gzip states no reliable size, so unpack once and keep nothing
    stream.seek(0)
    if size > limit or not name.endswith((".tar.gz", ".tgz")):
        return stream, size
    tar = stack.enter_context(tarfile.TarFile(fileobj=stream))
    member = _choose(path, [entry.name for entry in tar if entry.isfile()], members)
    return tar.extractfile(member), tar.getmember(member).size


def _choose(archive: Path, names: list[str], patterns: Sequence[str]) -> str:
    paths = {name: PurePosixPath(name.replace("\\", "/")) for name in names}  # PowerShell has written backslashes
    for pattern in patterns:
        if found := [name for name in names if paths[name].match(pattern) and not paths[name].match("._*")]:  # macOS's
            if len(found) > 1:
                raise InputError(f"{archive}: holds both {found[0]!r} and {found[1]!r}; unpack the one to use")
            return found[0]
    raise InputError(f"{archive}: holds no {patterns[-1]}" if patterns else f"{archive}: is an archive; unpack it")
