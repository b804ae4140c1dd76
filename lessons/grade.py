"""Mark a class's notebooks. Each one is run, and then the answers that it has defined are checked afresh."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from data.errors import InputError
from data.files import from_system
from data.writing import write_rows
from lessons import checks
from lessons.exercise import Verdict, judge
from lessons.kernel import execute

_COLUMNS = ["student", "file", "status", "marks", "out of"]  # then one for each exercise, then the comments


class Row(NamedTuple):
    student: str
    file: str
    status: str
    verdicts: dict[str, Verdict]  # by exercise; empty if the notebook could not be marked


def grade(folder: Path, own_checks: Path | None, seconds: float, skip: Path) -> Iterator[Row]:
    """A row for each notebook. A student is a sub-folder, or else the name of a file."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder")
    files = [own_checks] if own_checks else list(checks.files().values())
    exercises = {path.resolve(): _names(path) for path in files}
    ours = {skip.resolve(), *exercises}  # the table and the checks may lie in the folder too
    entries = [path for path in sorted(folder.iterdir()) if not _hidden(Path(path.name)) and path.resolve() not in ours]
    if not any(_notebooks(entry) for entry in entries):
        raise InputError(f"{folder}: there is no .ipynb file in it or in its sub-folders")
    for entry in entries:
        student, notebooks = entry.name if entry.is_dir() else entry.stem, _notebooks(entry)
        for path in notebooks:
            yield Row(student, path.relative_to(folder).as_posix(), *_mark(path, exercises, seconds))
        if not notebooks:
            yield Row(student, entry.name, "no notebook: nothing here ends in .ipynb", {})


def write_table(rows: list[Row], path: Path) -> None:
    """A CSV file with 1 or 0 for each exercise, and the reason for each 0."""
    names = list(dict.fromkeys(name for row in rows for name in row.verdicts))
    table: list[list[object]] = [[*_COLUMNS, *names, "comments"]]
    for student, name, status, verdicts in rows:
        marks = {name: int(verdict.passed) for name, verdict in verdicts.items()}
        totals = [sum(marks.values()), len(marks)] if marks else ["", ""]
        comments = " | ".join(f"{name}: {message}" for name, (passed, message) in verdicts.items() if not passed)
        student, name = from_system(student), from_system(name)
        student = student if student[:1].isalpha() else f"'{student}"  # or a spreadsheet would turn 007 into 7
        cells = [marks.get(name, "") for name in names]
        table.append([student, name, status, *totals, *cells, comments])
    write_rows(path, table)


def holds_marks(path: Path) -> bool:
    """Whether the file starts as `write_table` starts one. A spreadsheet may have saved it again without the quotes."""
    return path.read_bytes().replace(b'"', b"").startswith(",".join(_COLUMNS).encode("utf-8-sig"))


def _names(path: Path) -> list[str]:
    try:
        return [exercise.name for exercise in checks.load(path)]
    except Exception as error:
        raise InputError(f"{path}: cannot be used as checks: {type(error).__name__}: {error}") from error


def _hidden(path: Path) -> bool:
    return any(part.startswith((".", "__")) for part in path.parts)  # such as .ipynb_checkpoints and __MACOSX


def _notebooks(entry: Path) -> list[Path]:
    inside = [path for path in sorted(entry.rglob("*")) if not _hidden(path.relative_to(entry))]
    return [path for path in [entry, *inside] if path.suffix.lower() == ".ipynb" and not path.is_dir()]


def _mark(path: Path, exercises: dict[Path, list[str]], seconds: float) -> tuple[str, dict[str, Verdict]]:
    try:
        cells = json.loads(path.read_bytes())["cells"]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]  # no outputs, no tags
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return "not a notebook: Jupyter could not open this file", {}
    # The lesson is the one with most of its exercises defined here, since files get renamed and lose their metadata.
    text = "\n".join(code)
    found = {file: sum(_defines(text, name) for name in names) for file, names in exercises.items()}
    file = max(found, key=lambda file: found[file])
    if not found[file] and len(found) > 1:
        return "no lesson: it defines none of the exercises", {}

    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "verdicts.json")
        last = f"__import__('lessons.grade').grade._judge_all({str(file)!r}, globals(), {str(out)!r})"
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in [*code, last]])
        try:
            execute(notebook, seconds, allow_errors=True)
        except CellTimeoutError:
            return f"timed out: still running after {seconds:g} s", {}
        except DeadKernelError:
            return "crashed: it ended the Python that ran it", {}
        if not out.exists():
            return "crashed: the checks could not run after it", {}
        verdicts = {name: Verdict(*verdict) for name, verdict in json.loads(out.read_bytes()).items()}
    errors = [
        f"{output.ename} in code cell {number} ({output.evalue:.80})"
        for number, cell in enumerate(notebook.cells, 1)
        for output in cell.outputs
        if output.output_type == "error"
    ]
    first = " ".join(errors[0].split()) if errors else ""
    return f"ran with {len(errors)} error(s), first {first}" if errors else "ran", verdicts


def _defines(code: str, name: str) -> int:
    return sum(form in code for form in (f"def {name}(", f"class {name}", f'check("{name}"'))


def _judge_all(file: str, namespace: dict[str, Any], out: str) -> None:
    """This runs in the notebook's process, after its last cell."""
    verdicts = {exercise.name: judge(exercise, namespace.get(exercise.name)) for exercise in checks.load(Path(file))}
    Path(out).write_text(json.dumps(verdicts), "utf-8")
