"""What holds for every lesson. A new lesson is found by its files."""

import ast
import re
from functools import cache

import nbformat
import pytest

from lessons import checks
from lessons.exercise import judge
from lessons.publish.build import outputs, why_stale
from lessons.publish.kernel import execute
from lessons.publish.links import FOLDER, by_number, in_repository, sources
from lessons.publish.notebooks import from_source, read, solution_text

TOUR = "00_tour"
every_lesson = pytest.mark.parametrize("lesson", sources())
every_lesson_with_exercises = pytest.mark.parametrize("lesson", [name for name in sources() if name != TOUR])


def exercises(lesson):
    return [] if lesson == TOUR else checks.load(checks.files()[lesson])


@cache
def cells(lesson, solved):
    return from_source(sources()[lesson], solved, address=lambda path: None).cells


def text(lesson, solved, kinds=("markdown", "code")):
    return "\n\n".join(cell.source for cell in cells(lesson, solved) if cell.cell_type in kinds)


@cache
def built(lesson):
    return nbformat.read(FOLDER / f"{lesson}.ipynb", 4)


def built_outputs(lesson):
    return [output for cell in built(lesson).cells for output in outputs(cell)]


def printed(cell):
    return "".join(output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs(cell))


def test_every_source_has_its_checks_and_its_notebook():
    assert sorted(sources()) == sorted(path.stem for path in FOLDER.glob("*.ipynb"))
    assert sources().keys() - {TOUR} == checks.files().keys()


@every_lesson
def test_the_notebook_is_up_to_date(lesson):
    reason = why_stale(sources()[lesson], FOLDER / f"{lesson}.ipynb")
    assert not reason, f"{reason}: run python -m lessons build"


@every_lesson
def test_the_notebook_is_small_and_has_no_wall_of_output(lesson):
    nbformat.validate(built(lesson))
    assert (FOLDER / f"{lesson}.ipynb").stat().st_size < 600_000
    for output in built_outputs(lesson):
        data = output.get("data", {})
        assert len(output.get("text", data.get("text/plain", "")).splitlines()) <= 30


@every_lesson
def test_the_untouched_notebook_ran_with_no_exercise_attempted(lesson):
    """The build has run the student's notebook, so no test needs to run it again."""
    assert all(output.output_type != "error" for output in built_outputs(lesson))
    shown = "\n".join(map(printed, built(lesson).cells))
    for exercise in exercises(lesson):
        assert f"○ {exercise.name}: " in shown


@every_lesson
def test_code_and_listings_fit_in_88_columns(lesson):
    code = [cell.source for cell in read(sources()[lesson]) if cell.cell_type == "code"]
    code += re.findall(r"(?s)```python\n(.*?)```", text(lesson, solved=True, kinds=["markdown"]))
    code.append(text(lesson, solved=False, kinds=["code"]))
    for output in built_outputs(lesson):
        if "shows" in output.get("metadata", ()):
            code.append(re.findall(r"(?s)```python\n(.*?)```", output.data["text/markdown"])[0])
            assert len(code[-1].splitlines()) <= 80, output.metadata.shows
    assert [line for line in "\n".join(code).splitlines() if len(line) > 88] == []


@every_lesson
def test_every_figure_has_alt_text(lesson):
    assert "plt.show(" not in text(lesson, solved=True, kinds=["code"]), "end a figure with draw.show(alt)"
    figures = [output for output in built_outputs(lesson) if "image/png" in output.get("data", ())]
    assert figures and all(output.metadata.get("image/png", {}).get("alt") for output in figures)


@every_lesson
def test_every_lesson_and_file_that_is_named_exists(lesson):
    """A link to one that does not would become plain text, and no test of the links would notice."""
    prose = text(lesson, solved=True, kinds=["markdown"])
    assert set(map(int, re.findall(r"[Ll]essons?\s(\d+)", prose))) <= by_number().keys()
    files = re.findall(r"`((?:nn|data|models|lessons|docs)/[\w/-]+\.(?:py|md))`", prose)
    assert [file for file in files if not in_repository(file)] == []


@every_lesson
def test_a_command_is_given_in_the_form_for_a_cell(lesson):
    """JupyterLab's terminal may have another Python and another folder."""
    prose = text(lesson, solved=True, kinds=["markdown"])
    assert re.findall(r"(?m)(?:^|`)(?:python3?|pip|pytest) [^`\n]*", prose) == []


@every_lesson
def test_the_opening(lesson):
    solved = text(lesson, solved=True)
    assert solved.startswith(f"# {int(lesson[:2])}. ")
    assert "**You need:**" in solved and "**Time:**" in solved


@every_lesson_with_exercises
def test_the_form_of_the_exercises(lesson):
    solved, student = text(lesson, solved=True), text(lesson, solved=False)
    assert "**Solution" not in student
    parts = re.findall(r"^### Exercise (\d+) \((.+?)\): (.*?)(?=^### Exercise|\Z)", solved, re.MULTILINE | re.DOTALL)
    assert [int(number) for number, _, _ in parts] == list(range(1, solved.count("### Exercise") + 1))
    assert {kind for _, kind, _ in parts} == {"derive", "write", "try and explain"}
    for number, kind, body in parts:
        assert re.search(r"<details><summary>.+</summary>\n\n(?s:.+)\n\n</details>", body), f"{number} needs a hint"
        assert ("lessons.check(" if kind == "write" else "**Solution") in body, f"{number} needs a check or a solution"
        assert f'#lessons.solution("{int(lesson[:2])}.{number}")' in student
    assert "**Solution" in solution_text(f"{int(lesson[:2])}.{next(n for n, kind, _ in parts if kind == 'derive')}")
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


@every_lesson_with_exercises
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


def test_the_character_model_of_lesson_16_beats_the_bigram_by_half_a_bit():
    shown = "\n".join(map(printed, built("16_transformer").cells))
    assert float(re.search(r"It beats the bigram by (\S+) bits", shown)[1]) >= 0.5


def conclusions(cell):
    return re.findall(r"[✓✗○]|\b(?:passed|FAILED|failed|True|False)\b", printed(cell))


@pytest.mark.slow
@every_lesson
def test_the_solved_notebook_gets_full_marks_and_any_cell_can_be_run_again(lesson, monkeypatch):
    """The second pass is in reverse order, so each cell meets the names as all the later cells have left them."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code = [cell.source for cell in cells(lesson, solved=True) if cell.cell_type == "code"]
    names = [exercise.name for exercise in exercises(lesson)]
    marks = "\n".join(f'lessons.check("{name}", {name})' for name in names)  # after the last cell, as in grading
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, [*code, marks, *code[::-1]])))
    execute(notebook, seconds=1800, allow_errors=True)

    first, marked, again = notebook.cells[: len(code)], notebook.cells[len(code)], notebook.cells[: len(code) : -1]
    for when, ran in {"the first time": first, "the second time": again}.items():
        errors = [(out.ename, out.evalue, cell.source) for cell in ran for out in cell.outputs if "ename" in out]
        assert not errors, when
    assert re.findall(r"✓ (\w+)", printed(marked)) == names, printed(marked)
    for before, after in zip(first, again, strict=True):
        assert conclusions(before) == conclusions(after), before.source
