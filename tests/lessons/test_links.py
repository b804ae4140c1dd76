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
        ("`nn/gru.py` and `nn/none.py`", "[`nn/gru.py`](G) and `nn/none.py`"),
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
    ("number", "previous", "following"), [(0, [], [1]), (10, [9], [11, 16]), (15, [14], [16]), (16, [10], [17])]
)
def test_the_course_divides_after_the_engine(number, previous, following, tmp_path, monkeypatch):
    sources = {f"{n:02}_x": tmp_path / f"{n:02}_x.py" for n in range(18)}
    for n, path in enumerate(sources.values()):
        path.write_text(f"# # {n}. Title")
    monkeypatch.setattr(links, "sources", lambda: sources)
    before, after = links.navigation(sources[f"{number:02}_x"], str).split("[Contents]")
    assert [list(map(int, re.findall(r"\[(\d+)\.", part))) for part in (before, after)] == [previous, following]
