"""Tell a student what went wrong, when the exercise has no message of its own for it."""

import re
import textwrap
from dataclasses import replace
from typing import Any

import numpy as np

from lessons.exercise import errors, example
from lessons.exercise.running import Outcome
from lessons.exercise.trials import RANDOM_TRIALS, Answer, Exercise, Trial, compare, draw, first_fault, result_names

NOT_ATTEMPTED = "not attempted yet."
NOT_CHECKED = "not checked, because"
ONLY_EDGES = "it is right on ordinary inputs, but not on a special one, where "
_MOST_LINES = 30  # of an input or a result that is written out

failing_inputs: dict[str, tuple] = {}  # by exercise: the input that its last message showed, for the student to try


def not_ready(trials: list[Trial]) -> str:
    """Why the answer cannot be judged yet. Empty if it can."""
    if all(trial.got.error.startswith("NotImplementedError") for trial in trials):
        if (line := trials[0].got.line) and line.hides_code:
            return f"{NOT_CHECKED} your code is under `raise NotImplementedError`. Delete that line ({line.place})."
        return NOT_ATTEMPTED
    for trial in trials:
        if (name := re.match(r"NameError: .*?'(\w+)'", trial.got.error)) and (line := trial.got.line):
            advice = f"Import or define it in {line.file}, or run the" if line.file else "Run the"
            first = f"{NOT_CHECKED} the name `{name[1]}` is not defined. {advice} cells above, and check again."
            return "\n".join([first, "If this message stays, look for a spelling mistake.", *line.explain({})[:2]])
    return ""


def changed_arguments(trials: list[Trial]) -> str:
    """Which arguments the answer changes, as the end of a sentence. Empty if none, or if the right answer does too."""
    names = dict.fromkeys(list(trial.arguments)[place] for trial in trials for place in trial.got.changed_inputs)
    if not names or any(trial.wanted.changed_inputs for trial in trials):
        return ""
    return (
        f"changes an array that it was given ({', '.join(names)}), and the caller still needs it."
        "\n`x *= 2` and `x[0] = 2` change the caller's array. `x = x * 2` makes a new one."
        "\n`y = x` and `y = x[1:]` make no copy, so a change to y also changes x. For a copy, write `y = x.copy()`."
    )


def explain(answer: Answer, trials: list[Trial], rng: np.random.Generator) -> str:
    """The message for a mistake that no slip describes: what is wrong, what is right, and the smallest example."""
    exercise = answer.exercise

    def failures(trials: list[Trial]) -> list[Trial]:
        return [trial for trial in trials if first_fault(exercise, trial.got, trial.wanted)]

    # The trials with short numbers only serve as examples. They never decide whether an answer passes.
    cases = draw(exercise, example.ShortNumbers(rng.bit_generator))
    short = failures([answer.run(inputs, wanted, "quiet") for inputs, wanted in cases if not wanted.error])
    failed, only_edges = failures(trials), not failures(trials[:RANDOM_TRIALS])
    trial = min(short + failed, key=lambda trial: _rank_as_example(exercise, trial, only_edges))
    first = first_fault(exercise, trial.got, trial.wanted)
    if trial.got.result is None and not trial.got.error and len(failed) == len(trials):
        return first  # the `return` is missing

    differences = compare(exercise, trial.got, trial.wanted)
    everywhere = [compare(exercise, other.got, other.wanted) for other in trials + short]
    wrong = [name for name in differences if any(found.get(name) for found in everywhere)]
    right = [name for name in differences if name not in wrong]
    lines = [f"{ONLY_EDGES}{first}" if only_edges else first]
    if exercise.results and len(differences) > 1 and not only_edges:
        lines.append(f"Right: {', '.join(right) or 'none'}. Wrong: {', '.join(wrong)}.")
    if len(failed) < len(trials):
        lines.append(f"It was right on {len(trials) - len(failed)} of {len(trials)} inputs.")
    if trial.got.error or "has shape" in first:
        lines += where_it_stopped(trial)
    lines += _where_inf_or_nan_began(answer, trial)
    if changed := changed_arguments(trials):
        lines.append(f"Your answer also {changed}")
    if not trial.got.error or len(failed) < len(trials):
        lines += _example(exercise, trial)
    return "\n".join(lines)


def _rank_as_example(exercise: Exercise, trial: Trial, only_edges: bool) -> tuple[bool, bool, int]:
    """The best example is the shortest input that does not mislead."""
    # If a shape is wrong only by axes of length 1, a wrong product looks like a missing reshape.
    pairs = zip(trial.got.values, trial.wanted.values)
    hides_shape = any(a.shape != b.shape and a.squeeze().shape == b.squeeze().shape for a, b in pairs)
    # An edge case on which the answer is nearly right hides what goes wrong there. And a tiny input can turn an
    # ordinary mistake into 0 / 0, which then looks like the cause.
    rough = replace(exercise, rtol=0.01, atol=0.01)
    is_clear = first_fault(rough, trial.got, trial.wanted) if only_edges else _is_finite(trial.got)
    return hides_shape, not is_clear, len(example.assignments(trial.arguments))


def _where_inf_or_nan_began(answer: Answer, trial: Trial) -> list[str]:
    """If a result should be finite and is not, run the answer again, and stop it at NumPy's first warning."""
    if _is_finite(trial.got) or not _is_finite(trial.wanted):
        return []
    strict = answer.run(trial.inputs, trial.wanted, "strict").got
    kind, _, warning = strict.error.partition(": ")
    if kind != "FloatingPointError" or not (line := strict.line):
        return []
    advice = "The cause can be on an earlier line. Print the values that this line uses, for the input below."
    return [f'NumPy first made inf or nan at {line.place} ("{warning}").', *_indent(line.text).splitlines(), advice]


def _is_finite(outcome: Outcome) -> bool:
    return all(np.isfinite(value).all() for value in outcome.values if value.dtype.kind == "f")


def where_it_stopped(trial: Trial) -> list[str]:
    """The student's line, if there was an exception, and the shapes."""
    arguments, line = trial.arguments, trial.got.line
    lines = line.explain(arguments) if line else []
    if trial.got.error and not line:
        lines.append("The check found this as it used your answer. Compare your parameters and result with the task.")
    return [*lines, f"The arguments: {errors.shapes(arguments)}."] if arguments else lines


def _example(exercise: Exercise, trial: Trial) -> list[str]:
    """The input, as code where that is possible, with the wanted and the given values of the first wrong result."""
    failing_inputs[exercise.name] = trial.inputs
    arguments = trial.arguments
    written = example.assignments(arguments)
    too_long = written.count("\n") >= _MOST_LINES
    lines = ["", "The smallest input on which it failed:"]
    lines.append(_indent(f"{errors.shapes(arguments)}." if too_long else written))
    if too_long or "‹" in written:
        names = ", ".join(arguments) if len(arguments) > 1 else f"[{''.join(arguments)}]"
        code = f'from lessons.exercise import failing_inputs\n{names} = failing_inputs["{exercise.name}"]'
        lines += ["To get this input, run the check and then these lines:", _indent(code)]
    if not trial.got.error and sum(value.size for value in trial.got.values) < 10_000:
        name, wanted, got = _first_wrong_result(exercise, trial)
        values = example.assignments({"wanted": wanted, "yours": got})
        if values.count("\n") < 2 * _MOST_LINES:
            lines += [f"On that input, {name}:", _indent(values)]
    return lines


def _first_wrong_result(exercise: Exercise, trial: Trial) -> tuple[str, Any, Any]:
    """Its name, the wanted value and the given value. It is the whole result, if the parts cannot be paired."""
    differences = compare(exercise, trial.got, trial.wanted)
    for name, wanted, got in zip(result_names(exercise, trial.wanted), trial.wanted.values, trial.got.values):
        if differences.get(name):
            return name, wanted, got
    return "the result", trial.wanted.result, trial.got.result


def _indent(text: str) -> str:
    return textwrap.indent(text, "    ")
