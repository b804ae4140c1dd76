"""How an answer to an exercise is judged: by running it beside the right answer and the usual wrong ones."""

import html
import sys
from typing import Any, NamedTuple

import numpy as np

from lessons.exercise import calls
from lessons.exercise.messages import (
    NOT_ATTEMPTED,
    NOT_CHECKED,
    changed_arguments,
    explain,
    failing_inputs,
    not_ready,
    students_line,
    where_it_stopped,
)
from lessons.exercise.trials import RANDOM_TRIALS, Exercise, Trial, attempt, draw, first_fault, known_slip, own_names

__all__ = ["NOT_ATTEMPTED", "Exercise", "Verdict", "failing_inputs", "judge", "report"]


class Verdict(NamedTuple):
    passed: bool
    message: str  # the first line can stand alone; any others give the details


def judge(exercise: Exercise, answer: Any, seed: int | None = None) -> Verdict:
    """Try the answer on the edge cases and on random inputs, which are new at every call unless there is a seed."""
    if answer is None or answer is ...:
        return Verdict(False, NOT_ATTEMPTED)
    if callable(exercise.right) and not callable(answer):
        return Verdict(False, f"pass {exercise.name} itself, with no brackets after it, so that the check can call it.")
    rng = np.random.default_rng(seed)
    cases = [(inputs, attempt(exercise, exercise.right, inputs)) for inputs in draw(exercise, rng)]
    for _, wanted in cases:
        if wanted.error:
            raise RuntimeError(f"the right answer of the exercise {exercise.name} fails") from wanted.error
    with calls.watched() as called:
        trials = [Trial(inputs, wanted, attempt(exercise, answer, inputs, wanted)) for inputs, wanted in cases]

    if message := not_ready(exercise, answer, trials):
        return Verdict(False, message)
    if calls.ran_a_solution(called, own_names(exercise)):
        return Verdict(False, "your answer leaves the work to the course's own solution. Write it yourself.")
    if borrowed := calls.forbidden_call(called, exercise.forbidden):
        return Verdict(False, f"your answer leaves the work to {borrowed}. Write that part yourself.")
    if failed := [trial for trial in trials if first_fault(exercise, trial.got, trial.wanted)]:
        if slip := known_slip(exercise, trials) or known_slip(exercise, trials[:RANDOM_TRIALS]):
            has_line = students_line(exercise, answer, failed[0])
            return Verdict(
                False, "\n".join([slip, *(where_it_stopped(exercise, answer, failed[0]) if has_line else [])])
            )
        return Verdict(False, explain(exercise, answer, trials, rng))
    if changed := changed_arguments(exercise, answer, trials):
        return Verdict(False, f"the values are right, but your answer {changed}")
    return Verdict(True, f"right on all {len(trials)} inputs.")


def report(name: str, verdict: Verdict) -> None:
    """Print the verdict as plain text. In a notebook, a pass or a failure also gets a coloured heading."""
    passed, message = verdict
    text = f"{name}: {message}".replace("✓", "(tick)")  # the message may quote the student's code
    if not passed and message.startswith((NOT_ATTEMPTED, NOT_CHECKED)):
        print("○", text)
        return
    if "ipykernel" in sys.modules and sys.modules["IPython"].get_ipython():
        from IPython.display import display

        # With its own background, the heading is legible in a light theme and in a dark one.
        words, colour = ("Passed", "#00704f") if passed else ("Not right yet", "#b3361b")
        style = f"background: {colour}; color: white; padding: 0.3em 0.8em; border-radius: 4px"
        heading = f'<div style="{style}"><b>{words}:</b> {html.escape(name)}</div>'
        display({"text/html": heading, "text/plain": words}, raw=True)
    print("✓" if passed else "✗", text)
