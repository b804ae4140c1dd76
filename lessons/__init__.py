"""The course: its notebooks, the checks of their exercises, whole examples, and the commands for teachers."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lessons.checks import check
    from lessons.engine import check_engine
    from lessons.exercise import Exercise
    from lessons.publish.listing import show
    from lessons.publish.notebooks import solution

__all__ = ["Exercise", "check", "check_engine", "show", "solution"]
_MODULES = {
    "Exercise": "exercise",
    "check": "checks",
    "check_engine": "engine",
    "show": "publish.listing",
    "solution": "publish.notebooks",
}

# In a cell, `!python` must be the notebook's own Python, even if Jupyter's environment was never activated.
if "ipykernel" in sys.modules:
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])


def __getattr__(name: str) -> Any:
    """Import these names when they are first used, so that an example loads only the code that it needs."""
    if name not in _MODULES:
        raise AttributeError(f"module 'lessons' has no attribute {name!r}")
    return getattr(import_module(f"lessons.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
