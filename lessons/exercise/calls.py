"""Find out whose code an answer runs. Watching calls sees through aliases and helper functions."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

Calls = dict[int, tuple[CodeType, str]]  # each function's code, and the name of its module
Checker = dict[str, str]  # the modules that define an exercise: each one's file, by its name

_LESSONS = Path(__file__).resolve().parents[1]


@contextmanager
def watched() -> Iterator[Calls]:
    """Collect each Python function that runs inside this block."""
    calls: Calls = {}

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            calls[id(frame.f_code)] = frame.f_code, frame.f_globals.get("__name__", "")

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield calls
    finally:
        sys.setprofile(before)


def borrowed(calls: Calls, forbidden: Sequence[str], checker: Checker) -> str:
    """What to say if a solution or a forbidden function ran. Empty if none did.

    The check's own code runs too, such as a function among the inputs. But a file of checks gets a new module name
    each time that it is loaded, so a copy that the student has loaded is not among the `checker`'s.
    """
    files = {code.co_filename for code, module in calls.values() if module not in (*checker, "__main__")}
    for path in (Path(file) for file in files if file.endswith(".py")):
        is_a_lessons = path.name[0].isdigit() and path.resolve().parent in (_LESSONS / "checks", _LESSONS / "source")
        if is_a_lessons or str(path) in checker.values():
            return "your answer leaves the work to the course's own solution. Write it yourself."
    prefixes = tuple(f"{name}." for name in forbidden)
    for name in (f"{module}.{code.co_qualname}" for code, module in calls.values()):
        is_plumbing = name.startswith(("nn.backend.", "nn.checks."))  # nn.xp is only NumPy
        if f"{name}.".startswith(prefixes) and not is_plumbing:
            return f"your answer leaves the work to {name.removeprefix('__main__.')}. Write that part yourself."
    return ""
