"""Every result is written here, so that a file is always either the old one or the whole new one.

`write_output` is for a file that a user named, and never loses what was there. `write_whole` is for a run's own files.
"""

import csv
import io
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from data.errors import InputError

_STDOUT = Path("/dev/stdout")  # a table may be piped on; there is no old file to keep
WAITS = (0.05, 0.1, 0.25, 0.5, 1, 2, 3, 3)  # seconds between the attempts at a file that another program holds


def write_output(path: Path, content: bytes) -> None:
    """Write a user's file. If `a.csv` holds something else, that is kept as `a.old-1.csv`, and a line says so."""
    if path == _STDOUT or not _is_own_file(path):
        return write_whole(path, content)
    with replacing(path) as partial:
        partial.write_bytes(content)
        if (old := path.read_bytes()) not in (content, b""):
            names = (path.with_name(f"{path.stem}.old-{number}{path.suffix}") for number in count(1))
            kept = next(name for name in names if not os.path.lexists(name))
            with replacing(kept, like=path) as copy:
                copy.write_bytes(old)
            print(f"{path} held something else, which is now in {kept.name}.", file=sys.stderr)


def write_whole(path: Path, content: bytes) -> None:
    """Replace what was there."""
    with nullcontext(path) if path == _STDOUT else replacing(path) as partial:
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path, like: Path | None = None) -> Iterator[Path]:
    """An empty file beside `path`, which takes its name if the block ends well. A link is replaced, not followed.

    The file gets the permissions of the old one, or of `like`.
    """
    check_writable(path)
    if path == _STDOUT:
        raise InputError(f"{path}: cannot be written (it is a device; name a file)")
    partial, like = path.with_name(f".{path.name}.partial"), like or path
    try:
        _retry(lambda: partial.unlink(missing_ok=True))  # what a killed process left
        partial.touch(0o600 if _is_own_file(like) else 0o666, exist_ok=False)  # what is private stays so meanwhile
        mode = (like if _is_own_file(like) else partial).stat().st_mode & 0o777
        yield partial
        _retry(lambda: _flush(partial))
        with suppress(PermissionError):  # a memory stick may have no permissions
            partial.chmod(mode)
        _retry(lambda: partial.replace(path))
    except OSError as error:
        advice = "; close it in any program that has it open" if isinstance(error, PermissionError) else ""
        raise InputError(f"{path}: cannot be written ({error.strerror or error}){advice}") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _is_own_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _retry(action: Callable[[], object]) -> object:
    """On Windows, a virus scanner or a backup program often holds a new file for a moment."""
    for seconds in WAITS:
        with suppress(PermissionError):
            return action()
        time.sleep(seconds)
    return action()


def check_writable(path: Path) -> None:
    """A command calls this before a long wait, too."""
    if path == _STDOUT:
        return
    if (path.exists() and not path.is_file()) or path.parent == Path("/dev"):  # /dev/stderr may lead to a file
        raise InputError(f"{path}: cannot be written (it is a {'folder' if path.is_dir() else 'device'}; name a file)")
    if not path.parent.is_dir():
        raise InputError(f"{path}: cannot be written (its folder does not exist)")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: cannot be written (its folder is read-only)")


def check_folder_writable(folder: Path) -> None:
    """For a folder that may not exist yet. Nothing is made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{folder}: cannot be written ({nearest} is a file)")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{folder}: cannot be written ({nearest} is read-only)")


@contextmanager
def locked(folder: Path, busy: str) -> Iterator[None]:
    """Make the folder, and keep other processes out for the length of the block. `busy` is what they are told."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / ".lock").is_symlink():  # locking would make or empty the file that it leads to
            (folder / ".lock").unlink()
        held = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"{folder}: {busy}") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror or error})") from None
    with held:
        yield


def write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    write_output(path, as_csv(rows))


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """A CSV file in which a spreadsheet runs no cell. All are quoted, since some programs split at a semicolon too."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([_as_text(str(cell)) for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the byte-order mark


def _as_text(cell: str) -> str:
    """Spreadsheets run a cell that starts with = + - or @, unless it is a number or an apostrophe comes first."""
    is_formula = re.match(r"\s*[-=+@－＝＋＠]", cell) and not re.fullmatch(r"[+-](?:[0-9]*[.,])?[0-9]+", cell)
    return f"'{cell}" if is_formula else cell


def unescaped(cell: str) -> str:
    """A cell without the apostrophe that `as_csv` put before it."""
    return cell[1:] if cell.startswith("'") and _as_text(cell[1:]) == cell else cell
