import re

import nbformat
import pytest

import nn
from data.errors import InputError
from lessons.publish import build, links, notebooks
from lessons.publish.listing import listing
from lessons.publish.notebooks import from_source

SOURCE = """# %%
import lessons
import nn

lessons.show(nn.Tensor.T)

# %% tags=["predict"]
print(6 * 7)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (write): f

# %%
def f(x):
    # BEGIN SOLUTION
    return "secret one"
    # END SOLUTION


# %% [markdown]
# ### Exercise 2 (try and explain): g

# %% tags=["solution"]
"secret two"

# %% [markdown] tags=["solution"]
# A secret three.

# %% [markdown]
# Still exercise 2.
#
# ## After
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "99_test.py").write_text(SOURCE)
    return tmp_path / "99_test.py"


def test_only_the_solved_notebook_has_the_solutions(source):
    student, solved = (nbformat.writes(from_source(source, solved)) for solved in (False, True))
    assert "secret" not in student and "NotImplementedError" in student
    assert solved.count("secret") == 3 and "SOLUTION" not in solved


def test_each_exercise_ends_with_an_offer_of_its_own_solution(source, monkeypatch):
    monkeypatch.setattr(links, "sources", lambda: {source.stem: source})
    cells = from_source(source, solved=False).cells
    assert [
        (cell.metadata.exercise, *cell.metadata.get("tags", ())) for cell in cells if "exercise" in cell.metadata
    ] == [
        *[("99.1",), ("99.1", "advice"), ("99.1",), ("99.1", "offer")],
        *[("99.2",), ("99.2", "answer"), ("99.2",), ("99.2", "offer")],
    ]
    offer = cells[-3].source
    assert cells[-2].source == "## After" and offer.endswith('\n#lessons.solution("99.2")') and offer.startswith("#")
    assert [found for cell in cells for found in notebooks.ANSWER.findall(cell.source)] == ["99.2"]
    solutions = [re.findall(r"secret (\w+)", notebooks.solution_text(f"99.{number}")) for number in (1, 2, 3)]
    assert solutions == [["one"], ["two", "three"], []]


def test_a_cell_that_only_draws_is_folded(source):
    source.write_text('# %% tags=["figure"]\ndraw()\n\n# %%\ncompute()\n')
    cells = [cell for cell in from_source(source, solved=False).cells if cell.cell_type == "code"]
    assert [cell.metadata.get("jupyter") for cell in cells] == [{"source_hidden": True}, None]


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("# END SOLUTION", "", "cell 4 .* without its partner"),
        (" SOLUTION", " solution", "spelled in another way"),
        ('["solution"]', '["solutions"]', "the tag 'solutions'"),
        ('tags=["solution"]', "tags=[solution]", "cannot be read"),
        ('tags=["solution"]', 'tags="solution"', "cannot be read"),
        ("Still", "**Solution.**", "needs tags="),
    ],
)
def test_a_mistake_that_would_show_a_solution_is_refused(source, right, wrong, cause):
    source.write_text(SOURCE.replace(right, wrong))
    with pytest.raises(InputError, match=cause):
        from_source(source, solved=False)


def test_a_listing_names_what_it_calls_and_is_folded_if_optional():
    calls = re.findall(r'lessons.show\("(.+)"\)', listing("nn.graph:gradients"))
    assert "nn.graph:_newest_first" in calls and all(map(listing, calls))
    assert "nn.graph:_newest_first" not in listing("nn.graph")  # it is in that listing already
    assert listing("nn.elementwise:tanh", optional=True).startswith("<details><summary>Optional")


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
    cells = nbformat.read(target, 4).cells
    [predict] = [cell for cell in cells if cell.source == "print(6 * 7)"]
    assert not predict.outputs and build.outputs(predict)[0].text == "42\n"
    assert "](../nn/tensor.py)" in target.read_text("utf-8")
    monkeypatch.setattr(nn.Tensor, "T", nn.Tensor.sum)
    assert build.why_stale(source, target) == "nn.tensor:Tensor.T has changed"
    monkeypatch.delattr(nn.Tensor, "T")
    assert build.why_stale(source, target) == "nn.tensor:Tensor.T has gone"
    source.write_text(SOURCE + "# More.\n")
    assert build.why_stale(source, target) == "its source has changed"


@pytest.mark.slow
def test_two_builds_give_the_same_bytes(source):
    source.write_text("# %%\nfrom lessons import draw\n\ndraw.heatmap([[1, -2]])\ndraw.show('Two cells.')\n")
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
