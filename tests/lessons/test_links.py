import re

import pytest

from lessons.publish import links


def address(path):
    return {"nn/gru.py": "G", "lessons/04_softmax.ipynb": "A", "lessons/05_training.ipynb": "B"}.get(path)


@pytest.mark.parametrize(
    ("text", "linked"),
    [
        ("Lesson 4's loss, and lesson\n5.", "[Lesson 4](A)'s loss, and [lesson\n5](B)."),
        ("lessons 3, 4 and 5, or lessons 4 to 6", "lessons 3, [4](A) and [5](B), or lessons [4](A) to 6"),
        ("lesson 4 and 5 apples", "[lesson 4](A) and 5 apples"),
        ("`nn/gru.py` and `nn/none.py`", "[nn/gru.py](G) and `nn/none.py`"),
        ("[`a_b.__init__`](../nn/gru.py) ![a](../nn/gru.py) ![b](b.png)", r"[a_b.\_\_init\_\_](G) ![a](G) b"),
        ("[lesson 4](../nn/gru.py#x), [six](06_adam.ipynb)", "[lesson 4](G#x), six"),
    ],
)
def test_a_reference_becomes_a_link_if_it_has_an_address(text, linked):
    assert links.link(text, address) == linked


@pytest.mark.parametrize(
    "text",
    [
        "lesson 45, `lesson 4`, $\\text{lesson 4} [a](b)$",
        "```python\n# lesson 4\nf[0](x)\n```",
        "## As in lesson 4",
        "<summary>lesson 4</summary>",
        "[lesson 4](https://example.org)",
    ],
)
def test_code_formulas_headings_and_other_sites_stay_as_they_are(text):
    assert links.link(text, address) == text


@pytest.mark.parametrize(
    ("count", "number", "previous", "following"),
    [
        *[(21, 0, [], [1]), (21, 10, [19], [11, 16]), (21, 15, [14], [16]), (21, 16, [10], [20])],
        *[(21, 18, [7], [8]), (21, 19, [9], [10]), (21, 17, [20], [11])],
        *[(18, 7, [6], [8]), (22, 21, [17], [])],  # a lesson that is missing, and one that a teacher has added
    ],
)
def test_the_order_of_the_course(count, number, previous, following, tmp_path, monkeypatch):
    (tmp_path / "source").mkdir()
    for n in range(count):
        (tmp_path / f"source/{n:02}_x.py").write_text(f"# # {n}. Title")
    monkeypatch.setattr(links, "FOLDER", tmp_path)
    before, after = links.navigation(links.by_number()[number], str).split("[Contents]")
    assert [list(map(int, re.findall(r"\[(\d+)\.", part))) for part in (before, after)] == [previous, following]
