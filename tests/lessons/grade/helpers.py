import csv
import json
import os
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from data.errors import InputError
from lessons.__main__ import main
from lessons.grade import sandbox
from tests.lessons.grade.classroom import code_cell

OWN_CHECKS = """from lessons import Exercise
EXERCISES = [
    Exercise("double", inputs=lambda rng: (rng.random(3),), right=lambda x: 2 * x),
    Exercise("half", inputs=lambda rng: (rng.random(3),), right=lambda x: x / 2),
]
"""
DOUBLE, HALF = "def double(x):\n    return x + x", "def half(x):\n    return x / 2"


@cache
def confinement():
    """The flags that let `grade` run here: none if bubblewrap works. REQUIRE_BWRAP insists that it does."""
    try:
        sandbox.prove(sandbox.Limits(300, 1000, True, threading.Event()), [])
    except InputError:
        if os.environ.get("REQUIRE_BWRAP"):
            raise
        return ["--unconfined"]
    return []


def notebook(*cells):
    """A string is a code cell."""
    return json.dumps({"cells": [code_cell(cell) if isinstance(cell, str) else cell for cell in cells]})


def markdown(text, *tags):
    return {"cell_type": "markdown", "source": text, "metadata": {"tags": tags}}


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def rows(name="marks.csv"):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def grade(*flags, source="class"):
    """Mark the exercises `double` and `half`."""
    write("own.py", OWN_CHECKS)
    main(["grade", source, "--checks", "own.py", *flags, *confinement()])
    return rows()


def wait_for_sleep(grader):
    """All the processes under this one, as soon as the program `sleep` is among them."""
    for _ in range(2400):
        with suppress(psutil.Error):
            if "sleep" in [child.name() for child in grader.children(recursive=True)]:
                return grader.children(recursive=True)
        time.sleep(0.05)
    raise AssertionError("the notebook did not start it")


def assert_ended(processes):
    _, left = psutil.wait_procs(processes, 5)
    assert {process.status() for process in left} <= {psutil.STATUS_ZOMBIE}
