"""What holds for every lesson. A new lesson is found by its files."""

import ast
import re

import nbformat
import pytest

from lessons import checks
from lessons.build import why_stale
from lessons.exercise import NOT_ATTEMPTED, judge
from lessons.grade import grade
from lessons.notebooks import FOLDER, from_source, sources

every_lesson = pytest.mark.parametrize("lesson", sources())


def exercises(lesson):
    return checks.load(checks.files()[lesson])


def text(lesson, solved, kinds=("markdown", "code")):
    cells = from_source(sources()[lesson], solved).cells
    return "\n\n".join(cell.source for cell in cells if cell.cell_type in kinds)


def test_every_source_has_its_checks_and_its_notebook():
    assert list(sources()) == list(checks.files()) == sorted(path.stem for path in FOLDER.glob("*.ipynb"))


@every_lesson
def test_the_notebook_is_up_to_date(lesson):
    reason = why_stale(sources()[lesson], FOLDER / f"{lesson}.ipynb")
    assert not reason, f"{reason}: run python -m lessons build"


@every_lesson
def test_the_notebook_is_the_students_small_and_has_no_wall_of_output(lesson):
    path = FOLDER / f"{lesson}.ipynb"
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert "\n\n".join(cell.source for cell in notebook.cells) == text(lesson, solved=False)
    assert path.stat().st_size < 600_000
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    for output in outputs:
        data = output.get("data", {})
        assert len(output.get("text", data.get("text/plain", "")).splitlines()) <= 30
        assert len(data.get("text/markdown", "").splitlines()) <= 84


@every_lesson
def test_the_form(lesson):
    solved, student = text(lesson, solved=True), text(lesson, solved=False)
    assert solved.startswith(f"# {int(lesson[:2])}. ")
    assert "**You need:**" in solved and "**Time:**" in solved
    assert "**Solution" not in student
    parts = re.findall(r"^### Exercise (\d+) \((.+?)\): (.*?)(?=^### Exercise|\Z)", solved, re.MULTILINE | re.DOTALL)
    assert [int(number) for number, _, _ in parts] == list(range(1, solved.count("### Exercise") + 1))
    assert {kind for _, kind, _ in parts} == {"derive", "write", "try and explain"}
    for number, kind, body in parts:
        assert re.search(r"<details><summary>.+</summary>\n\n(?s:.+)\n\n</details>", body), f"{number} needs a hint"
        assert ("lessons.check(" if kind == "write" else "**Solution") in body, f"{number} needs a check or a solution"
    checked = re.findall(r'lessons\.check\(\s*"(\w+)",\s*\1,?\s*\)', student)
    assert checked == [exercise.name for exercise in exercises(lesson)]


@every_lesson
def test_formulas_keep_to_what_github_and_jupyter_both_typeset(lesson):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", text(lesson, solved=True, kinds=["markdown"])) + "\n\n"
    display = r"(?s)(?<=\n\n)\$\$\n(.*?)\n\$\$(?=\n\n)"
    formulas = re.findall(display, prose)
    for line in re.sub(display, "", prose).splitlines():
        assert "$$" not in line, "$$ stands on a line of its own, with a blank line outside it"
        assert line.count("$") % 2 == 0, f"a formula runs over the end of the line: {line}"
        formulas += line.split("$")[1::2]
    for formula in formulas:
        assert formula == formula.strip() and "\n\n" not in formula, formula
        assert not re.search(r"[<>]|\\(operatorname|newcommand|def)\b|\\begin\{aligned\}\s*\[", formula), formula


@every_lesson
def test_exercise_names_are_unique_in_the_course(lesson):
    others = [path.read_text("utf-8") for name, path in checks.files().items() if name != lesson]
    for exercise in exercises(lesson):
        assert not any(re.search(rf'Exercise\(\s*"{exercise.name}"', other) for other in others), exercise.name


@every_lesson
@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 40), marks=pytest.mark.slow)], ids=["few", "many"])
def test_the_right_answer_passes_and_each_slip_gets_its_own_message(lesson, seeds):
    for exercise in exercises(lesson):
        assert exercise.slips, f"{exercise.name} knows no slips"
        for seed in seeds:
            verdict = judge(exercise, exercise.right, seed)
            assert verdict.passed, (exercise.name, seed, verdict.message)
            for message, slip in exercise.slips.items():
                assert judge(exercise, slip, seed) == (False, message), (exercise.name, seed)


def definitions(lesson):
    """The solved lesson's imports, constants, functions and classes. Nothing is trained or drawn, so this is quick."""

    def is_quick(node):
        if isinstance(node, ast.Assign):  # it may read no name but np
            names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
            return all(name.id == "np" or isinstance(name.ctx, ast.Store) for name in names)
        return isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)

    module, names = ast.parse(text(lesson, solved=True, kinds=["code"])), {"__name__": "__main__"}
    module.body = list(filter(is_quick, module.body))
    exec(compile(module, lesson, "exec"), names)
    return names


@every_lesson
def test_the_lessons_own_solution_passes_its_check(lesson):
    """The solution and the check's right answer are written separately, so each tests the other."""
    solutions = definitions(lesson)
    for exercise in exercises(lesson):
        verdict = judge(exercise, solutions[exercise.name], seed=0)
        assert verdict.passed, (exercise.name, verdict.message)


@every_lesson
def test_leaving_the_work_to_the_engine_does_not_pass(lesson):
    for exercise in exercises(lesson):
        if exercise.shortcut:
            passed, message = judge(exercise, exercise.shortcut, seed=0)
            assert not passed and "leaves the work to" in message, (exercise.name, message)


@pytest.mark.slow
@every_lesson
@pytest.mark.parametrize("solved", [False, True], ids=["student", "solved"])
def test_the_solved_notebook_gets_full_marks_and_the_untouched_none(lesson, solved, tmp_path):
    nbformat.write(from_source(sources()[lesson], solved), tmp_path / "notebook.ipynb")
    [row] = grade(tmp_path, checks.files()[lesson], seconds=600, skip=tmp_path)
    assert row.status == "ran"
    assert list(row.verdicts) == [exercise.name for exercise in exercises(lesson)]
    for name, (passed, message) in row.verdicts.items():
        assert passed if solved else message == NOT_ATTEMPTED, f"{name}: {message}"
