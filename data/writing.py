"""Every result is written here, so that a file is always either the old one or the whole new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from data.errors import InputError


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """An empty file beside `path`, which takes its name if the block ends well. A link is replaced, not followed."""
    check_writable(path)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # what a killed process left
        partial.touch(exist_ok=False)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror or error})") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def check_writable(path: Path) -> None:
    """A command calls this before a long wait, too."""
    if (path.exists() and not path.is_file()) or path.parent == Path("/dev"):  # /dev/stdout may lead to a file
        raise InputError(f"{path}: cannot be written (it is a {'folder' if path.is_dir() else 'device'}; name a file)")
    if not path.parent.is_dir():
        raise InputError(f"{path}: cannot be written (its folder does not exist)")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: cannot be written (its folder is read-only)")


@contextmanager
def locked(folder: Path, busy: str) -> Iterator[None]:
    """Make the folder, and keep other processes out for the length of the block. `busy` is what they are told."""
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / ".lock").is_symlink():  # locking would make or empty the file that it leads to
            (folder / ".lock").unlink()
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder}: {busy}") from None
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror or error})") from None
    try:
        yield
    finally:
        lock.release()
