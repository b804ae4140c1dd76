import sys
from dataclasses import replace

import numpy as np
import pytest

import lessons
import nn
from lessons.exercise import NOT_ATTEMPTED, Exercise, judge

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


def test_another_way_to_the_right_answer_passes():
    assert judge(TANH, lambda x: np.sinh(x) / nn.xp.cosh(x)).passed


def test_inputs_are_fresh_at_each_check():
    seen = []
    for _ in range(2):
        judge(TANH, lambda x: seen.append(x.tobytes()))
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
    assert wrong.startswith("✗") and "local slope" in wrong
    assert "no exercise called" in unknown
