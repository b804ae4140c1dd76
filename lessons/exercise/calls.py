"""Find out whose code an answer runs. Watching calls sees through aliases and helper functions."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

Names = dict[str, Any]  # the global names of a module or a notebook
Calls = dict[int, tuple[CodeType, Names]]

_LESSONS = Path(__file__).resolve().parents[1]


@contextmanager
def watched() -> Iterator[Calls]:
    """Collect each Python function that runs inside this block."""
    calls: Calls = {}

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            calls[id(frame.f_code)] = frame.f_code, frame.f_globals

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield calls
    finally:
        sys.setprofile(before)


def forbidden_call(calls: Calls, forbidden: Sequence[str]) -> str:
    """The dotted name of the first forbidden function that ran. Empty if none did."""
    prefixes = tuple(f"{name}." for name in forbidden)
    for code, names in calls.values():
        name = f"{names.get('__name__')}.{code.co_qualname}"
        is_plumbing = name.startswith(("nn.backend.", "nn.checks."))  # nn.xp is only NumPy
        if f"{name}.".startswith(prefixes) and not is_plumbing:
            return name.removeprefix("__main__.")  # __main__ is the notebook
    return ""


def ran_a_solution(calls: Calls, own: Sequence[Names]) -> bool:
    """Whether code ran that the student took from a file of checks, or from a lesson's source.

    The check's own code runs too, such as a function among the inputs. But each check loads its file again, so that
    code has the `own` global names, and a copy that the student has loaded has other ones.
    """
    allowed = {id(names) for names in [*own, vars(sys.modules["__main__"])]}
    own_files = {Path(names["__file__"]).resolve() for names in own if "__file__" in names}
    files = {code.co_filename for code, names in calls.values() if id(names) not in allowed}
    return any(
        path in own_files or (path.parent in (_LESSONS / "checks", _LESSONS / "source") and path.name[0].isdigit())
        for path in (Path(file).resolve() for file in files if file.endswith(".py"))
    )
