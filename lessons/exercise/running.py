"""Run an answer on one set of inputs. Under `grade`, this is the only part of a check that runs in the sandbox.

So nothing here sees the right answer, and all that is returned is plain data.
"""

import copy
import inspect
import io
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stdout, suppress
from typing import Any, NamedTuple

import numpy as np

from lessons.exercise import calls, errors
from lessons.exercise.plain import plain
from lessons.exercise.results import parts

Names = dict[str, Any]  # the global names of a notebook
Ask = Callable[..., Any]  # ask(f, *arguments) calls f(names, *arguments), in the process that has the student's names


class Outcome(NamedTuple):
    """What one answer did with one set of inputs."""

    result: Any = None
    changed_inputs: Sequence[int] = ()  # the places of the arguments in which it changed an array
    error: str = ""
    line: errors.Line | None = None  # where the student's code raised that error
    borrowed: str = ""  # what to say, if it ran code that it may not

    @property
    def values(self) -> list[np.ndarray]:
        return [np.asarray(part) for _, part in parts(self.result)]


def attempt(use: Callable, answer: Any, inputs: tuple, checker: Sequence[str] | None = None) -> Outcome:
    """For a student's answer, `checker` names the modules whose lines are not the student's."""
    given = copy.deepcopy(inputs)
    try:
        with warnings.catch_warnings(action="ignore"):  # an overflow shows in the values
            result = plain(use(answer, *given))
    except (Exception, SystemExit) as error:
        line = None if checker is None else errors.students_line(error, checker)
        return Outcome(error=errors.in_words(error), line=line)
    return Outcome(result, [place for place, pair in enumerate(zip(inputs, given)) if _an_array_changed(*pair)])


def _an_array_changed(before: Any, after: Any) -> bool:
    pairs = [(old, new) for (_, old), (_, new) in zip(parts(before), parts(after)) if isinstance(old, np.ndarray)]
    return any(old.tobytes() != np.asarray(new).tobytes() for old, new in pairs)


def examine(
    names: Names, name: str, use: Callable, forbidden: Sequence[str], checker: calls.Checker, inputs: tuple, mode: str
) -> Outcome:
    """In the modes "quiet" and "strict", what the answer prints is hidden. "strict" stops at NumPy's first warning."""
    answer = names[name]
    others = [module for module in checker if module != getattr(answer, "__module__", None)]  # a teacher may try one
    quiet = redirect_stdout(io.StringIO()) if mode else nullcontext()
    with quiet, np.errstate(all="raise" if mode == "strict" else None, under="ignore"), calls.watched() as called:
        outcome = attempt(use, answer, inputs, others)
    return outcome._replace(borrowed=calls.borrowed(called, forbidden, checker))


def look_up(names: Names, name: str) -> tuple[bool, bool, list[str]]:
    """Whether there is an answer, whether it can be called, and its parameters."""
    answer = names.get(name)
    return answer is not None and answer is not ..., callable(answer), parameters(answer)


def parameters(function: Any) -> list[str]:
    with suppress(TypeError, ValueError):  # not everything that can be called has a signature
        return [name for name, it in inspect.signature(function).parameters.items() if it.kind < it.VAR_POSITIONAL]
    return []
