"""docs/equations.md names real lessons, functions and tests."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

INDEX = Path(__file__).parents[2] / "docs" / "equations.md"
LINK = r"\[`?([\w.]+)`?\]\(\.\./([\w/.]+)\)"


@cache
def definitions(path):
    """The functions and classes of a file, and their methods as Class.method."""
    kinds = ast.FunctionDef | ast.ClassDef
    top = [node for node in ast.parse(path.read_text("utf-8")).body if isinstance(node, kinds)]
    return {node.name for node in top} | {
        f"{node.name}.{part.name}" for node in top for part in node.body if isinstance(part, kinds)
    }


def faults(row):
    _, *cells = row.strip("| ").split(" | ")
    for column, cell in zip(["lesson", "code", "test"], cells, strict=True):
        for link in cell.split(", "):
            if not (match := re.fullmatch(LINK, link)):
                yield f"{link!r} is no link to a {column}"
                continue
            name, file = match.groups()
            path = INDEX.parents[1] / file
            if not path.is_file():
                yield f"there is no {file}"
            elif column == "lesson":
                if not re.fullmatch(rf"lessons/{name.zfill(2)}_\w+\.ipynb", file):
                    yield f"{file} is not lesson {name}"
            elif name not in definitions(path):
                yield f"{file} has no {name}"
            elif name.startswith("test_") != (column == "test"):
                yield f"{name} is in the wrong column"


def test_every_equation_has_a_real_lesson_function_and_test():
    lines = INDEX.read_text("utf-8").splitlines()
    rows = [line for line in lines if line.startswith("| ") and not line.startswith("| Equation |")]
    assert len(rows) > 50
    assert [fault for row in rows for fault in faults(row)] == []


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("GRU.forward", "GRU.step", "nn/gru.py has no GRU.step"),
        ("`test_op`", "`test_gru`", "tests/nn/test_ops.py has no test_gru"),
        ("nn/gru.py", "nn/rnn.py", "there is no nn/rnn.py"),
        ("[8]", "[9]", "lessons/08_gru.ipynb is not lesson 9"),
        ("[8](../lessons/08_gru.ipynb)", "8", "'8' is no link to a lesson"),
    ],
)
def test_a_stale_row_is_caught(right, wrong, fault):
    row = "| z | [8](../lessons/08_gru.ipynb) | [`GRU.forward`](../nn/gru.py) | [`test_op`](../tests/nn/test_ops.py) |"
    assert list(faults(row.replace(right, wrong))) == [fault]
