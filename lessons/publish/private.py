"""A teacher's own exercises: NAME.py and NAME_checks.py give a notebook that checks answers and has no solution."""

import copy
import re
from pathlib import Path

from nbformat import NotebookNode

from data.errors import InputError, refusing
from lessons import checks, recorded
from lessons.exercise import NOT_ATTEMPTED
from lessons.publish import build
from lessons.publish.links import nowhere
from lessons.publish.notebooks import added, from_source

_CHECKS = '''# This cell loads the checks of the exercises. Run it.
import lessons.recorded

lessons.check = lessons.recorded.checker("""
{}""")'''


def notebook(source: Path, solved: bool) -> NotebookNode:
    """The notebook, not yet run. Both forms are first run, to see that only the solved one has the answers."""
    file = source.with_name(f"{source.stem}_checks.py")
    if source.suffix != ".py" or not source.is_file():
        raise InputError(f"{source}: is not a .py file; name the source of your exercises")
    if not file.is_file():
        raise InputError(f"{file}: there is no such file; the checks of {source.name} belong in it")
    with refusing(f"{file}: cannot be used as checks", Exception):
        exercises = checks.load(file)
        record = recorded.record(exercises)

    forms = {form: from_source(source, form, nowhere, offers=False) for form in (True, False)}
    for form, made in forms.items():
        first_code = next((index for index, cell in enumerate(made.cells) if cell.cell_type == "code"), 0)
        made.cells.insert(first_code, added(_CHECKS.format(record), "checks", True, jupyter={"source_hidden": True}))
        for name, verdict in _verdicts(made, source, [exercise.name for exercise in exercises]).items():
            if form and not verdict.startswith("✓"):
                raise InputError(f"{source}: your solution does not pass its check: {verdict}")
            if not form and not verdict.endswith(NOT_ATTEMPTED):
                raise InputError(
                    f"{source}: the students would get an answer to {name};"
                    " put it between the lines # BEGIN SOLUTION and # END SOLUTION, inside the function"
                )
    return forms[solved]


def _verdicts(made: NotebookNode, source: Path, names: list[str]) -> dict[str, str]:
    """The first line of each exercise's check, after a copy of the notebook has run."""
    trial = copy.deepcopy(made)
    trial.cells += [added(f'lessons.check("{name}", {name})', f"mark-{n}", True) for n, name in enumerate(names)]
    build.run(trial, source)
    printed = ["".join(output.get("text", "") for output in cell.outputs) for cell in trial.cells[-len(names) :]]
    return {name: re.findall(r"[✓✗○] .*", text)[-1] for name, text in zip(names, printed)}
