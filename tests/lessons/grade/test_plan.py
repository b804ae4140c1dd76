"""What is read from a notebook, and what is chosen to run. No student's code runs here."""

import json

import pytest

from lessons.grade.notebook import plain_lines, read, written_answers
from lessons.grade.plan import Plan
from lessons.grade.statements import statements
from lessons.grade.syllabus import choose
from lessons.publish import colab, notebooks
from tests.lessons.grade.classroom import code_cell
from tests.lessons.grade.helpers import markdown, notebook

SUPPLIED = """import numpy as np
import matplotlib.pyplot as plt
scale = 2
table = {}
for i in range(3):
    table[i] = scale
def helper(x):
    return table[0] * x
model = np.zeros(3)
def train(model):
    while True: pass
for step in range(10**9):
    train(model)
"""


def test_only_what_an_answer_needs_and_the_students_own_lines_are_run():
    download = code_cell("weights = fetch()") | {"metadata": {"tags": ["network"]}}
    install = "# @title Install the course\nimport subprocess"
    answer = "def answer(model):\n    return helper(model)\nlessons.check('answer', answer)"
    cells = install, SUPPLIED, download, answer, "print(model, 1)\nprint(weights)\ntrain(1)\nprint(np.pi, scale)"
    plan = Plan(read(notebook(*cells).encode()), frozenset(statement.form for statement in statements(SUPPLIED)))

    def first_lines(indices):
        return [plan.all[index].statement.code.splitlines()[0] for index in sorted(indices)]

    needed = plan.needs(["answer"], *plan.checkpoints("answer"))
    assert first_lines(needed) == [
        "scale = 2",
        "table = {}",
        "for i in range(3):",
        "def helper(x):",
        "def answer(model):",
    ]
    assert first_lines(plan.extras(needed)) == ["import numpy as np", "print(np.pi, scale)"]


@pytest.mark.parametrize(
    ("cell", "line", "errors"),
    [
        ("%%time\ndef f(): pass", 2, 0),
        ("\n\n!pip install x\n%matplotlib inline\nf = 1", 5, 0),
        ("%time f = 1", 1, 0),
        ("é = 'é'; f = 1", 1, 0),
        ("  f = 1", 1, 0),
        ("def g(:\n    pass\n@staticmethod\ndef f():\n    pass", 3, 1),
        ("f = 1\nreturn 2", 1, 1),
        ("f = 1\n\0", 1, 1),
        pytest.param("f = 1\n" + "(" * 5000, 1, 1, id="nested"),
    ],
)
def test_what_a_cell_holds_beside_python_does_not_lose_a_definition(cell, line, errors):
    found = statements(cell)
    [statement] = [statement for statement in found if "f" in statement.binds]
    names = {}
    exec(statement.code, names)
    assert "f" in names and statement.line == line and sum(bool(statement.error) for statement in found) == errors


@pytest.mark.parametrize(("keeps_tags", "on_colab"), [(True, False), (False, False), (True, True)])
def test_written_answers_are_the_students_words_alone(keeps_tags, on_colab):
    handed_out = notebooks.from_source(notebooks.sources()["04_softmax"], solved=False)
    lines = frozenset(line for cell in handed_out.cells for line in plain_lines(cell.source))
    if on_colab:
        colab.adapt(handed_out, "the course")
    places = [cell for cell in handed_out.cells if "answer" in cell.metadata.get("tags", ())]
    places[0].source = "## My heading\nIt is $a<b$." + places[0].source
    for cell in [] if keeps_tags else handed_out.cells:
        cell.metadata = {}
    answers = written_answers(read(json.dumps(handed_out).encode()), lines)
    assert list(answers.values()) == ["## My heading\nIt is $a<b$.", *[""] * (len(places) - 1)]
    assert next(iter(answers)).startswith("Exercise 1 (derive)")


def test_written_answers_may_stand_in_any_text_cell_of_the_exercise():
    task = "### Exercise {} (derive): x\n\nThe task.\n<details>Hint</details>"
    cells = [task.format(1), "Mine.", "More.", task.format(2) + "\nUnder the hint."]
    cells += [task.format(3), "*Your answer to exercise 4.3: click here, press Enter and type.*"]
    answers = written_answers(read(notebook(*map(markdown, cells)).encode()), frozenset())
    assert list(answers.values()) == ["Mine.\n\nMore.", "Under the hint.", ""]


def test_the_lessons_own_text_is_no_answer_however_it_was_linked():
    cells = (
        markdown("### Exercise 1 (write): x"),
        markdown("See [lesson 1](elsewhere.ipynb)."),
        markdown("See lesson 1."),
    )
    handed_out = frozenset(plain_lines("See [lesson 1](01_derivatives.ipynb)."))
    assert written_answers(read(notebook(*cells).encode()), handed_out) == {}


def test_an_exercise_that_was_added_to_a_lesson_counts_only_in_a_copy_that_has_it():
    [lesson], _ = choose(["11"], None)
    handed_out = notebooks.from_source(notebooks.sources()[lesson.name], solved=False)
    assert lesson.exercises_of(read(json.dumps(handed_out).encode())) == list(lesson.exercises)
    assert lesson.exercises_of(read(notebook().encode())) == ["choosing_leader_backward", "team_size"]


def test_no_answer_is_misplaced_in_a_notebook_as_it_is_handed_out():
    for lesson in choose(None, None)[1]:
        handed_out = read((notebooks.FOLDER / f"{lesson.name}.ipynb").read_bytes())
        assert not [name for name in lesson.exercises_of(handed_out) if handed_out.misplaces(name)]
