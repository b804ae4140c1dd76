"""What an exercise is, and how an answer is run on its inputs and compared with the right one."""

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lessons.exercise import results
from lessons.exercise.errors import Line
from lessons.exercise.running import Ask, Outcome, attempt, examine, parameters

RANDOM_TRIALS = 8


@dataclass(frozen=True)
class Exercise:
    """See "The checks" in docs/teaching.md for an example of each field."""

    name: str  # also the name of the function or class that the student writes
    _: KW_ONLY
    inputs: Callable[[np.random.Generator], tuple]  # fresh arguments for one trial
    edge_cases: Callable[[np.random.Generator], Sequence[tuple]] = lambda rng: []  # tried in every check as well
    right: Any  # a function or a class; with `use`, it may be a module
    slips: Mapping[str, Any] = field(default_factory=dict)  # what to say, to an answer that behaves like this one
    results: Sequence[str] = ()  # what to call the things returned
    use: Callable = operator.call  # how to get numbers out of an answer
    forbidden: Sequence[str] = ("nn", "models")  # packages, modules, classes or functions that an answer may not enter
    shortcut: Callable | None = None  # an answer that leaves the work to one of those; the tests see it refused
    rtol: float = 1e-6
    atol: float = 1e-8


class Trial(NamedTuple):
    arguments: dict[str, Any]  # the inputs, under the student's names for them or else under the check's
    wanted: Outcome
    got: Outcome

    @property
    def inputs(self) -> tuple:
        return tuple(self.arguments.values())


class Answer(NamedTuple):
    """The student's answer to an exercise. It may be in another process."""

    exercise: Exercise
    ask: Ask
    parameters: list[str]

    def run(self, inputs: tuple, wanted: Outcome, mode: str = "") -> Trial:
        exercise, use = self.exercise, self.exercise.use
        functions = exercise.inputs, exercise.edge_cases, use, exercise.right, *exercise.slips.values()
        modules = [function.__globals__ for function in functions if inspect.isfunction(function)]
        checker = {module.get("__name__"): module.get("__file__") for module in modules}
        got = Outcome(*self.ask(examine, exercise.name, use, exercise.forbidden, checker, inputs, mode))
        got = got._replace(line=Line(*got.line) if got.line else None)

        choices = [self.parameters, parameters(exercise.right)] if use is operator.call else [parameters(use)[1:]]
        choices.append([f"input_{place + 1}" for place in range(len(inputs))])
        names = next(names for names in choices if len(set(names)) >= len(inputs))
        return Trial(dict(zip(names, inputs)), wanted, _like(wanted, got))


def _like(wanted: Outcome, got: Outcome) -> Outcome:
    return got._replace(result=results.in_containers_of(wanted.result, got.result))


def draw(exercise: Exercise, rng: np.random.Generator) -> list[tuple[tuple, Outcome]]:
    """The random inputs and then the edge cases, each with what the right answer does."""
    cases = [*(exercise.inputs(rng) for _ in range(RANDOM_TRIALS)), *exercise.edge_cases(rng)]
    return [(inputs, attempt(exercise.use, exercise.right, inputs)) for inputs in cases]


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
        return f"your answer raised {got.error}"
    if got.result is None and wanted.result is not None:
        return "your answer returned None. Is the `return` missing?"
    if len(got.values) != len(wanted.values):
        names = f" ({', '.join(exercise.results)})" if exercise.results else ""
        return f"your answer returned {len(got.values)} value(s), but should return {len(wanted.values)}{names}."
    return next(filter(None, compare(exercise, got, wanted).values()), "")


def known_slip(exercise: Exercise, trials: list[Trial]) -> str:
    """The message of a slip that goes wrong on these trials exactly as the answer does. Empty if there is none."""

    def alike(trial: Trial, slip: Any) -> bool:
        got, other = trial.got, _like(trial.wanted, attempt(exercise.use, slip, trial.inputs))
        return got.error == other.error if got.error or other.error else not first_fault(exercise, got, other)

    if not any(first_fault(exercise, trial.got, trial.wanted) for trial in trials):
        return ""
    return next((message for message, slip in exercise.slips.items() if all(alike(it, slip) for it in trials)), "")
