"""The student's own engine: our solution, the checks of the pieces, and the milestones."""

import ast
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lessons
import nn
from lessons import engine
from lessons.__main__ import main
from lessons.engine import PIECES, file, inputs, judge_piece
from lessons.engine.properties import PROPERTIES
from lessons.exercise import NOT_ATTEMPTED

SKELETON, SOLVED = file.ours(solved=False), file.ours()


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("my_engine.py")


def changed(old, new, text=SOLVED):
    assert text.count(old) == 1, old
    return text.replace(old, new)


def verdict(text, name, seed=0):
    Path("my_engine.py").write_text(text, "utf-8")
    return judge_piece(Path("my_engine.py"), name, seed)


def test_it_imports_only_numpy():
    imports = [node for node in ast.walk(ast.parse(SOLVED)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert list(map(ast.unparse, imports)) == ["import numpy as np"]


@pytest.mark.parametrize("name", PIECES)
def test_our_piece_passes_and_the_skeleton_does_not(name):
    assert verdict(SKELETON, name) == (False, NOT_ATTEMPTED)
    parts = zip(file.sections(SKELETON), file.sections(SOLVED))
    only_this_piece = "".join((solved if solved.piece == PIECES[name] else blank).text for blank, solved in parts)
    assert verdict(only_this_piece, name).passed


class NnGRU:
    """nn's GRU, behind the names that the student's has."""

    def __init__(self, _, hidden):
        self.H, self.W_z, self.W_r, self.W = hidden, SimpleNamespace(), SimpleNamespace(), SimpleNamespace()

    def __call__(self, x, h=None):
        W = nn.stack([self.W_z.weight, self.W_r.weight, self.W.weight])[:, None]
        return nn.gru(x, W[..., self.H :], W[..., : self.H], nn.Tensor(np.zeros((3, 1, self.H))), h0=h)

    def step(self, h, x):
        return self(x[:, None], h)[:, 0]


class AnyTensor(type):
    def __instancecheck__(cls, value):
        return isinstance(value, nn.Tensor)

    def __call__(cls, data):
        return nn.Tensor(data, requires_grad=True)


@pytest.mark.parametrize("piece", range(3, 11))
def test_our_piece_gives_the_values_and_gradients_of_nn(piece, monkeypatch):
    """The checks take our engine as the truth, so it needs an oracle of its own."""
    monkeypatch.setattr("lessons.engine.trials._watch_graph", lambda *_: None)  # nn's graph has another form
    operators = {"add": nn.Tensor.__add__, "multiply": nn.Tensor.__mul__, "matmul": nn.Tensor.__matmul__}
    oracle = SimpleNamespace(**vars(nn) | operators | {"Tensor": AnyTensor("Tensor", (), {}), "GRU": NnGRU})
    ours, rng = file.load(SOLVED, "ours", [])[0], np.random.default_rng(0)
    for wanted in PROPERTIES[piece]:
        if wanted.function != "unbroadcast" and "whether" not in wanted.results:
            for _ in range(4):
                given = wanted.inputs(rng)
                given += (inputs.numbers(rng, *wanted.trial(ours, *given)[0].shape),) if wanted.backward else ()
                for got, expected in zip(wanted.trial(ours, *given), wanted.trial(oracle, *given), strict=True):
                    np.testing.assert_allclose(got, expected, atol=1e-8)


def test_our_backward_pass_on_a_shared_node():
    ours = file.load(SOLVED, "ours", [])[0]
    a, b = ours.Tensor(2), ours.Tensor(3)
    c, d = a + b, a * b
    (c + d + c * d).backward()
    assert (a.grad, b.grad) == (25, 19)


@pytest.mark.parametrize(
    "formula",
    [
        "(-a).sum() + b.mean()",
        "a.sum(1, keepdims=True) * a.mean((0, 2))[:, None]",
        "a.mean(-1, keepdims=True) - a.sum(0)",
        "a**3 + b**-2 + a**0 + (b * b) ** 0.5",
        "a / b + 2 / b + a / 4 + np.ones(4) / b",
    ],
)
def test_the_supplied_ops_give_the_values_and_gradients_of_nn(formula):
    rng, found = np.random.default_rng(0), []
    arrays = inputs.numbers(rng, 2, 3, 4), inputs.numbers(rng, 1, 4)
    for Tensor in (file.load(SOLVED, "ours", [])[0].Tensor, AnyTensor("Tensor", (), {})):
        a, b = map(Tensor, arrays)
        y = eval(formula)
        (y * y + (a * b).sum()).sum().backward()
        found.append((y.data, a.grad, b.grad))
    for got, wanted in zip(*found):
        np.testing.assert_allclose(got, wanted, strict=True)


@pytest.mark.slow
def test_an_engine_without_the_supplied_ops_that_no_piece_needs_passes():
    """The first engines that were handed out had none of these."""
    text = re.sub(r"(?s)    def (sum|mean|__neg__|__pow__|__rtruediv__)\(.*?\n(?=    def )", "", SOLVED)
    text = changed("-self + other", "self * -1 + other", text)
    assert "def mean" not in text and all(verdict(text, name).passed for name in PIECES)


RECURSIVE = """def backward(root, upstream):
    order, seen = [], set()
    def visit(x):
        if x not in seen:
            seen.add(x)
            for part in x.inputs:
                visit(part)
            order.append(x)
    visit(root)
    grads = {root: upstream}
    for y in reversed(order):
        if not y.inputs:
            y.grad = grads[y] if y.grad is None else y.grad + grads[y]
        for x, dx in zip(y.inputs, y.backward_fn(grads[y]) if y.inputs else ()):
            grads[x] = grads.get(x, 0) + dx

def unused(root, upstream):"""
EVERY_PATH = """def backward(root, upstream):
    if not root.inputs:
        root.grad = upstream if root.grad is None else root.grad + upstream
    for x, dx in zip(root.inputs, root.backward_fn(upstream) if root.inputs else ()):
        backward(x, dx)

def unused(root, upstream):"""
DISTINCT_USES = """def backward(root, upstream):
    users, unvisited = {root: set()}, [root]
    for y in unvisited:
        for x in y.inputs:
            unvisited += [] if x in users else [x]
            users.setdefault(x, set()).add(y)
    waiting, grads, ready = {x: len(ys) for x, ys in users.items()}, {root: upstream}, [root]
    while ready:
        y = ready.pop()
        if not y.inputs:
            y.grad = grads[y] if y.grad is None else y.grad + grads[y]
        for x, dx in zip(y.inputs, y.backward_fn(grads[y]) if y.inputs else ()):
            grads[x], waiting[x] = grads.get(x, 0) + dx, waiting[x] - 1
            ready += [x] if waiting[x] == 0 else []

def unused(root, upstream):"""
IN_PLACE = "if x in grads: grads[x] += dx\n            else: grads[x] = dx"
NEWEST_FIRST = (
    "for y in sorted(found, key=lambda y: -y.born):  # after every op that used it\n        dy = grads.pop(y)"
)
DEPTH_FIRST = """order, stack = [], [root]
    while stack:
        order += [] if (y := stack.pop()) in order else [y]
        stack += y.inputs
    for y in order:
        dy = grads.get(y, 0)"""
WINDOWS = 'y = np.einsum("ncijuv,ocuv->noij", windows, weight.data, optimize=True)'
NOT_TRANSPOSED = WINDOWS + "\n    y = y.transpose(0, 2, 3, 1).reshape(y.shape)"
STD_PLUS_EPS = "np.sqrt(x.data.var(-1, keepdims=True) + eps)", "x.data.std(-1, keepdims=True) + eps"
MISTAKES = [
    ("backward", "-y.born", "y.born", "before it had a gradient. Check the order"),
    ("backward", NEWEST_FIRST, "for y in sorted(found, key=lambda y: y.born):\n        dy = grads.get(y, 0)", "order"),
    ("backward", NEWEST_FIRST, DEPTH_FIRST, "Check the order"),
    ("adam", "p.data - self.lr", "p.data + self.lr", "Check the signs"),
    ("embedding_and_norm", *STD_PLUS_EPS, "eps goes inside"),
    ("convolution", WINDOWS, NOT_TRANSPOSED, "needs `transpose`"),
    ("backward", "grads[x] = grads.get(x, 0) + dx", "grads[x] = dx", "replace the first"),
    ("backward", "grads[x] = grads.get(x, 0) + dx", IN_PLACE, "g = g + dx"),
    ("backward", "dy if y.grad is None else y.grad + dy", "dy", "second backward pass"),
    ("backward", "def backward(root, upstream):", EVERY_PATH, "each `backward_fn` once"),
    ("backward", "def backward(root, upstream):", RECURSIVE, "too deep for recursion"),
    ("backward", "y.grad is None", "y.grad == None", "`is None`"),
    ("backward", "def backward(root, upstream):", DISTINCT_USES, "one op uses c twice"),
    ("broadcasting", "dy * b.data", "dy * b", "use its array"),
    (
        "broadcasting",
        "b.data, (a, b), backward_fn)\n\n\ndef multiply",
        "b.data, (a, b), backward)\ndef multiply",
        "piece 2",
    ),
    ("cross_entropy", "Tensor(y, (x,), backward_fn)", "Tensor(y, (x), backward_fn)", "with the comma"),
    ("cross_entropy", "Tensor(y, (x,), backward_fn)", "nn.record(y, (x,), backward_fn)", "only NumPy"),
    ("layer", "(dy * (x.data > 0),)", "dy * (x.data > 0)", "must return a tuple"),
    ("embedding_and_norm", "[ids], (weight,)", "[ids], (ids, weight)", "Leave ids and targets out"),
    ("gru", "self.W_z(both)", "self.W_z @ both", "called like a function"),
    ("attention", "scores + np.where(mask, 0, -np.inf)", "np.where(mask, scores, -np.inf)", "need arrays"),
    ("broadcasting", "stretched, keepdims=True", "stretched", "keepdims=True"),
    ("broadcasting", "dY @ b.data.swapaxes(-1, -2)", "dY @ b.data.T", "reverses all the axes"),
    ("broadcasting", "unbroadcast(dA, a.shape)", "dA", "through `unbroadcast`"),
    ("cross_entropy", "dloss * error / len(targets)", "dloss * error", "divide the gradient"),
    ("cross_entropy", "dloss * error", "error", "upstream gradient"),
    ("cross_entropy", "logits.data.max(1, keepdims=True)", "logits.data.max()", "largest value of each row"),
    ("layer", "x.data > 0", "x.data >= 0", "At exactly 0"),
    ("layer", "np.sqrt(2 / (inputs + outputs))", "2 / (inputs + outputs)", "standard deviation"),
    ("layer", "self.weight.swapaxes(0, 1)", "Tensor(self.weight.data.T)", "does not record"),
    ("adam", "np.sqrt(v_hat) + self.eps", "np.sqrt(v_hat + self.eps)", "outside the square root"),
    ("adam", "beta2 ** self.t[i]", "beta2 ** max(self.t)", "not even t"),
    ("embedding_and_norm", "np.add.at(dweight, ids, dy)", "dweight[ids] += dy", "np.add.at"),
    ("embedding_and_norm", " - through_s)", ")", "three paths"),
    ("gru", "return (1 - z) * h + z * h_hat", "return z * h + (1 - z) * h_hat", "z multiplies the new candidate"),
    ("gru", "self.step(h, x[:, t])", "self.step(Tensor(h.data), x[:, t])", "back through time"),
    ("attention", "np.sqrt(q.shape[-1])", "np.sqrt(v.shape[-1])", "width of q"),
    ("attention", "scores + np.where(mask, 0, -np.inf)", "scores * mask", "−∞ before the softmax"),
    ("convolution", "dpadded[pixels] +=", "dpadded[pixels] =", "several windows"),
    ("convolution", "dpadded[:, :, padding:, padding:]", "dpadded", "cut the padding off"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "old", "new", "advice"), MISTAKES, ids=[f"{m[0]}: {m[3]}" for m in MISTAKES])
def test_a_planted_mistake_is_caught_and_named(name, old, new, advice):
    for seed in range(2):
        passed, message = verdict(changed(old, new), name, seed)
        assert not passed and advice in message.splitlines()[0], message


def test_a_failure_shows_the_smallest_input():
    message = verdict(changed("np.add.at(dweight, ids, dy)", "dweight[ids] += dy"), "embedding_and_norm").message
    assert "The smallest input" in message and "ids = np.array([" in message and "wanted = " in message


def test_an_error_names_its_line_and_stays_in_its_own_piece():
    line = SOLVED[: SOLVED.index("y = np.tanh(x.data)")].count("\n") + 1
    for broken in ("y = np.tanh(x.data))", "y = np.tanh(x.dta)"):
        text = changed("y = np.tanh(x.data)", broken)
        assert f"line {line}" in verdict(text, "gru").message
        assert verdict(text, "adam").passed


def test_an_error_inside_one_of_our_pieces_is_shown_at_the_students_line():
    message = verdict(changed("x @ self.weight.swapaxes(0, 1)", "x[0, 0, 0] @ self.weight"), "layer").message
    assert "of my_engine.py, in forward" in message and "return x[0, 0, 0] @ self.weight + self.bias" in message


def test_a_piece_that_calls_nn_does_not_pass():
    text = changed("np.maximum(x.data, 0)", "__import__('nn').relu(__import__('nn').Tensor(x.data)).data")
    assert "leaves the work to nn" in verdict(text, "layer").message


def test_a_file_without_its_headings_and_saved_on_windows_is_still_checked(path):
    path.write_bytes(SOLVED.replace("# ====", "#").replace("\n", "\r\n").encode("utf-8-sig"))
    assert engine.is_engine(path.read_text("utf-8")) and judge_piece(path, "adam").passed


def test_taking_a_piece_keeps_the_attempt_and_earns_no_mark(path, capsys):
    path.write_text(changed("def relu(x):", "def relu(x):  # mine", SKELETON), "utf-8")
    main(["engine", "--take", "5", "6"])
    once = path.read_text("utf-8")
    main(["engine", "--take", "5"])
    assert path.read_text("utf-8") == once and "# def relu(x):  # mine" in once
    names = runpy.run_path(str(path))
    assert names["relu"](names["Tensor"]([-1, 2])).data.tolist() == [0, 2]
    capsys.readouterr()
    main(["engine"])
    lines = capsys.readouterr().out.splitlines()
    assert [line[0] for line in lines] == ["○"] * 9
    assert ["taken" in line for line in lines] == [number in (5, 6) for number in PIECES.values()]


def test_the_cell_never_raises(path, capsys):
    lessons.check_engine(3)
    path.write_text(SOLVED, "utf-8")
    lessons.check_engine(6)
    lessons.check_engine(11)
    path.write_text(SOLVED, "utf-16")
    lessons.check_engine(6)
    missing, passed, unknown, unreadable = capsys.readouterr().out.splitlines()
    assert "no my_engine.py" in missing and passed.startswith("✓ piece 6") and "no piece 11" in unknown
    assert "UTF-8" in unreadable


@pytest.mark.parametrize(("text", "cause"), [(None, "no such file"), ("print(1)", "is not an engine")])
def test_a_mistake_gets_one_line(text, cause, path):
    if text:
        path.write_text(text)
    with pytest.raises(SystemExit, match=cause):
        main(["engine", "--take", "2"])


@pytest.mark.parametrize(
    "milestone", ["classifier", *(pytest.param(m, marks=pytest.mark.slow) for m in ["team", "gpt"])]
)
def test_a_milestone_is_reached_on_both_engines(milestone, path):
    Path("milestones.py").write_text(engine.handouts(solved=False)["milestones.py"], "utf-8")
    path.write_text(SOLVED, "utf-8")
    done = subprocess.run([sys.executable, "milestones.py", milestone], capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "On nn:" in done.stdout and "has reached" in done.stdout, done.stdout + done.stderr


def test_a_milestone_uses_the_students_engine_alone(path, monkeypatch, capsys):
    """With a wrong sign in Adam, the goal is missed."""
    path.write_text(changed("p.data - self.lr", "p.data + self.lr"), "utf-8")
    monkeypatch.setitem(sys.modules, "my_engine", file.load(path.read_text("utf-8"), "my_engine.py", [])[0])
    monkeypatch.setattr(sys, "argv", ["milestones.py", "classifier"])
    with pytest.raises(SystemExit, match="missed the goal"):
        runpy.run_path(str(file.SOURCES / "milestones.py"), run_name="__main__")
