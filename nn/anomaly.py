"""Find the op that first makes a NaN or an infinity."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from nn.backend import Array, xp

blocks: list[None] = []  # one for each open block. All threads share it


@contextmanager
def detect_anomaly() -> Iterator[None]:
    """Check the result of every op, in both passes. This makes training slower."""
    blocks.append(None)
    try:
        with np.errstate(all="ignore"):  # NumPy's warning would only come first
            yield
    finally:
        blocks.pop()


def users_line() -> str:
    """Say where the op that is now in `record` was called, outside the engine."""
    *callers, op, _record, _here = traceback.extract_stack()
    engine = Path(__file__).parent
    outside = [frame for frame in callers if Path(frame.filename).parent != engine]
    file, number, function, code = outside[-1] if outside else op
    return f"line {number} of {Path(file).name}, in {function}: {code}"


def check(what: str, line: str, result: Array, given: Sequence[Array]) -> None:
    """Raise if the result has a NaN, or an infinity that the op was not given.

    An infinity may pass through an op, because a mask often adds −∞ on purpose.
    """
    for name, test in (("a NaN", xp.isnan), ("an infinity", xp.isinf)):
        if test(result).any():
            is_new = not any(test(x).any() for x in given)
            if is_new or name == "a NaN":
                verb = "made" if is_new else "was given"
                raise FloatingPointError(f"{what} {verb} {name}; called at {line}")
