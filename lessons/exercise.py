"""An exercise, and how an answer to it is judged: by running it beside the right answer and the usual wrong ones."""

import copy
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

NOT_ATTEMPTED = "not attempted yet."
_TRIALS = 8


@dataclass(frozen=True)
class Exercise:
    """See "Adding a lesson" in docs/teaching.md for an example of each field."""

    name: str  # also the name of the function or class that the student writes
    _: KW_ONLY
    inputs: Callable[[np.random.Generator], tuple]  # fresh arguments for one trial
    right: Callable
    slips: Mapping[str, Callable] = field(default_factory=dict)  # what to say, to an answer that behaves like this one
    results: Sequence[str] = ()  # what to call the things returned
    use: Callable = lambda answer, *inputs: answer(*inputs)  # how to get numbers out of an answer
    forbidden: Sequence[str] = ("nn", "models")  # packages, modules, classes or functions that an answer may not enter
    shortcut: Callable | None = None  # an answer that leaves the work to one of those; the tests see it refused
    rtol: float = 1e-6
    atol: float = 1e-8


class Verdict(NamedTuple):
    passed: bool
    message: str


class _Outcome(NamedTuple):
    """What one answer did with one set of inputs."""

    values: list[np.ndarray]
    error: BaseException | None
    changed_inputs: bool


def judge(exercise: Exercise, answer: Any, seed: int | None = None) -> Verdict:
    """Try the answer on random inputs, which are new at every call unless there is a seed."""
    if answer is None or answer is ...:
        return Verdict(False, NOT_ATTEMPTED)
    if not callable(answer):
        return Verdict(False, f"pass {exercise.name} itself, with no brackets after it, so that the check can call it.")
    rng = np.random.default_rng(seed)
    trials = [exercise.inputs(rng) for _ in range(_TRIALS)]
    wanted = [_attempt(exercise, exercise.right, inputs) for inputs in trials]
    for outcome in wanted:
        if outcome.error:
            raise RuntimeError(f"the right answer of the exercise {exercise.name} fails") from outcome.error
    with _calls_into(exercise.forbidden) as borrowed:
        got = [_attempt(exercise, answer, inputs) for inputs in trials]

    if all(isinstance(outcome.error, NotImplementedError) for outcome in got):
        return Verdict(False, NOT_ATTEMPTED)
    if borrowed:
        return Verdict(False, f"your answer leaves the work to {borrowed[0]}. Write that part yourself.")
    faults = [fault for ours, theirs in zip(wanted, got) if (fault := _fault(exercise, theirs, ours))]
    if faults:
        for message, slip in exercise.slips.items():
            if all(_alike(exercise, theirs, _attempt(exercise, slip, inputs)) for inputs, theirs in zip(trials, got)):
                return Verdict(False, message)
        sometimes = f" It was right on {_TRIALS - len(faults)} of {_TRIALS} inputs." if len(faults) < _TRIALS else ""
        return Verdict(False, faults[0] + sometimes)
    if any(outcome.changed_inputs for outcome in got) and not any(outcome.changed_inputs for outcome in wanted):
        return Verdict(
            False,
            "the values are right, but your answer changes an array that it was given, and the caller still needs it."
            " `x *= 2` changes the caller's array; `x = x * 2` makes a new one.",
        )
    return Verdict(True, f"right on {_TRIALS} random inputs.")


def _attempt(exercise: Exercise, answer: Callable, inputs: tuple) -> _Outcome:
    given = copy.deepcopy(inputs)
    try:
        with warnings.catch_warnings(action="ignore"):  # an overflow shows in the values
            values = [np.array(part) for part in _parts(exercise.use(answer, *given))]
    except (Exception, SystemExit) as error:
        return _Outcome([], error, False)
    arrays = [(before, after) for before, after in zip(_parts(inputs), _parts(given)) if isinstance(before, np.ndarray)]
    return _Outcome(values, None, any(before.tobytes() != np.asarray(after).tobytes() for before, after in arrays))


def _parts(value: Any) -> list[Any]:
    """The arrays and numbers inside any nest of tuples, lists and dicts."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    return [part for item in value for part in _parts(item)] if isinstance(value, tuple | list) else [value]


def _alike(exercise: Exercise, got: _Outcome, other: _Outcome) -> bool:
    if got.error or other.error:
        return repr(got.error) == repr(other.error)
    return not _fault(exercise, got, other)


def _fault(exercise: Exercise, got: _Outcome, wanted: _Outcome) -> str:
    """The first difference, in words. Empty if there is none."""
    if got.error:
        return f"your answer raised {type(got.error).__name__}: {got.error}"
    if len(got.values) == 1 and got.values[0].tolist() is None:
        return "your answer returned None. Is the `return` missing?"
    if len(got.values) != len(wanted.values):
        names = f" ({', '.join(exercise.results)})" if exercise.results else ""
        return f"your answer returned {len(got.values)} value(s), but should return {len(wanted.values)}{names}."
    for number, (theirs, ours) in enumerate(zip(got.values, wanted.values)):
        unnamed = "the result" if len(wanted.values) == 1 else f"result {number + 1}"
        name = exercise.results[number] if len(exercise.results) == len(wanted.values) else unnamed
        if theirs.shape != ours.shape:
            return f"{name} has shape {theirs.shape}, but should have shape {ours.shape}."
        if ours.dtype.kind not in "biuf" or theirs.dtype.kind not in "biuf":
            if theirs.tolist() != ours.tolist():
                return f"{name} is {theirs.tolist()!r:.60}, but should be {ours.tolist()!r:.60}."
            continue
        wrong = ~np.isclose(theirs, ours, exercise.rtol, exercise.atol, equal_nan=True)
        if wrong.any():
            index = tuple(np.argwhere(wrong)[0].tolist())
            place = f"{name}{list(index)}" if index else name
            share = f" ({wrong.sum()} of its {wrong.size} elements differ)" if index else ""
            return f"{place} is {theirs[index]:.8g}, but should be {ours[index]:.8g}{share}."
    return ""


@contextmanager
def _calls_into(forbidden: Sequence[str]) -> Iterator[list[str]]:
    """List the forbidden functions that run inside this block. Watching calls sees through aliases and helpers."""
    prefixes = tuple(f"{name}." for name in forbidden)
    calls: list[str] = []

    def watch(frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            name = f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}"
            is_plumbing = name.startswith(("nn.backend.", "nn.checks."))  # nn.xp is only NumPy
            if f"{name}.".startswith(prefixes) and not is_plumbing:
                calls.append(name.removeprefix("__main__."))  # __main__ is the notebook

    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield calls
    finally:
        sys.setprofile(before)
