"""What an exercise is, and how an answer is run on its inputs and compared with the right one."""

import copy
import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lessons.exercise import calls, results

RANDOM_TRIALS = 8


def call_directly(answer: Callable, *inputs: Any) -> Any:
    return answer(*inputs)


@dataclass(frozen=True)
class Exercise:
    """See "The checks" in docs/writing-lessons.md for an example of each field."""

    name: str  # also the name of the function or class that the student writes
    _: KW_ONLY
    inputs: Callable[[np.random.Generator], tuple]  # fresh arguments for one trial
    edge_cases: Callable[[np.random.Generator], Sequence[tuple]] = lambda rng: []  # tried in every check as well
    right: Any  # a function or a class; with `use`, it may be a module
    slips: Mapping[str, Any] = field(default_factory=dict)  # what to say, to an answer that behaves like this one
    results: Sequence[str] = ()  # what to call the things returned
    use: Callable = call_directly  # how to get numbers out of an answer
    forbidden: Sequence[str] = ("nn", "models")  # packages, modules, classes or functions that an answer may not enter
    shortcut: Callable | None = None  # an answer that leaves the work to one of those; the tests see it refused
    rtol: float = 1e-6
    atol: float = 1e-8


class Outcome(NamedTuple):
    """What one answer did with one set of inputs."""

    result: Any
    values: list[np.ndarray]  # the parts of the result
    error: BaseException | None
    changed_inputs: list[int]  # the places of the arguments in which it changed an array


class Trial(NamedTuple):
    inputs: tuple
    wanted: Outcome
    got: Outcome


def draw(exercise: Exercise, rng: np.random.Generator) -> list[tuple]:
    return [*(exercise.inputs(rng) for _ in range(RANDOM_TRIALS)), *exercise.edge_cases(rng)]


def attempt(exercise: Exercise, answer: Any, inputs: tuple, wanted: Outcome | None = None) -> Outcome:
    given = copy.deepcopy(inputs)
    try:
        with warnings.catch_warnings(action="ignore"):  # an overflow shows in the values
            result = exercise.use(answer, *given)
            result = results.in_containers_of(wanted.result, result) if wanted else result
            values = [np.array(part) for _, part in results.parts(result)]
    except (Exception, SystemExit) as error:
        return Outcome(None, [], error, [])
    changed = [place for place, pair in enumerate(zip(inputs, given)) if _an_array_changed(*pair)]
    return Outcome(result, values, None, changed)


def _an_array_changed(before: Any, after: Any) -> bool:
    return any(
        isinstance(old, np.ndarray) and old.tobytes() != np.asarray(new).tobytes()
        for (_, old), (_, new) in zip(results.parts(before), results.parts(after))
    )


def result_names(exercise: Exercise, wanted: Outcome) -> list[str]:
    if len(exercise.results) == len(wanted.values):
        return list(exercise.results)
    return [f"the result{path}" for path, _ in results.parts(wanted.result)]


def compare(exercise: Exercise, got: Outcome, wanted: Outcome) -> dict[str, str]:
    """For each result, how it differs, or "" if it is right. Empty if the results cannot be paired."""
    if got.error or len(got.values) != len(wanted.values):
        return {}
    found: dict[str, str] = {}
    for name, theirs, ours in zip(result_names(exercise, wanted), got.values, wanted.values):
        found[name] = found.get(name) or results.difference(name, theirs, ours, exercise.rtol, exercise.atol)
    return found


def first_fault(exercise: Exercise, got: Outcome, wanted: Outcome) -> str:
    """The first difference, in one line. Empty if there is none."""
    if got.error:
        return f"your answer raised {type(got.error).__name__}: {' '.join(str(got.error).split()):.240}"
    if got.result is None and wanted.result is not None:
        return "your answer returned None. Is the `return` missing?"
    if len(got.values) != len(wanted.values):
        names = f" ({', '.join(exercise.results)})" if exercise.results else ""
        return f"your answer returned {len(got.values)} value(s), but should return {len(wanted.values)}{names}."
    return next(filter(None, compare(exercise, got, wanted).values()), "")


def known_slip(exercise: Exercise, trials: list[Trial]) -> str:
    """The message of a slip that goes wrong on these trials exactly as the answer does. Empty if there is none."""

    def alike(got: Outcome, other: Outcome) -> bool:
        return (
            repr(got.error) == repr(other.error) if got.error or other.error else not first_fault(exercise, got, other)
        )

    if any(first_fault(exercise, trial.got, trial.wanted) for trial in trials):
        for message, slip in exercise.slips.items():
            if all(alike(got, attempt(exercise, slip, inputs, wanted)) for inputs, wanted, got in trials):
                return message
    return ""


def own_names(exercise: Exercise) -> list[calls.Names]:
    """The global names of the files that define the exercise."""
    functions = exercise.inputs, exercise.edge_cases, exercise.use, exercise.right, *exercise.slips.values()
    return [function.__globals__ for function in functions if inspect.isfunction(function)]
