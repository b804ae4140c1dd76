import itertools
import runpy
import sys
from dataclasses import replace
from types import ModuleType

import nbformat
import numpy as np
import pytest

import lessons
import nn
from lessons import checks
from lessons.exercise import NOT_ATTEMPTED, Exercise, calls, judge, report
from lessons.exercise.example import ShortNumbers, assignments
from lessons.publish.kernel import execute

TANH = Exercise("tanh", inputs=lambda rng: (rng.standard_normal((2, 3)),), right=np.tanh, slips={"sin": np.sin})
alias = nn.tanh


def raises(error):
    def answer(x):
        raise error

    return answer


def through_a_helper(x):
    return alias(nn.Tensor(x)).data


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, NOT_ATTEMPTED),
        (raises(NotImplementedError), NOT_ATTEMPTED),
        (np.ones(3), "pass tanh itself"),
        (lambda x: np.sin(x), "sin"),
        (lambda x: None, "Is the `return` missing?"),
        (lambda x: (x, x), "returned 2 value(s), but should return 1"),
        (lambda x: np.tanh(x).T, "has shape (3, 2), but should have shape (2, 3)"),
        (lambda x: np.tanh(x) + 1e-4, "(6 of its 6 elements differ)"),
        (lambda x: x * 0 / 0, "the result[0, 0] is nan"),
        (lambda x: x.astype(str), "but should be"),
        (raises(KeyError("w")), "raised KeyError: 'w'"),
        (raises(SystemExit(1)), "raised SystemExit"),
        (lambda x: np.tanh(x, out=x), "changes an array that it was given"),
        (lambda x: through_a_helper(x), "leaves the work to nn."),
    ],
)
def test_what_is_wrong_is_said(answer, message):
    passed, said = judge(TANH, answer, seed=0)
    assert not passed and message in said
    assert sys.getprofile() is None


def test_an_ordinary_wrong_value_is_shown_before_a_nan_on_a_smaller_input():
    mean = Exercise("mean", inputs=lambda rng: (rng.random(3),), edge_cases=lambda rng: [(np.zeros(1),)], right=np.mean)
    passed, said = judge(mean, lambda x: x.sum() / (len(x) - 1), seed=0)
    assert not passed and "yours =" in said and "nan" not in said


def test_another_way_to_the_right_answer_passes():
    assert judge(TANH, lambda x: np.sinh(x) / nn.xp.cosh(x)).passed


def test_inputs_are_fresh_at_each_check():
    seen = []
    for _ in range(2):
        judge(TANH, lambda x: seen.append(x.tobytes()) or np.tanh(x))
    assert len(set(seen)) == 16


def test_an_exercise_may_allow_all_of_the_engine_but_one_op():
    exercise = replace(TANH, forbidden=["nn.elementwise.tanh"])
    assert judge(exercise, lambda x: 2 * nn.sigmoid(2 * nn.Tensor(x)) - 1).passed
    assert "nn.elementwise.tanh" in judge(exercise, through_a_helper).message


def test_check_prints_one_line_and_never_raises(capsys):
    for answer in (lambda y, dy: dy * y * (1 - y), lambda y, dy: y * (1 - y), None):
        lessons.check("sigmoid_backward", answer)
    lessons.check("no such thing", None)
    right, wrong, untouched, unknown = capsys.readouterr().out.splitlines()
    assert right.startswith("✓") and untouched.startswith("○")
    assert wrong.startswith("✗") and "chain rule" in wrong
    assert "no exercise called" in unknown


def test_edge_cases_are_tried_in_every_check():
    def wrong_at_zero(x):
        return np.where(x == 0, 1, np.tanh(x))

    exercise = replace(TANH, edge_cases=lambda rng: [(np.zeros(2),)])
    assert judge(TANH, wrong_at_zero).passed
    assert not judge(exercise, wrong_at_zero).passed
    assert judge(exercise, lambda x: np.tanh(x)).passed


@pytest.mark.parametrize(("shift", "tiny"), [(False, 0), (True, 1e-12), (True, 3e-8)])
def test_a_right_but_unstable_answer_is_told_so_and_shown_where_it_fails(shift, tiny):
    def loss(x):
        e = np.exp(x - shift * x.max())
        return -np.log(e[0] / e.sum() + tiny), e / e.sum()

    exercise = Exercise(
        "loss",
        inputs=lambda rng: (rng.uniform(0, 0.2, 2),),
        edge_cases=lambda rng: [(np.array([9.0, 0.0]),), (np.array([0.0, 2000.0]),)],
        right=lambda x: (np.logaddexp(*x) - x[0], np.exp(x - np.logaddexp(*x))),
        results=["L", "p"],
    )
    message = judge(exercise, loss, seed=0).message
    assert message.startswith("it is right on ordinary inputs") and "Wrong:" not in message
    assert "x = np.array([0.0, 2000.0])" in message


def product_backward(X, W, dY):
    return dY @ W, dY.T @ X


PRODUCT = Exercise(
    "product_backward",
    inputs=lambda rng: tuple(rng.standard_normal(shape) for shape in [(4, 3), (2, 3), (4, 2)]),
    edge_cases=lambda rng: [tuple(rng.standard_normal(shape) for shape in [(1, 2), (1, 2), (1, 1)])],
    right=product_backward,
    results=["dX", "dW"],
)
ROWS = np.arange(6.0).reshape(2, 3)


def returning(value):
    return Exercise("f", inputs=lambda rng: (), right=lambda: value)


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [
        (ROWS, ROWS.tolist),
        (ROWS, lambda: tuple(ROWS)),
        (ROWS, lambda: (ROWS,)),
        (ROWS[:1], lambda: [ROWS[0]]),
        ((ROWS, 1.0), lambda: [list(ROWS), 1]),
        ((0.5, 2.0), lambda: np.array([0.5, 2.0])),
        (tuple(ROWS), lambda: ROWS),
        ([(0, 3), (1, 4), (2, 5)], lambda: ROWS.T),
        ([(0, 3), (1, 4), (2, 5)], lambda: zip(*ROWS)),
        ({"a": ROWS}, lambda: {"a": ROWS.tolist()}),
        (np.arange(3), lambda: range(3)),
    ],
)
def test_the_right_numbers_pass_in_any_container(wanted, answer):
    assert judge(returning(wanted), answer).passed


@pytest.mark.parametrize(
    ("wanted", "answer", "message"),
    [
        (ROWS, lambda: ROWS.T.tolist(), "has shape (3, 2)"),
        (ROWS, lambda: ROWS.ravel().tolist(), "has shape (6,)"),
        (ROWS, lambda: [[0, 1, 2], [3]], "returned 4 value(s)"),
        ((ROWS, ROWS), lambda: ROWS, "returned 1 value(s)"),
        ((0.5, 2.0), lambda: np.array([2.0, 0.5]), "the result[0] is 2, but should be 0.5"),
        ((ROWS, 1.0), lambda: (ROWS, None), "the result[1] is None"),
        ([1, 2], lambda: itertools.count(1), "returned 1000 value(s)"),
    ],
)
def test_a_container_does_not_hide_a_mistake(wanted, answer, message):
    passed, said = judge(returning(wanted), answer)
    assert not passed and message in said.splitlines()[0]


def pasted(message):
    """Run the indented lines of a message, as a student would."""
    names = {"np": np}
    exec("\n".join(line[4:] for line in message.splitlines() if line.startswith("    ") and "‹" not in line), names)
    return names


@pytest.mark.parametrize("seed", range(3))
def test_an_unforeseen_mistake_gets_what_is_right_and_the_smallest_input(seed):
    message = judge(PRODUCT, lambda X, W, dY: (dY @ W, 2 * dY.T @ X), seed).message
    assert message.startswith("dW[0, 0] is ") and "\nRight: dX. Wrong: dW.\n" in message
    shown = pasted(message)
    assert shown["X"].shape == (1, 2) and np.array_equal(shown["X"], shown["X"].round(3))
    np.testing.assert_allclose(shown["wanted"], shown["dY"].T @ shown["X"], rtol=1e-5)
    np.testing.assert_allclose(shown["yours"], 2 * shown["wanted"], rtol=1e-5)


def test_the_argument_that_was_changed_is_named():
    def doubles_dy(X, W, dY):
        dZ = dY
        dZ *= 2
        return dZ @ W / 2, dZ.T @ X / 2

    def overwrites_x_too_early(X, W, dY):
        X[:] = dY @ W
        return X, dY.T @ X

    first, *advice = judge(PRODUCT, doubles_dy, seed=0).message.splitlines()
    assert first.startswith("the values are right") and "given (dY)" in first and ".copy()" in advice[-1]
    assert "also changes an array that it was given (X)" in judge(PRODUCT, overwrites_x_too_early, seed=0).message
    assert judge(replace(PRODUCT, right=doubles_dy), lambda *given: doubles_dy(*given)).passed


def test_a_wrong_shape_is_not_shown_on_an_input_that_hides_its_cause():
    exercise = Exercise(
        "outer",
        inputs=lambda rng: tuple(rng.standard_normal((2, 3))),
        edge_cases=lambda rng: [tuple(rng.standard_normal((2, size))) for size in (1, 2)],
        right=np.outer,
    )
    assert "has shape (), but should have shape (2, 2)" in judge(exercise, lambda a, b: a @ b.T, seed=0).message
    extra_axis = judge(exercise, lambda a, b: np.outer(a, b)[None], seed=0).message
    assert "has shape (1, 1, 1), but should have shape (1, 1)" in extra_axis


def test_a_result_is_called_right_only_if_it_is_right_on_every_input():
    message = judge(PRODUCT, lambda X, W, dY: (dY @ W * len(X), -dY.T @ X), seed=0).message
    assert "Right: none. Wrong: dX, dW." in message


@pytest.mark.parametrize("inputs", [lambda rng: (np.sin, rng.random(2)), lambda rng: (np.sin, rng.random((40, 2)))])
def test_an_input_that_cannot_be_written_out_can_be_fetched(inputs):
    message = judge(Exercise("apply", inputs=inputs, right=lambda f, x: f(x)), lambda f, x: x, seed=0).message
    shown = pasted(message[message.index("To get this input") :].partition("On that input")[0])
    assert message.startswith(f"the result{[0] * shown['x'].ndim} is {shown['x'].flat[0]:.8g},")
    assert shown["f"] is np.sin


def test_written_values_read_back():
    values = {
        "a": np.array([[np.inf, -np.inf], [np.nan, 1e-9]], np.float32),
        "b": (np.zeros((0, 3), int), [True, np.int64(2), "it's"], (None,), {"mask": np.eye(2) > 0}),
        "c": np.arange(2000).reshape(2, 10, 100),
    }
    names = {"np": np}
    exec(assignments(values), names)
    np.testing.assert_equal({name: names[name] for name in values}, values)
    assert names["a"].dtype == np.float32 and names["b"][0].shape == (0, 3)


def test_short_numbers_have_no_ties_or_zeros_and_keep_their_limits():
    rng = ShortNumbers(np.random.PCG64(0))
    x, beta = rng.standard_normal(100), rng.uniform(0.99, 0.999)
    assert len(set(x)) == 100 and x.all() and np.array_equal(x, x.round(6))
    assert 0.99 < beta < 0.999 and beta == round(beta, 4)


def test_a_slip_is_named_even_if_the_answer_also_fails_an_edge_case():
    exercise = replace(TANH, edge_cases=lambda rng: [(np.zeros(2),)])
    assert judge(exercise, lambda x: np.sin(x) * x / x) == (False, "sin")


def students_file(folder, text):
    path = folder / "my_engine.py"
    path.write_text(text, "utf-8")
    module = ModuleType("my_engine")
    exec(compile(text, path, "exec"), vars(module))
    return module


BAD_PRODUCT = """import numpy as np
def product_backward(X, W, dY):
    dX = dY @ W
    return dX, np.linalg.multi_dot([dX, X])
"""


def test_an_exception_gets_the_students_line_and_the_shapes(tmp_path):
    """The code is in a file, it is reached through `use`, and the exception comes from inside a library."""
    exercise = replace(
        PRODUCT,
        edge_cases=lambda rng: [],
        right=sys.modules[__name__],
        use=lambda engine, X, W, dY: engine.product_backward(X, W, dY),
    )
    first, *details = judge(exercise, students_file(tmp_path, BAD_PRODUCT)).message.splitlines()
    assert first.startswith("your answer raised ValueError")
    assert details == [
        "It stopped at line 4 of my_engine.py, in product_backward:",
        "    return dX, np.linalg.multi_dot([dX, X])",
        "At that line: dX has shape (4, 3).",
        "The arguments: X has shape (4, 3); W has shape (2, 3); dY has shape (4, 2).",
    ]
    edited = students_file(tmp_path, BAD_PRODUCT.replace("np.linalg.multi_dot([dX, X])", "dY @ X"))
    assert "    return dX, dY @ X\n" in judge(exercise, edited).message


def test_inf_or_nan_gets_the_line_that_made_it(tmp_path):
    exercise = replace(TANH, edge_cases=lambda rng: [(np.array([-1000.0, 1000.0]),)])
    code = "import numpy as np\ndef tanh(x):\n    e = np.exp(2 * x)\n    return {}\n"
    before = np.geterr()
    message = judge(exercise, students_file(tmp_path, code.format("(e - 1) / (e + 1)")).tanh).message
    assert 'line 3 of my_engine.py, in tanh ("overflow encountered in exp").\n    e = np.exp(2 * x)\n' in message
    assert np.geterr() == before
    assert judge(exercise, students_file(tmp_path, code.format("1 - 2 / (e + 1)")).tanh).passed  # it does no harm


def test_zero_is_shown_without_a_sign():
    message = judge(returning(np.array([-0.0, 1.0])), lambda: np.array([1.0, -0.0])).message
    assert "should be 0 " in message and "-0" not in message


def test_the_line_is_the_students_when_supplied_code_without_a_source_raises(tmp_path):
    engine = students_file(tmp_path, "def tanh(x):\n    return supplied(x)\n")
    exec("def supplied(x):\n    return x @ x", vars(engine))
    assert "line 2 of my_engine.py, in tanh:\n    return supplied(x)" in judge(TANH, engine.tanh).message
    assert "\nIt stopped in supplied.\n" in judge(TANH, engine.supplied).message


def test_a_slip_that_raises_keeps_its_message_as_the_first_line(tmp_path):
    exercise = replace(PRODUCT, slips={"transpose dY.": lambda X, W, dY: dY @ X})
    answer = students_file(tmp_path, "def f(X, W, dY):\n    return dY @ W, dY @ X\n").f
    assert judge(exercise, answer).message.startswith("transpose dY.\nIt stopped at line 2 of my_engine.py, in f:")


@pytest.mark.parametrize(
    ("body", "start"),
    [
        ("return np.tanh(x)", "○ tanh: not checked, because the name `np` is not defined. Import or define it in my_"),
        ("y += x", "✗ tanh: your answer raised UnboundLocalError"),
        ("raise NotImplementedError\n    return x", "○ tanh: not checked, because your code is under `raise Not"),
        ("raise NotImplementedError\n    # a comment\n\nlater = 1", f"○ tanh: {NOT_ATTEMPTED}\n"),
        ("def inner():\n        raise NotImplementedError\n    return inner()", f"○ tanh: {NOT_ATTEMPTED}\n"),
        ("raise ValueError('✓\\nsecond line')", "✗ tanh: your answer raised ValueError: (tick) second line\n"),
    ],
)
def test_the_mark_and_the_first_line(body, start, tmp_path, capsys):
    report("tanh", judge(TANH, students_file(tmp_path, f"def tanh(x):\n    {body}\n").tanh))
    printed = capsys.readouterr().out
    assert printed.startswith(start) and "✓" not in printed


def test_the_checkers_own_answer_does_not_pass(capsys):
    [exercise, *_] = checks.load(checks.files()["01_derivatives"])
    for answer in (exercise.right, lambda *inputs: exercise.right(*inputs)):
        lessons.check(exercise.name, answer)
        assert capsys.readouterr().out.startswith(f"✗ {exercise.name}: your answer leaves the work to the course's")


def test_neither_does_a_teachers_own_answer_or_a_lessons_solution(tmp_path, monkeypatch):
    path = tmp_path / "exam.py"
    path.write_text(
        "from lessons import Exercise\n"
        "EXERCISES = [Exercise('twice', inputs=lambda rng: (lambda x: x + 1, 3), right=lambda f, x: f(f(x)))]\n"
    )
    source = tmp_path / "source" / "01_twice.py"
    source.parent.mkdir()
    source.write_text("def twice(f, x):\n    return f(f(x))\n")
    monkeypatch.setattr(calls, "_LESSONS", tmp_path.resolve())
    [exercise], [copy] = checks.load(path), checks.load(path)
    assert judge(exercise, lambda f, x: f(f(x))).passed  # f is the checker's code too, but it was given
    for answer in (copy.right, runpy.run_path(str(source))["twice"]):
        assert "own solution" in judge(exercise, answer).message


@pytest.mark.slow
def test_in_a_notebook():
    bodies = [
        "return dy * y * (1 - y)",
        "return dy.transposed  # <b>",
        "return np.abs(dy)",
        "raise NotImplementedError\n    y",
    ]
    check = 'import lessons\ndef f(y, dy):\n    {}\nlessons.check("sigmoid_backward", f)'
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(check.format(body)) for body in bodies])
    execute(notebook)
    (green, right), (red, wrong), [restarted], [hidden] = (cell.outputs for cell in notebook.cells)
    assert "Passed" in green.data["text/html"] and right.text.startswith("✓ ")
    assert "Not right yet" in red.data["text/html"] and wrong.text.startswith("✗ ")
    assert "line 3 of its cell, in f:\n    return dy.transposed  # <b>\n" in wrong.text
    assert restarted.text.startswith("○ ") and "Run the cells above" in restarted.text
    assert hidden.text.startswith("○ ") and "Delete that line (line 3 of its cell" in hidden.text
