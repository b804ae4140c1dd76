"""The numbers that lessons 18 and 20 print must support what their text says about them."""

import re

from tests.lessons.test_course import built, printed


def shown(lesson):
    return "\n".join(map(printed, built(lesson).cells))


def test_each_broken_training_of_lesson_18_has_its_symptom():
    text = shown("18_testing")
    healthy, dead, cut, leaked = map(int, re.findall(r"validation accuracy (\d+)%", text))
    assert dead == 33 and dead + 10 < cut < healthy - 10 and leaked > healthy + 10
    assert "to nan" in text and "sqrt made an infinity" in text


def test_each_way_of_fine_tuning_in_lesson_20_learns_and_forgets_as_it_says():
    rows = re.findall(r"(?m)^(.+?) +[\d,]+ trainable weights +(\d+)% right +(\S+) bits", shown("20_fine_tuning"))
    right = {name: int(score) for name, score, _ in rows}
    bits = {name: float(loss) for name, _, loss in rows}
    assert min(right["all weights"], right["with replay"], right["LoRA"]) >= 90 and right["last block"] < 70
    assert bits["with replay"] < bits["before"] + 0.4
    assert bits["all weights"] > 6.3 and min(bits["LoRA"], bits["last block"]) > bits["before"] + 2
