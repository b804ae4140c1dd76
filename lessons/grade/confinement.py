"""What a student's code can see: a read-only Python and course, and one folder of its own. bubblewrap enforces it."""

import os
import shutil
import sys
from pathlib import Path

from data.errors import InputError

_COURSE = Path(__file__).resolve().parents[2]
_SOLUTIONS = [_COURSE / "lessons" / "checks", _COURSE / "lessons" / "source"]
_SYSTEM = ["/usr/bin", "/usr/lib", "/usr/lib64", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"]
_SETTINGS = {"MPLBACKEND": "Agg", "PYTHONBREAKPOINT": "0", "PYTHONUTF8": "1"}
_SETTINGS |= {"PIP_NO_INDEX": "1", "HF_HUB_OFFLINE": "1"}
_SETTINGS |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")  # one core for each


def command(scratch: Path, confined: bool) -> tuple[list[str], dict[str, str]]:
    """The words and the environment that start the runner. It works in `scratch`/work, and `scratch` is its home."""
    runner = [sys.executable, "-P", str(_COURSE / "lessons" / "grade" / "runner.py")]
    path = [str(_COURSE), *_packages()] if str(_COURSE) not in _packages() else _packages()
    home = "/tmp" if confined else str(scratch)
    settings = _SETTINGS | {"PYTHONPATH": os.pathsep.join(path)}
    settings |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), home)
    if not confined:
        return runner, os.environ | settings

    if not (bubblewrap := shutil.which("bwrap")):
        raise InputError("it is not installed")
    # No network, no other process and no privilege. When the runner or the grader ends, so does every process inside.
    words = [bubblewrap, "--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--as-pid-1"]
    words += ["--proc", "/proc", "--dev", "/dev", "--bind", str(scratch), home, "--bind", str(scratch), "/dev/shm"]
    hidden = []
    for folder in _readable():  # one folder may have two names, such as lib and lib64
        words += ["--ro-bind-try", str(folder), str(folder)]
        hidden += [folder / it.relative_to(folder.resolve()) for it in _SOLUTIONS if folder.resolve() in it.parents]
    words += [word for folder in set(hidden) for word in ("--tmpfs", str(folder))]
    words += ["--ro-bind", *[str(_SOLUTIONS[0] / "__init__.py")] * 2]  # a private exercise's notebook imports it
    words += [word for folder in [*hidden, "/dev", "/"] for word in ("--remount-ro", str(folder))]
    return [*words, "--chdir", f"{home}/work", *runner], settings | {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"}


def can_read(path: Path) -> bool:
    """Whether confined code could read a file that lies here."""
    above = {path.resolve(), *path.resolve().parents}
    return bool(above & {folder.resolve() for folder in _readable()}) and not above & set(_SOLUTIONS)


def _readable() -> list[Path]:
    """Only parts of each Python's folder and of the course's, since a teacher may keep other files there."""
    pythons = {Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parents[1]}
    parts = [python / part for python in pythons for part in ("bin", "lib", "lib64", "pyvenv.cfg")]
    course = [_COURSE / package for package in ("nn", "data", "models", "lessons")]
    return sorted({*map(Path, _SYSTEM + _packages()), *parts, *course})


def _packages() -> list[str]:
    return [str(Path(entry).resolve()) for entry in sys.path if entry.endswith("-packages")]
