"""Look at the user's line of code, to give the right message in the right place."""

import dis
import sys
import warnings
from types import FrameType

_LIBRARIES = ("nn", "numpy", "copy")


def warn(message: str) -> None:
    """Warn at the user's line. Python shows a message once for each line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and module_of(frame).partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    if not module_of(frame).startswith("matplotlib"):  # a plot needs only the values
        warnings.warn(message, stacklevel=level)


def module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


def instruction(frame: FrameType) -> tuple[str, int]:
    """Return the bytecode instruction that the frame is running, and its argument.

    Python calls one method for both `a == b` and `a in [b]`, and one for both
    `for row in t` and `a, b = t`. Only the instruction shows which was written.
    """
    code, place = frame.f_code.co_code, frame.f_lasti
    return dis.opname[code[place]], code[place + 1]
