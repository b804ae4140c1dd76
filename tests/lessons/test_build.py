import nbformat
import pytest

import nn
from data.errors import InputError
from lessons import build
from lessons.listing import listing
from lessons.notebooks import from_source

SOURCE = """# %%
import lessons
import nn

lessons.show(nn.Tensor.T)


def f(x):
    # BEGIN SOLUTION
    return "secret"
    # END SOLUTION


# %% tags=["solution"]
"secret"

# %% [markdown] tags=["solution"]
# A secret.
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "99_test.py").write_text(SOURCE)
    return tmp_path / "99_test.py"


def test_only_the_solved_notebook_has_the_solutions(source):
    student, solved = (nbformat.writes(from_source(source, solved)) for solved in (False, True))
    assert "secret" not in student and "NotImplementedError" in student
    assert solved.count("secret") == 3 and "SOLUTION" not in solved


def test_a_solution_with_no_end_is_refused(source):
    source.write_text(SOURCE.replace("# END SOLUTION", ""))
    with pytest.raises(InputError, match="cell 1 .* without its partner"):
        from_source(source, solved=False)


def test_a_listing_is_the_real_source():
    assert listing("nn.elementwise:tanh").startswith(
        "From `nn/elementwise.py`:\n\n```python\n@takes_tensors\ndef tanh("
    )
    assert "\ndef sum(self" in listing("nn.tensor:Tensor.sum")
    assert "def cross_entropy" in listing("nn.softmax")  # the module, although nn.softmax is also a function


def test_a_notebook_goes_stale_with_its_source_or_with_what_it_shows(source, monkeypatch):
    target = source.with_suffix(".ipynb")
    assert build.why_stale(source, target) == "it has not been built"
    build.build(source, target)
    assert build.why_stale(source, target) == ""
    monkeypatch.setattr(nn.Tensor, "T", nn.Tensor.sum)
    assert build.why_stale(source, target) == "nn.tensor:Tensor.T has changed"
    monkeypatch.delattr(nn.Tensor, "T")
    assert build.why_stale(source, target) == "nn.tensor:Tensor.T has gone"
    source.write_text(SOURCE + "# More.\n")
    assert build.why_stale(source, target) == "its source has changed"


@pytest.mark.slow
def test_two_builds_give_the_same_bytes(source):
    source.write_text("# %%\nfrom lessons import draw\n\ndraw.heatmap([[1, -2]])\n")
    first, second = source.with_name("1.ipynb"), source.with_name("2.ipynb")
    build.build(source, first)
    build.build(source, second)
    assert first.read_bytes() == second.read_bytes() and b"image/png" in first.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(("code", "cause"), [("1 / 0", "ZeroDivisionError"), ("import nn; nn.__file__", "a path")])
def test_an_error_or_a_path_stops_the_build(source, code, cause):
    source.write_text(f"# %%\n{code}\n")
    with pytest.raises(InputError, match=cause):
        build.build(source, source.with_suffix(".ipynb"))
    assert not source.with_suffix(".ipynb").exists()
