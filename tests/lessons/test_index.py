"""The tables of equations in docs/models.md name real headings of lessons, lines of code and tests."""

import re
from functools import cache

import pytest

from lessons.publish import links
from lessons.publish.site import source

LINK = r"\[`?([\w.]+)`?\]\(\.\./([\w/.]+)#?([^)]*)\)"
definitions = cache(source.definitions)


def faults(row):
    _, *cells = row.strip("| ").split(" | ")
    for column, cell in zip(["lesson", "code", "test"], cells, strict=True):
        for link in re.split(r"(?<=\)), ", cell):
            if not (match := re.fullmatch(LINK, link)):
                yield f"{link!r} is no link to a {column}"
                continue
            name, file, anchor = match.groups()
            if column == "lesson":
                lesson = links.by_number()[int(name)]
                headings = re.findall(r"(?m)^# #+ (.*)", lesson.read_text("utf-8"))
                if file != f"lessons/{lesson.stem}.ipynb":
                    yield f"{file} is not lesson {name}"
                elif anchor not in [heading.replace(" ", "-") for heading in headings]:  # as in JupyterLab
                    yield f"lesson {name} has no heading {anchor}"
            elif not links.installed(file).is_file():
                yield f"there is no {file}"
            elif name not in definitions(links.installed(file)):
                yield f"{file} has no {name}"


def test_every_equation_has_a_real_heading_function_and_test():
    page = links.installed("docs/models.md").read_text("utf-8")
    rows = "".join(re.findall(r"(?m)^\| Equation .*\n.*\n((?:\|.*\n)+)", page)).splitlines()
    assert len(rows) > 50
    assert [fault for row in rows for fault in faults(row)] == []


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("gates.z", "gates.q", "nn/gru.py has no gates.q"),
        ("OPS.gru", "OPS.lstm", "tests/nn/ops.py has no OPS.lstm"),
        ("nn/gru.py", "nn/rnn.py", "there is no nn/rnn.py"),
        ("[8]", "[9]", "lessons/08_gru.ipynb is not lesson 9"),
        ("#Gates", "#gates", "lesson 8 has no heading gates"),
        ("[8](../lessons/08_gru.ipynb#Gates)", "8", "'8' is no link to a lesson"),
    ],
)
def test_a_stale_row_is_caught(right, wrong, fault):
    row = "| z | [8](../lessons/08_gru.ipynb#Gates) | [`gates.z`](../nn/gru.py) | [`OPS.gru`](../tests/nn/ops.py) |"
    assert list(faults(row.replace(right, wrong))) == [fault]
