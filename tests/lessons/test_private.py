"""A teacher's private exercises, and the form for Colab."""

import base64
import csv
import re
import subprocess
import sys
import tomllib
import zlib
from dataclasses import replace
from pathlib import Path

import nbformat
import numpy as np
import pytest

import nn
from data.errors import InputError
from lessons import Exercise, recorded
from lessons.__main__ import main
from lessons.exercise import judge
from lessons.publish import colab
from lessons.publish.kernel import execute
from lessons.publish.links import FOLDER
from lessons.publish.notebooks import ANSWER, INSTALL
from tests.lessons.grade.helpers import confinement

SOURCE = """# %% [markdown]
# # Week 4
#
# ### Exercise 1 (write): softplus, as in lesson 4

# %%
import numpy as np

import lessons


def softplus(x):
    # BEGIN SOLUTION
    return np.logaddexp(0, x)
    # END SOLUTION


lessons.check("softplus", softplus)

# %% [markdown]
# ### Exercise 2 (derive): its derivative

# %% [markdown] tags=["solution"]
# **Solution.** It is the sigmoid.
"""
CHECKS = """import numpy as np

from lessons import Exercise

EXERCISES = [
    Exercise(
        "softplus",
        inputs=lambda rng: (rng.standard_normal(3),),
        edge_cases=lambda rng: [(np.array([1000.0]),)],
        right=lambda x: np.logaddexp(0, x),
        slips={"it overflows.": lambda x: np.log1p(np.exp(x))},
    )
]
"""
# An exercise to double x, as the first release of this format recorded it
VERSION_1 = """
eJzt3GFLwkAcx/G3Mu5xRWlFBD6YGaZCZYa6SQ9mO9fhvJO7man43rvblHxQz3rynz9B2Hmb8OU+
jDHGNuyTayOUZLfexYnH+BfX78JwY8ejDZPRjNstFqvFOOXM7mBSMc8nmcg8YTypMq+Yjc/Ym90h
0yJKd4dPhYzd4TqSsZq5w4WcLzI3u2HZYp7yYr9I62jldpyeX/Vf+/XQ79Yr/oORYbO/Dqot+SR8
+dwMLturZdKuhJ/v8mUVDK4m42p7Gg7dfL0ZDL7WYc/OVx9VMKyn7bVKOo1707G/TXp+0rr7x6+v
/P2n69dqbPu2tXVaJB9ZHqe5WaTFJuW4bhG3PVz40sTtVi5fOlglv5ywCqtU4mC1TFYby+dlea36
Jba6XzlYLcVywiqsUomDVVilEgersEolDlZhlUocrJbKKu5ZkY07untWsEo2DlZhlUocrMIqlThY
hVUqcbAKq1TiYBVWqcT9btV8KJ2BKrk4UAVVInGgCqpE4kAVVInEgWqJqOJRAKpxfzwKUF6qOKuS
jTu2syqoko07Nqq4AKAad3AB4N4RUETlhW44UXos4pi7lxCMmJQO70zFPDX5GwV0plI7c8FPz6/t
MPoZ3tj/+wYey5da
"""


@pytest.fixture(autouse=True)
def a_teachers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine/week4.py").write_text(SOURCE)
    Path("mine/week4_checks.py").write_text(CHECKS)


def scale(x, options):
    return {"y": x * options["by"][0], "count": (np.float32(x.size), None, "words")}


def in_place(x, options):
    x *= options["by"][0]
    return scale(x, {"by": [1]})


SCALE = Exercise(
    "scale",
    inputs=lambda rng: (rng.standard_normal((3, 2)).T, {"by": [rng.uniform(2, 3)], 1: True}),
    edge_cases=lambda rng: [(np.array([np.nan, 0]), {"by": [2]})],
    right=scale,
    slips={"no factor.": lambda x, options: scale(x, {"by": [1]}), "a wrong key.": lambda x, options: options["times"]},
)


@pytest.mark.parametrize("right", [scale, in_place])
@pytest.mark.parametrize(
    "answer",
    [
        scale,
        in_place,
        *SCALE.slips.values(),
        lambda x, options: scale(np.nan_to_num(x) if np.isnan(x).any() else x, options),
        lambda x, options: scale(nn.Tensor(x).data, options),
        None,
    ],
)
def test_the_record_gives_the_verdict_of_the_real_check(right, answer):
    exercise = replace(SCALE, right=right)
    [replayed] = recorded.replay(recorded.record([exercise]))
    real, got = judge(exercise, answer, seed=0), judge(replayed, answer)
    assert (got.passed, got.message.partition("\n")[0]) == (real.passed, real.message.partition("\n")[0])


def test_a_record_of_version_1_opens_and_a_newer_or_damaged_one_is_refused():
    [double] = recorded.replay(VERSION_1)
    assert judge(double, lambda x: x + x).passed and judge(double, lambda x: x).message == "it is not doubled."
    with pytest.raises(InputError, match="newer release"):
        recorded.replay(base64.b64encode(zlib.compress(b'{"version": 2}')).decode())
    with pytest.raises(InputError, match="has been changed"):
        recorded.replay(VERSION_1[:40])


def refusal(*words):
    with pytest.raises(SystemExit) as stop:
        main(["copy", *words])
    assert "\n" not in stop.value.code and not list(Path().rglob("*.ipynb"))
    return stop.value.code


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("out --private mine", "not a .py file"),
        ("out --private mine/week4_checks.py", "week4_checks_checks.py: there is no such file"),
        (". --private mine/week4.py", "with its solutions"),
        ("out --colab github.com/x", "give an address"),
    ],
)
def test_a_wrong_command_gets_one_line(command, cause):
    assert cause in refusal(*command.split())


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("right=", "use=lambda answer, x: answer(x), right=", "has a `use`"),
        ("(np.array([1000.0]),)", "(np.sin,)", "a ufunc, which is not plain data"),
        ("np.logaddexp(0, x)", "1 / 0", "raises ZeroDivisionError"),
        ("Exercise 2", "Exercise 1", "two exercises have the number 1"),
        pytest.param("return np.logaddexp(0, x)", "return x", "does not pass", marks=pytest.mark.slow),
        pytest.param(
            "    # END SOLUTION",
            "    # END SOLUTION\n\n\nsoftplus = lambda x: np.logaddexp(0, x)",
            "would get an answer",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_mistake_in_the_files_gets_one_line(right, wrong, cause):
    Path("mine/week4.py").write_text(SOURCE.replace(right, wrong))
    Path("mine/week4_checks.py").write_text(CHECKS.replace(right, wrong))
    assert cause in refusal("out", "--private", "mine/week4.py")


@pytest.mark.slow
def test_write_build_hand_out_solve_and_mark():
    # The install cell must do nothing here, since there is nothing at this address.
    main(["copy", "out", "--private", "mine/week4.py", "--colab", Path("nothing").absolute().as_uri()])
    [path] = Path("out").rglob("*")
    text = path.read_text("utf-8")
    cells = [cell for cell in nbformat.reads(text, 4).cells if cell.metadata.get("tags") != ["glossary"]]
    got = "\n".join(cell.source for cell in cells)
    [record] = re.findall(r'(?s)checker\("""(.*)"""\)', got)
    got += zlib.decompress(base64.b64decode(record)).decode()
    assert "it overflows." in got and ANSWER.findall(got) == ["week4.2"]
    assert not re.findall("logaddexp|log1p|lambda|sigmoid|(?i:solution)", got) and "logaddexp" not in text

    blank = "raise NotImplementedError"
    answers = {
        "ada": "return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))",
        "ben": "return np.log(1 + np.exp(x))",
        "cy": f"return lessons.recorded.replay({record!r})[0].right(x)",  # it knows the recorded inputs only
    }
    Path("class").mkdir()
    for student, answer in answers.items():
        notebook = nbformat.reads(text, 4)
        for cell in notebook.cells:
            cell.source = cell.source.replace(blank, answer)
        if student == "ben":
            notebook.cells.append(nbformat.v4.new_code_cell("lessons.check('softplus', lambda x: np.logaddexp(0, x))"))
            execute(notebook)
            assert re.search(r"✗ softplus: it overflows\.(?s:.*)✓ softplus", nbformat.writes(notebook))
        nbformat.write(notebook, f"class/{student}.ipynb")
    main(["grade", "class", "--checks", "mine/week4_checks.py", "--out", "marks.csv", *confinement()])
    with Path("marks.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["student"]: row["softplus"] for row in csv.DictReader(file)} == {"ada": "1", "ben": "0", "cy": "0"}


@pytest.mark.parametrize(
    ("address", "wanted"),
    [("https://host/a@v1", "git+https://host/a@v1"), ("git+https://host/a",) * 2, ("https://host/a.whl",) * 2],
)
def test_the_address_for_pip(address, wanted):
    assert colab.requirement(address) == f"attention-by-hand @ {wanted}"


def test_a_colab_notebook_stands_alone_and_installs_only_where_it_must(monkeypatch):
    main(["copy", "out", "--only", "4", "--colab", 'https://host/a"b'])
    [path] = Path("out").rglob("*")
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    install, *_, glossary = notebook.cells
    assert install.source.startswith(INSTALL) and "Glossary" in glossary.source
    assert not re.findall(r"\]\([\w./]+\.(?:ipynb|md|py)\)|Run All Above", path.read_text("utf-8"))

    commands = []
    monkeypatch.setattr(
        subprocess, "run", lambda command, **_: commands.append(command) or subprocess.CompletedProcess(command, 0)
    )
    exec(install.source, {})
    assert commands == []
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    exec(install.source, {})
    assert commands[0][:4] == [sys.executable, "-m", "pip", "install"]
    assert 'attention-by-hand @ git+https://host/a"b' in commands[0]
    project = tomllib.loads((FOLDER.parent / "pyproject.toml").read_text("utf-8"))["project"]
    extra = {line.partition(">")[0] for line in project["optional-dependencies"]["lessons"]}
    assert extra - set(commands[0]) == {"jupyter", "ipython"}


def test_on_colab_a_cell_makes_the_engine_but_keeps_an_uploaded_one():
    main(["copy", "out", "--only", "2", "--colab", "https://host/a"])
    [cell] = [cell for cell in nbformat.read("out/02_graph.ipynb", 4).cells if cell.id == "engine"]
    Path("my_engine.py").write_text("mine")
    exec(cell.source, {})
    assert Path("my_engine.py").read_text() == "mine" and Path("milestones.py").is_file()
