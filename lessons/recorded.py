"""Checks that hold no code, for a teacher's private exercises.

The right answer of an Exercise is a solution, and so are many of its slips. So the student gets only data: some inputs,
and what the right answer and each slip returned for them. The usual judge then runs against that record.
"""

import base64
import builtins
import copy
import itertools
import json
import operator
import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from data.errors import InputError, refusing
from lessons import checks
from lessons.exercise import Exercise, judge, report
from lessons.exercise.example import ShortNumbers
from lessons.exercise.plain import decode, encode
from lessons.exercise.results import parts
from lessons.exercise.trials import RANDOM_TRIALS

VERSION = 1
_SETTINGS = "results", "forbidden", "rtol", "atol"
_ADVICE = "Put a function into the notebook that takes and returns arrays and calls the student's code, and check that"


def record(exercises: list[Exercise]) -> str:
    """The exercises as lines of letters: JSON, compressed, in base64. The same exercises give the same record."""
    text = json.dumps({"version": VERSION, "exercises": [_record(exercise) for exercise in exercises]})
    return base64.encodebytes(zlib.compress(text.encode())).decode()


def checker(text: str) -> Callable[[str, Any], None]:
    """A function like lessons.check, which knows the recorded exercises as well as the course's."""
    exercises = {exercise.name: exercise for exercise in replay(text)}

    def check(name: str, answer: Any) -> None:
        if name in exercises:
            report(name, judge(exercises[name], answer))
        else:
            checks.check(name, answer)

    return check


def replay(text: str) -> list[Exercise]:
    """Exercises that look their results up in the record."""
    with refusing("the cell with the checks has been changed; take it from a fresh copy", ValueError, zlib.error):
        stored = json.loads(zlib.decompress(base64.b64decode(text)))
    if stored["version"] > VERSION:
        raise InputError("these checks were made by a newer release of the course; install that one")
    return [_replay(exercise) for exercise in stored["exercises"]]


def _record(exercise: Exercise) -> dict:
    if exercise.use is not operator.call:
        raise ValueError(f"{exercise.name} has a `use`, which is code and cannot be handed out. {_ADVICE}")
    rng = np.random.default_rng(0)
    cases = {
        "random": [exercise.inputs(rng) for _ in range(2 * RANDOM_TRIALS)],
        "edge": exercise.edge_cases(rng),
        "short": [exercise.inputs(ShortNumbers(rng.bit_generator)) for _ in range(RANDOM_TRIALS)],  # for examples
    }
    trials = []
    for kind, inputs in [(kind, inputs) for kind, listed in cases.items() for inputs in listed]:
        try:
            right, *slips = (_outcome(answer, inputs) for answer in [exercise.right, *exercise.slips.values()])
            trials.append({"kind": kind, "inputs": encode(tuple(inputs)), "right": right, "slips": slips})
        except TypeError as error:
            raise ValueError(f"{exercise.name} takes or returns {error}, which is not plain data. {_ADVICE}") from None
        if kind != "short" and "error" in right:
            raise ValueError(f"the right answer of {exercise.name} raises {': '.join(right['error'])}")
    settings = {name: getattr(exercise, name) for name in _SETTINGS}
    return {"name": exercise.name, "slips": list(exercise.slips), "trials": trials, **settings}


def _outcome(answer: Callable, inputs: tuple) -> dict:
    before, given = _key(tuple(inputs)), copy.deepcopy(tuple(inputs))
    try:
        with warnings.catch_warnings(action="ignore"):
            result = answer(*given)
    except Exception as error:
        return {"error": [type(error).__name__, *map(str, error.args)]}
    changed = {"changed": encode(given)} if _key(given) != before else {}
    return {"result": encode(result), **changed}


def _replay(stored: dict) -> Exercise:
    trials = stored["trials"]
    by_inputs = {_key(decode(trial["inputs"])): trial for trial in trials}
    cases = {kind: [t["inputs"] for t in trials if t["kind"] == kind] for kind in ("random", "edge", "short")}
    random, short = itertools.cycle(cases["random"]), itertools.cycle(cases["short"])

    def slip(number: int) -> Callable:
        return lambda *inputs: _repeat(by_inputs[_key(inputs)]["slips"][number], inputs)

    return Exercise(
        stored["name"],
        inputs=lambda rng: decode(next(short if isinstance(rng, ShortNumbers) else random)),
        edge_cases=lambda rng: [decode(inputs) for inputs in cases["edge"]],
        right=lambda *inputs: _repeat(by_inputs[_key(inputs)]["right"], inputs),
        slips={message: slip(number) for number, message in enumerate(stored["slips"])},
        **{name: stored[name] for name in _SETTINGS},
    )


def _repeat(outcome: dict, inputs: tuple) -> Any:
    """Do what the recorded answer did: raise its error, or change its inputs and return its result."""
    if "error" in outcome:
        name, *words = outcome["error"]
        kind = getattr(builtins, name, None)
        raise (kind if isinstance(kind, type) and issubclass(kind, Exception) else RuntimeError)(*words)
    if "changed" in outcome:
        for (_, before), (_, after) in zip(parts(inputs), parts(decode(outcome["changed"]))):
            if isinstance(before, np.ndarray):
                before[...] = after
    return decode(outcome["result"])


def _key(inputs: tuple) -> str:
    return json.dumps(encode(inputs))
