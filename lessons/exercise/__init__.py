"""How an answer to an exercise is judged: by running it beside the right answer and the usual wrong ones."""

import html
import sys
from typing import Any, NamedTuple

import numpy as np

from lessons.exercise import messages
from lessons.exercise.messages import NOT_ATTEMPTED, NOT_CHECKED, failing_inputs
from lessons.exercise.running import Ask, Names, look_up
from lessons.exercise.trials import RANDOM_TRIALS, Answer, Exercise, draw, first_fault, known_slip

__all__ = ["NOT_ATTEMPTED", "Exercise", "Verdict", "failing_inputs", "judge", "report"]


class Verdict(NamedTuple):
    passed: bool
    message: str  # the first line can stand alone; any others give the details


def judge(exercise: Exercise, answer: Any, seed: int | None = None) -> Verdict:
    """Try the answer on the edge cases and on random inputs, which are new at every call unless there is a seed."""
    return judge_by_asking(exercise, here({exercise.name: answer}), seed)


def here(names: Names) -> Ask:
    """The way to ask about an answer that is in this process."""
    return lambda function, *arguments: function(names, *arguments)


def judge_by_asking(exercise: Exercise, ask: Ask, seed: int | None) -> Verdict:
    """Only the inputs go to the answer, and only its results come back. They are compared here."""
    exists, is_callable, parameters = ask(look_up, exercise.name)
    if not exists:
        return Verdict(False, NOT_ATTEMPTED)
    if callable(exercise.right) and not is_callable:
        return Verdict(False, f"pass {exercise.name} itself, with no brackets after it, so that the check can call it.")
    answer, rng = Answer(exercise, ask, parameters), np.random.default_rng(seed)
    cases = draw(exercise, rng)
    for _, wanted in cases:
        if wanted.error:
            raise RuntimeError(f"the right answer of the exercise {exercise.name} fails: {wanted.error}")
    trials = [answer.run(inputs, wanted) for inputs, wanted in cases]

    if message := messages.not_ready(trials) or max(trial.got.borrowed for trial in trials):
        return Verdict(False, message)
    if failed := [trial for trial in trials if first_fault(exercise, trial.got, trial.wanted)]:
        if slip := known_slip(exercise, trials) or known_slip(exercise, trials[:RANDOM_TRIALS]):
            lines = messages.where_it_stopped(failed[0]) if failed[0].got.line else []
            return Verdict(False, "\n".join([slip, *lines]))
        return Verdict(False, messages.explain(answer, trials, rng))
    if changed := messages.changed_arguments(trials):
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
